/** Credential plugins and proxies, against an HTTPS server on loopback. */
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer as createHttpServer } from 'node:http';
import { createServer as createHttpsServer } from 'node:https';
import { connect, createServer } from 'node:net';
import { expect, it, onTestFinished } from 'vitest';
import { readKubeconfig } from '../../../service/kubernetes/access.ts';
import { createApi } from '../../../service/kubernetes/client.ts';
import { pluginCredentials } from '../../../service/kubernetes/credentials.ts';
import { createAuthority } from '../../helpers/certificates.ts';
import { scratch } from '../../helpers/cli.ts';

const authority = createAuthority('cluster');
const serving = {
  ...authority.server('api.test'),
  ca: authority.cert,
  requestCert: true,
  rejectUnauthorized: false,
};
const exec = {
  apiVersion: 'client.authentication.k8s.io/v1',
  command: './plugin',
  env: [{ name: 'ROLE', value: 'pools' }],
};

async function listen(server) {
  const sockets = [];
  server.on('connection', (socket) => sockets.push(socket));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return server.address().port;
}

/** The plugin prints what `issue` last gave it, and logs each run. */
function createPlugin() {
  const folder = scratch();
  const script = `#!/bin/sh\ncd "\${0%/*}"; echo "$ROLE $KUBERNETES_EXEC_INFO" >> runs; cat credential`;
  writeFileSync(`${folder}/plugin`, script, { mode: 0o755 });
  return {
    folder,
    issue: (status) =>
      writeFileSync(`${folder}/credential`, JSON.stringify({ kind: 'ExecCredential', status })),
    runs: () => readFileSync(`${folder}/runs`, 'utf8').trim().split('\n'),
  };
}

/** The server answers with who called, or with 401 for those in `revoked`. */
async function signIn(folder, user, cluster = {}) {
  const revoked = new Set();
  const port = await listen(
    createHttpsServer(serving, (request, reply) => {
      const who = request.headers.authorization?.slice(7) ?? request.socket.getPeerCertificate().subject?.CN;
      reply.writeHead(revoked.has(who) ? 401 : 200).end(JSON.stringify(who));
    }),
  );
  const trust = { 'certificate-authority-data': btoa(authority.cert), 'tls-server-name': 'api.test' };
  const kubeconfig = {
    'current-context': 'c',
    contexts: [{ name: 'c', context: { cluster: 'c', user: 'u' } }],
    clusters: [{ name: 'c', cluster: { server: `https://127.0.0.1:${port}`, ...trust, ...cluster } }],
    users: [{ name: 'u', user }],
  };
  writeFileSync(`${folder}/config`, JSON.stringify(kubeconfig));
  const api = createApi(await readKubeconfig(`${folder}/config`));
  return { port, revoked, whoAmI: () => api.send({ method: 'GET', path: '/' }) };
}

function certificate(name) {
  const { cert, key } = authority.client(`CN=${name}`);
  return { clientCertificateData: cert, clientKeyData: key };
}

it.each([
  ['token', (token) => ({ token })],
  ['client certificate', certificate],
])(
  "uses a plugin's %s until a 401, and then asks the plugin once for all callers",
  async (_kind, credentialFor) => {
    const { folder, issue, runs } = createPlugin();
    issue(credentialFor('first'));
    const { whoAmI, revoked, port } = await signIn(folder, { exec: { ...exec, provideClusterInfo: true } });
    issue(credentialFor('second'));
    expect(await whoAmI()).toBe('first');
    revoked.add('first');
    expect(await Promise.all([whoAmI(), whoAmI(), whoAmI()])).toEqual(Array(3).fill('second'));
    expect(runs()).toHaveLength(2);
    expect(JSON.parse(runs()[0].replace(/^pools /, '')).spec).toMatchObject({
      interactive: false,
      cluster: { server: `https://127.0.0.1:${port}` },
    });
    revoked.add('second');
    await expect(whoAmI()).rejects.toThrow('401');
    expect(runs()).toHaveLength(3);
  },
);

it('renews a credential in the background shortly before it expires, and waits for the plugin after that', async () => {
  const { folder, issue, runs } = createPlugin();
  const minute = 60_000;
  let now = 0;
  const source = pluginCredentials(
    { config: exec, folder, cluster: {}, env: process.env },
    { now: () => now },
  );
  const token = async () => (await source.get()).token;
  issue({ token: 'first', expirationTimestamp: '1970-01-01T00:10:00Z' });
  expect(await token()).toBe('first');
  issue({ token: 'second', expirationTimestamp: '1970-01-01T01:20:00+01:00' });
  now = 8 * minute;
  expect([await token(), runs().length]).toEqual(['first', 1]);
  now = 9.5 * minute;
  expect(await token()).toBe('first');
  await expect.poll(token, { timeout: 10_000 }).toBe('second');
  issue({ token: 'third' });
  now = 20 * minute;
  expect([await token(), runs().length]).toEqual(['third', 3]);
});

function tunnel(client, port, greeting) {
  const upstream = connect(port, '127.0.0.1').on('error', () => {});
  client.on('error', () => {}).write(greeting);
  client.pipe(upstream).pipe(client);
}

const proxies = {
  http: (seen) =>
    createHttpServer().on('connect', ({ url, headers }, client) => {
      seen.push(atob(headers['proxy-authorization'].slice(6)));
      tunnel(client, Number(url.split(':')[1]), 'HTTP/1.1 200 OK\r\n\r\n');
    }),
  socks5: (seen) =>
    createServer(async (client) => {
      const answer = async (...bytes) => client.write(Buffer.from(bytes)) && (await once(client, 'data'))[0];
      await once(client, 'data');
      const login = await answer(5, 2);
      seen.push(`${login.subarray(2, 2 + login[1])}:${login.subarray(3 + login[1])}`);
      const request = await answer(1, 0);
      tunnel(client, request.readUInt16BE(request.length - 2), Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]));
    }),
};

it.each(Object.keys(proxies))(
  'goes through a %s proxy-url, with the CA and a client certificate',
  async (scheme) => {
    const seen = [];
    const port = await listen(proxies[scheme](seen));
    const { cert, key } = authority.client('CN=me');
    const user = { 'client-certificate-data': btoa(cert), 'client-key-data': btoa(key) };
    const { whoAmI } = await signIn(scratch(), user, {
      'proxy-url': `${scheme}://me:p%40ss@127.0.0.1:${port}`,
    });
    expect([await whoAmI(), seen]).toEqual(['me', ['me:p@ss']]);
  },
);
