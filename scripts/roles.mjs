/** The launcher, its two scripts and their code caches. An npm install has them as files, and the executable inside it. */
import { execFileSync } from 'node:child_process';
import { copyFile, mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { root, writeBundle } from './bundle.mjs';

export const launcher = 'ionos-machine.cjs';

const roles = {
  plugin: {
    token: '42',
    // zod would compile a parser for each schema, which a short-lived process uses once or twice.
    prelude: 'globalThis.__zod_globalConfig = { jitless: true };',
  },
  command: { token: '', prelude: '' },
};

/**
 * Returns the source files that went into the scripts. `folder` must hold no cache, as V8 would take an old one for any
 * script of the same length.
 */
export async function writeScripts(folder) {
  const inputs = [];
  for (const [role, { token, prelude }] of Object.entries(roles)) {
    const path = join(folder, `${role}.js`);
    // With the entry's choice made here, each script leaves out the other's code.
    const define = { 'process.env.MACHINE_PLUGIN_TOKEN': JSON.stringify(token) };
    inputs.push(...(await writeBundle(path, { define })));
    const code = (await readFile(path, 'utf8')).replace(/^#!.*/, '');
    await writeFile(path, `(function (require, __filename, __dirname) {${prelude}${code}})`);
  }
  await copyFile(join(root, 'scripts/launcher.cjs'), join(folder, launcher));
  return inputs;
}

export async function writeCaches(folder) {
  const scratch = await mkdtemp(join(tmpdir(), 'ionos-machine-warm-up-'));
  const warmUp = join(scratch, 'warm-up.cjs');
  try {
    await writeBundle(warmUp, { entryPoints: ['scripts/warm-up.ts'] });
    execFileSync(process.execPath, [warmUp, join(folder, launcher), join(scratch, 'store')], {
      stdio: 'inherit',
    });
  } finally {
    await rm(scratch, { recursive: true });
  }
}
