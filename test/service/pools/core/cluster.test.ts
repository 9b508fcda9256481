/** A pool knows its cluster: what it stores and refuses, when it drains, and which nodes count. */
import { describe, expect, test } from 'vitest';
import { planFor } from '../../../../service/pools/core/index.ts';
import { clusterDown, poolOf } from './rig.ts';
import { cluster, join, otherCluster as other, ownerOf, shape } from './samples.ts';

const asCommand = (state = {}) => ({ state: { role: 'command', ...state } });
const withoutCluster = { cluster: undefined, ...asCommand({ cluster: undefined, givenCluster: undefined }) };
const unreadable = asCommand(clusterDown.state);
const apply = (changes = {}, options = {}) => ({
  type: 'apply',
  template: { name: 'web', min: 0, max: 5, machine: { cores: 2 }, join, ...changes },
  checked: { shape },
  ...options,
});
const reading = (status, names = ['a']) => ({
  type: 'cluster read',
  confirmedAt: 0,
  nodes: new Map(names.map((name) => [ownerOf(name), status])),
});
const isDrain = (work: string) => work.endsWith(': drain');

const takingNodes = [
  [{ type: 'scale', size: 0 }, 'serving', 'deleted'],
  [{ type: 'resize', delta: -1 }, 'serving', 'deleted'],
  [apply({ max: 0 }), 'serving', 'deleted'],
  [{ type: 'roll' }, 'outdated', 'deleted'],
  [{ type: 'roll', all: true }, 'serving', 'deleted'],
  [{ type: 'replaceNode', node: 'a' }, 'serving', 'deleted'],
  [{ type: 'removeNodes', nodes: ['a'] }, 'serving', 'deleted'],
  [{ type: 'remove' }, 'serving', 'deleted'],
  [{ type: 'power', power: 'off' }, 'serving', 'stopped'],
];

describe.each(takingNodes)('%j', (request, node, fate) => {
  test.each([
    ['no cluster is given', withoutCluster],
    ['the cluster cannot be read', unreadable],
  ])('is refused when %s', (cause, given) => {
    expect(() => poolOf([node], given).ask(request)).toThrow(
      new RegExp(`^a would be ${fate} undrained, since ${cause}.*--no-drain`),
    );
  });

  test('goes on undrained with noDrain', () => {
    const pool = poolOf([node], withoutCluster);
    pool.ask({ ...request, noDrain: true });
    const { works } = pool.run();
    expect(works.filter(isDrain)).toEqual([]);
    expect(works).toContain(
      fate === 'deleted' ? 'machine deleted: delete machine' : 'powered as asked: stop',
    );
  });

  test('is refused with another cluster', () => {
    expect(() => poolOf([node], asCommand({ givenCluster: other })).ask(request)).toThrow(
      /web belongs to the cluster at https:..cluster-1.*not to.*cluster-2.*--new-cluster/,
    );
  });
});

test.each([
  ['takes no node', { type: 'scale', size: 2 }, 'serving', {}],
  ['takes only an unbuilt one', { type: 'scale', size: 0 }, 'queued', {}],
  ['is about a pool that joins nothing', { type: 'remove' }, 'serving', { template: { join: undefined } }],
])('a request that %s needs no cluster', (_, request, node, given) => {
  expect(poolOf([node], { ...withoutCluster, ...given }).ask(request).store).toBe('write record');
});

test('a service takes a scale-down while the cluster is down, and drains nothing until it is back', () => {
  const pool = poolOf(['serving'], clusterDown);
  pool.ask({ type: 'scale', size: 0 });
  expect(pool.run().works).toEqual([]);
});

test('work that an earlier command left waits for a cluster, and says so', () => {
  const pool = poolOf(['leaving'], { target: 0, ...withoutCluster }).run();
  expect(pool.phases).toEqual(['leaving']);
  expect(pool.conditions()).toContain('HeldUp CannotDrain');
});

