import { mkdir, open, readdir, readFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import writeFileAtomic from 'write-file-atomic';
import { errorCode } from './errors.ts';

async function unlessMissing<Value>(work: Promise<Value>): Promise<Value | undefined> {
  try {
    return await work;
  } catch (error) {
    if (errorCode(error) === 'ENOENT') return undefined;
    throw error;
  }
}

/** Without the byte order mark that Windows editors add. Undefined when there is no such file. */
export async function readText(path: string): Promise<string | undefined> {
  const bytes = await unlessMissing(readFile(path));
  return bytes && new TextDecoder().decode(bytes);
}

export async function listFolder(path: string): Promise<string[]> {
  return (await unlessMissing(readdir(path)))?.sort() ?? [];
}

/** Replaces the file whole or not at all, readable by its owner only, and survives a power cut. */
export async function writeDurably(path: string, content: string): Promise<void> {
  await mkdir(dirname(path), { recursive: true, mode: 0o700 });
  await writeFileAtomic(path, content, { mode: 0o600 });
  const folder = await open(dirname(path));
  await folder.sync().finally(() => folder.close());
}
