/** Pool files on disk: single files, whole folders, and standard input. */
import { createReadStream } from 'node:fs';
import { readdir, stat } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import type { Readable } from 'node:stream';
import { errorCode } from '../../support/errors.ts';
import { limits, tooLarge } from './document.ts';
import { type PoolTemplate, parsePoolFile, TemplateError } from './index.ts';

function unreadable(path: string, error: unknown): TemplateError {
  const code = errorCode(error);
  return new TemplateError([
    `${path}: ${code === 'ENOENT' ? 'there is no such file' : `cannot read the file (${code})`}`,
  ]);
}

/** Stops reading at the limit, so that input of any size is refused at once. */
async function readLimited(stream: Readable, source: string): Promise<string> {
  const chunks: Buffer[] = [];
  let length = 0;
  try {
    for await (const chunk of stream) {
      length += chunk.length;
      if (length > limits.bytes) break;
      chunks.push(Buffer.from(chunk));
    }
  } catch (error) {
    throw unreadable(source, error);
  }
  if (length > limits.bytes) throw new TemplateError([`${source}: the file ${tooLarge}`]);
  return new TextDecoder().decode(Buffer.concat(chunks));
}

/** User data is often kept beside its pool file, and in a ConfigMap it has to be. */
const isUserData = (text: string): boolean => /^\s*(#cloud-config|## *template: *jinja)/i.test(text);

/** A folder stands for its YAML and JSON files. Hidden ones are left out: editors and mounted ConfigMaps make those. */
async function* textsAt(
  path: string,
  stdin?: () => Readable,
): AsyncGenerator<{ file: string; text: string }> {
  const read = async (file: string, stream: Readable = createReadStream(file)) => ({
    file,
    text: await readLimited(stream, file),
  });
  if (path === '-' && stdin) return yield read('(standard input)', stdin());
  const names = await stat(path)
    .then((found) => (found.isDirectory() ? readdir(path) : undefined))
    .catch((error: unknown) => Promise.reject(unreadable(path, error)));
  if (!names) return yield read(path);
  let hasPoolFile = false;
  for (const name of names.filter((other) => /^[^.].*\.(ya?ml|json)$/i.test(other)).sort()) {
    const found = await read(join(path, name));
    if (isUserData(found.text)) continue;
    hasPoolFile = true;
    yield found;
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
  function add(file: string, text: string): void {
    const { templates, warnings, cloudInitFiles: named } = parsePoolFile(text, file);
    for (const path of named) cloudInitFiles.add(path);
    for (const warning of warnings) warn(warning);
    for (const template of templates) {
      if (pools.has(template.name))
        throw new TemplateError([`${file}: an earlier file also has a pool named "${template.name}"`]);
      pools.set(template.name, template);
    }
  }
  for (const path of paths) {
    for await (const { file, text } of textsAt(path, stdin)) {
      try {
        add(file, text);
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
