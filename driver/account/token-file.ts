/** `IONOS_TOKEN_FILE`: a token that can be rotated while the process runs. */
import { homedir } from 'node:os';
import { resolve } from 'node:path';
import type { Cloud, Credential } from '../../cloud-client/index.ts';
import { type FollowedToken, followTokenFile, readTokenFileSync } from '../../support/token.ts';
import { CheckError } from '../options/problems.ts';

/** One for each path and process, so that work that starts during a rotation finds the last good token. */
const opened = new Map<string, { credential: Credential; read: FollowedToken }>();

const check = (token: string): string | undefined =>
  /[^!-~]|["']/.test(token) ? 'must hold the token alone, in ASCII and without spaces or quotes' : undefined;

/**
 * A credential whose `token` is what the file holds now, or what it last held when it is unusable.
 * Throws a `CheckError` when the file has never been usable.
 */
export function tokenFileCredential(typedPath: string, home: string | undefined): Credential {
  const path = resolve(typedPath.replace(/^~(?=\/)/, () => home || homedir()));
  const known = opened.get(path);
  if (known) return known.credential;

  const first = readTokenFileSync(path, check);
  if ('problem' in first) {
    // The variable is not quoted: someone may have set it to the token itself.
    throw new CheckError([{ message: `the file that IONOS_TOKEN_FILE names ${first.problem}` }]);
  }
  const read = followTokenFile(path, check, first.text);
  const credential = {
    get token(): string {
      return read().token;
    },
    // Clients are cached by the JSON of their credentials, so every token of the file shares one client.
    toJSON: () => ({ tokenFile: path }),
  };
  opened.set(path, { credential, read });
  return credential;
}

/** Why `cloud` does not use what the token file holds now. Undefined too when the file is not its first choice. */
export function tokenFileProblem(cloud: Cloud, [first]: Credential[]): string | undefined {
  const file = [...opened.values()].find(({ credential }) => credential === first);
  if (!file) return undefined;
  const { token, problem } = file.read();
  const inUse = cloud.credential();
  const isInUse = 'token' in inUse && inUse.token === token;
  return problem ?? (isInUse ? undefined : 'holds a token that IONOS has refused');
}
