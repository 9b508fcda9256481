/** Pools that release 0.1.0 stored open whole, and an upgrade outdates, replaces and deletes no node. */
import { once } from 'node:events';
import { mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { describe, expect, test } from 'vitest';
import { openFileBackend, startPools } from '../../service/pools/index.ts';
import { revisionOf } from '../../service/pools/store/revision.ts';
import { parsePoolFile } from '../../service/template/index.ts';
import { createCli, scratch } from '../cli/support.ts';
import { createCluster } from '../service/kubernetes/fake-api.ts';
import { createSite, fakeCluster, minute } from '../service/pools/harness.ts';
import { copyOfStore, fixture, fixturePath, fixturesIn, storedCloud } from './fixtures.ts';

const state = 'pools/store/ionoscloud';
const ledgers = fixturesIn(`${state}/ledgers`);
const nodeRecords = fixturesIn(`${state}/pools/node`);
const poolRecords = fixturesIn(`${state}/pools/pool`);
const recordOf = (pool) => Object.fromEntries(poolRecords)[pool];
const { templates } = parsePoolFile(readFileSync(fixturePath('pools/pools.yaml'), 'utf8'), 'pools.yaml');

/** `settled` and `progress` describe the process that runs a pool, and are not stored. */
const views = fixture('pools/views.json').map(({ settled, nodes, ...pool }) => ({
  ...pool,
  nodes: nodes.map(({ progress, ...node }) => node),
}));
const nodesOf = (pool) => views.find(({ name }) => name === pool).nodes;

/** The stored pools in the stored cloud. Every Node is ready. */
async function open(options) {
  const cluster = fakeCluster();
  const site = createSite({ cluster, ...storedCloud('pools') });
  site.env.JOIN_TOKEN = 'abcdef.0123456789abcdef';
  for (const [name, record] of poolRecords) site.documents.set(`pool/${name}`, JSON.stringify(record));
  for (const [owner, record] of nodeRecords) site.documents.set(`node/${owner}`, JSON.stringify(record));
  for (const [owner, ledger] of ledgers) site.ledgers.files.set(owner, JSON.stringify(ledger));
  await site.ledgers.installation(ledgers[0][1].installation);
  await site.start(options);
  return { site, cluster, pools: site.pools, run: site.clock.run };
}

describe('the stored pools look as they did', () => {
  test('in files', async () => {
    const env = { MACHINE_STORAGE_PATH: copyOfStore('pools') };
    const { stdout, stderr } = await createCli().run('pool ls --json', { env });
    expect(JSON.parse(stdout)).toMatchObject(views);
    expect(stderr).not.toContain('damaged');
  });

  test('in Kubernetes Secrets, which keep their keys and ledgers', async () => {
    const kubernetes = createCluster();
    const released = Object.entries(fixture('pools/kubernetes.json'));
    for (const [path, object] of released) kubernetes.objects.set(path, structuredClone(object));
    const backend = await kubernetes.run(kubernetes.replica('upgraded').lead());
    const pools = await kubernetes.run(startPools({ backend, storePath: '/store', passive: true }));
    expect(pools.list()).toMatchObject(views);
    expect(await backend.ledgers.installation('proposal')).toBe(ledgers[0][1].installation);
    for (const [owner, { version, ...ledger }] of ledgers) {
      expect(await backend.ledgers.load(owner)).toMatchObject(ledger);
    }
    // A replica of either release must find the other's Lease, and take over the same Secrets.
    for (const [path, { data, spec }] of released) {
      const now = kubernetes.objects.get(path);
      if (spec) expect(now.spec.holderIdentity).toContain('upgraded');
      else expect(now.data.id_rsa, path).toBe(data.id_rsa);
    }
    await kubernetes.run(pools.stop());
    await kubernetes.run(backend.close());
  });
});

describe('the same pool file', () => {
  test('gives a new pool the same revision', () => {
    for (const template of templates)
      expect(revisionOf(template), template.name).toBe(recordOf(template.name).revision);
  });

  test('changes nothing in a stored pool, but unpins a withdrawn image', async () => {
    const { pools, run } = await open({ passive: true });
    for (const template of templates.filter(({ name }) => name !== 'leaving')) {
      const reply = await run(pools.apply(template, { unattended: true }));
      // The reply also names the work that was under way when the release stopped.
      const changes = reply.changes.filter(({ action }) => ['add', 'update', 'resize'].includes(action));
      const expected = template.name === 'withdrawn' ? [{ action: 'update' }] : [];
      expect(changes, template.name).toMatchObject(expected);
    }
    expect(pools.list()).toMatchObject(views);
  });
});

test('requests that were answered before the upgrade are not carried out twice', async () => {
  const { pools, run } = await open({ passive: true });
  const [{ name, owner, serverId }] = recordOf('web').removed;
  expect(await run(pools.removeNodes('web', [name, owner, serverId]))).toMatchObject({ changes: [] });
  expect(await run(pools.changeSize('web', 1, { key: 'first-change' }))).toMatchObject({ changes: [] });
  await expect(run(pools.changeSize('web', 2, { key: 'first-change' }))).rejects.toMatchObject({
    kind: 'conflict',
  });
  expect(pools.get('web').target).toBe(2);
});

test("a new node of a stored pool gets the pool's pinned image and its mark", async () => {
  const { site, pools, run } = await open({ only: 'web' });
  const { id, images, revision } = recordOf('web');
  const newer = site.cloud.addImage({ name: 'newer', location: 'de/fra', imageAliases: ['debian:12'] });
  await run(pools.setSize('web', 3));
  await site.until(() => site.states().join() === 'running,running,running');
  const { name, serverId } = site.nodes().at(-1);
  const disks = site.cloud.resources('volume').filter((disk) => disk.properties.bootServer === serverId);
  expect(disks.map((disk) => disk.properties.image)).toContain(images[revision].id);
  expect(images[revision].id).not.toBe(newer);
  expect((await pools.ledger('web', name)).pool).toBe(id);
});

test('a node that was stopped before it had joined is still waited for', async () => {
  const { site, cluster, pools, run } = await open({ only: 'unjoined' });
  cluster.joins = () => false;
  await run(pools.setPower('unjoined', 'on'));
  await site.until(() => site.states('unjoined')[0] === 'joining', 5 * minute);
  expect(site.nodes('unjoined')).toMatchObject([{ name: nodesOf('unjoined')[0].name }]);
});

test('unfinished work is finished, and no other node is touched', async () => {
  const { site, cluster } = await open({});
  await site.wait(10 * minute);

  const finalStates = {
    plain: 'running',
    web: 'running',
    kubeadm: 'running',
    joining: 'running',
    starting: 'running',
    stopping: 'stopped',
    stopped: 'stopped',
    unjoined: 'stopped',
  };
  for (const [pool, state] of Object.entries(finalStates)) {
    const same = nodesOf(pool).map(({ name, serverId }) => ({ name, serverId, state, outdated: false }));
    expect(site.nodes(pool), pool).toMatchObject(same);
  }
  for (const pool of ['paused', 'withdrawn']) {
    const { name, serverId } = nodesOf(pool).find(({ state }) => state === 'running');
    expect(site.nodes(pool)[0], pool).toMatchObject({ name, serverId, state: 'running' });
  }
  expect(site.view('paused').rollout.paused).toBe(recordOf('paused').rollout.paused);
  expect(site.view('leaving')).toBeUndefined();
  expect(site.states('creating')).toEqual(['running']);

  expect(site.nodes('rolling')).toMatchObject(Array(2).fill({ state: 'running', outdated: false }));
  const replaced = nodesOf('rolling').filter(({ outdated }) => outdated);
  expect(cluster.drained).toEqual(expect.arrayContaining(replaced.map(({ providerId }) => providerId)));

  const serversOfNodes = site.pools
    .list()
    .flatMap(({ nodes }) => nodes.filter(({ state }) => state !== 'failed'));
  expect(
    site
      .servers()
      .map(({ id }) => id)
      .sort(),
  ).toEqual(serversOfNodes.map(({ serverId }) => serverId).sort());
});

// The release takes any socket named *.sock in this folder that accepts a connection for the store's writer.
test('a process of the release and a current one keep each other out of a store', async () => {
  const store = scratch();
  const folder = `${store}/ionoscloud/pools/lock`;
  mkdirSync(folder, { recursive: true });
  const released = createServer((socket) => socket.destroy()).unref();
  await once(released.listen(`${folder}/7-0.sock`), 'listening');
  await expect(openFileBackend(store)).rejects.toThrow('process 7 ');
  await once(released.close(), 'close');

  const backend = await openFileBackend(store);
  expect(readdirSync(folder)).toEqual([expect.stringMatching(/^\d+-\w+\.sock$/)]);
  const probe = connect(`${folder}/${readdirSync(folder)[0]}`);
  await once(probe, 'connect');
  probe.destroy();
  await backend.close();
});
