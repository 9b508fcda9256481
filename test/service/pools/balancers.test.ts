/** Which nodes are a load balancer's targets, and when. */
import { describe, expect, it } from 'vitest';
import { usableReadingAgeMs } from '../../../service/pools/runtime/balancers.ts';
import { entry, foreign, lines, patches, withBalancer } from './balancer-site.ts';
import { fakeCluster, join, minute } from './harness.ts';

describe("a pool's load balancers", () => {
  it('gain and lose the nodes with the key, which outdates none, and the plan says so', async () => {
    const { site, apply, pool, expectTargets } = await withBalancer({ loadBalancers: [] });
    const plan = lines(await site.ask(site.pools.apply(pool(), { dryRun: true })));
    expect(plan.at(-1)).toMatch(
      /^add targets: rule https of load balancer ingress, port 30443: web-\w+(,| and) web-/,
    );
    expectTargets([]);
    expect(lines(await apply())).toEqual(plan);
    expectTargets();
    expect(await apply()).toEqual([]);

    await apply({ loadBalancers: { ...entry, port: '443' } });
    expectTargets(site.nodes(), 443);
    expect(lines(await apply({ loadBalancers: null })).at(-1)).toMatch(/^remove targets: .* port 443: web-/);
    expectTargets([]);
    expect(site.nodes().map(({ outdated }) => outdated)).toEqual([false, false]);
    expect(site.documents.get('pool/web')).not.toContain('balancers');
    expect(site.pools.events('web').filter(({ action }) => action.endsWith('targets'))).toHaveLength(4);
  });

  it('are checked at apply, dry or not', async () => {
    const { site, pool, apply, machine, makeBalancer } = await withBalancer();
    const refuses = async (more, message) => {
      for (const dryRun of [true, false])
        await expect(site.ask(site.pools.apply(pool(more), { dryRun }))).rejects.toThrow(message);
    };
    const withoutLan = { machine: { datacenterId: machine.datacenterId } };
    await refuses(
      { loadBalancers: { ...entry, name: 'ingres' } },
      /no network load balancer "ingres".*ingress/,
    );
    await refuses({ loadBalancers: { ...entry, rule: 'http' } }, /\[0\]: .* no forwarding rule "http"/);
    await refuses(withoutLan, /would have no NIC on LAN 2/);
    await refuses({ machine: {} }, /datacenter does not exist yet/);
    expect(site.documents.size + site.servers().length).toBe(0);
    await apply({ ...withoutLan, size: 1, loadBalancers: [] });
    await refuses({}, /no NIC on LAN 2.* in web-\w+; apply the LAN and roll/);
    makeBalancer();
    await refuses({}, /2 network load balancers named "ingress"; give the id/);
    expect(() => pool({ loadBalancers: { ...entry, port: 65_536 } })).toThrow(
      '[0].port: must be from 1 to 65535',
    );
    expect(() => pool({ loadBalancers: { name: 'a', port: 1 } })).toThrow('[0].rule: is missing');
  });

  it('are checked before an undo, dry or not', async () => {
    const { site, apply, machine, expectTargets } = await withBalancer();
    await apply({ machine: { datacenterId: machine.datacenterId }, size: 1, loadBalancers: [] });
    await apply({ size: 1, loadBalancers: [] });
    await site.do(site.pools.roll('web'));
    await apply({ size: 1 });
    const stored = site.documents.get('pool/web');
    for (const dryRun of [true, false])
      await expect(site.ask(site.pools.roll('web', { undo: true, dryRun }))).rejects.toMatchObject({
        kind: 'invalid',
        message: expect.stringContaining('would have no NIC on LAN 2'),
      });
    expect(site.documents.get('pool/web')).toBe(stored);
    expectTargets();
  });

  it("leave others' targets alone, an identical one and another pool's included, and keep the LAN", async () => {
    const { site, apply, targets, setTargets, addressOf } = await withBalancer({ loadBalancers: [] });
    setTargets([foreign, { ip: addressOf(site.nodes()[0]), port: entry.port, weight: 1 }]);
    const theirs = targets();
    await apply();
    await apply({ name: 'api', size: 1 });
    expect(targets()).toHaveLength(4);
    await site.do(site.pools.remove('web'));
    expect(targets().map(({ ip }) => ip)).toEqual([
      ...theirs.map(({ ip }) => ip),
      addressOf(site.nodes('api')[0]),
    ]);
    await site.do(site.pools.remove('api'));
    expect(targets()).toEqual(theirs);
  });

  it('keep the LAN that the pool made, once a balancer uses it', async () => {
    const { site, apply, machine, makeBalancer } = await withBalancer();
    const own = { machine: { datacenterId: machine.datacenterId, privateLan: true }, size: 1 };
    await apply({ ...own, loadBalancers: [] });
    makeBalancer({ name: 'inner', targetLan: 3 });
    await apply({ ...own, loadBalancers: { ...entry, name: 'inner' } });
    await site.do(site.pools.remove('web'));
    expect([site.servers().length, site.cloud.resources('lan').length]).toEqual([0, 3]);
  });

  it('have the replacement before the old node leaves, and lose a node before its drain', async () => {
    const cluster = fakeCluster();
    const { site, has, targets, expectTargets } = await withBalancer({ join }, { cluster });
    const atDrain = [];
    cluster.onDrain = async (id) => void atDrain.push([has(site.pools.findNode(id)), targets().length]);
    const fault = site.cloud.inject({ when: patches, kind: 'refused', times: 8 });
    await site.do(site.pools.roll('web', { all: true }));
    expect(site.view().holds.join()).toMatch(/cannot update rule https of load balancer ingress/);
    expect(atDrain).toEqual([]);
    await site.until(() => !site.view().rollout && site.view().settled);
    expect(fault.hits).toBe(8);
    expect(atDrain).toEqual([
      [false, 3],
      [false, 3],
    ]);
    expectTargets();
  });

  it('get a node back when its drain is called off, and lose it while it is stopped', async () => {
    const cluster = fakeCluster();
    const { site, targets, expectTargets } = await withBalancer({ join }, { cluster });
    cluster.onDrain = (_id, signal) => site.clock.sleep(60 * minute, signal);
    await site.ask(site.pools.setSize('web', 1));
    await site.until(() => cluster.cordoned.size === 1);
    expect(targets()).toHaveLength(2);
    await site.do(site.pools.setSize('web', 2));
    expectTargets();

    cluster.onDrain = async () => {};
    const atStop = [];
    site.before = (what) => what === 'call POST' && atStop.push(targets().length);
    await site.do(site.pools.setPower('web', 'off'));
    expect(atStop).toEqual([1, 1]);
    await site.do(site.pools.setPower('web', 'on'));
    await site.wait(minute);
    expectTargets();
  });

  it('lose one unhealthy node, but none when many look so or health is unknown', async () => {
    const cluster = fakeCluster();
    const { site, expectTargets } = await withBalancer({ join, size: 3 }, { cluster });
    const [first, ...others] = site.nodes();
    cluster.joins = () => false;
    await site.wait(2 * minute);
    expectTargets();
    cluster.joins = (id) => id !== first.providerId;
    await site.wait(minute);
    expectTargets(others);
    cluster.outage = 'no route';
    await site.wait(2 * minute);
    expectTargets(others);
    Object.assign(cluster, { outage: undefined, joins: () => true });
    await site.wait(minute);
    expectTargets();
  });

  it('lose a vanished server, regain what someone took out, and cost one call a minute when idle', async () => {
    const { site, targets, setTargets, expectTargets } = await withBalancer({});
    setTargets([foreign]);
    await site.wait(2 * minute);
    expectTargets();
    const [calls, writes] = [site.cloud.calls.length, site.writes.length];
    await site.wait(5 * minute);
    expect(site.cloud.calls.slice(calls).filter(({ path }) => path.includes('balancers'))).toHaveLength(5);
    expect(site.writes.slice(writes).filter((what) => what !== 'put history')).toEqual([]);
    site.vanish(site.nodes()[0]);
    await site.until(() => targets().length === 2, minute);
  });

  it.each(['lost-before', 'lost-after', '5xx-after'])(
    'are read back after a write that is %s',
    async (kind) => {
      const { site, apply, expectTargets } = await withBalancer({ loadBalancers: [] });
      site.cloud.inject({ when: patches, kind });
      await apply();
      expectTargets();
      expect(site.view().holds).toEqual([]);
    },
  );

  it('lose a target whose write was still queued when the process died', async () => {
    const { site, pool, expectTargets } = await withBalancer({ loadBalancers: [] });
    const held = site.cloud.inject({ when: patches, kind: 'held' });
    await site.ask(site.pools.apply(pool()));
    await site.until(() => held.hits === 1);
    site.lose();
    expect(site.documents.get('pool/web')).toContain('"adding"');
    await site.restart();
    await site.ask(site.pools.remove('web'));
    await site.wait(2 * minute);
    expect(site.servers()).toHaveLength(2);
    held.release();
    await site.settle();
    expect(site.view()).toBeUndefined();
    expectTargets([]);
  });

  it('lose their targets with pool rm after every record was lost', async () => {
    const { site, expectTargets } = await withBalancer({});
    await site.clock.run(site.pools.stop());
    site.documents.clear();
    site.ledgers.files.clear();
    await site.start();
    await site.until(() => site.nodes().length === 2);
    await site.do(site.pools.remove('web', { noDrain: true }));
    expect(site.servers()).toEqual([]);
    expectTargets([]);
  });

  it('show that a balancer was deleted, find its successor, and do not block removal', async () => {
    const { site, owner, balancer, makeBalancer, expectTargets } = await withBalancer({});
    owner.delete(balancer.path);
    await site.wait(2 * minute);
    expect(site.view().holds).toEqual([`the nodes' datacenter has no network load balancer "ingress"`]);
    const next = makeBalancer();
    await site.wait(2 * minute);
    expectTargets();
    owner.delete(next.path);
    await site.ask(site.pools.remove('web'));
    await site.until(() => !site.view(), 10 * minute);
  });
});

