/** What each request means for a pool's record. Nothing here stores or starts anything. */
import { plural, quote } from '../../../support/text.ts';
import { idsOf, type Node } from '../state/node.ts';
import type { Pool } from '../state/pool.ts';
import type { PoolRecord } from '../store/records.ts';
import { digest } from '../store/revision.ts';
import { type Change, PoolError, type Power } from '../types.ts';

export interface Outcome {
  /** Absent when there is nothing to store. */
  record?: PoolRecord;
  changes: Change[];
  /** The members that the new record marks as removed. */
  removed?: Node[];
  /** The user has asked for another attempt, so back-offs end. */
  retry?: boolean;
}

/** How many finished removals and keyed size changes a pool remembers. */
const remembered = 200;

export function resized(from: number, to: number): Change[] {
  return from === to ? [] : [{ action: 'resize', detail: `target ${from} to ${to}` }];
}

function requireCount(value: number, least: number, what: string): void {
  if (!Number.isSafeInteger(value) || value < least)
    throw new PoolError('invalid', `${what} must be a whole number of at least ${least}, not ${value}`);
}

export function setSize({ record, name }: Pool, target: number): Outcome {
  const { min, max } = record.template;
  if (!Number.isInteger(target) || target < min || target > max)
    throw new PoolError(
      'invalid',
      `the size of ${name} must be a whole number from ${min} to ${max}, not ${target}`,
    );
  if (target === record.target) return { changes: [] };
  return { record: { ...record, target }, changes: resized(record.target, target) };
}

export function changeSize(pool: Pool, delta: number, typedKey: string | undefined): Outcome {
  const { target, sizeChanges } = pool.record;
  if (typedKey === undefined) return setSize(pool, target + delta);
  const key = digest(typedKey, 24);
  const earlier = sizeChanges.find((change) => change.key === key);
  if (earlier && earlier.delta !== delta)
    throw new PoolError('conflict', `the key ${quote(typedKey)} was used for a change of ${earlier.delta}`);
  if (earlier) return { changes: [] };
  const { record = pool.record, changes } = setSize(pool, target + delta);
  return { record: { ...record, sizeChanges: [...sizeChanges, { key, delta }].slice(-remembered) }, changes };
}

export function cancelUnfulfilled(pool: Pool, count: number): Outcome {
  requireCount(count, 1, 'the number of nodes to cancel');
  const { target } = pool.record;
  const unfulfilled = Math.max(0, target - pool.roster.count('ready', 'joining'));
  if (count > unfulfilled)
    throw new PoolError(
      'conflict',
      `cannot cancel ${count}: ${pool.name} has ${plural(unfulfilled, 'unbuilt node')}`,
    );
  return setSize(pool, target - count);
}

/** A mark can be forgotten only once the node's own record says that it is being deleted. */
function withMarks({ record, context }: Pool, nodes: Node[]): PoolRecord['removed'] {
  const needed = (owner: string): boolean =>
    (context.index.get(owner)?.record.state ?? 'deleting') !== 'deleting';
  const marks = nodes.map(({ record: { owner, name, serverId } }) => ({ owner, name, serverId }));
  const all = [...record.removed, ...marks];
  return all.filter(({ owner }, index) => index >= all.length - remembered || needed(owner));
}

export function removeNodes(pool: Pool, ids: string[]): Outcome {
  const { record, roster, context } = pool;
  const marked = new Set(record.removed.flatMap(idsOf));
  const nodes = new Set<Node>();
  for (const id of ids.filter((given) => !marked.has(given))) {
    const node = context.index.get(id);
    if (node?.record.pool !== pool.name)
      throw new PoolError('unknown-node', `${pool.name} has no node ${quote(id)}`);
    if (!marked.has(node.record.owner)) nodes.add(node);
  }
  if (nodes.size === 0) return { changes: [] };

  const removed = [...nodes].filter(({ leaving }) => !leaving);
  // A rollout's extra nodes are no part of the target. Lowering it for a failed one would cost a healthy one.
  const unproven = removed.filter(
    (node) => roster.in('fresh-pending').has(node) || roster.in('fresh-failed').has(node),
  );
  const extra = record.rollout ? Math.max(0, roster.count('member') - record.target) : 0;
  const lowered = record.target - removed.length + Math.min(extra, unproven.length);
  const target = Math.max(lowered, Math.min(record.template.min, record.target));
  return {
    record: { ...record, target, removed: withMarks(pool, [...nodes]) },
    changes: resized(record.target, target),
    removed,
  };
}

export function setPower({ record, roster }: Pool, power: Power): Outcome {
  const [action, state] = power === 'on' ? ['start', 'running'] : ['stop', 'stopped'];
  const changes = [...roster.in('ready'), ...roster.in('joining')]
    .filter((node) => node.record.state !== state && !(power === 'on' && node.record.state === 'joining'))
    .map(({ record: node }) => ({ action, node: node.name, detail: `it is ${node.state}` }));
  if (power === record.power) return { changes };
  return {
    record: { ...record, power },
    changes: [{ action: 'power', detail: `power ${power}` }, ...changes],
  };
}

export function roll(pool: Pool, given: number | undefined): Outcome {
  const { record, roster } = pool;
  const batch = given ?? record.rollout?.batch ?? 1;
  requireCount(batch, 1, 'the batch');
  if (roster.count('outdated') === 0) return { changes: [] };
  if (record.power === 'off') throw new PoolError('conflict', `${pool.name} is stopped; start it first`);
  // Left in the pool, the nodes that paused the rollout would pause it again.
  const removed = [...roster.in('fresh-failed')];
  const replaced = [...roster.in('outdated')].map(({ record: { name, revision } }) => ({
    action: 'replace',
    node: name,
    detail: `revision ${revision} to ${record.revision}`,
  }));
  return {
    record: { ...record, rollout: { batch }, removed: withMarks(pool, removed) },
    changes: [{ action: 'roll', detail: `${plural(batch, 'node')} at a time, new before old` }, ...replaced],
    removed,
    retry: true,
  };
}

export function removePool({ record, name }: Pool): Outcome {
  if (record.removing) return { changes: [] };
  return {
    record: { ...record, removing: true, target: 0, rollout: undefined },
    changes: [{ action: 'remove', detail: `pool ${name}` }],
  };
}
