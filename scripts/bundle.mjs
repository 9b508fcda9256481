/** The program as one CommonJS file. The build, the packaging and the tests all take it from here. */
import { randomUUID } from 'node:crypto';
import { mkdir, readFile, rename, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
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
 * ssh2 knows a session by its class's name, which esbuild changes when two classes share one. The sandbox would then
 * crash when a client leaves a session unused. esbuild's `keepNames` would cost every start some time.
 */
const withSsh2Sessions = {
  name: 'with-ssh2-sessions',
  setup(bundler) {
    bundler.onLoad({ filter: /[\\/]ssh2[\\/]lib[\\/]utils\.js$/ }, async ({ path }) => {
      const [source, byName] = [await readFile(path, 'utf8'), "channel.constructor.name === 'Session'"];
      if (!source.includes(byName)) throw new Error('ssh2 has changed how it knows a session');
      return { contents: source.replace(byName, '!channel.incoming') };
    });
  },
};

/** esbuild leaves regular expressions as they are, and one character beyond ASCII doubles the memory of a whole script. */
const asAscii = (code) =>
  code.replace(/[\u0080-\uffff]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);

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
    plugins: [withoutOptionalModules, withoutUnusedParts, withSsh2Sessions],
    metafile: true,
    write: false,
    ...settings,
  });
  await mkdir(dirname(path), { recursive: true });
  const draft = `${path}.${randomUUID()}`;
  await writeFile(draft, asAscii(outputFiles[0].text), { mode: 0o755 });
  await rename(draft, path);
  const [{ inputs }] = Object.values(metafile.outputs);
  return Object.keys(inputs).filter((input) => inputs[input].bytesInOutput > 0);
}
