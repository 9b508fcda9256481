import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer, type RequestListener, type Server } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { type AddressInfo, connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { inspect } from 'node:util';
import sshpk from 'sshpk';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { createCloud } from '../../../cloud-client/index.ts';
import { proxyFor } from '../../../cloud-client/transport/proxy.ts';
import { DC, failureOf, NEW_BLOCK, TOKEN } from '../../helpers/scripted-api.ts';

const key = sshpk.generatePrivateKey('ecdsa');
const cert = sshpk.createSelfSignedCertificate(sshpk.identityForHost('localhost'), key).toString('pem');
const folder = mkdtempSync(join(tmpdir(), 'roots-'));
const file = join(folder, 'ca.pem');
writeFileSync(file, `\uFEFFOur authority\r\n${cert.replaceAll('\n', '\r\n')}`);
writeFileSync(join(folder, 'README'), 'not a certificate');
afterAll(() => rmSync(folder, { recursive: true }));

const emptyList: RequestListener = (_, response) => response.end('{"items":[]}');
const cloudAt = (endpoint: string, env: Record<string, string>) =>
  createCloud({ endpoint, env, credentials: [{ token: TOKEN }] });

async function listen(server: Server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.close();
    server.closeAllConnections();
  });
  return (server.address() as AddressInfo).port;
}
const tlsApi = () => listen(createTlsServer({ key: key.toString('pkcs8'), cert }, emptyList));

/** Tunnels to `apiPort` alone, for the user `me` with the password `p@ss/word`. */
async function startProxy(apiPort: number) {
  const seen: string[] = [];
  const server = createServer((request, response) => {
    seen.push(`${request.method} ${request.url}`);
    emptyList(request, response);
  }).on('connect', (request, client) => {
    seen.push(`CONNECT ${request.url} ${request.headers.authorization ?? 'without the token'}`);
    if (request.headers['proxy-authorization'] !== `Basic ${btoa('me:p@ss/word')}`) {
      client.end('HTTP/1.1 407 Who are you\r\nContent-Length: 0\r\n\r\n');
      return;
    }
    const upstream = connect(apiPort, '127.0.0.1', () => client.write('HTTP/1.1 200 OK\r\n\r\n'));
    client
      .on('error', () => {})
      .pipe(upstream.on('error', () => {}))
      .pipe(client);
  });
  return { seen, address: `127.0.0.1:${await listen(server)}` };
}

test.each([
  ['api.cloud.test', '', true],
  ['api.cloud.test', '*', false],
  ['api.cloud.test', 'other.test, .Cloud.test', false],
  ['api.cloud.test', '*.cloud.test', false],
  ['api.cloud.test', 'cloud.test:443', false],
  ['api.cloud.test', 'cloud.test:8443,oud.test,,10.0.0.0/8', true],
  ['127.0.0.1', '', true],
  ['127.0.0.1', '10.0.0.0/8,.svc,127.0.0.0/8', false],
  ['127.0.0.1', '127.0.0.1', false],
  ['127.0.0.1', '0.0.1,127.0.0.0/99,127.0.0.0/,127.1.0.0/16,::/0', true],
  ['[::1]', '::1', false],
  ['[::1]', '[::1]:443', false],
  ['[::1]', '::/64', false],
])('%s with NO_PROXY=%j uses the proxy: %s', (host, exempt, used) => {
  const url = new URL(`https://${host}`);
  expect(proxyFor(url, { HTTPS_PROXY: 'proxy.test:3128', NO_PROXY: exempt }) !== undefined).toBe(used);
  expect(
    proxyFor(url, { HTTPS_PROXY: '', https_proxy: 'proxy.test:3128', no_proxy: exempt }) !== undefined,
  ).toBe(used);
});

test.each(['socks5://me:hunter2@127.0.0.1', 'http://me:hunter2@', 'http://127.0.0.1:1/hunter2@127.0.0.1'])(
  'the proxy %s is refused unquoted',
  (HTTP_PROXY) => {
    const choose = () => proxyFor(new URL('http://127.0.0.1'), { HTTP_PROXY });
    expect(choose).toThrow('HTTP_PROXY');
    expect(choose).not.toThrow('hunter2');
  },
);

test('HTTPS goes through a tunnel that does not see the token', async () => {
  const port = await tlsApi();
  const proxy = await startProxy(port);
  const env = { HTTPS_PROXY: `http://me:p%40ss%2Fword@${proxy.address}`, SSL_CERT_FILE: file };
  expect(await cloudAt(`localhost:${port}`, env).images.list()).toEqual([]);
  expect(proxy.seen).toEqual([`CONNECT localhost:${port} without the token`]);
});

test('a wrong proxy password is named at once, and not shown', async () => {
  const port = await tlsApi();
  const env = { https_proxy: `me:hunter2@${(await startProxy(port)).address}` };
  const error = await failureOf(cloudAt(`localhost:${port}`, env).ipBlocks.create(NEW_BLOCK));
  expect(error).toMatchObject({ kind: 'unavailable', status: 407 });
  expect(inspect(error, { depth: 9 })).not.toContain('hunter2');
});

test('HTTP goes through the proxy unless exempt, and then on one kept connection', async () => {
  let connections = 0;
  const port = await listen(createServer(emptyList).on('connection', () => connections++));
  const proxy = await startProxy(port);
  await cloudAt(`http://127.0.0.1:${port}`, { http_proxy: proxy.address }).images.list();
  const direct = cloudAt(`http://127.0.0.1:${port}`, {
    http_proxy: proxy.address,
    NO_PROXY: '.svc,127.0.0.0/8',
  });
  await direct.images.list();
  await direct.images.list();
  expect(proxy.seen).toEqual([expect.stringContaining(`GET http://127.0.0.1:${port}/cloudapi/v6/images?`)]);
  expect(connections).toBe(1);
});

test('a private authority is trusted through SSL_CERT_DIR, and not otherwise', async () => {
  const endpoint = `localhost:${await tlsApi()}`;
  expect(await cloudAt(endpoint, { SSL_CERT_DIR: `${folder}/none:${folder}` }).images.list()).toEqual([]);
  expect(await failureOf(cloudAt(endpoint, {}).ipBlocks.create(NEW_BLOCK))).toMatchObject({
    kind: 'unavailable',
    message: expect.stringContaining('set SSL_CERT_FILE'),
  });
  const mistyped = cloudAt(endpoint, { SSL_CERT_FILE: `${file}x` });
  expect((await failureOf(mistyped.images.list())).message).toMatch(/not a readable PEM/);
});

test('a write to a closed port surely never left', async () => {
  const server = createServer();
  const port = await listen(server);
  await once(server.close(), 'close');
  expect((await failureOf(cloudAt(`http://127.0.0.1:${port}`, {}).datacenters.delete(DC))).kind).toBe(
    'unavailable',
  );
});
