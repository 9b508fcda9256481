/** What goes inside the single executable. */
import { execFileSync } from 'node:child_process';
import { readdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { launcher, writeCaches, writeScripts } from './roles.mjs';

/** Works in the empty folder `stage`. Returns the blob, and the source files that went into it. */
export async function buildBlob(stage) {
  const inputs = await writeScripts(stage);
  await writeCaches(stage);
  const assets = (await readdir(stage)).filter((name) => name !== launcher);
  const settings = {
    main: launcher,
    output: 'sea.blob',
    assets: Object.fromEntries(assets.map((name) => [name, name])),
    disableExperimentalSEAWarning: true,
  };
  await writeFile(join(stage, 'sea.json'), JSON.stringify(settings));
  execFileSync(process.execPath, ['--experimental-sea-config', 'sea.json'], { cwd: stage, stdio: 'inherit' });
  return { blob: await readFile(join(stage, 'sea.blob')), inputs };
}
