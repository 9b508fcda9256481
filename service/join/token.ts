import { readFile, stat } from 'node:fs/promises';
import type { Environment } from '../../driver/internal.ts';
import { errorCode } from '../../support/errors.ts';
import type { Join } from './schema.ts';

const longestToken = 4096;

async function readTokenFile(path: string): Promise<string> {
  try {
    const file = await stat(path);
    if (file.isFile() && file.size <= longestToken) return new TextDecoder().decode(await readFile(path));
  } catch (error) {
    throw new Error(`cannot read the join token from ${path}: ${errorCode(error)}`);
  }
  throw new Error(`the join token in ${path} must be a file of at most ${longestToken} bytes`);
}

/** Its errors never quote the token. */
export async function readToken({ type, tokenFile, tokenEnv = '' }: Join, env: Environment): Promise<string> {
  const token = (tokenFile ? await readTokenFile(tokenFile) : (env[tokenEnv] ?? '')).trim();
  const subject = `the join token in ${tokenFile ?? `$${tokenEnv}`}`;
  if (token === '') throw new Error(`${subject} is empty or not set`);
  if (type === 'kubeadm' && !/^[a-z0-9]{6}\.[a-z0-9]{16}$/.test(token)) {
    throw new Error(`${subject} is not a bootstrap token: 6 of a-z and 0-9, a dot, and 16 more`);
  }
  if (/[\p{Cc}\uFFFD]/u.test(token) || token.length > longestToken) {
    throw new Error(`${subject} must be one line of UTF-8 text, of at most ${longestToken} characters`);
  }
  return token;
}
