import { describe, expect, it } from 'vitest';
import { seededRandom } from '../../helpers/world.ts';
import { createSite, fakeCluster, join, minute, template, withPool } from './harness.ts';

const full = () => Object.assign(new Error('no space left on device'), { code: 'ENOSPC' });
const refuse = (site, refused, after = 0) => {
  let seen = 0;
  site.before = (what) => {
    if (what === refused && ++seen > after) throw full();
  };
};

describe('a store that refuses a write', () => {
  it('leaves the target as it was, and starts nothing', async () => {
    const site = await withPool({ size: 1 });
    const writes = site.cloudWrites().length;
    refuse(site, 'put pool');
    const { pools } = site;
    for (const request of [
      () => pools.setSize('web', 3),
      () => pools.removeNodes('web', [site.nodes()[0].name]),
      () => pools.setPower('web', 'off'),
      () => pools.remove('web'),
      () => pools.apply(template({ name: 'db', size: 1 })),
    ])
      await expect(site.run(request())).rejects.toThrow(/no space/);
    await site.wait(2 * minute);
    expect([site.cloudWrites().length, pools.list().length, site.view().target]).toEqual([writes, 1, 1]);
  });

  it.each([
    ["the node's record", 'put node', 0],
    ['the pinned image', 'put pool', 1],
    ['the ledger', 'save ledger', 0],
  ])('sends nothing to the cloud without %s, and carries on later', async (_, refused, after) => {
    const site = await withPool();
    refuse(site, refused, after);
    await site.do(site.pools.setSize('web', 1));
    expect(site.nodes()).toMatchObject([
      { state: 'failed', error: { message: expect.stringMatching(/no space/) } },
    ]);
    expect(site.cloudWrites()).toEqual([]);
    site.before = () => {};
    await site.until(() => site.states().join() === 'running');
    site.expectExactly(1);
  });

  it('deletes nothing until the node is recorded as deleting', async () => {
    const site = await withPool({ size: 1 });
    refuse(site, 'put node');
    await site.do(site.pools.setSize('web', 0));
    expect(site.servers()).toHaveLength(1);
    site.before = () => {};
    await site.until(() => site.nodes().length === 0);
    site.expectExactly(0);
  });

  it('keeps a node that was built while its record could not be written', async () => {
    const site = await withPool();
    refuse(site, 'put node', 2);
    await site.do(site.pools.setSize('web', 1));
    await site.restart();
    site.before = () => {};
    await site.settle();
    site.expectExactly(1);
    expect(site.serversEverMade()).toHaveLength(1);
    expect(site.nodes()[0].address).toBe(site.cloud.resources('nic')[0].properties.ips[0]);
  });
});

describe('a damaged record', () => {
  it('of a node is rebuilt from its ledger, and nothing is deleted or made', async () => {
    const site = await withPool({ size: 3 });
    const [first, second] = site.nodes();
    site.documents.set(`node/${first.owner}`, '{"version":1}');
    site.documents.delete(`node/${second.owner}`);
    const writes = site.cloudWrites().length;
    await site.restart();
    await site.settle();
    site.expectExactly(3);
    expect(site.cloudWrites()).toHaveLength(writes);
    expect(site.pools.findNode(first.owner)).toMatchObject({ name: first.name, address: first.address });
    await site.do(site.pools.remove('web'));
    site.expectExactly(0);
  });

  it('of a node whose ledger is damaged too is rebuilt from its marks', async () => {
    const site = await withPool({ size: 2 });
    const [damaged, other] = site.nodes();
    const theirs = JSON.parse(site.documents.get(`node/${other.owner}`));
    site.documents.set(
      `node/${damaged.owner}`,
      JSON.stringify({ ...theirs, owner: damaged.owner, state: 'deleting' }),
    );
    site.ledgers.files.set(damaged.owner, '{}');
    await site.restart();
    await site.settle();
    expect(site.warnings).toContainEqual(expect.stringContaining(damaged.owner));
    site.expectExactly(2);
    expect(site.serversEverMade()).toHaveLength(2);
    await site.do(site.pools.remove('web'));
    site.expectExactly(0);
  });

  it('of a pool leaves its nodes alone, and applying the file again takes them all back', async () => {
    const site = await withPool({ size: 1 });
    await site.do(site.pools.setSize('web', 2));
    const { id } = JSON.parse(site.documents.get('pool/web'));
    site.documents.set('pool/web', '{"version":1,"target":0}');
    await site.restart();
    await site.wait(minute);
    await expect(site.pools.setSize('web', 0)).rejects.toThrow(/damaged.*apply its file again/);
    await site.do(site.pools.apply(template({ size: 1 })));
    site.expectExactly(2);
    expect(site.serversEverMade()).toHaveLength(2);
    expect(JSON.parse(site.documents.get('pool/web')).id).toBe(id);
  });

  it('is not mistaken for one from a later release, which stops the start', async () => {
    const site = await withPool();
    site.documents.set('pool/web', '{"version":99}');
    await expect(site.restart()).rejects.toThrow(/format 99, from a later release/);
  });
});

