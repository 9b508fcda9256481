/** Real `serve --store kubernetes` processes, under the ServiceAccount's token, against the sandbox. */
import { mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { beforeEach, expect, it, onTestFailed, onTestFinished } from 'vitest';
import { startSandbox } from '../../../sandbox/index.ts';
import { built } from '../../helpers/built.ts';
import { connectAutoscaler } from '../../service/autoscaler/client.ts';
import { join as joinBlock, joinToken } from '../../service/pools/harness.ts';
import {
  addBudget,
  addNode,
  addPod,
  admin,
  clear,
  daemonSet,
  evicted,
  kubeconfigs,
  namesIn,
  nodes,
  pods,
  secrets,
  setReady,
} from './admin.ts';
import { freePorts, start } from './processes.ts';

beforeEach(clear);

const apiToken = 'check-token-0123456789abcdef0123456789';
const serverPosts = { method: 'POST', path: /\/servers$/ };

/** `prepare` runs before the first replica starts. */
async function deploy(given = {}, prepare = async (_site) => {}) {
  const { bundle } = await built();
  const { cloud, endpoint, token, close } = await startSandbox({ guests: false });
  const folder = mkdtempSync(join(tmpdir(), 'ionos-machine-serve-'));
  const template = { name: 'web', min: 0, max: 10, ...given };
  const poolFile = join(folder, 'pool.json');
  writeFileSync(poolFile, JSON.stringify(template));
  const replicas = [];
  onTestFailed(() => console.log(replicas.map(({ output }) => output().slice(-4000)).join('\n---\n')));
  onTestFinished(async () => {
    await Promise.all(replicas.map(({ stop }) => stop()));
    await close();
    rmSync(folder, { recursive: true });
  });

  const environment = { IONOS_API_URL: endpoint, IONOS_TOKEN: token, JOIN_TOKEN: joinToken };

  async function command(line) {
    const { exited, output } = start(process.execPath, [bundle, ...line.split(' ')], {
      ...environment,
      HOME: folder,
      KUBECONFIG: kubeconfigs.service,
    });
    return { code: (await exited)[0], output: output() };
  }

  async function addReplica() {
    const [port, grpcPort] = await freePorts(2);
    const flags = [
      '--store=kubernetes',
      `--kubeconfig=${kubeconfigs.service}`,
      `--listen=127.0.0.1:${port}`,
      `--grpc-listen=127.0.0.1:${grpcPort}`,
      '--grpc-insecure',
    ];
    const running = start(process.execPath, [bundle, 'serve', poolFile, ...flags], {
      HOME: join(folder, `home${replicas.length}`),
      ...environment,
      IONOS_MACHINE_API_TOKEN: apiToken,
    });
    const headers = { authorization: `Bearer ${apiToken}`, 'content-type': 'application/json' };
    const call = (method, path, body) =>
      fetch(`http://127.0.0.1:${port}${path}`, { method, headers, body: JSON.stringify(body) });
    const autoscaler = connectAutoscaler(grpcPort);
    onTestFinished(autoscaler.close);
    const replica = {
      ...running,
      autoscaler,
      call,
      isReady: async () => (await call('GET', '/readyz')).ok,
      pool: async () => (await call('GET', '/v1/pools/web')).json(),
      /** The states of its nodes, once nothing is left to do. */
      async outcome() {
        const pool = await replica.pool();
        return pool.settled && pool.nodes.map(({ state }) => state);
      },
    };
    replicas.push(replica);
    return replica;
  }

  /** By the sandbox's own record: one server, disk, address and ledger for each node, the pool's network, and nothing more. */
  async function expectExactly(replica, count) {
    await expect.poll(replica.outcome).toEqual(Array(count).fill('running'));
    const members = (await replica.pool()).nodes;
    const idsOf = (kind) => cloud.resources(kind).map(({ id }) => id);
    expect(idsOf('server').sort()).toEqual(members.map(({ serverId }) => serverId).sort());
    expect(['volume', 'ipblock', 'datacenter', 'lan'].map((kind) => idsOf(kind).length)).toEqual([
      count,
      count,
      1,
      1,
    ]);
    expect(cloud.pendingRequests()).toEqual([]);
    const everMade = cloud.history.filter(({ kind }) => kind === 'server').map(({ name }) => name);
    expect(everMade).toEqual([...new Set(everMade)]);
    const machines = (await admin.get(secrets)).items.filter(({ data }) => data?.['ledger.json']);
    expect(machines.map(({ metadata, data }) => [metadata.name, 'id_rsa' in data])).toEqual(
      members.map(({ owner }) => [`ionos-machine.machine.${owner}`, true]).sort(),
    );
  }

  await prepare({ command, folder, poolFile });
  const leader = await addReplica();
  await expect.poll(leader.isReady).toBe(true);
  return { cloud, template, folder, command, leader, addReplica, expectExactly };
}

it('converges with no duplicate and no leak when the leader is killed in the middle of a scale-up', async () => {
  const { cloud, leader, addReplica, expectExactly } = await deploy({ parallel: 2 });
  const standby = await addReplica();
  await expect.poll(standby.output).toContain('Standing by');
  expect(await standby.isReady()).toBe(false);
  await expect(standby.autoscaler.refresh()).rejects.toThrow('UNAVAILABLE: this replica is not the leader');

  // The third server is accepted, and the leader dies without hearing of it.
  let posts = 0;
  const isThird = ({ method, path }) => method === 'POST' && serverPosts.path.test(path) && ++posts === 3;
  cloud.inject({ when: (call) => isThird(call) && leader.child.kill('SIGKILL'), kind: 'lost-after' });
  await leader.autoscaler.increase('web', 4);
  expect(await leader.exited).toEqual([null, 'SIGKILL']);
  expect(cloud.resources('server')).toHaveLength(3);

  await expectExactly(standby, 4);
  const instances = await standby.autoscaler.instances('web');
  await standby.autoscaler.deleteNodes(
    'web',
    instances.map(({ id }) => id),
  );
  await expectExactly(standby, 0);
  expect(await namesIn(secrets)).toEqual([
    'ionos-machine.document.history.web',
    'ionos-machine.document.pool.web',
    'ionos-machine.installation',
  ]);
});

it('starts nothing when it wakes from a pause that outlasted its Lease, and can lead again', async () => {
  const { cloud, leader, addReplica, expectExactly } = await deploy({ parallel: 1 });
  const standby = await addReplica();
  const held = cloud.inject({ when: serverPosts, kind: 'held' });
  await leader.autoscaler.increase('web', 2);
  await expect.poll(() => held.hits).toBe(1);
  leader.child.kill('SIGSTOP');
  held.release();
  await expectExactly(standby, 2);

  // It wakes with a create under way, another queued, and a request to grow in its socket.
  const traces = async () => ({
    writes: cloud.calls.filter(({ method }) => method !== 'GET').length,
    secrets: (await admin.get(secrets)).items.map(({ metadata }) => [
      metadata.name,
      metadata.resourceVersion,
    ]),
  });
  const growing = leader.call('PUT', '/v1/pools/web/size', { size: 5 });
  const before = await traces();
  leader.child.kill('SIGCONT');
  expect((await growing).status).toBeGreaterThanOrEqual(500);
  await expect.poll(leader.output).toContain('Standing by');
  expect(await traces()).toEqual(before);

  await standby.stop('SIGTERM');
  await expect.poll(leader.isReady, { timeout: 8000 }).toBe(true);
  await expectExactly(leader, 2);
});

it('ends with the cause when it wins the Lease and finds a store of a later release', async () => {
  const { leader, addReplica } = await deploy();
  await leader.stop('SIGTERM');
  const metadata = {
    name: 'ionos-machine.document.pool.later',
    labels: { 'ionos-machine/store': 'true' },
    annotations: { 'ionos-machine/format': '2' },
  };
  await admin.post(secrets, { metadata });
  const next = await addReplica();
  expect(await next.exited).toEqual([1, null]);
  await expect.poll(next.output).toContain('needs a newer ionos-machine');
});

it('waits for a ready Node, drains within the disruption budget, and deletes the Node with the server', async () => {
  const { cloud, template, leader, expectExactly } = await deploy({ size: 1, join: joinBlock });
  const inState = async (wanted) => (await leader.pool()).nodes.find(({ state }) => state === wanted);
  const reaching = (state) =>
    expect
      .poll(() => inState(state))
      .toBeDefined()
      .then(() => inState(state));
  const old = await reaching('joining');
  await addNode(old.name, 'other://has-the-same-name');
  await addNode('old', old.providerId, false);
  await addPod('free', 'old');
  await addPod('guarded', 'old', { labels: { app: 'guarded' } });
  await addPod('mirror', 'old', { annotations: { 'kubernetes.io/config.mirror': 'hash' } });
  await addPod('daemon', 'old', { ownerReferences: [daemonSet] });
  await addPod('bystander', old.name);
  const allowDisruption = await addBudget('guarded', { app: 'guarded' });
  // The pool looks at readiness once a second.
  await new Promise((resolve) => setTimeout(resolve, 2500));
  expect(await inState('running')).toBeUndefined();
  await setReady('old');
  await expectExactly(leader, 1);

  const larger = { ...template, machine: { cores: 4 } };
  expect((await leader.call('PUT', '/v1/pools/web?takeOver=true', larger)).ok).toBe(true);
  expect((await leader.call('PUT', '/v1/pools/web/rollout', {})).ok).toBe(true);
  const fresh = await reaching('joining');
  const isCordoned = async (name) => (await admin.get(`${nodes}/${name}`)).spec.unschedulable === true;
  expect(await isCordoned('old')).toBe(false);
  await addNode('new', fresh.providerId);
  await expect.poll(evicted).toEqual(['free']);
  await admin.delete(`${pods}/free`);
  await expect.poll(leader.output).toContain('disruption budget');
  expect([await isCordoned('old'), await evicted()]).toEqual([true, []]);

  await allowDisruption();
  await expect.poll(evicted).toEqual(['guarded']);
  expect(cloud.resources('server')).toHaveLength(2);
  await admin.delete(`${pods}/guarded`);
  await expectExactly(leader, 1);
  expect(cloud.resources('server')[0].id).toBe(fresh.serverId);
  expect([await namesIn(nodes), await isCordoned(old.name)]).toEqual([['new', old.name], false]);
  expect([await namesIn(pods), await evicted()]).toEqual([['bystander', 'daemon', 'mirror'], []]);
});

const succeeded = { code: 0, output: expect.any(String) };

it('takes a pool from the file store and gives it back, with the same servers and keys', async () => {
  const { cloud, folder, command, leader, expectExactly } = await deploy({ size: 2 }, async (site) => {
    for (const line of [
      `pool apply ${site.poolFile}`,
      `store backup ${site.folder}/there`,
      `store restore ${site.folder}/there --store kubernetes`,
    ])
      expect(await site.command(line)).toEqual(succeeded);
    renameSync(`${site.folder}/.docker/machine/ionoscloud`, `${site.folder}/moved`);
  });
  await expectExactly(leader, 2);
  expect(
    cloud.calls.filter(({ method, path }) => method === 'POST' && serverPosts.path.test(path)),
  ).toHaveLength(2);

  expect(await command(`store backup ${folder}/back --store kubernetes`)).toEqual(succeeded);
  expect(await command(`store restore ${folder}/back --store kubernetes`)).toEqual({
    code: 1,
    output: expect.stringContaining('holds its Lease; stop it first'),
  });
  await leader.stop('SIGTERM');
  const [there, back] = ['there', 'back'].map(
    (name) => JSON.parse(readFileSync(`${folder}/${name}`, 'utf8')).contents,
  );
  expect([back.installation, back.machines]).toEqual([there.installation, there.machines]);
  expect(await command(`store restore ${folder}/back`)).toEqual(succeeded);
  expect(await command('pool rm web --yes')).toEqual(succeeded);
  expect(cloud.resources()).toEqual([]);
});
