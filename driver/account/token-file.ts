/** `IONOS_TOKEN_FILE`: a token that can be rotated while the process runs. */
import { readFileSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { resolve } from 'node:path';
import type { Credential } from '../../cloud-client/index.ts';
import { errorCode } from '../../support/errors.ts';
import { CheckError } from '../options/problems.ts';

const mostBytes = 64 * 1024;

/** One for each path and process, so that work that starts during a rotation finds the last good token. */
const opened = new Map<string, Credential>();

/** No problem quotes the content, which may be most of a token. */
function readToken(path: string): { token: string } | { problem: string } {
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
  if (/[^!-~]|["']/.test(token))
    return { problem: 'must hold the token alone, on one line and without quotes' };
  return { token };
}

/**
 * A credential whose `token` is what the file holds now, or what it last held when it is unusable.
 * Throws a `CheckError` when the file has never been usable.
 */
export function tokenFileCredential(typedPath: string, home: string | undefined): Credential {
  const path = resolve(typedPath.replace(/^~(?=\/)/, () => home || homedir()));
  const known = opened.get(path);
  if (known) return known;

  const first = readToken(path);
  if ('problem' in first) {
    // The variable is not quoted: someone may have set it to the token itself.
    throw new CheckError([{ message: `the file that IONOS_TOKEN_FILE names ${first.problem}` }]);
  }
  let last = first.token;
  const credential = {
    get token(): string {
      const now = readToken(path);
      if ('token' in now) last = now.token;
      return last;
    },
    // Clients are cached by the JSON of their credentials, so every token of the file shares one client.
    toJSON: () => ({ tokenFile: path }),
  };
  opened.set(path, credential);
  return credential;
}