describe('an engine that is not to work', () => {
  it('halts everything once it is no longer the writer', async () => {
    const site = await withPool({ size: 1 });
    await site.run(site.pools.setSize('web', 3));
    await site.until(() => site.servers().length === 3);
    site.lose();
    const before = [site.cloud.callCount, site.writes.length];
    await expect(site.pools.setSize('web', 4)).rejects.toMatchObject({ kind: 'conflict' });
    await site.wait(10 * minute);
    expect([site.cloud.callCount, site.writes.length]).toEqual(before);
  });

  it('makes nothing when passive, and leaves other pools alone when told to', async () => {
    const site = createSite();
    await site.start({ passive: true });
    for (const name of ['web', 'db']) await site.run(site.pools.apply(template({ name, size: 1 })));
    await site.wait(minute);
    expect([site.cloudWrites(), site.view().settled]).toEqual([[], false]);
    await site.restart({ only: 'db' });
    await site.wait(2 * minute);
    expect([site.states('web'), site.states('db')]).toEqual([[], ['running']]);
  });
});

describe('killed at any store write or API call', () => {
  const stories = {
    'a scale-up': { from: 0, to: 2, act: (pools) => pools.setSize('web', 2) },
    'a scale-down': { from: 2, to: 1, act: (pools) => pools.setSize('web', 1) },
    'the deletion of a node': {
      from: 2,
      to: 1,
      act: (pools, [node]) => pools.removeNodes('web', [node.name]),
    },
    'a rollout': { from: 2, to: 2, cores: 4, act: (pools) => pools.roll('web') },
  };

  /** Resolves with every step that it took. */
  async function play({ from, to, cores = 2, act }, killAt) {
    const cluster = fakeCluster();
    const site = await withPool({ size: from, join }, { cluster, seed: killAt });
    await site.do(site.pools.apply(template({ size: from, join, machine: { cores } })));
    const nodes = site.nodes();
    const steps = [];
    site.before = (what) => steps.push(what) - 1 === killAt && site.lose();
    const answered = await site.run(act(site.pools, nodes)).catch(() => undefined);
    await site.until(() => steps.length > killAt || site.view().settled);
    site.before = () => {};
    await site.restart();
    if (!answered) await site.run(act(site.pools, nodes));
    await site.settle();
    site.expectExactly(to);
    expect(site.servers().map(({ properties }) => properties.cores)).toEqual(Array(to).fill(cores));
    expect(site.view()).toMatchObject({ target: to, rollout: undefined });
    const gone = nodes.filter(({ name }) => !site.pools.findNode(name)).map(({ providerId }) => providerId);
    expect(cluster.deleted).toEqual(expect.arrayContaining(gone));
    expect(cluster.deleted.filter((id) => site.pools.findNode(id))).toEqual([]);
    return steps;
  }

  // POOL_SWEEP=all kills at every step.
  it.each(Object.keys(stories))(
    '%s converges with no duplicate and no leak',
    async (name) => {
      const steps = await play(stories[name], 100_000);
      const random = seededRandom(7);
      const some = (kind, count) =>
        [...steps.keys()]
          .filter((at) => kind.test(steps[at]))
          .map((at) => [random(), at])
          .sort(([a], [b]) => a - b)
          .slice(0, count)
          .map(([, at]) => at);
      const sample = [...some(/pool|node/, 3), ...some(/ledger/, 1), ...some(/call/, 2)];
      const points = process.env.POOL_SWEEP === 'all' ? [...steps.keys()] : sample;
      expect(points.length).toBeGreaterThan(5);
      for (const at of points)
        await play(stories[name], at).catch((error) => {
          error.message = `killed before step ${at}, ${steps[at]}: ${error.message}`;
          throw error;
        });
    },
    600_000,
  );
});
