/** The engine reaches the cluster that a pool knows, and drains there. core/cluster.test.ts has the rules. */
import { describe, expect, test } from 'vitest';
import { createSite, emptyCluster, fakeCluster, join, minute, template, withPool } from './harness.ts';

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
  const other = emptyCluster('cluster-2');
  await site.restart({ cluster: undefined, reachCluster: async () => other });
  await site.ask(site.pools.setSize('web', 1));
  await site.wait(30 * minute);
  expect(site.view().cluster.error).toMatch(/cluster-2.example is another cluster.*--kubeconfig/);
  expect(site.nodes().map(({ health }) => health)).toEqual(['unknown', 'unknown']);
  expect([other.drained, site.servers().length]).toEqual([[], 2]);
});

describe('a pool without join, whose Nodes register after the process that was given their cluster', () => {
  async function afterFirstApply(size = 2, process = { only: 'web' }) {
    const cluster = emptyCluster();
    const site = createSite();
    await site.start({ ...process, cluster });
    await site.do(site.pools.apply(template({ size })));
    const command = async (given = {}) => {
      await site.restart({ only: 'web', reachCluster: async () => cluster, ...given });
      await site.run(site.pools.readAll(['web']));
    };
    return { cluster, site, command };
  }

  test('is drained there by the next command', async () => {
    const { cluster, site, command } = await afterFirstApply();
    cluster.exists = () => true;
    await command();
    await site.do(site.pools.setSize('web', 1));
    expect([cluster.drained.length, site.view().cluster.server]).toEqual([1, 'https://cluster-1.example']);
  });

  test('loses no node while that cluster cannot be read, or to another one', async () => {
    const { cluster, site, command } = await afterFirstApply();
    await command({ cluster: emptyCluster('cluster-2') });
    await expect(site.ask(site.pools.setSize('web', 1))).rejects.toThrow(/belongs to .*cluster-1/);
    cluster.outage = 'no route';
    await command();
    await expect(site.ask(site.pools.setSize('web', 1))).rejects.toThrow(/undrained.*no route/);
  });

  test('loses no node to a service that has another cluster, until it is told to take that', async () => {
    const { cluster, site } = await afterFirstApply();
    await site.restart({ cluster: emptyCluster('cluster-2'), reachCluster: async () => cluster });
    await site.ask(site.pools.setSize('web', 1));
    await site.wait(30 * minute);
    expect(site.servers()).toHaveLength(2);
    expect(site.view().holds).toEqual([expect.stringMatching(/cluster-2.* is given now.*--new-cluster/)]);
    expect(site.view().conditions.map(({ reason }) => reason)).toContain('OtherCluster');
    await site.do(site.pools.apply(template({ size: 2 }), { newCluster: true }));
    await site.wait(minute);
    expect(site.nodes().map(({ health }) => health)).toEqual(['healthy']);
  });

  test('is drained there by a service that has another cluster', async () => {
    const { cluster, site } = await afterFirstApply();
    cluster.exists = () => true;
    await site.restart({ cluster: emptyCluster('cluster-2'), reachCluster: async () => cluster });
    await site.do(site.pools.setSize('web', 1));
    expect(cluster.drained).toHaveLength(1);
  });

  test.each([
    ['a command', { only: 'web' }],
    ['a service', {}],
  ])('keeps to the cluster that %s gave it while it was empty', async (_, process) => {
    const { cluster, site, command } = await afterFirstApply(0, process);
    await command({ cluster: emptyCluster('cluster-2') });
    await expect(site.ask(site.pools.setSize('web', 2))).rejects.toThrow(/belongs to .*--new-cluster/);
    await command();
    await site.do(site.pools.setSize('web', 2));
    cluster.exists = () => true;
    await command();
    await site.do(site.pools.setSize('web', 1));
    expect(cluster.drained).toHaveLength(1);
  });

  test('is drained there after its file has gained a join', async () => {
    const { cluster, site, command } = await afterFirstApply();
    cluster.exists = () => true;
    await command();
    await site.do(site.pools.apply(template({ size: 2, join })));
    await command();
    await site.do(site.pools.setSize('web', 1));
    expect(cluster.drained).toHaveLength(1);
  });

  test('changes nothing for --new-cluster with that cluster', async () => {
    const { cluster, site, command } = await afterFirstApply();
    await command({ cluster });
    expect(await site.do(site.pools.apply(template({ size: 2 }), { newCluster: true }))).toEqual([]);
  });

  test('keeps those Nodes from going undrained after --new-cluster with another', async () => {
    const { cluster, site, command } = await afterFirstApply();
    cluster.exists = () => true;
    await command({ cluster: emptyCluster('cluster-2') });
    await site.do(site.pools.apply(template({ size: 2 }), { newCluster: true }));
    await expect(site.ask(site.pools.setSize('web', 0))).rejects.toThrow(/their cluster is not the pool's/);
  });

  test('waits for no Node after --new-cluster with another, if the first has none', async () => {
    const { site, command } = await afterFirstApply();
    await command({ cluster: emptyCluster('cluster-2') });
    await site.do(site.pools.apply(template({ size: 3 }), { newCluster: true }));
    expect([site.states(), site.serversEverMade().length]).toEqual([['running', 'running', 'running'], 3]);
    await site.do(site.pools.setSize('web', 1));
    site.expectExactly(1);
  });

  test('rolls like any other if they never do, and can drop the cluster', async () => {
    const { cluster, site, command } = await afterFirstApply();
    await command();
    await site.do(site.pools.request('web', { type: 'roll', all: true }));
    expect(site.nodes().map(({ health }) => health)).toEqual(['healthy', 'healthy']);
    expect(site.serversEverMade()).toHaveLength(4);
    cluster.outage = 'no route';
    await command();
    await site.do(site.pools.apply(template({ size: 2 }), { newCluster: true }));
    await site.do(site.pools.setSize('web', 1));
    site.expectExactly(1);
  });
});

test('a pool with join whose first command was interrupted loses no node to a service with another cluster', async () => {
  const cluster = emptyCluster();
  const site = createSite();
  await site.start({ only: 'web', cluster });
  await site.ask(site.pools.apply(template({ size: 2, join, joinTimeout: '5m' })));
  await site.until(() => site.states().join() === 'joining,joining');
  cluster.exists = () => true;
  await site.restart({ cluster: emptyCluster('cluster-2'), reachCluster: async () => cluster });
  await site.wait(30 * minute);
  expect([site.states(), site.serversEverMade().length]).toEqual([['running', 'running'], 2]);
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
