/** A file that holds one token, and may be rotated while the process runs. */
import { readFileSync, statSync } from 'node:fs';
import { errorCode } from './errors.ts';

const mostBytes = 64 * 1024;

/** What is wrong with a token, in words that follow the file's name. It must not quote the token. */
export type TokenCheck = (token: string) => string | undefined;

/** What the file holds now. While it is unusable, what it last held, and the problem. */
export type FollowedToken = () => { token: string; problem?: string };

/** No problem quotes the content, which may be most of a token. */
export function readTokenFile(path: string, check: TokenCheck): { token: string } | { problem: string } {
  let token: string;
  try {
    const stats = statSync(path);
    // Reading a pipe could block the process, and would work only once.
    if (!stats.isFile()) return { problem: 'is not a regular file' };
    if (stats.size > mostBytes) return { problem: `is larger than ${mostBytes / 1024} KB` };
    token = readFileSync(path, 'utf8').trim();
  } catch (error) {
    const code = errorCode(error);
    return { problem: code === 'ENOENT' ? 'does not exist' : `cannot be read (${code})` };
  }
  if (token === '') return { problem: 'is empty' };
  if (token.includes('\0')) return { problem: 'is not UTF-8 text; save it as UTF-8' };
  const problem = check(token);
  return problem ? { problem } : { token };
}

export function followTokenFile(path: string, check: TokenCheck, first: string): FollowedToken {
  let token = first;
  return () => {
    const now = readTokenFile(path, check);
    if ('token' in now) token = now.token;
    return { token, ...now };
  };
}