test('a plan warns of a cordon that it cannot lift for want of the cluster', () => {
  const { state } = poolOf(['serving'], withoutCluster);
  const nodes = state.nodes.map((node) => ({ ...node, cordoned: true }));
  expect(planFor({ ...state, nodes }, { date: 0, monotonic: 0 }).warnings).toEqual([
    expect.stringContaining('a will stay cordoned'),
  ]);
});

describe('noDrain', () => {
  test('ends a drain that is stuck, for the node that is named and no other', () => {
    const pool = poolOf(['serving', 'serving'], { target: 0 }).run({ drain: 'hangs' });
    for (const name of 'ab') pool.send({ type: 'work began', owner: ownerOf(name) });
    pool.ask({ type: 'removeNodes', nodes: ['a'], noDrain: true });
    expect(pool.send({ type: 'tick' }).events).toMatchObject([
      { action: 'delete' },
      { action: 'force', node: 'a' },
    ]);
  });

  test("for one node covers no other in the pool's removal", () => {
    const pool = poolOf(['serving', 'serving'], { removing: true, adopted: [ownerOf('a')] });
    pool.ask({ type: 'removeNodes', nodes: ['b'], noDrain: true });
    expect(pool.run().works).toContain('drained: drain');
  });

  test('does not outlast the stop that it was given for', () => {
    const pool = poolOf(['serving']);
    pool.ask({ type: 'power', power: 'off', noDrain: true });
    pool.ask({ type: 'power', power: 'on' });
    pool.ask({ type: 'scale', size: 0 });
    expect(pool.run().works).toContain('drained: drain');
  });

  test.each([
    [{ type: 'scale', size: 1 }, undefined],
    [{ type: 'remove' }, [ownerOf('a')]],
  ])('covers a server that is kept for diagnosis only if %j ends that', (request, undrained) => {
    const pool = poolOf(['kept'], { target: 0 }).run();
    pool.ask({ ...request, noDrain: true });
    expect(pool.state.record.undrained).toEqual(undrained);
  });

  test('does not cover a later scale-down', () => {
    const pool = poolOf(['serving', 'serving'], withoutCluster);
    pool.ask({ type: 'scale', size: 1, noDrain: true });
    expect(() => pool.ask({ type: 'scale', size: 0 })).toThrow(/^a would be deleted undrained/);
  });
});

describe('the cluster is stored', () => {
  const stored = (nodes, given) => poolOf(nodes, given).run().state.record.cluster;
  const moved = { ...cluster, route: { ...cluster.route, kubeconfig: '/new' } };
  test.each([
    ['once a Node has been seen', ['serving'], { cluster: undefined }, cluster],
    [
      'for a pool whose own user data joins',
      ['serving'],
      { cluster: undefined, template: { join: undefined } },
      cluster,
    ],
    ['not before', [], { cluster: undefined }, undefined],
    [
      'not by a command that only looks',
      ['serving'],
      { cluster: undefined, state: { role: 'observer' } },
      undefined,
    ],
    ['with the latest way to it', ['serving'], { state: { givenCluster: moved } }, moved],
    ['and kept when a service is given another', ['serving'], { state: { givenCluster: other } }, cluster],
  ])('%s', (_, nodes, given, expected) => expect(stored(nodes, given)).toEqual(expected));
});

test('a pool that knows no cluster does not believe one that has none of its Nodes', () => {
  const pool = poolOf(['serving', 'serving'], { cluster: undefined, ...asCommand() });
  pool.send(reading(undefined, ['a', 'b']));
  expect(() => pool.ask({ type: 'scale', size: 1 })).toThrow(/has no Node of this pool.*--new-cluster/);
});

test('a pool that knows no cluster keeps believing one whose reading leaves its Nodes as they were', () => {
  const pool = poolOf(['serving', 'serving'], { cluster: undefined, ...asCommand() });
  pool.send(reading(undefined, []));
  expect(pool.state.cluster).toMatchObject({ isFresh: true });
});

test('a start ends the waiver of a stop, also for a node that a rollout is to replace', () => {
  const pool = poolOf(['outdated'], { rollout: {} });
  pool.ask({ type: 'power', power: 'off', noDrain: true });
  expect(pool.state.record.undrained).toHaveLength(1);
  pool.ask({ type: 'power', power: 'on' });
  expect(pool.state.record.undrained).toBeUndefined();
});

