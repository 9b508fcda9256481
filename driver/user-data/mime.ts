import { createHash } from 'node:crypto';
import { checkSize, gunzip, isGzip } from './decode.ts';
import { UserDataError } from './error.ts';

/** A part of an archive that holds content, not further parts. */
export interface Part {
  type: string;
  text: string;
  filename?: string;
  /** How cloud-init merges this cloud-config into the parts before it. */
  mergeType?: string;
}

export const maxDepth = 8;
const maxParts = 100;

export function isMime(text: string): boolean {
  return /^(From |[\w-]+:)/.test(text) && /^content-type:/im.test(splitEntity(text).head);
}

/** Base64 keeps every byte: cloud-init mangles parts that hold raw non-ASCII text. */
export function formatPart({ type, text, filename, mergeType }: Part): string {
  return [
    `Content-Type: ${type}; charset="utf-8"`,
    'Content-Transfer-Encoding: base64',
    ...(filename ? [`Content-Disposition: attachment; filename="${filename}"`] : []),
    ...(mergeType ? [`Merge-Type: ${mergeType}`] : []),
    '',
    ...(Buffer.from(text)
      .toString('base64')
      .match(/.{1,76}/g) ?? []),
  ].join('\n');
}

/** Each entity is a formatted part or a whole archive. */
export function formatArchive(entities: string[]): string {
  // A hash of the content is repeatable, and cannot occur in that content.
  const boundary = createHash('sha256').update(entities.join()).digest('hex').slice(0, 32);
  const body = entities.map((entity) => `--${boundary}\n${entity}\n`).join('');
  return `Content-Type: multipart/mixed; boundary="${boundary}"\nMIME-Version: 1.0\n\n${body}--${boundary}--\n`;
}

/** The parts of a user's archive, in cloud-init's order, within the limits on their number, depth and size. */
export function readArchive(text: string, source: string): Part[] {
  const parts: Part[] = [];
  let bytes = 0;
  for (const part of walkArchive(text, source, maxDepth)) {
    bytes += Buffer.byteLength(part.text);
    checkSize(bytes, source);
    if (parts.push(part) > maxParts)
      throw new UserDataError(`${source} has more than ${maxParts} MIME parts`);
  }
  return parts;
}

export function* walkArchive(entity: string, source: string, depthLeft: number): Generator<Part> {
  const { head, body } = splitEntity(entity);
  const header = (name: string) => new RegExp(`^${name}:(.*)`, 'im').exec(head)?.[1]?.trim();
  const contentType = header('content-type') ?? 'text/plain';
  const type = contentType.replace(/;.*/, '').trim().toLowerCase();
  if (!type.startsWith('multipart/')) {
    const data = decodeBody(body, header('content-transfer-encoding')?.toLowerCase());
    yield {
      type: isGzip(data) ? 'text/plain' : type,
      text: (isGzip(data) ? gunzip(data, source) : data).toString(),
      filename: parameter(header('content-disposition') ?? '', 'filename'),
      mergeType: header('(?:x-)?merge-type'),
    };
    return;
  }
  if (depthLeft === 0) throw new UserDataError(`${source} nests MIME archives more than ${maxDepth} deep`);
  const children = splitMultipart(body, parameter(contentType, 'boundary'));
  if (children.length === 0) {
    throw new UserDataError(`${source} is a MIME archive with no parts; check its boundary lines`);
  }
  for (const child of children) yield* walkArchive(child, source, depthLeft - 1);
}

function splitEntity(entity: string): { head: string; body: string } {
  const lines = entity.split('\n');
  // As in cloud-init's parser, a line that is no header starts the body even with no blank line above it.
  const found = lines.findIndex((line) => !/^(From |[!-9;-~]+:|[ \t])/.test(line));
  const end = found === -1 ? lines.length : found;
  return {
    head: lines
      .slice(0, end)
      .join('\n')
      .replaceAll(/\n[ \t]/g, ' '),
    body: lines.slice(lines[end] === '' ? end + 1 : end).join('\n'),
  };
}

function splitMultipart(body: string, boundary: string | undefined): string[] {
  if (!boundary) return [];
  const children: string[][] = [];
  for (const line of body.split('\n')) {
    if (line.trimEnd() === `--${boundary}--`) break;
    if (line.trimEnd() === `--${boundary}`) children.push([]);
    else children.at(-1)?.push(line);
  }
  return children.map((lines) => lines.join('\n'));
}

function parameter(header: string, name: string): string | undefined {
  const match = new RegExp(`;\\s*${name}=(?:"([^"]*)"|([^;\\s]+))`, 'i').exec(header);
  return match?.[1] ?? match?.[2];
}

function decodeBody(body: string, encoding: string | undefined): Buffer {
  if (encoding !== 'quoted-printable') return Buffer.from(body, encoding === 'base64' ? 'base64' : 'utf8');
  const toByte = (_: string, hex: string) => String.fromCharCode(Number.parseInt(hex, 16));
  return Buffer.from(body.replaceAll('=\n', '').replaceAll(/=([\da-f]{2})/gi, toByte), 'latin1');
}
