/** Commands on a pool whose cluster is not given, or has gone. */
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { expect, onTestFinished, test } from 'vitest';
import { createAuthority } from '../helpers/certificates.ts';
import { scratch } from '../helpers/cli.ts';
import { createPoolCli } from './pool-support.ts';

/** An API server without Nodes. Once it is down, it keeps its port and drops every call. */
async function emptyCluster(uid = 'cluster') {
  const authority = createAuthority('cluster');
  let isDown = false;
  const server = createServer(authority.server('api.test'), (request, reply) => {
    if (isDown) request.destroy();
    else if (!request.url.includes('watch='))
      reply.end(JSON.stringify({ metadata: { resourceVersion: '1', uid }, items: [] }));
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

test('a joined node goes without its cluster only with --no-drain, and is not called healthy', async () => {
  const { run, file, servers } = createPoolCli();
  expect((await run(`pool apply ${file(joined)}`)).stdout).toContain('1 of 1 running, health unknown');
  for (const command of ['scale web 0', 'roll web --all', 'stop web', 'rm web --yes']) {
    const { code, stderr } = await run(`pool ${command}`);
    expect([code, stderr]).toEqual([1, expect.stringMatching(/undrained.*--kubeconfig.*--no-drain/)]);
  }
  expect(servers()).toMatchObject([{ properties: { vmState: 'RUNNING' } }]);
  expect([(await run('pool scale web 0 --no-drain')).code, servers()]).toEqual([0, []]);
});

test('the API refuses the same, and takes noDrain in a body or a query', async () => {
  const { serve, file, run, servers } = createPoolCli();
  await run(`pool apply ${file(joined)}`);
  const { call } = await serve();
  expect(await call('PUT', '/v1/pools/web/size', { size: 0 })).toMatchObject({ status: 409 });
  expect(await call('DELETE', '/v1/pools/web?noDrain=false')).toMatchObject({ status: 409 });
  const plan = await call('PUT', '/v1/pools/web/size?dryRun=true', { size: 0, noDrain: true });
  expect(plan.body.warnings).toEqual([`${servers()[0].name} will not be drained`]);
  expect(await call('DELETE', '/v1/pools/web?noDrain=true')).toMatchObject({ status: 200 });
  await expect.poll(servers, { timeout: 20_000 }).toEqual([]);
});

test('pool rm changes nothing when it cannot reach the cluster, and says how to do without', async () => {
  const { run, file, servers } = createPoolCli();
  const cluster = await emptyCluster();
  await run(`pool apply ${file(joined)}`);
  cluster.goDown();
  const refused = await run(`pool rm web --yes ${cluster.flag}`);
  expect([refused.code, servers().length]).toEqual([1, 1]);
  expect(refused.stderr).toMatch(
    /Cannot reach the cluster.*\nNothing was changed.*gone for good.*--no-drain/,
  );
  expect([(await run('pool rm web --yes --no-drain')).code, servers()]).toEqual([0, []]);
});

test.each([
  ['that joins it', joined],
  ['that joins none', '{name: web, size: 1}'],
])(
  'when the cluster of a service is gone, pool rm of a pool %s ends with --no-drain',
  async (_kind, text) => {
    const { run, serve, file, cloud } = createPoolCli();
    const cluster = await emptyCluster();
    await run(`pool apply ${file(text)}`);
    await serve(`--cluster ${cluster.flag}`);
    cluster.goDown();
    const unfinished = await run('pool rm web --yes');
    expect([unfinished.code === 0, unfinished.stderr]).toEqual([
      false,
      expect.stringContaining('--no-drain'),
    ]);
    expect(await run('pool rm web --yes --no-drain')).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('web: removed'),
    });
    expect(cloud.resources()).toEqual([]);
  },
);

test("a service refuses a command's cluster unless the pool would work with that one", async () => {
  const { run, serve, file } = createPoolCli();
  const [own, other] = [await emptyCluster('own'), await emptyCluster('other')];
  const apply = `pool apply ${file('{name: web, max: 1}')}`;
  const refusal = (text) => ({ code: 1, stderr: expect.stringContaining(text) });
  const clusterless = await serve();
  expect(await run(`${apply} ${own.flag}`)).toMatchObject(refusal('it has no cluster'));
  await clusterless.stop();

  await serve(`--cluster ${own.flag}`);
  expect(await run(`${apply} ${other.flag}`)).toMatchObject(refusal('(own), not the given one'));
  expect((await run('pool ls --json')).stdout).toBe('[]\n');
  expect((await run(`${apply} ${own.flag} --no-wait`)).code).toBe(0);
  for (const command of ['pool stop web', `${apply} --new-cluster`])
    expect(await run(`${command} ${other.flag}`)).toMatchObject(refusal('(own), not the given one'));
});
