/** Pool files on disk: single files, whole folders, and standard input. */
import { createReadStream } from 'node:fs';
import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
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

/** A folder stands for its YAML and JSON files. Hidden ones are left out: editors and mounted ConfigMaps make those. */
async function filesAt(path: string): Promise<string[]> {
  const names = await stat(path)
    .then((found) => (found.isDirectory() ? readdir(path) : undefined))
    .catch((error: unknown) => Promise.reject(unreadable(path, error)));
  if (!names) return [path];
  const files = names.filter((name) => /^[^.].*\.(ya?ml|json)$/i.test(name)).sort();
  if (files.length === 0) throw new TemplateError([`${path}: the folder has no .yaml, .yml or .json file`]);
  return files.map((name) => join(path, name));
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
  for (const path of paths) {
    const isStdin = path === '-' && stdin;
    for (const file of isStdin ? ['(standard input)'] : await filesAt(path)) {
      const { templates, warnings } = parsePoolFile(
        await readLimited(isStdin ? stdin() : createReadStream(file), file),
        file,
      );
      for (const warning of warnings) warn(warning);
      for (const template of templates) {
        if (pools.has(template.name))
          throw new TemplateError([`${file}: an earlier file also has a pool named "${template.name}"`]);
        pools.set(template.name, template);
      }
    }
  }
  return [...pools.values()];
}
