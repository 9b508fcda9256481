import { chmod } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

/** Bundles the fake plugin into an executable, as the real one is bundled. */
export async function buildFakePlugin(folder: string) {
  const path = join(folder, 'docker-machine-driver-fake');
  const { metafile } = await build({
    entryPoints: [fileURLToPath(new URL('fake-plugin.ts', import.meta.url))],
    outfile: path,
    bundle: true,
    platform: 'node',
    format: 'cjs',
    banner: { js: '#!/usr/bin/env node' },
    metafile: true,
  });
  await chmod(path, 0o755);
  return { path, sources: Object.keys(metafile.inputs) };
}
