/** A pool for table tests. Its nodes are described in a few words each, and its readings are fresh. */
import { initialState, step } from '../../../../service/pools/core/index.ts';
import { dueClusterLabel } from '../../../../service/pools/model/cluster.ts';
import { keyOf } from '../../../../service/pools/model/targets.ts';
import {
  balancerEntry,
  cluster,
  day,
  firstDate,
  foundServer,
  join,
  machineOf,
  membershipOf,
  minute,
  ownerOf,
  place,
  recordOf,
  servingNode,
} from './samples.ts';

const observedMs = 60 * minute;
const since = new Date(firstDate).toISOString();
const error = { kind: 'other', message: 'it broke' };
const departure = (cause: string) => ({ cause, reason: 'it was chosen', since });
const missing = (readings: number, forMs: number) => ({ found: false, readings, firstAt: -forMs, forMs });
const unread = { server: undefined, kubernetes: undefined };
const unbuilt = { ...unread, serverId: undefined };
const leaving =
  (cause: string, from = 'serving') =>
  (phase) => ({ phase: { ...phase, name: 'leaving', from, departure: departure(cause) } });

/** How each word makes a node differ from one that has served for an hour. */
const words = {
  serving: () => ({}),
  queued: () => ({ ...unbuilt, phase: { name: 'queued' } }),
  checking: () => ({ ...unbuilt, phase: { name: 'checking', leads: false }, stored: 'never' }),
  creating: ({ machine }) => ({ ...unbuilt, phase: { name: 'creating', leads: false, machine } }),
  interrupted: ({ machine }) => ({ ...unbuilt, phase: { name: 'interrupted', machine } }),
  joining: (phase) => ({ phase: { ...phase, name: 'joining' } }),
  failed: () => ({ ...unbuilt, phase: { name: 'failed', error } }),
  'failed with a server': ({ machine }) => ({
    ...unread,
    phase: { name: 'failed', error, machine, removingSince: since },
  }),
  kept: ({ machine }) => ({
    ...unread,
    phase: { name: 'kept', error, machine, until: '2031-01-01T00:00:00.000Z' },
  }),
  'kept long enough': ({ machine }) => ({ ...unread, phase: { name: 'kept', error, machine, until: since } }),
  leaving: leaving('surplus'),
  'leaving unjoined': leaving('surplus', 'joining'),
  discarded: ({ machine }) => ({
    ...unread,
    phase: { name: 'discarded', machine, departure: departure('failed') },
  }),
  deleting: ({ machine }) => ({
    ...unread,
    phase: { name: 'deleting', machine, departure: departure('asked') },
  }),
  stopped: (phase) => ({ phase: { ...phase, power: 'off' }, kubernetes: undefined }),
  stopping: (phase) => ({ phase: { ...phase, power: 'stopping' }, kubernetes: undefined }),
  starting: (phase) => ({ phase: { ...phase, power: 'starting' }, kubernetes: undefined }),
  'just ready': () => ({ kubernetes: { state: 'ready', sinceMs: observedMs } }),
  'just unready': () => ({ kubernetes: { state: 'not ready', sinceMs: observedMs } }),
  unready: () => ({ kubernetes: { state: 'not ready', sinceMs: 0 } }),
  unusable: () => ({
    kubernetes: { state: 'ready', sinceMs: 0, obstacle: { reason: 'its Node is cordoned', sinceMs: 0 } },
  }),
  'just started': () => ({ kubernetes: undefined }),
  late: () => ({ waitingSinceMs: 0 }),
  'just missing': () => ({ server: missing(1, 0) }),
  missing: () => ({ server: missing(3, minute) }),
  'long missing': () => ({ server: missing(20, 5 * minute) }),
  resized: () => ({ server: foundServer(16) }),
  cordoned: () => ({ cordoned: true }),
  mislabelled: () => ({ traits: { present: ['old=1'], own: ['old=1'] } }),
  'called back': () => ({ wasCalledBack: true }),
  outdated: () => ({ revision: 'earlier' }),
  old: () => ({ createdAt: new Date(firstDate - 2 * day).toISOString() }),
  stored: () => ({ stored: 'current' }),
  'without an id': () => ({ serverId: undefined }),
  'taken back': () => ({ takenBack: true }),
  'zone 1': () => ({ zone: 'ZONE_1' }),
  'zone 2': () => ({ zone: 'ZONE_2' }),
  // These two are in the pool's record.
  protected: () => ({}),
  removed: () => ({}),
};

export function nodeFrom(description: string, name = 'a', template = { machine: { cores: 2 }, join }) {
  const kubernetes = { state: 'ready', sinceMs: 0 };
  const node = { ...servingNode(name, template), server: foundServer(2), kubernetes, cordoned: false };
  for (const word of description.split(', ')) Object.assign(node, words[word](node.phase));
  return node;
}

export const balanced = { loadBalancers: [balancerEntry] };

