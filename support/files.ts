/** Reading text from files, and writing it so that a failure keeps the old file. */
import { createReadStream, readFileSync, statSync } from 'node:fs';
import { mkdir, open, readdir, readFile, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import type { Readable } from 'node:stream';
import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js';
import { errorCode, messageOf } from './errors.ts';

/** A problem is in words that follow the file's name. It quotes neither the content nor the path, as either may be a secret. */
export type UserText = { text: string } | { problem: string };

export const missing = 'does not exist';
export const notText = 'is not UTF-8 text; save it as UTF-8';

/** Windows PowerShell's `>` writes UTF-16, with a byte order mark. */
const decode = (bytes: Buffer, fatal: boolean): string =>
  new TextDecoder(getBOMEncoding(bytes) ?? 'utf-8', { fatal }).decode(bytes);

export function decodeUserText(bytes: Buffer): UserText {
  try {
    const text = decode(bytes, true);
    return text.includes('\0') ? { problem: notText } : { text };
  } catch {
    return { problem: notText };
  }
}

export function largerThan(bytes: number): string {
  return `is larger than the limit of ${bytes < 2 ** 20 ? `${bytes / 1024} KiB` : `${bytes / 2 ** 20} MiB`}`;
}

function unreadable(error: unknown): UserText {
  const code = errorCode(error);
  if (code === 'EISDIR') return { problem: 'is a folder' };
  return { problem: code === 'ENOENT' ? missing : `cannot be read (${code})` };
}

/** A file, pipe or stream that a user brings. Reading stops at the limit, so input of any size is refused at once. */
export async function readUserFile(source: string | Readable, mostBytes: number): Promise<UserText> {
  const chunks: Buffer[] = [];
  let length = 0;
  try {
    for await (const chunk of typeof source === 'string' ? createReadStream(source) : source) {
      length += chunk.length;
      if (length > mostBytes) return { problem: largerThan(mostBytes) };
      chunks.push(Buffer.from(chunk));
    }
  } catch (error) {
    return unreadable(error);
  }
  return decodeUserText(Buffer.concat(chunks));
}

/** The same for a file that is read again and again. It refuses a pipe, which could block and gives its text only once. */
export function readUserFileSync(path: string, mostBytes: number): UserText {
  try {
    const stats = statSync(path);
    if (!stats.isFile()) return { problem: 'is not a regular file' };
    return stats.size > mostBytes ? { problem: largerThan(mostBytes) } : decodeUserText(readFileSync(path));
  } catch (error) {
    return unreadable(error);
  }
}

/** The text, or an error that begins with `subject`. */
export function textOf(read: UserText, subject: string): string {
  if ('problem' in read) throw new Error(`${subject} ${read.problem}`);
  return read.text;
}

async function unlessMissing<Value>(work: Promise<Value>): Promise<Value | undefined> {
  try {
    return await work;
  } catch (error) {
    if (errorCode(error) === 'ENOENT') return undefined;
    throw error;
  }
}

/** A file that a program wrote, such as a record. One bad byte does not lose the rest. Undefined when there is none. */
export async function readText(path: string): Promise<string | undefined> {
  const bytes = await unlessMissing(readFile(path));
  return bytes && decode(bytes, false);
}

export async function listFolder(path: string): Promise<string[]> {
  return (await unlessMissing(readdir(path)))?.sort() ?? [];
}

/** Replaces the file whole or not at all, and survives a power cut. By default only its owner can read it. */
export async function writeDurably(path: string, content: string, mode = 0o600): Promise<void> {
  const { default: writeFileAtomic } = await import('write-file-atomic');
  try {
    await mkdir(dirname(path), { recursive: true, mode: 0o700 });
    // The library calls write() once and ignores a short count, as a full disk gives. Node's writeFile goes on until
    // all is written or it fails, so it fills the draft, and the library only syncs and renames that.
    await writeFileAtomic(path, '', { mode, tmpfileCreated: (draft) => writeFile(draft, content) });
    const folder = await open(dirname(path));
    await folder.sync().finally(() => folder.close());
  } catch (cause) {
    throw new Error(`cannot write ${path}: ${messageOf(cause)}`, { cause });
  }
}
