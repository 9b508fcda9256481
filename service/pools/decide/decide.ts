/**
 * The one place that decides which nodes go and how many come. It changes nothing, so a dry run asks it too.
 *
 * A node whose departure can still be called off is decided on anew each time, as if it were staying. So the
 * reason for a delete is checked again simply by asking once more, just before the delete.
 */
import { plural, some } from '../../../support/text.ts';
import { isBuilt, isFailed, isProtected, type Node } from '../state/node.ts';
import type { Retirement } from '../store/records.ts';
import {
  awaitsBalancer,
  isFresh,
  isProven,
  isWorking,
  problemOf,
  type Situation,
  tooManyUnhealthy,
  unchangedForMs,
} from './health.ts';
import { leastUsefulFirst } from './order.ts';
import { type Policy, policyOf } from './policy.ts';
import { dueForReplacement } from './rollout.ts';

export type Verdict = Pick<Retirement, 'cause' | 'reason'>;

export interface Decision {
  /** Includes the nodes that are leaving already and, by fresh readings, still should. */
  retire: Map<Node, Verdict>;
  /** Nodes that were leaving, and are to stay after all. */
  callOff: Node[];
  add: number;
  /** Why something that is wanted cannot be done. */
  holds: string[];
  /** Further readings will lead to a decision, without anyone's help. */
  awaitsReadings: boolean;
}

/** A decision while it is being made. */
interface Draft extends Decision {
  situation: Situation;
  policy: Policy;
  /** The nodes that count toward the target, less those that have been retired so far. */
  staying: Set<Node>;
}

/** A server has vanished when it is missing in this many readings in a row, and for this long. */
const vanishedAfter = { readings: 3, ms: 30_000, msWhenMany: 5 * 60_000 };

function retire(draft: Draft, node: Node, cause: Verdict['cause'], reason: string): void {
  draft.staying.delete(node);
  draft.retire.set(node, { cause, reason });
}

function retireAsked(draft: Draft): void {
  const { record } = draft.situation;
  const asked = new Set(record.removed.map(({ owner }) => owner));
  for (const node of draft.staying) {
    if (record.removing) retire(draft, node, 'asked', 'its pool is being removed');
    else if (asked.has(node.record.owner))
      retire(draft, node, 'asked', isFailed(node) ? 'it failed' : 'its removal was asked for');
    else if (node.abandoned) retire(draft, node, 'failed', node.abandoned);
  }
}

function hold(draft: Draft, reason: string): void {
  if (!draft.holds.includes(reason)) draft.holds.push(reason);
}

function retireVanished(draft: Draft, massFailure: string | undefined): void {
  const waitMs = massFailure ? vanishedAfter.msWhenMany : vanishedAfter.ms;
  for (const node of draft.staying) {
    const { server } = node;
    if (!isBuilt(node) || server?.found !== false) continue;
    // A Node stops being ready within a minute or so of its server's end. One that does not contradicts the API.
    const isReady = node.kubernetes?.state === 'ready';
    if (!isReady && server.readings >= vanishedAfter.readings && server.forMs >= waitMs)
      retire(draft, node, 'vanished', 'its server has vanished');
    else if (massFailure) hold(draft, massFailure);
    else if (isReady && server.forMs >= vanishedAfter.msWhenMany)
      hold(
        draft,
        `the API shows no server for ${node.record.name}, yet its Node is ready; pool node replace deletes it`,
      );
    else draft.awaitsReadings = true;
  }
}

function retireUnhealthy(draft: Draft, massFailure: string | undefined): void {
  const { situation, policy } = draft;
  const { record, knowledge } = situation;
  for (const node of draft.staying) {
    const problem = node.server?.found !== false && problemOf(node, situation);
    if (!problem || unchangedForMs(node, knowledge) < policy.repairAfterMs) continue;
    if (massFailure) hold(draft, massFailure);
    else if (isProtected(node, record))
      hold(draft, `${node.record.name} is protected, so it is not repaired`);
    else retire(draft, node, 'unhealthy', `${problem}, and has been for ${policy.repairAfter}`);
  }
}

/** Retires the nodes that the rollout can spare, and leaves in `due` those that it cannot yet. */
function retireReplaced(draft: Draft, due: Map<Node, string>, massFailure: string | undefined): void {
  const { situation, policy, staying } = draft;
  const { record } = situation;
  // `rollout.unavailable` does not apply while the rollout is paused, or many nodes look broken.
  const least = record.target - (record.rollout?.paused || massFailure ? 0 : policy.unavailable);
  const others = [...staying].filter((node) => !due.has(node));
  const unproven = others.filter((node) => !isProven(node, situation, policy.minReadyMs));
  const proven = others.length - unproven.length;
  let working = proven + [...due.keys()].filter((node) => isWorking(node, situation)).length;
  for (const node of leastUsefulFirst(new Set(due.keys()), staying, situation)) {
    const works = isWorking(node, situation);
    // A working node goes only if enough others work. A broken one may recover, so it goes only if enough are left
    // when the old nodes, broken or not, are counted with the proven new ones.
    if ((works ? working : proven + due.size) <= least) continue;
    const lacksReplacement = proven + due.size <= record.target;
    const why = isFailed(node)
      ? 'it failed'
      : lacksReplacement
        ? 'the rollout may do without it'
        : 'its replacement is ready';
    retire(draft, node, 'replaced', `${due.get(node)}, and ${why}`);
    due.delete(node);
    if (works) working--;
  }
  if (due.size === 0 || record.rollout?.paused) return;
  if (massFailure && policy.surge === 0) hold(draft, massFailure);
  // A node that is stuck for a reason of its own shows that reason, and no reading will change it.
  const isStuck = (node: Node): boolean =>
    Boolean(node.waitsToRetry || node.joinIsOverdue) || awaitsBalancer(node, situation);
  draft.awaitsReadings ||= unproven.some((node) => isBuilt(node) && !isStuck(node));
  for (const node of unproven.filter((other) => problemOf(other, situation)).slice(0, 5))
    draft.holds.push(`the rollout waits for ${node.record.name}: ${problemOf(node, situation)}`);
}

