import { readFileSync } from 'node:fs';
import { GobDecoder } from '../../../rpc/gob/decoder.ts';
import { Boxed, type GobValue, isStruct } from '../../../rpc/gob/types.ts';

/** Streams that Go wrote, with what Go put in them. `npm run vectors` rewrites the file. */
export const vectors: { name: string; hex: string; values: unknown[] }[] = JSON.parse(
  readFileSync(new URL('../../../fixtures/gob/vectors.json', import.meta.url), 'utf8'),
).vectors;

export function decode(...chunks: Buffer[]) {
  const decoder = new GobDecoder();
  const values: GobValue[] = [];
  for (const chunk of chunks) decoder.push(chunk, (value) => values.push(value));
  return values;
}

export function cut(bytes: Buffer, sizes: number[]) {
  const chunks: Buffer[] = [];
  for (let start = 0; start < bytes.length; ) {
    const end = start + (sizes[chunks.length % sizes.length] ?? bytes.length);
    chunks.push(bytes.subarray(start, end));
    start = end;
  }
  return chunks;
}

/** The JSON form that the vectors use. */
export function plain(value: GobValue | undefined): unknown {
  const each = (entries: [GobValue, GobValue | undefined][]) =>
    Object.fromEntries(entries.map(([key, entry]) => [key, plain(entry)]));
  if (typeof value === 'bigint') return { bigint: String(value) };
  if (Buffer.isBuffer(value)) return { bytes: value.toString('hex') };
  if (Array.isArray(value)) return value.map(plain);
  if (value instanceof Map) return { map: each([...value]) };
  if (value instanceof Boxed) return { interface: value.name, value: plain(value.value) };
  if (isStruct(value)) return { struct: each(Object.entries(value)) };
  return value;
}
