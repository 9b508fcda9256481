/** Which nodes a rollout replaces, and when it begins, pauses and ends. */
import { durationMs, isOpen } from '../../template/index.ts';
import { isEstablished, isFailed, isOutdated, isProtected, type Node } from '../state/node.ts';
import type { NewEvent } from '../store/history.ts';
import type { PoolRecord } from '../store/records.ts';
import { isFresh, problemOf, type Situation, tooManyUnhealthy, unchangedForMs } from './health.ts';
import { policyOf } from './policy.ts';

/** The nodes that the pool's rollout is to replace, each with the reason. Protected ones are passed over. */
export function dueForReplacement(record: PoolRecord, nodes: Iterable<Node>): Map<Node, string> {
  const due = new Map<Node, string>();
  const { rollout } = record;
  if (!rollout) return due;
  const chosen = new Map(rollout.chosen?.map(({ owner, reason }) => [owner, reason]));
  for (const node of nodes) {
    const outdated = !rollout.chosenOnly && isOutdated(node, record);
    const reason = chosen.get(node.record.owner) ?? (outdated && 'it is outdated');
    if (reason && !isProtected(node, record)) due.set(node, reason);
  }
  return due;
}

/** A change to the pool's record that the pool makes by itself. */
export interface RolloutChange {
  rollout: PoolRecord['rollout'];
  event: NewEvent;
}

function whyPause(situation: Situation, others: Node[]): string | undefined {
  const { record, knowledge } = situation;
  const { joinTimeout, joinTimeoutMs } = policyOf(record);
  for (const node of others) {
    const { name, error } = node.record;
    if (isFailed(node) && !isOutdated(node, record)) return `${name} failed: ${error?.message}`;
    const problem =
      unchangedForMs(node, knowledge) >= joinTimeoutMs &&
      node.server?.found !== false &&
      problemOf(node, situation);
    if (problem) return `${name} has been unhealthy for ${joinTimeout}: ${problem}`;
  }
  return undefined;
}

/** Ends a rollout that has nothing left to replace, and pauses one whose nodes fail. */
export function advanceRollout(situation: Situation): RolloutChange | undefined {
  const { record, nodes } = situation;
  const { rollout } = record;
  if (!rollout) return undefined;
  const members = nodes.filter(({ leaving }) => !leaving || leaving.revocable);
  const due = dueForReplacement(record, members);
  if (due.size === 0 && !nodes.some(({ leaving }) => leaving?.cause === 'replaced'))
    return { rollout: undefined, event: { action: 'rolled', detail: 'the rollout has ended' } };
  if (rollout.paused || due.size === 0) return undefined;
  const removed = new Set(record.removed.map(({ owner }) => owner));
  const others = members.filter((node) => !due.has(node) && !node.leaving && !removed.has(node.record.owner));
  const paused = whyPause(situation, others);
  return paused ? { rollout: { ...rollout, paused }, event: { action: 'pause', detail: paused } } : undefined;
}

export function expiredNodes({ record, nodes }: Situation, now: number): Node[] {
  const { maxAge } = record.template;
  if (!maxAge) return [];
  const madeBefore = now - durationMs(maxAge);
  return nodes.filter(
    (node) => isEstablished(node) && !node.leaving && Date.parse(node.record.createdAt) <= madeBefore,
  );
}

/** Begins a rollout for one batch of nodes past `maxAge`. So no batch begins once the window has closed. */
export function beginRecycling(situation: Situation, now: number): RolloutChange | undefined {
  const { record, knowledge, nodes } = situation;
  const { maxAge, window, join } = record.template;
  if (!maxAge || record.rollout || record.power === 'off' || !isFresh(knowledge)) return undefined;
  // Nobody would see whether the replacements join, and nobody would drain.
  if (join && knowledge.cluster === 'none') return undefined;
  const expired = expiredNodes(situation, now).filter((node) => !isProtected(node, record));
  if (expired.length === 0 || nodes.some(isFailed) || tooManyUnhealthy(situation)) return undefined;
  if (window && !isOpen(window, now)) return undefined;
  const { surge, unavailable } = policyOf(record);
  const batch = expired.slice(0, surge + unavailable);
  const chosen = batch.map(({ record: { owner } }) => ({ owner, reason: `it is older than ${maxAge}` }));
  const detail = `older than ${maxAge}: ${batch.map((node) => node.record.name).join(', ')}`;
  return { rollout: { chosen, chosenOnly: true }, event: { action: 'roll', detail } };
}
