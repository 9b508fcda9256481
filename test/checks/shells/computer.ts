/** A user's computer: the built executable, the installed programs, a sandbox with guests, and a store. */
import { existsSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect } from 'vitest';
import { startSandbox } from '../../../sandbox/index.ts';
import { built } from '../../helpers/built.ts';
import { launch, scratch } from '../../helpers/cli.ts';

const installed = fileURLToPath(new URL('../../../.cache/shells/bin', import.meta.url));

/** It has the machine `web1` and the pool `workers`, with one node. */
export async function startComputer() {
  if (!existsSync(join(installed, 'zsh'))) throw new Error('run test/checks/shells/install.sh first');
  const cleanups = [];
  const whenDone = (cleanup) => void cleanups.unshift(cleanup);
  const sandbox = await startSandbox();
  whenDone(sandbox.close);
  const home = scratch(whenDone);
  // Characters that ssh or a shell would split or expand.
  const store = join(home, 'my store %d $' + '{HOME}');
  const env = {
    HOME: home,
    PATH: [(await built()).folder, dirname(process.execPath), installed, '/usr/bin', '/bin'].join(':'),
    MACHINE_STORAGE_PATH: store,
    IONOSCLOUD_TOKEN: sandbox.token,
    IONOSCLOUD_ENDPOINT: sandbox.endpoint,
    IONOSCLOUD_SSH_PORT: String(sandbox.sshPort),
  };
  const run = (command: string, ...args: string[]) => {
    const { child, ended } = launch(command, args, env, whenDone);
    child.stdin.end();
    return ended;
  };
  const cli = (line: string) => run('ionos-machine', ...line.split(' '));

  const poolFile = join(home, 'workers.yaml');
  writeFileSync(poolFile, `name: workers\nmin: 1\nmax: 1\nmachine:\n  sshPort: "${sandbox.sshPort}"\n`);
  const created = await cli('create web1 --ssh-user deploy');
  expect(created).toMatchObject({ code: 0 });
  expect(await cli(`pool apply ${poolFile}`)).toMatchObject({ code: 0 });
  const node = sandbox.cloud.resources('server').find(({ name }) => name !== 'web1').name;
  async function close() {
    for (const cleanup of cleanups) await cleanup();
  }
  return { home, store, node, created, run, cli, close };
}
