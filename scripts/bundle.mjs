/** The executable as one CommonJS file. The build, the packaging and the tests all take it from here. */
import { mkdir } from 'node:fs/promises';
import { dirname } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import writeFileAtomic from 'write-file-atomic';
import { withoutUnusedParts } from './trim.mjs';

export const root = fileURLToPath(new URL('..', import.meta.url));

/** ssh2 and debug try these, and carry on when they throw. A single executable could load none of them. */
const withoutOptionalModules = {
  name: 'without-optional-modules',
  setup(bundler) {
    const filter = /^cpu-features$|^supports-color$|\.node$/;
    bundler.onResolve({ filter }, () => ({ path: 'optional', namespace: 'absent' }));
    bundler.onLoad({ filter: /./, namespace: 'absent' }, () => ({
      contents: 'throw new Error("this optional module is not bundled");',
    }));
  },
};

/**
 * Replaces `path` atomically, and returns the files that went into it, relative to the checkout.
 * `settings` override esbuild's options.
 */
export async function writeBundle(path, settings = {}) {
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
    plugins: [withoutOptionalModules, withoutUnusedParts],
    metafile: true,
    write: false,
    ...settings,
  });
  await mkdir(dirname(path), { recursive: true });
  await writeFileAtomic(path, Buffer.from(outputFiles[0].contents), { mode: 0o755 });
  const [{ inputs }] = Object.values(metafile.outputs);
  return Object.keys(inputs).filter((input) => inputs[input].bytesInOutput > 0);
}
