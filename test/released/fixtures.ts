/** What release 0.1.0 wrote. fixtures/released/README.md describes the files. */
import { cpSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratch } from '../cli/support.ts';

const root = 'fixtures/released';

export const fixturePath = (path: string) => join(root, path);

export const fixture = (path: string) => JSON.parse(readFileSync(fixturePath(path), 'utf8'));

/** The JSON files of a folder, by their names without the extension. */
export const fixturesIn = (folder: string) =>
  readdirSync(fixturePath(folder)).map((file) => [file.replace('.json', ''), fixture(`${folder}/${file}`)]);

/** A copy that a test may change. */
export function copyOfStore(folder: string) {
  const store = join(scratch(), 'store');
  cpSync(fixturePath(`${folder}/store`), store, { recursive: true });
  return store;
}

/** For `createWorld`: the stored cloud, at a time shortly after it was stored. */
export const storedCloud = (folder: string) => ({
  state: fixture(`${folder}/sandbox.json`).sandbox.cloud,
  startAt: Date.parse('2026-01-05T10:40:00Z'),
  // With the seed that wrote the fixtures, a new machine would draw the owner id of a stored one.
  seed: 2,
});
