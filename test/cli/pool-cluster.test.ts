/** Removing a pool whose cluster has gone. */
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { expect, onTestFinished, test } from 'vitest';
import { createAuthority } from '../helpers/certificates.ts';
import { scratch } from '../helpers/cli.ts';
import { createPoolCli } from './pool-support.ts';

/** An API server without Nodes. Once it is down, it keeps its port and drops every call. */
async function emptyCluster() {
  const authority = createAuthority('cluster');
  let isDown = false;
  const server = createServer(authority.server('api.test'), (request, reply) => {
    if (isDown) request.destroy();
    else if (!request.url.includes('watch='))
      reply.end(JSON.stringify({ metadata: { resourceVersion: '1' }, items: [] }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const kubeconfig = `${scratch()}/kubeconfig`;
  const cluster = {
    server: `https://127.0.0.1:${server.address().port}`,
    'tls-server-name': 'api.test',
    'certificate-authority-data': btoa(authority.cert),
  };
  writeFileSync(
    kubeconfig,
    JSON.stringify({
      'current-context': 'here',
      contexts: [{ name: 'here', context: { cluster: 'c', user: 'u' } }],
      clusters: [{ name: 'c', cluster }],
      users: [{ name: 'u', user: { token: 'sesame' } }],
    }),
  );
  function goDown() {
    isDown = true;
    server.closeAllConnections();
  }
  return { flag: `--kubeconfig ${kubeconfig}`, goDown };
}

const joined =
  "{name: web, size: 1, join: {type: k3s, endpoint: 'https://127.0.0.1:6443', tokenEnv: JOIN_TOKEN}}";

test('pool rm changes nothing when it cannot reach the cluster, and says how to do without', async () => {
  const { run, file, servers } = createPoolCli();
  const cluster = await emptyCluster();
  await run(`pool apply ${file(joined)}`);
  cluster.goDown();
  const refused = await run(`pool rm web --yes ${cluster.flag}`);
  expect([refused.code, servers().length]).toEqual([1, 1]);
  expect(refused.stderr).toMatch(
    /Cannot reach the cluster.*\nNothing was changed.*gone for good.*without --cluster/,
  );
  expect([(await run('pool rm web --yes')).code, servers()]).toEqual([0, []]);
});

test.each([
  ['that joins it', joined],
  ['that joins none', '{name: web, size: 1}'],
])(
  'when the cluster of a service is gone, pool rm of a pool %s says what it waits for, and ends without the service',
  async (_kind, text) => {
    const { run, serve, file, cloud, servers } = createPoolCli();
    const cluster = await emptyCluster();
    await run(`pool apply ${file(text)}`);
    const service = await serve(`--cluster ${cluster.flag}`);
    cluster.goDown();
    const advice = /waits for the cluster.*gone for good.*stop the service.*pool rm web without --cluster/;
    const unfinished = await run('pool rm web --yes');
    expect([unfinished.code, servers()]).toEqual([4, []]);
    expect(unfinished.stderr).toMatch(advice);
    expect((await run('pool status web')).stdout).toMatch(advice);
    await service.stop();
    expect(await run('pool rm web --yes')).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('web: removed'),
    });
    expect(cloud.resources()).toEqual([]);
  },
);