it('keeps a Node with the exclusion label out of the balancers, and stalls no rollout or plan for it', async () => {
  const cluster = fakeCluster();
  const { site, expectTargets } = await withBalancer({ join }, { cluster });
  const [first, second] = site.nodes();
  const { node } = cluster;
  const exclude = async (isExcluded) => {
    cluster.node = (id) => ({ ...node(id), isExcludedFromBalancers: isExcluded(id) });
    await site.wait(minute / 2);
  };
  await exclude((id) => id === first.providerId);
  expectTargets([second]);
  await exclude(() => false);
  expectTargets();
  await exclude(() => true);
  expect(site.view().warnings).toEqual([expect.stringContaining('no node is in a load balancer')]);
  const plan = await site.ask(site.pools.roll('web', { all: true, dryRun: true }));
  expect(plan.flatMap((change) => change.node ?? [])).toEqual([first.name, second.name]);
  await site.do(site.pools.roll('web', { all: true }));
  expect([site.view().rollout, site.view().holds, site.serversEverMade().length]).toEqual([undefined, [], 4]);
  expectTargets([]);
});

it('refuses a balancer whose own addresses are in another subnet, and shows one that moves there', async () => {
  const { site, owner, balancer, apply, pool, addressOf, expectTargets } = await withBalancer();
  const giveBalancer = (address) => owner.call('PATCH', balancer.path, { lbPrivateIps: [address] });
  const block = site.cloud.resources('lan')[1].properties.ipv4CidrBlock;
  giveBalancer('127.0.1.225/24');
  await expect(site.ask(site.pools.apply(pool()))).rejects.toThrow(`cannot reach nodes at ${block}, outside`);
  await apply({ size: 1, loadBalancers: [] });
  const [node] = site.nodes();
  await expect(site.ask(site.pools.apply(pool()))).rejects.toThrow(
    `cannot reach nodes at ${addressOf(node)},`,
  );
  giveBalancer(block.replace('.0/23', '.225/24'));
  await apply({ size: 1 });
  expect(site.view().holds).toEqual([]);

  giveBalancer('127.0.1.225/24');
  await site.do(site.pools.roll('web', { all: true }));
  expect(site.view().holds.join()).toMatch(/cannot reach web-.* outside the subnet of its lbPrivateIps/);
  expectTargets([node]);
});

