/** What goes inside the single executable: the launcher, its two scripts and their code caches. */
import { execFileSync } from 'node:child_process';
import { copyFile, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { root, writeBundle } from './bundle.mjs';

const roles = {
  plugin: {
    token: '42',
    // zod would compile a parser for each schema, which a short-lived process uses once or twice.
    prelude: 'globalThis.__zod_globalConfig = { jitless: true };',
  },
  command: { token: '', prelude: '' },
};

/** Works in the folder `stage`. Returns the blob, and the source files that went into it. */
export async function buildBlob(stage) {
  const staged = (name) => join(stage, name);
  const node = (...args) => execFileSync(process.execPath, args, { cwd: stage, stdio: 'inherit' });
  const inputs = [];
  for (const [role, { token, prelude }] of Object.entries(roles)) {
    const path = staged(`${role}.js`);
    // With the entry's choice made here, each script leaves out the other's code.
    const define = { 'process.env.MACHINE_PLUGIN_TOKEN': JSON.stringify(token) };
    inputs.push(...(await writeBundle(path, { define })));
    const code = (await readFile(path, 'utf8')).replace(/^#!.*/, '');
    await writeFile(path, `(function (require, __filename, __dirname) {${prelude}${code}})`);
  }

  await copyFile(join(root, 'scripts/launcher.cjs'), staged('launcher.cjs'));
  await writeBundle(staged('warm-up.cjs'), { entryPoints: ['scripts/warm-up.ts'] });
  node('warm-up.cjs', staged('launcher.cjs'), staged('store'));

  const assets = Object.keys(roles).flatMap((role) => [`${role}.js`, `${role}.cache`]);
  const settings = {
    main: 'launcher.cjs',
    output: 'sea.blob',
    assets: Object.fromEntries(assets.map((name) => [name, name])),
    disableExperimentalSEAWarning: true,
  };
  await writeFile(staged('sea.json'), JSON.stringify(settings));
  node('--experimental-sea-config', 'sea.json');
  return { blob: await readFile(staged('sea.blob')), inputs };
}
