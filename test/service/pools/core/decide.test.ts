/** Which nodes go, and how many come. Each row is a pool, and what one tick decides. */
import { describe, expect, test } from 'vitest';
import { balanced, cloudDown, clusterDown, poolOf } from './rig.ts';
import { ownerOf } from './samples.ts';

const decided = (nodes, given) => poolOf(nodes, given).decide();

describe('a scale-down takes the least useful', () => {
  const order = [
    'failed',
    'queued',
    'creating',
    'just unready',
    'stopped',
    'joining, just unready',
    'outdated, cordoned',
    'outdated',
    'cordoned',
    'serving',
  ];
  test.each(order.slice(1).map((later, index) => [order[index], later]))('%s before %s', (first, later) => {
    expect(decided([first, later], { target: 1 })).toBe('a surplus');
    expect(decided([later, first], { target: 1 })).toBe('b surplus');
  });

  const zoned = { target: 2, template: { zones: ['ZONE_1', 'ZONE_2'] } };
  test.each([
    ['the newest among equals', ['serving', 'serving'], { target: 1 }, 'b surplus'],
    ['from the fullest zone', ['zone 1', 'zone 1', 'zone 2'], zoned, 'b surplus'],
    [
      'one that is to be replaced anyway',
      ['serving', 'outdated, just ready', 'just ready'],
      {
        target: 2,
        rollout: { chosen: [{ owner: ownerOf('a'), reason: 'it is old' }], chosenOnly: true },
        template: { rollout: { surge: 0 } },
      },
      'a surplus',
    ],
    ['no other than the one that is leaving', ['leaving', 'cordoned'], { target: 1 }, 'a surplus'],
    ['no protected node', ['serving', 'protected, unready'], { target: 0 }, 'a surplus'],
    [
      'only unbuilt nodes while the cloud is unread',
      ['serving', 'queued'],
      { target: 0, ...cloudDown },
      'b surplus',
    ],
    [
      'none for a server that may only seem missing',
      ['just missing, unready', 'creating'],
      { target: 1 },
      '',
    ],
    ['nor for one whose Node is ready', ['just missing', 'stopped'], { target: 1 }, ''],
    ['one that the API has long denied', ['long missing', 'serving'], { target: 1 }, 'a surplus'],
    ['no built node while many are missing', ['just missing', 'just missing'], { target: 1 }, ''],
  ])('and %s', (_, nodes, given, expected) => expect(decided(nodes, given)).toBe(expected));
});

describe('a broken node', () => {
  const repair = (more = {}) => ({ template: { repair: { after: '10m', ...more } } });
  test.each([
    ['is left alone without repair', ['unready'], {}, ''],
    ['is left alone until repair.after', ['just unready'], repair(), ''],
    ['is replaced after it', ['unready'], repair(), 'a unhealthy, add 1'],
    ['stays if it is protected', ['unready, protected'], repair(), ''],
    ['stays while the cloud is unread', ['unready'], { ...repair(), ...cloudDown }, ''],
    ['stays while the cluster is unread', ['unready'], { ...repair(), ...clusterDown }, ''],
    ['stays if too many look broken', ['unready', 'just unready', 'serving'], repair(), ''],
    [
      'goes if that many may',
      ['unready', 'just unready'],
      repair({ maxUnhealthy: '2' }),
      'a unhealthy, add 1',
    ],
    ['has not vanished after one reading', ['just missing, unready'], {}, ''],
    ['has vanished after three', ['missing, unready'], {}, 'a vanished, add 1'],
    ['has not vanished while its Node is ready', ['long missing'], {}, ''],
    ['has not vanished yet if many are missing', ['missing, unready', 'missing, unready'], {}, ''],
    ['has after five minutes', ['long missing, unready', 'missing, unready'], {}, 'a vanished, add 1'],
  ])('%s', (_, nodes, given, expected) => expect(decided(nodes, given)).toBe(expected));
});