it('serves one balancer while another in its datacenter stays busy', async () => {
  const { site, pool, apply, makeBalancer, expectTargets } = await withBalancer({});
  const busy = makeBalancer({ name: 'busy' });
  const held = site.cloud.inject({ when: { method: 'PATCH', path: new RegExp(busy.path) }, kind: 'held' });
  await site.ask(site.pools.apply(pool({ name: 'api', size: 1, loadBalancers: { ...entry, name: 'busy' } })));
  await site.until(() => held.hits === 1);
  const began = site.clock.now();
  await site.ask(site.pools.setSize('web', 1));
  await site.until(() => site.view().settled);
  expect(site.clock.now() - began).toBeLessThan(minute);
  expectTargets();
  expect(site.view('api').settled).toBe(false);
  held.release();
  await apply({ size: 1 });
  expect(site.cloud.resources('forwarding-rule')[1].properties.targets).toHaveLength(2);
});

describe('a pool of 100 nodes that is growing', () => {
  it('reads its servers at most every 5 s, and has each new node in the rule within 8 s', async () => {
    const quick = { delays: { default: 20, 'server.create': 1000 }, latencyMs: 0 };
    const { site, pool, targets, expectTargets } = await withBalancer(undefined, quick);
    // Nodes that wait for their turn count too, so only a few need be built.
    await site.ask(site.pools.apply(pool({ size: 100, max: 100, parallel: 1 })));
    const [readAt, builtAt, addedAt] = [new Set(), [], []];
    await site.until(() => {
      const built = site.states().filter((state) => state === 'running').length;
      if (built > 0) readAt.add(site.view().cloud.checkedAt);
      while (builtAt.length < built) builtAt.push(site.clock.now());
      while (addedAt.length < targets().length - 1) addedAt.push(site.clock.now());
      return addedAt.length >= 12;
    });
    const times = [...readAt].map(Date.parse).slice(1);
    const gaps = times.slice(1).map((at, index) => at - times[index]);
    expect(gaps.length).toBeGreaterThan(1);
    expect(Math.min(...gaps)).toBeGreaterThanOrEqual(5000);
    expect(Math.max(...addedAt.map((at, index) => at - builtAt[index]))).toBeLessThanOrEqual(8000);

    await site.do(site.pools.setSize('web', 10));
    expectTargets();
  });

  const poolOf = (count, { last = { phase: { name: 'queued' } }, power = 'on', first = {} } = {}) => {
    const running = { phase: { name: 'serving' } };
    return { record: { power }, nodes: [{ ...running, ...first }, ...Array(count - 2).fill(running), last] };
  };

  it.each([
    ['5 s old', [poolOf(100)], 5000],
    ['5 s older for each 100 nodes, whichever pool has them', [poolOf(150), poolOf(50)], 10_000],
    ['new with one node fewer', [poolOf(99)], 0],
    ['new once it has grown', [poolOf(100, { last: { phase: { name: 'serving' } } })], 0],
    [
      'new when a node leaves',
      [poolOf(100), poolOf(2, { first: { phase: { name: 'leaving', departure: {} } } })],
      0,
    ],
    ['new when a pool is being stopped', [poolOf(100), poolOf(2, { power: 'off' })], 0],
  ])('syncs on a reading that is %s', (_what, pools, ageMs) => {
    expect(usableReadingAgeMs(pools)).toBe(ageMs);
  });
});
