import { describe, expect, it } from 'vitest';
import { makesSameNodes } from '../../../service/pools/model/revision.ts';
import { traitChange } from '../../../service/pools/model/traits.ts';
import { backUp } from './backup.ts';
import { createSite, fakeCluster, join, minute, template, withPool } from './harness.ts';

const evicting = 'only=web:NoExecute';
const pool = (given = {}, rest = {}) => template({ size: 2, join: { ...join, ...given }, ...rest });
const reasons = (site) => site.view().conditions.map(({ type, reason }) => `${type} ${reason}`);
const ready = ['Ready AsAsked'];

/** Two Nodes that have registered with `tier=web`, and with someone else's label. */
async function labelledPool(rest = {}) {
  const cluster = fakeCluster();
  const site = createSite({ cluster });
  const register = (id) => cluster.labels.set(id, { present: ['team=theirs', 'tier=web'] });
  cluster.exists = (id) => cluster.labels.has(id) || Boolean(register(id));
  await site.start();
  await site.do(site.pools.apply(pool({ labels: { tier: 'web' } }, rest)));
  const ids = site.nodes().map(({ providerId }) => providerId);
  return {
    site,
    cluster,
    ids,
    register,
    present: () => site.nodes().map(({ providerId }) => cluster.labels.get(providerId).present.join(' ')),
    apply: (given, more = {}) => site.pools.apply(pool(given, { ...rest, ...more })),
  };
}

/** Holds every drain up until the result is called. */
function blockDrains(site, cluster) {
  let isBlocked = true;
  cluster.onDrain = async (_id, signal, onWait) => {
    onWait('a disruption budget allows no eviction');
    while (isBlocked) await site.clock.sleep(10_000, signal);
  };
  return () => {
    isBlocked = false;
  };
}

describe('what a Node gains and loses', () => {
  // Each row: what it registered with, what the annotation lists, what it has, what is wanted, and the outcome.
  it.each([
    ["leaves someone's equal label unclaimed", '', undefined, 'a=1', 'a=1', { next: undefined }],
    ["leaves someone's label of a key that is dropped", 'a=1', 'a=1', 'a=2', '', { removed: [] }],
    [
      "does not overwrite someone's value",
      '',
      undefined,
      'a=2',
      'a=1',
      { next: undefined, obstacles: ['a=2'] },
    ],
    [
      'does not put a lifted taint back',
      evicting,
      evicting,
      '',
      evicting,
      { next: undefined, overruled: [evicting] },
    ],
    [
      'tells taints of one key apart',
      '',
      'a:NoSchedule',
      'a:NoExecute a:NoSchedule',
      '',
      { removed: ['a:NoSchedule'] },
    ],
    ['removes a first label that K3s has set again', 'a=1', '', 'a=1', '', { removed: ['a=1'] }],
    [
      'leaves a first taint that someone has set again',
      'a:NoSchedule',
      '',
      'a:NoSchedule',
      '',
      { next: undefined },
    ],
    [
      'keeps an old taint until the new one is on',
      '',
      'a:NoSchedule',
      'a:NoSchedule',
      evicting,
      { next: undefined, deferred: [evicting] },
    ],
    [
      'drains for a new value too',
      '',
      'only:NoExecute',
      'only:NoExecute',
      evicting,
      { next: undefined, deferred: [evicting] },
    ],
  ])('%s', (_what, first, own, present, wanted, outcome) => {
    const list = (text) => text?.split(' ').filter(Boolean);
    const given = wanted.includes(':')
      ? { taints: [wanted] }
      : { labels: Object.fromEntries(list(wanted).map((pair) => pair.split('='))) };
    const seen = { present: list(present), own: list(own) };
    expect(traitChange(seen, { firstTraits: list(first) }, { template: pool(given) }, false)).toMatchObject(
      outcome,
    );
  });

  it("leaves a first label that someone has set again on kubeadm's Node", () => {
    const record = { template: template({ join: { type: 'kubeadm' } }) };
    const change = traitChange({ present: ['a=1'], own: [] }, { firstTraits: ['a=1'] }, record, false);
    expect(change.removed).toEqual([]);
  });

  it("counts only Kubernetes' own taints and start-up taints toward the revision", () => {
    expect(makesSameNodes(pool(), pool({ labels: { a: 'b' }, taints: [evicting] }))).toBe(true);
    expect(makesSameNodes(pool(), pool({ taints: ['node-role.kubernetes.io/edge:NoSchedule'] }))).toBe(false);
    expect(makesSameNodes(pool(), pool({ startupTaints: [evicting] }))).toBe(false);
  });
});