test('after --new-cluster, the nodes of the former one are neither repaired nor deleted undrained', () => {
  const template = { repair: { after: '0s' } };
  const pool = poolOf(['serving'], { template, ...asCommand({ givenCluster: other }) });
  pool.ask(apply(template, { newCluster: true }));
  pool.send(reading(undefined));
  expect([pool.state.record.cluster, pool.run().phases]).toEqual([other, ['serving']]);
  expect(pool.conditions()).toContain('Warning FormerCluster');
  expect(() => pool.ask({ type: 'scale', size: 0 })).toThrow(/their cluster is not the pool's/);
});

test('after --new-cluster, a node that has been seen in the new one is repaired again', () => {
  const template = { repair: { after: '0s' } };
  const pool = poolOf(['serving'], { template, ...asCommand({ givenCluster: other }) });
  pool.ask(apply(template, { newCluster: true }));
  pool.send(reading({ ready: true, keptFromAutoscaler: false }));
  pool.run().send(reading(undefined));
  expect(pool.decide()).toBe('a unhealthy, add 1');
});

describe.each([
  ["the cloud controller's taint", { taints: ['node.cloudprovider.kubernetes.io/uninitialized'] }],
  ['a taint of join.startupTaints', { taints: ['cni/not-ready'] }],
  ["somebody's cordon", { isCordonedByOthers: true }],
])('a ready Node with %s', (_, traits) => {
  const startupTaints = [{ key: 'cni/not-ready', effect: 'NoSchedule' }];
  function decided(nodes, given) {
    const template = { join: { ...join, startupTaints }, repair: { after: '0s' } };
    const pool = poolOf(nodes, { template, ...given });
    pool.send(reading({ ready: true, keptFromAutoscaler: false, ...traits }));
    return [pool.decide(), pool.conditions()];
  }

  test('replaces no node', () => {
    expect(decided(['serving', 'outdated'], { target: 1, rollout: {} })).toEqual([
      '',
      expect.arrayContaining(['HeldUp ReplacementUnusable']),
    ]);
  });

  test('leaves first', () => expect(decided(['serving', 'outdated'], { target: 1 })[0]).toBe('a surplus'));

  test('is no fault', () => expect(decided(['serving'], {})).toEqual(['', ['Ready']]));
});

test('a plan names the node that goes once a start-up taint is lifted, and the wait for that', () => {
  const pool = poolOf(['serving', 'outdated'], { target: 1, rollout: {} });
  const taints = ['node.cloudprovider.kubernetes.io/uninitialized'];
  pool.send(reading({ ready: true, keptFromAutoscaler: false, taints }));
  expect(planFor(pool.state, { date: 0, monotonic: 0 })).toMatchObject({
    changes: [{ action: 'delete', node: 'b' }],
    warnings: [expect.stringMatching(/^the rollout waits for a: .* start-up taint/)],
  });
});

test("a taint of the user's own does not keep a node from replacing another", () => {
  const pool = poolOf(['serving', 'outdated'], { target: 1, rollout: {} });
  pool.send(reading({ ready: true, keptFromAutoscaler: false, taints: ['gpu'] }));
  expect(pool.decide()).toBe('b replaced');
});

test('a node that its own user data should join replaces none until it has a Node', () => {
  const pool = poolOf(['serving', 'outdated'], { target: 1, rollout: {}, template: { join: undefined } });
  pool.send(reading(undefined));
  expect(pool.decide()).toBe('');
});

test('a replacement that is called back is chosen once, and its cordon is lifted before an old node is drained', () => {
  const leaving = 'leaving, cordoned';
  const pool = poolOf(['outdated', leaving, leaving], { target: 1, rollout: {} });
  const { events } = pool.send({ type: 'tick' });
  expect(events.map(({ action, node }) => `${action} ${node}`)).toEqual(['delete a', 'keep b']);
  pool.send({ type: 'work done', owner: ownerOf('a'), result: {} });
  expect(pool.run({ uncordon: 'hangs' }).works.filter(isDrain)).toEqual([]);
});
