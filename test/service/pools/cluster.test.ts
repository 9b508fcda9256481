/** The engine reaches the cluster that a pool knows, and drains there. core/cluster.test.ts has the rules. */
import { describe, expect, test } from 'vitest';
import { asRestored } from '../../../service/pools/index.ts';
import { createSite, fakeCluster, join, minute, template, withPool } from './harness.ts';

const providerId = ({ serverId }) => `ionos://${serverId}`;

async function joinedPool(size = 2, given = {}) {
  const cluster = fakeCluster();
  return { cluster, site: await withPool({ size, join, ...given }, { cluster }) };
}

/** A pool whose one server is being built. `seen` has the number of servers at each drain. */
async function inMidCreate(hasNode: boolean) {
  const cluster = Object.assign(fakeCluster(), { exists: () => hasNode });
  const site = createSite({ cluster });
  const seen = [];
  cluster.onDrain = async () => void seen.push(site.servers().length);
  await site.start();
  await site.ask(site.pools.apply(template({ size: 1, join })));
  await site.until(() => site.servers().length > 0);
  await site.wait(1000);
  return { cluster, site, seen };
}

test('a process that is given no cluster drains in the one that the pool knows', async () => {
  const { cluster, site } = await joinedPool();
  const routes = [];
  await site.restart({ cluster: undefined, reachCluster: async (route) => routes.push(route) && cluster });
  const last = site.nodes()[1];
  await site.do(site.pools.setSize('web', 1));
  expect([routes, cluster.drained]).toEqual([[cluster.identity.route], [providerId(last)]]);
  site.expectExactly(1);
});

test('when the way to it leads to another cluster, no node is judged or drained there', async () => {
  const { site } = await joinedPool(2, { repair: { after: '1m' } });
  const other = Object.assign(fakeCluster('cluster-2'), { exists: () => false });
  await site.restart({ cluster: undefined, reachCluster: async () => other });
  await site.ask(site.pools.setSize('web', 1));
  await site.wait(30 * minute);
  expect(site.view().cluster.error).toMatch(/cluster-2.example is another cluster.*--kubeconfig/);
  expect(site.nodes().map(({ health }) => health)).toEqual(['unknown', 'unknown']);
  expect([other.drained, site.servers().length]).toEqual([[], 2]);
});

describe('a pool whose nodes join without a join block', () => {
  const copyOf = (site, isBackup = true) =>
    [...site.documents].map(([path, text]) => [
      path,
      isBackup ? JSON.stringify(asRestored(path.split('/')[0], JSON.parse(text))) : text,
    ]);
  const putBack = (site, copy) => {
    for (const [path, text] of copy) site.documents.set(path, text);
  };
  const loseAll = (site) => site.documents.clear();
  const loseInstallation = (site) => {
    loseAll(site);
    site.ledgers.files.clear();
    site.ledgers.installation = async () => 'newstore';
    site.ledgers.storedInstallation = async () => 'newstore';
  };

  /** It is built without its cluster, shown it once, and then meets `loss`. The next process has no cluster. */
  async function afterLoss(loss, given = {}) {
    const cluster = fakeCluster();
    const site = await withPool({ size: 2, ...given });
    const copies = { backup: copyOf(site), snapshot: copyOf(site, false) };
    await site.restart({ cluster });
    await site.wait(minute);
    await site.run(site.pools.stop());
    loss(site, copies);
    await site.start();
    await site.do(site.pools.apply(template(given), { adopt: loss === loseInstallation }));
    return { cluster, site };
  }

  test.each([
    ['its record is lost', (site) => site.documents.delete('pool/web')],
    ["its nodes' records are lost too", loseAll],
    ['another installation has adopted it', loseInstallation],
    ['a backup from before it knew its cluster is restored', (site, { backup }) => putBack(site, backup)],
    ['a copy of that time is put back', (site, { snapshot }) => putBack(site, snapshot)],
  ])('drains them after %s', async (_, loss) => {
    const { cluster, site } = await afterLoss(loss);
    await expect(site.ask(site.pools.setSize('web', 1))).rejects.toThrow(/undrained.*has no cluster/);
    await site.restart({ cluster: Object.assign(fakeCluster('cluster-2'), { exists: () => false }) });
    await site.wait(minute);
    await expect(site.ask(site.pools.setSize('web', 1))).rejects.toThrow(/undrained.*no Node of the pool/);
    await site.restart({ cluster });
    await site.wait(minute);
    await site.do(site.pools.setSize('web', 1));
    expect([cluster.drained.length, site.servers().length]).toEqual([1, 1]);
  });

  test('takes the nodes that it makes meanwhile to have joined too, also once the others have gone', async () => {
    const { site } = await afterLoss(loseAll);
    const old = site.nodes().map(({ name }) => name);
    await site.do(site.pools.setSize('web', 3));
    await site.do(site.pools.request('web', { type: 'removeNodes', nodes: old, noDrain: true }));
    await site.restart();
    await expect(site.ask(site.pools.setSize('web', 0))).rejects.toThrow(/deleted undrained/);
  });

  test('needs no drain for new nodes once it is told that it has left its cluster', async () => {
    const { site } = await afterLoss(loseAll);
    const changes = await site.do(site.pools.apply(template(), { newCluster: true }));
    expect(changes.map(({ detail }) => detail)).toEqual([
      'from the cluster that it no longer knows to no cluster',
    ]);
    await site.do(site.pools.setSize('web', 3));
    await site.do(site.pools.request('web', { type: 'removeNodes', nodes: [site.nodes()[2].name] }));
    await expect(site.ask(site.pools.setSize('web', 1))).rejects.toThrow(/deleted undrained/);
  });

  test('makes no replacement for an old node that it could not drain', async () => {
    const { site } = await afterLoss(loseAll, { maxAge: '1h' });
    await site.wait(70 * minute);
    expect(site.serversEverMade()).toHaveLength(2);
  });

  test("goes by its nodes' records in an account that may not label servers", async () => {
    const site = createSite();
    const body = '{"httpStatus":403,"messages":[{"errorCode":"451","message":"Access Denied"}]}';
    const refusal = { status: 403, headers: {}, body };
    site.wrongReply = ({ url }) => (/servers\/.*\/labels/.test(url) ? refusal : undefined);
    await site.start({ cluster: fakeCluster() });
    await site.do(site.pools.apply(template({ size: 1 })));
    await site.wait(minute);
    expect(site.nodes()).toMatchObject([{ health: 'healthy', error: undefined }]);
    await site.run(site.pools.stop());
    site.documents.delete('pool/web');
    await site.start();
    await site.do(site.pools.apply(template()));
    await expect(site.ask(site.pools.setSize('web', 0))).rejects.toThrow(/deleted undrained/);
  });

  test('is told from a plain pool with user data, which needs no drain after a loss', async () => {
    const plain = { machine: { cloudInit: '#!/bin/sh\ntrue' } };
    const site = await withPool({ ...plain, size: 2 });
    await site.run(site.pools.stop());
    loseAll(site);
    await site.start();
    await site.do(site.pools.apply(template(plain)));
    await site.do(site.pools.setSize('web', 1));
    site.expectExactly(1);
  });
});

