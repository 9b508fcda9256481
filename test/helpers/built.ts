/** The executable, built from the sources as they are now. It never touches dist/, so runs may overlap. */
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { symlink } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

export interface Built {
  /** Holds both names: put it on PATH. */
  folder: string;
  /** The file itself, for `node FILE`. */
  bundle: string;
  /** `ionos-machine` */
  cli: string;
  /** `docker-machine-driver-ionoscloud` */
  plugin: string;
}

/** As vitest's `globalSetup`: gives the run an empty folder, which its workers learn from the environment. */
export function setup() {
  const folder = mkdtempSync(join(tmpdir(), 'ionos-machine-built-'));
  process.env.IONOS_MACHINE_TEST_BUILD = folder;
  return () => rmSync(folder, { recursive: true, force: true });
}

async function buildIfMissing(): Promise<Built> {
  if (!process.env.IONOS_MACHINE_TEST_BUILD) process.once('exit', setup());
  const folder = process.env.IONOS_MACHINE_TEST_BUILD as string;
  const bundle = join(folder, 'ionos-machine.cjs');
  const cli = join(folder, 'ionos-machine');
  const plugin = join(folder, 'docker-machine-driver-ionoscloud');
  if (!existsSync(bundle)) {
    // The bundle comes last and atomically, so a worker that finds it finds everything.
    for (const name of [cli, plugin]) {
      await symlink('ionos-machine.cjs', name).catch((error) => {
        if (error.code !== 'EEXIST') throw error;
      });
    }
    const { writeBundle } = await import('../../scripts/bundle.mjs');
    await writeBundle(bundle);
  }
  return { folder, bundle, cli, plugin };
}

let building: Promise<Built> | undefined;

/** The first test of a run that asks pays for the build. */
export function built(): Promise<Built> {
  building ??= buildIfMissing();
  return building;
}