function retireSurplus(draft: Draft, allowed: number, massFailure: string | undefined): void {
  const { situation, staying } = draft;
  const { record, knowledge } = situation;
  const surplus = staying.size - allowed;
  if (surplus <= 0) return;
  const unprotected = [...staying].filter((node) => !isProtected(node, record));
  const newestFirst = [...staying].reverse();
  const isInDoubt = massFailure && allowed > 0 && [...staying].some(({ server }) => server?.found === false);
  // Without fresh readings, or with ones that may be false, nobody can tell which built node is the least useful.
  const candidates =
    isFresh(knowledge) && !isInDoubt ? unprotected : unprotected.filter((node) => !isBuilt(node));
  for (const node of leastUsefulFirst(new Set(candidates), newestFirst, situation).slice(0, surplus))
    retire(draft, node, 'surplus', 'the pool has more nodes than its target');
  if (unprotected.length >= surplus) return;
  const kept = [...staying].filter((node) => isProtected(node, record));
  draft.holds.push(
    `the pool stays ${plural(surplus - unprotected.length, 'node')} above its target for the protected ${some(kept.map((node) => node.record.name))}`,
  );
}

/** How many nodes the pool should have now, and how many it may keep. They differ from the target in a rollout. */
function sizes(
  { situation, policy, staying, retire: retiring }: Draft,
  due: Map<Node, string>,
): { wanted: number; allowed: number } {
  const { record, nodes } = situation;
  const { rollout, target } = record;
  if (!rollout) return { wanted: target, allowed: target };
  const most = Math.min(policy.surge, due.size, target);
  // A node on its way out holds its place in the batch, or replacements would pile up behind a blocked drain.
  const going = nodes.filter(
    (node) => !staying.has(node) && (retiring.get(node) ?? node.leaving)?.cause === 'replaced',
  ).length;
  const wanted = target + Math.min(policy.surge, due.size + going, target) - going;
  if (!rollout.paused && record.power === 'on') return { wanted, allowed: target + most };
  // While paused, the replacements that have been begun stay, and so does the one that failed, to be seen.
  const begun = [...staying].filter(
    (node) => !due.has(node) && !isProven(node, situation, policy.minReadyMs),
  );
  return { wanted: Math.min(wanted, target), allowed: target + Math.min(most, begun.length) };
}

/** `retries` is how many failed nodes may make way for a new attempt. */
export function decide(situation: Situation, retries = 0): Decision {
  const { record, nodes, knowledge } = situation;
  const fresh = isFresh(knowledge);
  const draft: Draft = {
    situation,
    policy: policyOf(record),
    staying: new Set(nodes.filter(({ leaving }) => !leaving || leaving.revocable)),
    retire: new Map(),
    callOff: [],
    add: 0,
    holds: [],
    awaitsReadings: false,
  };
  const { staying } = draft;
  retireAsked(draft);
  // Unknown is neither healthy nor unhealthy: what was leaving is not called back, and nothing more is judged.
  if (!fresh) for (const node of staying) if (node.leaving) staying.delete(node);

  // Set, with the words for the status, when so many nodes look broken that the fault is more likely ours.
  const massFailure = fresh ? tooManyUnhealthy(situation) : undefined;
  if (massFailure && nodes.some(({ joinIsOverdue }) => joinIsOverdue)) hold(draft, massFailure);
  if (fresh) retireVanished(draft, massFailure);
  if (fresh && record.power === 'on') retireUnhealthy(draft, massFailure);
  const due = dueForReplacement(record, staying);
  if (fresh && due.size > 0 && record.power === 'on') retireReplaced(draft, due, massFailure);
  const { wanted, allowed } = sizes(draft, due);
  retireSurplus(draft, allowed, massFailure);

  if (record.power === 'on') {
    const failed = [...staying].filter(isFailed);
    const lacking = wanted - (staying.size - failed.length);
    for (const node of failed.slice(0, Math.max(0, Math.min(retries, lacking))))
      retire(draft, node, 'failed', 'it failed, and makes way for another attempt');
    draft.add = Math.max(0, wanted - staying.size);
  }
  const { retire: retiring, add, holds, awaitsReadings } = draft;
  return {
    retire: retiring,
    callOff: [...staying].filter(({ leaving }) => leaving),
    add,
    holds,
    awaitsReadings,
  };
}
