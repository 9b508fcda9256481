/**
 * A template names files and variables for the service to read, and a join token goes to a node that the template's
 * author controls. So one that comes over HTTP may name only what was set aside for that, or what a pool names already.
 */
import { basename, join } from 'node:path';
import { type PoolTemplate, TemplateError } from '../template/index.ts';

const joinVariable = /^JOIN_TOKEN(_|$)|_JOIN_TOKEN$/;

export function defaultSecretsFolder(storePath: string): string {
  return join(storePath, 'ionoscloud', 'secrets');
}

export function confineSecrets(template: PoolTemplate, folder: string, trusted: PoolTemplate[]): void {
  // Compared as written, since a ".." after a symbolic link does not lead where its text suggests.
  const inFolder = (path: string): boolean => path === join(folder, basename(path));
  const moveIt = `put the file in ${folder} (serve --secrets-dir)`;
  const sources: [string, (pool: PoolTemplate) => string | undefined, (named: string) => boolean, string][] =
    [
      ['machine.sshKeyPath', (pool) => pool.machine.sshKeyPath, inFolder, moveIt],
      ['join.tokenFile', (pool) => pool.join?.tokenFile, inFolder, moveIt],
      [
        'join.tokenEnv',
        (pool) => pool.join?.tokenEnv,
        (name) => joinVariable.test(name),
        'use a variable named JOIN_TOKEN, JOIN_TOKEN_* or *_JOIN_TOKEN',
      ],
    ];
  const problems = sources.flatMap(([key, read, isSetAside, remedy]) => {
    const named = read(template);
    if (!named || isSetAside(named) || trusted.some((pool) => read(pool) === named)) return [];
    // Not quoted, as it may be the secret itself.
    return `${key}: a request may not have the service read this; ${remedy}, or start serve with this pool's file`;
  });
  if (problems.length > 0) throw new TemplateError(problems);
}
