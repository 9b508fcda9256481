/** Parts of the libraries that every start would load, and that the product never uses. */
import { readFile } from 'node:fs/promises';

const inAxios = (path) => new RegExp(`axios[\\\\/]lib[\\\\/]${path.replaceAll('/', '[\\\\/]')}$`);

/** We send JSON through axios's `http` adapter, over HTTP/1.1. */
const replacements = [
  [/zod[\\/]v4[\\/]locales[\\/]index\.js$/, 'export { default as en } from "./en.js";'],
  [inAxios('adapters/fetch.js'), 'export const getFetch = () => false;'],
  [inAxios('adapters/xhr.js'), 'export default false;'],
  [inAxios('platform/node/classes/FormData.js'), 'export default null;'],
];

export const withoutUnusedParts = {
  name: 'without-unused-parts',
  setup(bundler) {
    for (const [filter, contents] of replacements) bundler.onLoad({ filter }, () => ({ contents }));

    bundler.onResolve({ filter: /^http2$/ }, ({ importer }) =>
      inAxios('.*').test(importer) ? { path: 'unused', namespace: 'empty' } : undefined,
    );
    bundler.onLoad({ filter: /./, namespace: 'empty' }, () => ({ contents: 'export default {};' }));

    // One look at the global FormData makes Node load its whole fetch client.
    bundler.onLoad({ filter: inAxios('utils.js') }, async ({ path }) => {
      const source = await readFile(path, 'utf8');
      if (!source.includes('G.FormData')) throw new Error('axios has changed how it finds FormData');
      return { contents: source.replaceAll('G.FormData', 'undefined') };
    });
  },
};
