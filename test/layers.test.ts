/** The table of folders in docs/architecture.md, enforced. The linter forbids import cycles. */
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';

const root = fileURLToPath(new URL('..', import.meta.url));

/** What each folder may import from outside itself: a whole folder, or one file. */
const mayImport = {
  support: [],
  rpc: [],
  sandbox: ['support/'],
  'cloud-client': ['support/'],
  driver: ['support/', 'cloud-client/index.ts'],
  service: ['support/', 'cloud-client/index.ts', 'driver/internal.ts'],
  cli: [
    'support/',
    'cloud-client/index.ts',
    'driver/internal.ts',
    'driver/doctor/index.ts',
    'service/',
    'sandbox/index.ts',
    'rpc/host.ts',
  ],
};

/** The plugin starts through these two files, so that it loads neither the commands nor the rest of the driver. */
const pluginStart = {
  'cli/main.ts': ['rpc/index.ts', 'driver/plugin.ts'],
  'driver/plugin.ts': ['rpc/index.ts'],
};

const sourcesIn = (folder: string): string[] =>
  readdirSync(join(root, folder), { recursive: true, encoding: 'utf8' })
    .filter((file) => file.endsWith('.ts'))
    .map((file) => join(folder, file));

function importsOf(file: string): string[] {
  const source = readFileSync(join(root, file), 'utf8');
  return [...source.matchAll(/(?:from |import ?\(?)'(\.[^']+)'/g)].map(([, path]) =>
    join(dirname(file), path),
  );
}

test.each(Object.entries(mayImport))('%s imports only the layers below it', (folder, allowed) => {
  const files = sourcesIn(folder);
  const forbidden = files.flatMap((file) => {
    const prefixes = [`${folder}/`, ...allowed, ...(pluginStart[file] ?? [])];
    return importsOf(file)
      .filter((imported) => !prefixes.some((prefix) => imported.startsWith(prefix)))
      .map((imported) => `${file} imports ${imported}`);
  });
  expect(files.flatMap(importsOf)).not.toEqual([]);
  expect(forbidden).toEqual([]);
});

test('the plugin starts without the catalog, the search for orphans, the commands or the service', () => {
  const loaded = new Set(['driver/plugin.ts']);
  for (const file of loaded) {
    const source = readFileSync(join(root, file), 'utf8');
    for (const [, path] of source.matchAll(/^(?:import|export) (?!type )[^;]*?from '(\.[^']+)';/gm))
      loaded.add(join(dirname(file), path));
  }
  expect(loaded).toContain('cloud-client/cloud.ts');
  expect([...loaded].filter((file) => /^(driver\/(catalog|orphans)|cli|service)\//.test(file))).toEqual([]);
});

/** The sandbox's guest stands in for cloud-init, so it must not share our reading of YAML. */
test.each([
  ['turns bytes into text', /TextDecoder|readFile(Sync)?\(|createReadStream/, ['support/files.ts']],
  [
    'writes a file',
    /'write-file-atomic'|(write|append|copy)File(Sync)?\(|createWriteStream/,
    ['support/files.ts'],
  ],
  [
    'parses YAML',
    /\b(parse\w*|Composer)\b[^;]*(from |import\()'yaml'/,
    ['support/yaml.ts', 'sandbox/guest/boot.ts'],
  ],
  ['makes a log', /\bpino\(/, ['support/log.ts']],
])('one file %s', (_, sign, allowed) => {
  const files = Object.keys(mayImport).flatMap(sourcesIn);
  const found = files.filter((file) => sign.test(readFileSync(join(root, file), 'utf8')));
  expect(found).toEqual(allowed);
});
