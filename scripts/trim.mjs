/**
 * Parts of the libraries that every start would load, and that the product never uses. A patch that no longer matches
 * fails the build, since an upgrade of a library would otherwise slow the start unnoticed.
 */
import { readFile } from 'node:fs/promises';

const fileNamed = (path) => new RegExp(`/${path.replaceAll('.', '\\.')}$`.replaceAll('/', '[\\\\/]'));

async function withoutFormData(path) {
  const source = await readFile(path, 'utf8');
  if (!source.includes('G.FormData')) throw new Error('axios has changed how it finds FormData');
  return source.replaceAll('G.FormData', 'undefined');
}

/** The new contents of each file. We send JSON through axios's `http` adapter, over HTTP/1.1. */
const replacements = {
  'zod/v4/locales/index.js': () => 'export { default as en } from "./en.js";',
  'axios/lib/adapters/fetch.js': () => 'export const getFetch = () => false;',
  'axios/lib/adapters/xhr.js': () => 'export default false;',
  'axios/lib/platform/node/classes/FormData.js': () => 'export default null;',
  // One look at the global FormData makes Node load its whole fetch client.
  'axios/lib/utils.js': withoutFormData,
};
const http2Import = "axios's import of http2";

export const withoutUnusedParts = {
  name: 'without-unused-parts',
  setup(bundler) {
    const unmatched = new Set([...Object.keys(replacements), http2Import]);

    for (const [file, replace] of Object.entries(replacements)) {
      bundler.onLoad({ filter: fileNamed(file) }, async ({ path }) => {
        unmatched.delete(file);
        return { contents: await replace(path) };
      });
    }

    bundler.onResolve({ filter: /^(node:)?http2$/ }, ({ importer }) => {
      if (!/[\\/]axios[\\/]lib[\\/]/.test(importer)) return undefined;
      unmatched.delete(http2Import);
      return { path: 'unused', namespace: 'empty' };
    });
    bundler.onLoad({ filter: /./, namespace: 'empty' }, () => ({ contents: 'export default {};' }));

    // A build that has failed already may not have reached every file.
    bundler.onEnd(({ errors }) => ({
      errors: [...(errors.length > 0 ? [] : unmatched)].map((patch) => ({
        text: `the patch for ${patch} matched nothing; update or delete it in scripts/trim.mjs`,
      })),
    }));
  },
};