describe('labels and taints', () => {
  it('change in place as planned, also on a Node that registers again, and an undo takes that back', async () => {
    const { site, cluster, ids, register, present, apply } = await labelledPool({
      rollout: { automatic: true },
    });
    const changes = await site.do(apply({ labels: { tier: 'db' }, taints: ['db:NoSchedule'] }));
    expect(changes.filter(({ node }) => node)).toEqual(
      site.nodes().map(({ name }) => ({
        action: 'relabel',
        node: name,
        detail: 'gains db:NoSchedule, tier=db; loses tier=web',
      })),
    );
    expect(changes.some(({ outdates }) => outdates)).toBe(false);
    register(ids[0]);
    await site.restart();
    await site.settle();
    expect(present()).toEqual(Array(2).fill('db:NoSchedule team=theirs tier=db'));

    await site.do(site.pools.roll('web', { undo: true }));
    expect(await site.do(site.pools.roll('web', { undo: true }))).toEqual([]);
    expect(present()).toEqual(Array(2).fill('team=theirs tier=web'));
    cluster.relabel = () => Promise.reject(new Error('nothing is to be written'));
    await site.wait(minute);
    expect([reasons(site), cluster.drained, site.serversEverMade().length]).toEqual([ready, [], 2]);
  });

  it('follow an edit of the pool file without bringing back the revision that was undone', async () => {
    const { site, present } = await labelledPool();
    const save = (tier, cores) =>
      site.do(
        site.pools.apply(pool({ labels: { tier } }, { machine: { cores } }), {
          unattended: true,
          file: '/pools.yaml',
        }),
      );
    await save('db', 8);
    await site.do(site.pools.roll('web', { undo: true }));
    expect(present()).toEqual(Array(2).fill('team=theirs tier=web'));
    await save('cache', 8);
    expect(present()).toEqual(Array(2).fill('team=theirs tier=cache'));
    expect(site.nodes().map(({ outdated }) => outdated)).toEqual([false, false]);
  });

  it('reach a node that was being created meanwhile', async () => {
    const { site, present, apply } = await labelledPool();
    await site.ask(site.pools.setSize('web', 3));
    await site.until(() => site.servers().length === 3);
    await site.do(apply({ labels: { other: '' } }));
    expect(present()).toEqual(Array(3).fill('other= team=theirs'));
  });

  it("are known for the pool's own after its store is lost", async () => {
    const { site, present, apply } = await labelledPool();
    await site.clock.run(site.pools.stop());
    for (const path of [...site.stored('pool'), ...site.stored('node')]) site.documents.delete(path);
    await site.start();
    await site.wait(minute);
    expect(present()).toEqual(Array(2).fill('team=theirs tier=web'));
    await site.do(apply({}));
    expect(present()).toEqual(Array(2).fill('team=theirs'));
  });

  it("outdate no node when only the pool's record is lost", async () => {
    const { site, apply } = await labelledPool();
    await site.clock.run(site.pools.stop());
    site.documents.delete('pool/web');
    await site.start();
    await site.do(apply({ labels: { tier: 'db' } }));
    expect(site.nodes().map(({ outdated }) => outdated)).toEqual([false, false]);
  });

  it('change on nodes whose records do not say what they registered with, across a restart', async () => {
    const { site, cluster, ids, register, present, apply } = await labelledPool();
    await site.clock.run(site.pools.stop());
    for (const path of site.stored('node'))
      site.documents.set(
        path,
        JSON.stringify({ ...JSON.parse(site.documents.get(path)), firstTraits: undefined }),
      );
    ids.forEach(register);
    cluster.outage = 'down';
    await site.start();
    await site.ask(apply({ labels: { tier: 'db' } }));
    await site.ask(apply({}));
    cluster.outage = undefined;
    await site.restart();
    await site.settle();
    expect([present(), reasons(site)]).toEqual([Array(2).fill('team=theirs'), ready]);
  });

  it("keep the pool from being ready while someone else's is in the way, or the cluster refuses", async () => {
    const { site, cluster, apply } = await labelledPool();
    await site.do(apply({ labels: { team: 'ours' } }));
    expect(site.view().holds).toEqual([expect.stringContaining('kubectl label node NAME team-')]);
    cluster.relabel = () => Promise.reject(new Error('forbidden'));
    await site.do(apply({ labels: { a: 'b' }, taints: [evicting] }));
    expect([reasons(site), cluster.drained]).toEqual([['Ready NodeFailing', 'NodeFailing Error'], []]);
  });

  it('say so when the pool has no cluster', async () => {
    const site = await withPool({ size: 1, join });
    const { warnings } = await site.clock.run(site.pools.apply(pool({ labels: { a: 'b' } }, { size: 1 })));
    await site.settle();
    expect(warnings).toContainEqual(
      expect.stringContaining('cannot be changed, since the pool has no cluster'),
    );
    expect(reasons(site)).toEqual(['Ready HeldUp', 'HeldUp NoCluster']);
    await site.do(site.pools.roll('web', { all: true, noDrain: true }));
    expect(reasons(site)).toEqual(ready);
  });
});

