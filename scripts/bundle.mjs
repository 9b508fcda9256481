/** The executable as one CommonJS file. The build, the packaging and the tests all take it from here. */
import { mkdir } from 'node:fs/promises';
import { dirname } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import writeFileAtomic from 'write-file-atomic';

export const root = fileURLToPath(new URL('..', import.meta.url));

/** ssh2 tries its optional addons and carries on in JavaScript when they throw. */
const withoutAddons = {
  name: 'without-addons',
  setup(bundler) {
    bundler.onResolve({ filter: /^cpu-features$|\.node$/ }, () => ({ path: 'addon', namespace: 'absent' }));
    bundler.onLoad({ filter: /./, namespace: 'absent' }, () => ({
      contents: 'throw new Error("native addons are not bundled");',
    }));
  },
};

/** Replaces `path` atomically, and returns the files that went into it, relative to the checkout. */
export async function writeBundle(path) {
  const { outputFiles, metafile } = await build({
    absWorkingDir: root,
    entryPoints: ['cli/main.ts'],
    bundle: true,
    platform: 'node',
    target: 'node20.19',
    format: 'cjs',
    // Every start reads the whole file, so it is kept small. Names stay, for stack traces.
    minifyWhitespace: true,
    minifySyntax: true,
    lineLimit: 200,
    // A single executable has no module loader, so `import()` of a built-in must become `require()`.
    supported: { 'dynamic-import': false },
    logOverride: { 'empty-import-meta': 'error' },
    plugins: [withoutAddons],
    metafile: true,
    write: false,
  });
  await mkdir(dirname(path), { recursive: true });
  await writeFileAtomic(path, Buffer.from(outputFiles[0].contents), { mode: 0o755 });
  const [{ inputs }] = Object.values(metafile.outputs);
  return Object.keys(inputs).filter((input) => inputs[input].bytesInOutput > 0);
}
