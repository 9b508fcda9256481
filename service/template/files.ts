/** Pool files on disk: single files, whole folders, and standard input. */
import { readdir, stat } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import type { Readable } from 'node:stream';
import { errorCode } from '../../support/errors.ts';
import { readUserFile, readUserFileSync, type UserText } from '../../support/files.ts';
import { limits } from './document.ts';
import { type PoolTemplate, parsePoolFile, TemplateError } from './index.ts';

/** User data is often kept beside its pool file, and in a ConfigMap it has to be. */
const isUserData = (text: string): boolean => /^\s*(#cloud-config|## *template: *jinja)/i.test(text);

/** A folder stands for its YAML and JSON files. Hidden ones are left out: editors and mounted ConfigMaps make those. */
async function* textsAt(
  path: string,
  stdin?: () => Readable,
): AsyncGenerator<{ file: string; read: UserText }> {
  if (path === '-' && stdin)
    return yield { file: '(standard input)', read: await readUserFile(stdin(), limits.bytes) };
  if (!(await stat(path).catch(() => undefined))?.isDirectory())
    return yield { file: path, read: await readUserFile(path, limits.bytes) };
  const names = await readdir(path).catch((error: unknown) => {
    throw new TemplateError([`${path}: the folder cannot be read (${errorCode(error)})`]);
  });
  let hasPoolFile = false;
  for (const name of names.filter((other) => /^[^.].*\.(ya?ml|json)$/i.test(other)).sort()) {
    const file = join(path, name);
    const read = readUserFileSync(file, limits.bytes);
    if ('text' in read && isUserData(read.text)) continue;
    hasPoolFile = true;
    yield { file, read };
  }
  if (!hasPoolFile)
    throw new TemplateError([`${path}: the folder has no .yaml, .yml or .json file of pools`]);
}

/** False when there is no path, or one is a pipe, which gives its text only once. */
export async function canReread(paths: string[]): Promise<boolean> {
  const found = await Promise.all(paths.map((path) => stat(path).catch(() => undefined)));
  return found.length > 0 && found.every((entry) => !entry || entry.isFile() || entry.isDirectory());
}

/** With `stdin`, the path `-` stands for it. */
export async function readPoolFiles(
  paths: string[],
  warn: (warning: string) => void,
  stdin?: () => Readable,
): Promise<PoolTemplate[]> {
  const pools = new Map<string, PoolTemplate>();
  const cloudInitFiles = new Set<string>();
  const refused: { file: string; error: TemplateError }[] = [];
  function add(file: string, read: UserText): void {
    if ('problem' in read) throw new TemplateError([`${file}: the file ${read.problem}`]);
    const { templates, warnings, cloudInitFiles: named } = parsePoolFile(read.text, file);
    for (const path of named) cloudInitFiles.add(path);
    for (const warning of warnings) warn(warning);
    for (const template of templates) {
      if (pools.has(template.name))
        throw new TemplateError([`${file}: an earlier file also has a pool named "${template.name}"`]);
      pools.set(template.name, template);
    }
  }
  for (const path of paths) {
    for await (const { file, read } of textsAt(path, stdin)) {
      try {
        add(file, read);
      } catch (error) {
        if (!(error instanceof TemplateError)) throw error;
        refused.push({ file, error });
      }
    }
  }
  // User data without a header is known as such only once a valid pool file has named it.
  const faults = refused.filter(({ file }) => !cloudInitFiles.has(resolve(file)));
  if (faults.length === 1) throw faults[0]?.error;
  if (faults.length > 1) throw new TemplateError(faults.flatMap(({ error }) => error.problems));
  return [...pools.values()];
}