describe('a rollout to a target of 2', () => {
  const two = ['outdated', 'outdated'];
  const pace = (rollout) => ({ template: { rollout } });
  test.each([
    ['begins only when asked', two, { rollout: undefined }, ''],
    ['makes the new node first', two, {}, 'add 1'],
    ['makes as many as its surge', two, pace({ surge: 2 }), 'add 2'],
    ['makes as many as its batch', two, { rollout: { batch: 2 } }, 'add 2'],
    ['deletes first without a surge', two, pace({ surge: 0 }), 'a replaced'],
    [
      'keeps a replacement that was built before the surge was lowered',
      [...two, 'joining, just unready', 'joining, just unready'],
      pace({ surge: 1 }),
      '',
    ],
    ['does both with both', two, pace({ surge: 1, unavailable: 1 }), 'a replaced, add 1'],
    ['waits for the new node to join', [...two, 'joining, just unready'], {}, ''],
    ['waits for rollout.minReady', [...two, 'just ready'], {}, ''],
    ['waits while the new node is not ready', [...two, 'just unready'], {}, ''],
    ['waits for the load balancer', [...two, 'serving'], { template: balanced, balancers: undefined }, ''],
    ['then lets one old node go', [...two, 'serving'], {}, 'a replaced'],
    ['lets a broken one go first', ['outdated', 'outdated, unready', 'serving'], {}, 'b replaced'],
    ['then one that has lost pods', ['outdated', 'outdated, called back', 'serving'], {}, 'b replaced'],
    [
      'lets an outdated create end, since its Node may work',
      ['serving', 'outdated, creating'],
      { target: 1 },
      '',
    ],
    [
      'and takes no other in its place',
      ['outdated, creating', 'outdated, joining, just ready'],
      { target: 1 },
      '',
    ],
    [
      'takes no node that has just joined before one that pods cannot use',
      ['outdated, unusable', 'outdated, joining, just ready'],
      { target: 1 },
      '',
    ],
    ['but one of unknown health', ['outdated', 'outdated, just started'], { target: 1 }, 'b replaced'],
    ['builds no outdated node', ['serving', 'outdated, checking, stored'], {}, 'b replaced, add 1'],
    [
      'and a scale-down keep the node that an old one leaves for',
      ['outdated', 'just ready', 'serving'],
      { target: 1 },
      'a replaced, b surplus',
    ],
    ['counts a node that was leaving as surplus', [...two, 'leaving'], {}, 'a replaced'],
    ['passes over a protected node', ['outdated, protected', 'outdated', 'serving'], {}, 'b replaced'],
    ['keeps its old nodes while the pool stops', [...two, 'serving'], { power: 'off' }, ''],
    ['begins nothing while paused', two, { rollout: { paused: 'why not' }, ...pace({ surge: 0 }) }, ''],
    [
      'finishes what is begun while paused',
      [...two, 'serving'],
      { rollout: { paused: 'why not' } },
      'a replaced',
    ],
    [
      'spends nothing while many look broken',
      ['outdated, unready', 'outdated, unready'],
      pace({ surge: 0 }),
      '',
    ],
    [
      'shares its budget with repair',
      ['outdated, unready', 'outdated'],
      { template: { rollout: { surge: 0 }, repair: {} } },
      'a unhealthy, add 1',
    ],
  ])('%s', (_, nodes, given, expected) =>
    expect(decided(nodes, { target: 2, rollout: {}, ...given })).toBe(expected),
  );
});

test.each([
  ['a service', 'service', 'add 1'],
  ['no command', 'command', ''],
])('%s replaces a node past maxAge', (_, role, expected) => {
  expect(decided(['old'], { template: { maxAge: '1d' }, state: { role } })).toBe(expected);
});

test('maxAge waits for a scale-down that is under way', () => {
  const pool = poolOf(['old', 'leaving'], { target: 1, template: { maxAge: '1d' } });
  expect([pool.decide(), pool.state.record.rollout]).toEqual([expect.not.stringContaining('add'), undefined]);
});

test.each([
  ['there is room', ['serving', 'queued'], {}, 'checking'],
  [
    'max and the surge are spent, on servers that cannot be deleted',
    ['deleting', 'deleting', 'queued'],
    { template: { max: 1 }, target: 1 },
    'queued',
  ],
  ['parallel is spent', ['creating', 'queued'], { template: { parallel: 1 } }, 'queued'],
  ['the account has not been searched', ['queued'], { state: { strays: undefined } }, 'queued'],
  [
    'the pool is backing off',
    ['queued'],
    { state: { backOff: { failures: 1, round: 1, until: 1 } } },
    'queued',
  ],
  ['the pool is stopped', ['queued'], { power: 'off' }, 'queued'],
])('whether a queued node begins when %s', (_, nodes, given, expected) => {
  const pool = poolOf(nodes, given);
  pool.decide();
  expect(pool.state.nodes.at(-1).phase.name).toBe(expected);
});

test('200 nodes are drained at a time', () => {
  const pool = poolOf(Array(205).fill('serving'), { target: 0 }).run({ drain: 'hangs' });
  expect(pool.state.nodes.filter(({ task }) => task?.work === 'drain')).toHaveLength(200);
});