function resultOf(work: string, node, record) {
  const { owner, name } = node;
  if (work === 'label server') return { clusterLabel: dueClusterLabel(node, record) };
  if (work === 'pin image') return { image: 'image' };
  if (work === 'find server') return { serverId: `id-${name}` };
  const hasMachine = ['check', 'create', 'resolve interrupted create'].includes(work);
  return hasMachine ? { machine: machineOf(owner, 2, `id-${name}`) } : {};
}

/**
 * The nodes are named a, b, c, oldest first. `given` may have a `template`, a `state`, and fields of the record.
 * The target is the number of nodes, unless given.
 */
export function poolOf(
  descriptions: string[],
  { template: policies = {}, state: given = {}, ...fields } = {},
) {
  const template = { name: 'web', min: 0, max: 5, machine: { cores: 2 }, join, ...policies };
  const nameAt = (index: number) => 'abcde'[index] ?? `n${index}x`;
  const nodes = descriptions.map((description, index) => nodeFrom(description, nameAt(index), template));
  const marked = (word: string) => nodes.filter((_, index) => descriptions[index].includes(word));
  const record = {
    ...recordOf(template, nodes.length),
    cluster,
    protectedNodes: marked('protected').map(({ owner }) => owner),
    removed: marked('removed').map(({ owner, name }) => ({ owner, name })),
    balancers: template.loadBalancers && [membershipOf(nodes.map(({ owner }) => owner))],
    ...fields,
  };
  for (const node of record.cluster ? nodes : []) node.clusterLabel = 'cluster1';
  const now = { date: firstDate, monotonic: 0 };
  const start = {
    role: 'service',
    origin: 'stored',
    record,
    nodes,
    seed: 'seed',
    givenCluster: cluster,
  } as const;

  const pool = {
    state: {
      ...initialState(start, now),
      cloud: { checkedAt: since, freshUntil: day },
      cluster: { checkedAt: since, isFresh: true, confirmedAt: 0 },
      freshness: { cloud: true, cluster: 'fresh' },
      observedMs,
      strays: [],
      ...given,
    },
    /** The phases that node a has been in, and the work that it has been given, as `gate: work`. */
    phases: [nodes[0]?.phase.name],
    works: [] as string[],

    send(input) {
      const result = step(pool.state, input, now);
      pool.state = result.state;
      const phase = pool.state.nodes.find(({ name }) => name === 'a')?.phase.name ?? 'gone';
      if (phase !== pool.phases.at(-1)) pool.phases.push(phase);
      return result;
    },

    ask: (request) => pool.send({ type: 'request', request }),

    /** What one tick decides: the nodes that go, with their causes, and how many are added. */
    decide() {
      const { changedNodes } = pool.send({ type: 'tick' });
      const going = nodes.flatMap(({ owner, name }) => {
        const cause = changedNodes.get(owner)?.phase.departure?.cause;
        return cause ? `${name} ${cause}` : [];
      });
      const added = pool.state.nodes.filter(({ name }) => name.startsWith('web-')).length;
      return [...going, ...(added > 0 ? [`add ${added}`] : [])].join(', ');
    },

    /** Ticks and answers until nothing more happens. Work succeeds, unless `answers` has 'fails', 'hangs' or a result for it. */
    run(answers = {}) {
      for (let ticks = 0; ticks < 50; ticks++) {
        const effects = pool.send({ type: 'tick' }).effects.filter(({ type }) => type !== 'log');
        if (effects.length === 0) return pool;
        for (const effect of effects) answer(effect, answers);
      }
      throw new Error('the pool does not come to rest');
    },

    /** Each true condition, as `type` or `type reason`. */
    conditions: () =>
      pool.state.conditions
        .filter(({ status }) => status === 'True')
        .map(({ type, reason }) => (type === 'Ready' || type === 'Reconciling' ? type : `${type} ${reason}`)),
  };

  function answer({ type, work, node }, answers) {
    if (type === 'sync targets' && !answers[type]) {
      const staying = pool.state.nodes.filter(
        ({ phase }) => phase.name === 'serving' && record.power === 'on',
      );
      const memberships = [membershipOf(staying.map(({ owner }) => owner))];
      const { changes } = pool.state.syncs[keyOf(place)];
      pool.send({ type: 'targets recorded', ruleId: 'rule', memberships });
      pool.send({ type: 'targets synced', place, changes, problems: [], isUnsearched: false });
    }
    if (type !== 'work') return;
    const { owner, task } = node;
    const { [work]: result = resultOf(work, node, pool.state.record) } = answers;
    if (owner === ownerOf('a')) pool.works.push(`${task.gate}: ${work}`);
    if (result === 'fails') pool.send({ type: 'work failed', owner, error });
    else if (result !== 'hangs') pool.send({ type: 'work done', owner, result });
  }

  return pool;
}

export const cloudDown = { state: { cloud: { freshUntil: 0, error: 'no answer' } } };
export const clusterDown = { state: { cluster: { isFresh: false, confirmedAt: 0, error: 'no answer' } } };
