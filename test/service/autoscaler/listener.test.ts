import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { credentials, status } from '@grpc/grpc-js';
import { afterAll, expect, it, onTestFinished } from 'vitest';
import { serveAutoscaler } from '../../../service/autoscaler/index.ts';
import { credentialsFor, parseAddress } from '../../../service/autoscaler/listener.ts';
import { createAuthority } from './certificates.ts';
import { connectAutoscaler } from './client.ts';

const folder = mkdtempSync(join(tmpdir(), 'ionos-machine-grpc-'));
afterAll(() => rmSync(folder, { recursive: true }));

function file(name, content) {
  writeFileSync(join(folder, name), content);
  return join(folder, name);
}

const authority = createAuthority('authority.test');
const own = authority.server('provider.test');
const tls = { cert: file('cert', own.cert), key: file('key', own.key), clientCa: file('ca', authority.cert) };
const presenting = (...pair) =>
  credentials.createSsl(Buffer.from(authority.cert), ...pair.map((pem) => Buffer.from(pem)));
const holding = ({ key, cert }) => presenting(key, cert);

async function refreshWith(security, files = tls) {
  let reached = 0;
  const pools = () => ({ reached: reached++ });
  const server = await serveAutoscaler({ pools, address: '127.0.0.1:0', tls: files, logger: { warn() {} } });
  const client = connectAutoscaler(server.port, security, {
    'grpc.ssl_target_name_override': 'provider.test',
  });
  onTestFinished(() => {
    client.close();
    return server.close();
  });
  const code = await client.refresh().then(
    () => status.OK,
    (error) => error.code,
  );
  return { code, reached };
}

it('lets in a client whose certificate is from the client CA', async () => {
  expect(await refreshWith(holding(authority.client('CN=autoscaler')))).toEqual({
    code: status.OK,
    reached: 1,
  });
});

it('reads files with a byte order mark and Windows line ends', async () => {
  const saved = (name, pem) => file(`${name}.windows`, `\uFEFF${pem.replaceAll('\n', '\r\n')}`);
  const files = {
    cert: saved('cert', own.cert),
    key: saved('key', own.key),
    clientCa: saved('ca', authority.cert),
  };
  expect(await refreshWith(holding(authority.client('CN=autoscaler')), files)).toMatchObject({
    code: status.OK,
  });
});

it.each([
  ['no certificate', presenting()],
  [
    'a certificate from another CA of the same name',
    holding(createAuthority('authority.test').client('CN=autoscaler')),
  ],
  ['an expired certificate', holding(authority.client('CN=autoscaler', -1))],
  ['no TLS', credentials.createInsecure()],
])('keeps out a client with %s', async (_what, security) => {
  expect(await refreshWith(security)).toEqual({ code: status.UNAVAILABLE, reached: 0 });
});

it.each(['0.0.0.0:1', '[::]:1', '192.0.2.1:1', '127.example.test:1'])(
  'refuses plaintext on %s',
  async (address) => {
    await expect(credentialsFor(parseAddress(address).host, undefined)).rejects.toThrow('--grpc-cert');
  },
);

it.each(['127.0.0.1:1', ' LocalHost:1 ', '[::1]:1'])('allows plaintext on %s', async (address) => {
  await expect(credentialsFor(parseAddress(address).host, undefined)).resolves.toBeDefined();
});

it.each(['8086', ':8086', 'localhost:65536', 'unix:/tmp/socket'])('refuses the address %s', (address) => {
  expect(() => parseAddress(address)).toThrow('HOST:PORT');
});

it('names the file that is missing, of the wrong kind or of another pair', async () => {
  const withFiles = (files) => credentialsFor('127.0.0.1', { ...tls, ...files });
  await expect(withFiles({ cert: join(folder, 'none') })).rejects.toThrow(/none as the gRPC certificate/);
  await expect(withFiles({ clientCa: tls.key })).rejects.toThrow(/key as the gRPC client CA/);
  await expect(withFiles({ key: file('other', authority.server('a').key) })).rejects.toThrow(
    /other does not belong/,
  );
});
