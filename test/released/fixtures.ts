/** What the releases wrote. fixtures/released/README.md describes the files. */
import { cpSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratch } from '../helpers/cli.ts';

/** `restartedAt` is shortly after the release stopped, by the sandbox's clock. */
function release(version: string, restartedAt: string) {
  const fixturePath = (path: string) => join('fixtures/released', version, path);
  const fixture = (path: string) => JSON.parse(readFileSync(fixturePath(path), 'utf8'));
  return {
    version,
    fixturePath,
    fixture,

    /** The JSON files of a folder, by their names without the extension. */
    fixturesIn: (folder: string) =>
      readdirSync(fixturePath(folder)).map((file) => [
        file.replace('.json', ''),
        fixture(`${folder}/${file}`),
      ]),

    /** A copy that a test may change. */
    copyOfStore(folder: string) {
      const store = join(scratch(), 'store');
      cpSync(fixturePath(`${folder}/store`), store, { recursive: true });
      return store;
    },

    /** For `createWorld`. */
    storedCloud: (folder: string) => ({
      state: fixture(`${folder}/sandbox.json`).sandbox.cloud,
      startAt: Date.parse(restartedAt),
      // With the seed that wrote the fixtures, a new machine would draw the owner id of a stored one.
      seed: 2,
    }),
  };
}

export const release010 = release('0.1.0', '2026-01-05T10:40:00Z');
export const release020 = release('0.2.0', '2026-01-05T10:35:00Z');
export const releases = [release010, release020];