test('a stop drains first, and a start lifts the cordons', async () => {
  const { cluster, site } = await joinedPool();
  const powerAtDrain = [];
  cluster.onDrain = async (id) =>
    void powerAtDrain.push(site.servers().find((server) => id.endsWith(server.id)).properties.vmState);
  await site.do(site.pools.setPower('web', 'off'));
  expect([powerAtDrain, site.states(), cluster.cordoned.size]).toEqual([
    ['RUNNING', 'RUNNING'],
    ['stopped', 'stopped'],
    2,
  ]);
  await site.do(site.pools.setPower('web', 'on'));
  expect(cluster.cordoned.size).toBe(0);
});

test.each([
  ['is drained before it is deleted', true, [1]],
  ['needs no drain without one', false, []],
])('the server of a cancelled create, if it has a Node, %s', async (_, hasNode, serversAtDrain) => {
  const { site, seen } = await inMidCreate(hasNode);
  expect(site.states()).toEqual(['creating']);
  await site.do(site.pools.setSize('web', 0));
  expect([seen, site.servers(), site.cloud.resources('ipblock')]).toEqual([serversAtDrain, [], []]);
});

test('the server of a cancelled create is drained if it joins while its rollback is held up', async () => {
  const { cluster, site, seen } = await inMidCreate(false);
  site.wrongReply = () => ({ status: 500, headers: {}, body: '' });
  await site.ask(site.pools.setSize('web', 0));
  await site.wait(2000);
  cluster.exists = () => true;
  site.wrongReply = undefined;
  await site.until(() => site.nodes().length === 0);
  expect([seen, site.servers(), site.cloud.resources('ipblock')]).toEqual([[1], [], []]);
});

test.each([
  ['its removal', (pools, name) => pools.removeNodes('web', [name])],
  ['a stop', (pools) => pools.setPower('web', 'off')],
])(
  'a server that is kept for diagnosis goes after %s, also when the process ends at once',
  async (_, ask) => {
    const cluster = Object.assign(fakeCluster(), { joins: () => false });
    const site = await withPool({ size: 1, join, keepFailed: '1h', joinTimeout: '1m' }, { cluster });
    const [{ id, name }] = site.servers();
    await site.restart({ passive: true });
    await site.ask(ask(site.pools, name));
    await site.restart();
    await site.wait(5 * minute);
    expect(site.servers().map((server) => server.id)).not.toContain(id);
  },
);
