import { problemOf, unchangedForMs, whyUnusable } from '../model/health.ts';
import type { NewEvent } from '../model/messages.ts';
import { departureOf, isFailed, isIn, isOutdated, isProtected, mayStay, type Node } from '../model/node.ts';
import { policyOf } from '../model/policy.ts';
import type { PoolState } from '../model/pool.ts';
import type { PoolRecord } from '../model/record.ts';
import { mayAwaitTaint } from '../model/traits.ts';

/** The nodes that the pool's rollout is to replace, each with the reason. Protected ones are passed over. */
export function dueForReplacement(record: PoolRecord, nodes: Iterable<Node>): Map<Node, string> {
  const due = new Map<Node, string>();
  const { rollout } = record;
  if (!rollout) return due;
  const chosen = new Map(rollout.chosen?.map(({ owner, reason }) => [owner, reason]));
  for (const node of nodes) {
    const outdated = !rollout.chosenOnly && isOutdated(node, record);
    const reason = chosen.get(node.owner) ?? (outdated && 'it is outdated');
    if (reason && !isProtected(node, record)) due.set(node, reason);
  }
  return due;
}

/** `rollout.automatic` is to replace it, in this batch or a later one. */
export function rollsByItself(node: Node, record: PoolRecord): boolean {
  return record.rollsFrom?.includes(node.revision) === true && mayStay(node) && !isProtected(node, record);
}

/** The pool may take it out of use with no request: for `rollout.automatic`, or for a `NoExecute` taint. */
export function awaitsOwnWork(node: Node, record: PoolRecord): boolean {
  return rollsByItself(node, record) || mayAwaitTaint(node, record);
}

export interface Pause {
  paused: string;
  pausedBy: string;
}

/** The pool's rollout, paused. Without one, a rollout that replaces nothing holds back what the pool would begin by itself. */
export function pausedRollout(
  record: PoolRecord,
  nodes: readonly Node[],
  pause: Pause,
): PoolRecord['rollout'] {
  const { rollout } = record;
  if (!rollout)
    return nodes.some((node) => awaitsOwnWork(node, record)) ? { chosenOnly: true, ...pause } : undefined;
  if (!rollout.paused) return { ...rollout, ...pause };
  if (rollout.pausedBy || rollout.holdsDrains) return rollout;
  return nodes.some((node) => mayAwaitTaint(node, record)) ? { ...rollout, holdsDrains: true } : rollout;
}

/** A node that is kept for diagnosis holds no rollout up. */
export function isBeingReplaced(
  node: Node,
  verdict: { cause: string } | undefined = departureOf(node),
): boolean {
  return verdict?.cause === 'replaced' && !isIn(node, 'kept');
}

/** A change to the pool's record that the pool makes by itself. */
export interface RolloutChange {
  rollout: PoolRecord['rollout'];
  event: NewEvent;
}

function whyPause(pool: PoolState, others: Node[]): string | undefined {
  const { record } = pool;
  const { joinTimeout, joinTimeoutMs } = policyOf(record);
  for (const node of others) {
    const { name } = node;
    if (isFailed(node) && !isOutdated(node, record)) return `${name} failed: ${node.phase.error.message}`;
    const problem =
      unchangedForMs(node, pool) >= joinTimeoutMs && node.server?.found !== false && problemOf(node, pool);
    if (problem) return `${name} has been unhealthy for ${joinTimeout}: ${problem}`;
    const { reason, forMs = 0 } = whyUnusable(node, pool) ?? {};
    if (reason && forMs >= joinTimeoutMs)
      return `pods have been unable to use ${name} for ${joinTimeout}: ${reason}`;
  }
  return undefined;
}

/** Ends a rollout that has nothing left to replace, and pauses one whose nodes fail. */
export function advanceRollout(pool: PoolState): RolloutChange | undefined {
  const { record, nodes } = pool;
  const { rollout } = record;
  if (!rollout) return undefined;
  const members = nodes.filter(mayStay);
  const due = dueForReplacement(record, members);
  // The pause would end with the rollout, and the pool would begin its next batch or drain.
  if (rollout.paused && due.size === 0 && members.some((node) => awaitsOwnWork(node, record)))
    return undefined;
  if (due.size === 0 && !nodes.some((node) => isBeingReplaced(node)))
    return { rollout: undefined, event: { action: 'rolled', detail: 'the rollout has ended' } };
  if (rollout.paused || due.size === 0) return undefined;
  const removed = new Set(record.removed.map(({ owner }) => owner));
  const others = members.filter((node) => !due.has(node) && !departureOf(node) && !removed.has(node.owner));
  const paused = whyPause(pool, others);
  return paused
    ? { rollout: { ...rollout, paused }, event: { action: 'pause', detail: paused, isWarning: true } }
    : undefined;
}
