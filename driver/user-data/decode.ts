import { gunzipSync } from 'node:zlib';
import { decodeUserText, notText } from '../../support/files.ts';
import { UserDataError } from './error.ts';

/** For each input, after base64 and gzip are undone. */
export const maxUserDataBytes = 1024 * 1024;

export function checkSize(bytes: number, source: string): void {
  if (bytes > maxUserDataBytes) throw new UserDataError(`${source} is larger than the limit of 1 MiB`);
}

/** Takes base64 wrapped, indented, quoted, unpadded or URL-safe. Buffer alone would skip over bad characters. */
export function decodeBase64(value: string, source: string, textOption: string): Buffer {
  // Twice the limit leaves room for the encoding and its line breaks.
  checkSize(value.length / 2, source);
  const compact = value.replaceAll(/\s/g, '').replace(/^(["'])(.*)\1$/, '$2');
  const digits = /^([\w+/-]*)={0,2}$/.exec(compact)?.[1];
  if (digits === undefined) {
    throw new UserDataError(`${source} is not valid base64; plain text belongs in ${textOption}`);
  }
  if (digits.length % 4 === 1) throw new UserDataError(`${source} is not valid base64: it is cut short`);
  return Buffer.from(digits, 'base64');
}

export function isGzip(data: Buffer): boolean {
  return data[0] === 0x1f && data[1] === 0x8b;
}

export function gunzip(data: Buffer, source: string, maxBytes: number = maxUserDataBytes): Buffer {
  try {
    return gunzipSync(data, { maxOutputLength: maxBytes });
  } catch (error) {
    const tooLarge = (error as NodeJS.ErrnoException).code === 'ERR_BUFFER_TOO_LARGE';
    throw new UserDataError(
      `${source} ${tooLarge ? 'unpacks to more than the limit of 1 MiB' : 'holds damaged or incomplete gzip'}`,
    );
  }
}

export function decodeText(data: Buffer, source: string): string {
  const read = decodeUserText(data);
  if ('problem' in read) throw new UserDataError(`${source} ${read.problem}`);
  return read.text;
}

/** Undoes what editors add: a BOM, blank lines above the header, and Windows or old Mac line ends. */
export function tidy(text: string, source: string): string {
  checkSize(Buffer.byteLength(text), source);
  if (text.includes('\0')) throw new UserDataError(`${source} ${notText}`);
  const start = text.search(/\S/);
  if (start === -1) return '';
  // Indentation means something before a YAML key, and nothing before a header.
  const hasHeader = /^(#|content-type:|mime-version:)/i.test(text.slice(start));
  const body = text.slice(hasHeader ? start : text.lastIndexOf('\n', start) + 1).replace(/^\uFEFF/, '');
  // The first line decides, so that a carriage return put into a Unix script on purpose stays.
  const lineEnd = /\r\n?|\n/.exec(body)?.[0] ?? '\n';
  return body.replaceAll(lineEnd, '\n');
}
