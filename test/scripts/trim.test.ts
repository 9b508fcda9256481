import { build } from 'esbuild';
import { expect, test } from 'vitest';
import { withoutUnusedParts } from '../../scripts/trim.mjs';

test('a patch of a library that matches nothing fails the build, and is named', async () => {
  const settings = { bundle: true, write: false, logLevel: 'silent', plugins: [withoutUnusedParts] };
  const { errors } = await build({ ...settings, stdin: { contents: '' } }).catch((failure) => failure);
  expect(errors.map(({ text }) => text)).toEqual(
    expect.arrayContaining([
      expect.stringContaining('axios/lib/adapters/fetch.js matched nothing'),
      expect.stringContaining('import of http2 matched nothing'),
    ]),
  );
});