describe('a NoExecute taint', () => {
  it('goes on node by node, each after a drain that shows when stuck and outlasts a restart', async () => {
    const { site, cluster, ids, present, apply } = await labelledPool();
    const unblock = blockDrains(site, cluster);
    const { relabel } = cluster;
    const atTaint = [];
    cluster.relabel = async (id, change) => {
      const traits = await relabel(id, change);
      if (traits.present.includes(evicting)) atTaint.push([[...cluster.cordoned], cluster.drained.at(-1)]);
      return traits;
    };
    const changes = await site.do(apply({ taints: [evicting] }));
    expect(changes.filter(({ node }) => node).map(({ detail }) => detail)).toEqual(
      Array(2).fill(`gains ${evicting}; loses tier=web; it is drained first`),
    );
    expect(site.nodes()[0].error.message).toContain('draining is held up: a disruption budget');
    await site.restart();
    await site.wait(minute);
    expect([present(), [...cluster.cordoned]]).toEqual([Array(2).fill('team=theirs'), [ids[0]]]);
    unblock();
    await site.settle();
    expect(atTaint).toEqual(ids.map((id) => [[id], id]));
    expect([reasons(site), cluster.cordoned.size]).toEqual([ready, 0]);
  });

  it('is called off by a revert, and gives way to a rollout', async () => {
    const { site, cluster, ids, present, apply } = await labelledPool({ rollout: { surge: 0 } });
    const unblock = blockDrains(site, cluster);
    await site.ask(apply({ taints: [evicting] }));
    await site.until(() => cluster.cordoned.size === 1);
    await site.do(apply({}));
    expect([reasons(site), cluster.cordoned.size, cluster.drained]).toEqual([ready, 0, []]);

    await site.ask(apply({ taints: [evicting] }));
    await site.until(() => cluster.cordoned.size === 1);
    await site.ask(site.pools.request('web', { type: 'replaceNode', node: site.nodes()[1].name }));
    await site.wait(minute);
    expect([...cluster.cordoned]).toEqual([site.nodes()[1].providerId]);
    unblock();
    await site.settle();
    expect([present()[0], cluster.drained]).toEqual([`${evicting} team=theirs`, [ids[1], ids[0]]]);
  });

  it('takes no working node while another is broken, and needs no drain on a stopped one', async () => {
    const { site, cluster, ids, present, apply } = await labelledPool();
    cluster.joins = (id) => id !== ids[1];
    await site.do(apply({ taints: [evicting] }));
    expect([cluster.drained, site.view().holds]).toEqual([
      [ids[1]],
      [expect.stringContaining('until more nodes work')],
    ]);
    await site.do(site.pools.request('web', { type: 'power', power: 'off', noDrain: true }));
    expect([cluster.drained, present()]).toEqual([[ids[1]], Array(2).fill(`${evicting} team=theirs`)]);
  });

  it.each(['there', 'missing'])(
    'that a backup brings back drains no node until pool roll, with the Nodes %s',
    async (nodes) => {
      const { site, cluster, present, apply } = await labelledPool();
      await site.do(apply({ taints: [evicting] }));
      const restore = backUp(site);
      await site.do(apply({}));
      cluster.drained.length = 0;
      await restore();
      const { exists } = cluster;
      cluster.exists = (id) => nodes === 'there' && exists(id);
      await site.start();
      await site.wait(minute);
      cluster.exists = exists;
      await site.wait(5 * minute);
      expect([cluster.drained, site.view().holds]).toEqual([[], [expect.stringContaining('pool roll')]]);
      await site.do(site.pools.roll('web'));
      expect([present(), reasons(site)]).toEqual([Array(2).fill(`${evicting} team=theirs`), ready]);
    },
  );

  it('that the Nodes have leaves a restored pool as it was', async () => {
    const { site, apply } = await labelledPool();
    await site.do(apply({ taints: [evicting] }));
    await backUp(site)();
    await site.start();
    await site.wait(minute);
    expect([site.view().rollout, reasons(site)]).toEqual([undefined, ready]);
  });

  it('from a new source drains no node, and the pause ends when the source drops it', async () => {
    const { site, cluster } = await labelledPool();
    const applyFile = (given) =>
      site.do(site.pools.apply(pool(given), { file: '/a.yaml', unattended: true }));
    await applyFile({ taints: [evicting] });
    expect([cluster.drained, site.view().rollout.paused]).toEqual([[], expect.stringContaining(evicting)]);
    await applyFile({});
    expect([cluster.drained, site.view().rollout, reasons(site)]).toEqual([[], undefined, ready]);
  });

  it('is held back by pool roll --pause, also through a change of machine', async () => {
    const { site, cluster, apply } = await labelledPool();
    const unblock = blockDrains(site, cluster);
    await site.ask(apply({ taints: [evicting] }));
    await site.until(() => cluster.cordoned.size === 1);
    await site.do(site.pools.roll('web', { pause: true }));
    unblock();
    const changes = await site.do(apply({ taints: [evicting] }, { machine: { cores: 4 } }));
    expect(changes.at(-1).detail).toContain('it is drained first, after pool roll');
    await site.wait(5 * minute);
    expect([cluster.drained, cluster.cordoned.size]).toEqual([[], 0]);
  });

  it('stays paused through a change of machine, although a failure had paused the rollout first', async () => {
    const { site, cluster, ids, apply } = await labelledPool({ joinTimeout: '1m' });
    cluster.joins = (id) => ids.includes(id);
    await site.do(site.pools.roll('web', { all: true }));
    await site.do(apply({ taints: [evicting] }));
    await site.do(site.pools.roll('web', { pause: true }));
    expect(reasons(site)).toContain('RolloutFailed Paused');
    cluster.joins = () => true;
    await site.do(apply({ taints: [evicting] }, { machine: { cores: 4 } }));
    await site.wait(5 * minute);
    expect(cluster.drained.filter((id) => ids.includes(id))).toEqual([]);
  });

  it('from a new source stays paused for a node that was protected then', async () => {
    const { site, cluster } = await labelledPool({ size: 1 });
    const protect = (given) => site.do(site.pools.protectNode('web', site.nodes()[0].name, given));
    await protect(true);
    await site.do(
      site.pools.apply(pool({ taints: [evicting] }, { size: 1 }), { file: '/a.yaml', unattended: true }),
    );
    expect(reasons(site)).toContain('Ready AsAsked');
    await protect(false);
    expect([cluster.drained, site.view().holds]).toEqual([[], [expect.stringContaining('pool roll')]]);
  });

  it('waits for the window', async () => {
    const window = { schedule: '0 0 29 2 *', duration: '1m' };
    const { site, cluster, apply } = await labelledPool({ window, rollout: { automatic: true } });
    await site.do(apply({ taints: [evicting] }));
    expect([reasons(site), cluster.drained]).toEqual([[...ready, 'Drifted Window'], []]);
  });
});
