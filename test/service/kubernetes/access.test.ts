import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { afterAll, expect, it, onTestFinished } from 'vitest';
import { readKubeconfig, readServiceAccount } from '../../../service/kubernetes/access.ts';
import { createApi } from '../../../service/kubernetes/client.ts';
import { createAuthority } from '../autoscaler/certificates.ts';

const folder = mkdtempSync(join(tmpdir(), 'ionos-machine-kube-'));
afterAll(() => rmSync(folder, { recursive: true }));

function file(name, content) {
  writeFileSync(join(folder, name), content);
  return join(folder, name);
}

const kubeconfig = (
  user = 'token: sesame',
  cluster = 'server: "https://127.0.0.1:1"',
) => `current-context: here
contexts:
  - { name: here, context: { cluster: c, user: u, namespace: pools } }
clusters:
  - { name: c, cluster: { ${cluster} } }
users:
  - { name: u, user: { ${user} } }
`;

it("sends the pod's token as it is at each call, trusts the pod's CA alone, and keeps the token out of errors", async () => {
  const authority = createAuthority('cluster');
  const server = createServer(authority.server('api.test'), (request, reply) =>
    reply.end(JSON.stringify(request.headers.authorization)),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const env = {
    KUBERNETES_SERVICE_HOST: '127.0.0.1',
    KUBERNETES_SERVICE_PORT: String(server.address().port),
  };
  const connect = async (ca) => {
    file('ca.crt', ca);
    const access = await readServiceAccount(env, folder);
    return createApi({ ...access, tls: { ...access.tls, servername: 'api.test' } });
  };
  file('namespace', 'pools');
  const api = await connect(authority.cert);
  for (const token of ['first', 'sesame']) {
    file('token', `${token}\n`);
    expect(await api.send({ method: 'GET', path: '/' })).toBe(`Bearer ${token}`);
  }
  const wary = await connect(createAuthority('other').cert);
  const error = await wary.send({ method: 'GET', path: '/' }).catch((failure) => failure);
  expect(error.message).toContain('certificate');
  expect(inspect(error, { depth: 9 })).not.toContain('sesame');
});

it('asks for a kubeconfig outside a pod', async () => {
  await expect(readServiceAccount({}, folder)).rejects.toThrow('--kubeconfig');
});

it('reads a kubeconfig as Windows saves it, with paths relative to it', async () => {
  file('token.txt', '\uFEFFsesame\r\n');
  const access = await readKubeconfig(
    file('config', `\uFEFF${kubeconfig('tokenFile: token.txt').replaceAll('\n', '\r\n')}`),
  );
  expect([access.server, access.namespace, await access.token()]).toEqual([
    'https://127.0.0.1:1',
    'pools',
    'sesame',
  ]);
});

it.each([
  ['exec is not supported', kubeconfig('exec: { command: login }')],
  [
    'insecure-skip-tls-verify is not',
    kubeconfig(undefined, 'server: "https://127.0.0.1:1", insecure-skip-tls-verify: true'),
  ],
  ['https://', kubeconfig(undefined, 'server: "http://127.0.0.1:1"')],
  ['neither a token nor', kubeconfig('')],
  ['no context named "there"', kubeconfig().replace('here', 'there')],
  ['line 7 is not valid YAML', kubeconfig('token: sesame, token: sesame')],
  ['its content is missing', ''],
])('refuses a kubeconfig with "%s", and quotes no credential', async (reason, text) => {
  const { message } = await readKubeconfig(file('config', text)).catch((error) => error);
  expect(message).toContain(reason);
  expect(message).not.toContain('sesame');
});
