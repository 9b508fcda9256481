import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { writeBundle } from '../../scripts/bundle.mjs';
import { readUserFile, readUserFileSync, writeDurably } from '../../support/files.ts';
import { createDebugLog } from '../../support/log.ts';
import { withoutSecrets } from '../../support/printable.ts';
import { quote } from '../../support/text.ts';
import { parseToken } from '../../support/token.ts';
import { scratch } from '../helpers/cli.ts';

const filesIn = (folder) =>
  readdirSync(folder, { recursive: true })
    .map((name) => join(folder, name))
    .filter((path) => statSync(path).isFile())
    .map((path) => [path, readFileSync(path, 'utf8')]);

test('a short write is an error, keeps the old file and leaves no draft', async () => {
  const [store, writer] = [scratch(), `${scratch()}/writer.cjs`];
  await writeBundle(writer, { entryPoints: ['test/support/full-disk.ts'] });
  // A limit on the size of files cuts a write short as a full disk does, and needs no root.
  const write = (size) =>
    String(execFileSync('sh', ['-c', 'ulimit -f 8; exec "$@"', 'sh', process.execPath, writer, store, size]));
  expect(write('10')).toBe('backup written\nledger written\nconfig written\npool written\n');
  const before = filesIn(store);
  expect(write('50000').match(/^\w+ Error: cannot write \/.*\.json: EFBIG/gm)).toHaveLength(4);
  expect(filesIn(store)).toEqual(before);
});

test('a write goes through a symbolic link', async () => {
  const folder = scratch();
  writeFileSync(`${folder}/real`, 'a longer old text');
  symlinkSync('real', `${folder}/link`);
  await writeDurably(`${folder}/link`, 'new');
  expect(readFileSync(`${folder}/real`, 'utf8')).toBe('new');
});

const utf16 = () => Buffer.from('\uFEFFGrüße', 'utf16le');
const notText = { problem: 'is not UTF-8 text; save it as UTF-8' };

test.each([
  ['UTF-8 with a BOM', '\uFEFFGrüße', { text: 'Grüße' }],
  ['UTF-16', utf16(), { text: 'Grüße' }],
  ['big-endian UTF-16', utf16().swap16(), { text: 'Grüße' }],
  ['UTF-16 without a BOM', Buffer.from('Hello', 'utf16le'), notText],
  ['Latin-1', Buffer.from('Grüße', 'latin1'), notText],
  ['too much', 'x'.repeat(1025), { problem: 'is larger than the limit of 1 KiB' }],
])("a user's file of %s", async (_, bytes, read) => {
  const path = `${scratch()}/file`;
  writeFileSync(path, bytes);
  expect([await readUserFile(path, 1024), readUserFileSync(path, 1024)]).toEqual([read, read]);
});

test.each([
  'K3S_TOKEN="sesame"',
  'export RKE2_TOKEN=sesame',
  'JOIN_SECRET=sesame',
  'token: sesame',
  '{"token":"sesame"}',
  'Bearer sesame',
  'k3s agent --token sesame',
  '"sesame"',
  '“sesame”',
  'sesame\u200B',
  '# the token\nsesame',
])('%j is not taken for a token', (text) => {
  expect(parseToken({ text })).toEqual({
    problem: expect.stringMatching(/^must hold the token alone(?!.*sesame)/),
  });
});

test.each(['c2VzYW1lToken==', 'K10ab::server:token:1', 'open sesame', "it's=ü"])('%j is a token', (text) => {
  expect(parseToken({ text: `\u00A0${text}\r\n` })).toEqual({ text });
});

test.each([
  `eyJ0eXAiOiJKV1Qi.${'sesame'.repeat(50)}.sesame`,
  `K10${'0f'.repeat(32)}::server:sesame`,
  'sesame.0123456789abcdef',
  '-----BEGIN OPENSSH PRIVATE KEY-----\nsesame\nsesame',
])('a secret in the wrong field reaches neither a message nor the log (%#)', (secret) => {
  let line = '';
  createDebugLog({ write: (text) => (line += text) }).debug({ name: secret }, `no ${quote(secret)}`);
  expect(JSON.parse(line)).toMatchObject({ name: '[redacted]', msg: 'no "[redacted]"' });
});

test('names that only resemble a token stay', () => {
  const text = 'master.abcdefgh12345678.example and worker.productioncluster';
  expect(withoutSecrets(text)).toBe(text);
});

test('the log spells out what a terminal would act on', () => {
  let line = '';
  const name = 'a\u001b[2J\u009b2J\u202e\u007f\u2028';
  createDebugLog({ write: (text) => (line += text) }).debug({ name });
  expect([line, JSON.parse(line).name]).toEqual([expect.stringMatching(/^[ -~]+\n$/), name]);
});

test('a quote shows what pasting left', () => {
  expect(quote('Köln\u00A0a\u200Bb–c d')).toBe('"Köln\\u00a0a\\u200bb\\u2013c d"');
});
