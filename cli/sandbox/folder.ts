/** A sandbox's state folder. Every name in it says "sandbox", as --reset deletes them wherever the folder is. */
import { mkdir, realpath, rm } from 'node:fs/promises';
import { delimiter, join } from 'node:path';
import { isSea } from 'node:sea';
import { writeDurably } from '../../support/files.ts';
import { shellWord } from '../../support/text.ts';
import { CliError, exitCodes } from '../exit.ts';

export interface SandboxFolder {
  root: string;
  state: string;
  lock: string;
  store: string;
  bin: string;
  /** Stands in for `~/.ionos/config`. */
  profile: string;
}

export const pluginName = 'docker-machine-driver-ionoscloud';

/** Makes the folder, with this very program under both its names in `bin`. */
export async function prepareFolder(path: string): Promise<SandboxFolder> {
  await mkdir(path, { recursive: true, mode: 0o700 });
  const root = await realpath(path);
  if (root.includes(delimiter))
    throw new CliError(
      `${root} cannot go on PATH, as it holds "${delimiter}"; choose another --state-dir`,
      exitCodes.usage,
    );
  const folder = {
    root,
    state: join(root, 'sandbox-state.json'),
    lock: join(root, 'sandbox-lock'),
    store: join(root, 'sandbox-store'),
    bin: join(root, 'sandbox-bin'),
    profile: join(root, 'sandbox-profile.yaml'),
  };
  const self = isSea() ? [process.execPath] : [process.execPath, await realpath(process.argv[1] ?? '')];
  const script = `#!/bin/sh\nexec ${self.map(shellWord).join(' ')} "$@"\n`;
  await Promise.all([
    writeDurably(folder.profile, 'profiles: []\n'),
    ...['ionos-machine', pluginName].map((name) => writeDurably(join(folder.bin, name), script, 0o755)),
  ]);
  return folder;
}

export async function resetFolder({ state, store }: SandboxFolder): Promise<void> {
  await rm(state, { force: true });
  await rm(store, { recursive: true, force: true });
}
