/** What a pool begins with no request: rollouts for `rollout.automatic` and `maxAge`, and growth for `schedules`. */
import { abbreviateList, plural } from '../../../support/text.ts';
import { durationMs, isOpen } from '../../template/index.ts';
import { needsDrain, whyCannotDrain } from '../model/cluster.ts';
import { isFresh, tooManyUnhealthy } from '../model/health.ts';
import { isFailed, isIn, isOutdated, isProtected, mayBeCalledOff, type Node } from '../model/node.ts';
import { policyOf } from '../model/policy.ts';
import type { Now, PoolState } from '../model/pool.ts';
import type { PoolRecord } from '../model/record.ts';
import { addEvent, type Draft, hold, writeRecord } from './draft.ts';
import { leastUsefulFirst } from './order.ts';
import { rollsByItself } from './rollout.ts';

type RecordUpdate = (draft: Draft) => void;

/** The nodes that a change of the template has outdated, and that no rollout has been begun for. */
function awaitingRollout({ record, nodes }: PoolState): Node[] {
  const { rollsFrom, rollout, power, removing } = record;
  if (!rollsFrom || rollout || power === 'off' || removing) return [];
  return nodes.filter(
    (node) => isIn(node, 'checking', 'creating', 'joining', 'serving') && rollsByItself(node, record),
  );
}

function expiredNodes(pool: PoolState, now: Now): Node[] {
  const { record, nodes, role, freshness } = pool;
  const { maxAge, join } = record.template;
  // A command would do it unasked, and without a cluster nobody would drain, or see whether the replacements join.
  if (!maxAge || role !== 'service' || (join && freshness.cluster === 'none')) return [];
  const madeBefore = now.date - durationMs(maxAge);
  return nodes.filter(
    (node) =>
      isIn(node, 'serving') &&
      Date.parse(node.createdAt) <= madeBefore &&
      !isProtected(node, record) &&
      !whyUndrainable([node], pool),
  );
}

function whyUndrainable(nodes: Node[], pool: PoolState): string | undefined {
  const node = nodes.find((one) => needsDrain(one, pool) && whyCannotDrain(one, pool));
  return node && whyCannotDrain(node, pool);
}

export function isWindowClosed({ template: { window } }: PoolRecord, now: Now): boolean {
  return window !== undefined && !isOpen(window, now.date);
}

function rolloutOf(batch: Node[], reason: string, subject: string): RecordUpdate {
  return (draft) => {
    const chosen = batch.map(({ owner }) => ({ owner, reason }));
    writeRecord(draft, { ...draft.state.record, rollout: { chosen, chosenOnly: true } });
    addEvent(draft, {
      action: 'roll',
      detail: `${subject}: ${abbreviateList(batch.map(({ name }) => name))}`,
    });
  };
}

/** Where a window may close, and for `maxAge`, each rollout takes one batch, so that no batch begins too late. */
export function dueRollout(pool: PoolState, now: Now): RecordUpdate | undefined {
  const { record, nodes } = pool;
  const { maxAge, window } = record.template;
  if (record.rollout || record.power === 'off' || !isFresh(pool)) return undefined;
  const [outdated, expired] = [awaitingRollout(pool), expiredNodes(pool, now)];
  if (outdated.length + expired.length === 0 || isWindowClosed(record, now)) return undefined;
  // A scale-down ends first, or its node would be called back as a replacement after it has lost its pods.
  if (nodes.some((node) => mayBeCalledOff(node) || (isFailed(node) && !isOutdated(node, record))))
    return undefined;
  const { surge, unavailable } = policyOf(record);
  // Many broken nodes do not hold a change back, since it may be the cure.
  if (outdated.length > 0 && !whyUndrainable(outdated, pool)) {
    const ordered = leastUsefulFirst(new Set(outdated), nodes, { pool, due: new Map() });
    return rolloutOf(window ? ordered.slice(0, surge + unavailable) : outdated, 'it is outdated', 'outdated');
  }
  if (expired.length === 0 || nodes.some(isFailed) || tooManyUnhealthy(pool)) return undefined;
  return rolloutOf(
    expired.slice(0, surge + unavailable),
    `it is older than ${maxAge}`,
    `older than ${maxAge}`,
  );
}

/** So that a pool is not ready while a rollout of its own has yet to begin. */
export function holdForRollout(draft: Draft): void {
  const { state, now } = draft;
  const outdated = awaitingRollout(state);
  if (outdated.length === 0 || isWindowClosed(state.record, now)) return;
  const obstacle = whyUndrainable(outdated, state);
  if (state.cluster && !state.cluster.isFresh && !state.cluster.error) draft.isBusy = true;
  else if (obstacle) hold(draft, 'CannotDrain', `pool roll has to begin the rollout, since ${obstacle}`);
}

export function whyAwaitsWindow(pool: PoolState, now: Now): string | false {
  const { length } = awaitingRollout(pool);
  return (
    length > 0 &&
    isWindowClosed(pool.record, now) &&
    `${plural(length, 'outdated node')} will be replaced when the window opens; pool roll begins at once`
  );
}

/** For a change of the template. Nodes of other revisions were outdated before, or were taken back. */
export function revisionsToRoll({ record, nodes }: PoolState, changed: PoolRecord): string[] | undefined {
  if (!changed.template.rollout?.automatic) return undefined;
  const revisions = [...(record.rollsFrom ?? []), record.revision].filter(
    (revision) => revision !== changed.revision && nodes.some((node) => node.revision === revision),
  );
  return revisions.length > 0 ? [...new Set(revisions)] : undefined;
}

export function updateScheduledMin({ state, now }: Draft): void {
  const open = state.record.template.schedules?.filter((schedule) => isOpen(schedule, now.date)) ?? [];
  state.scheduledMin = open.length > 0 ? Math.max(...open.map(({ min }) => min)) : undefined;
}

/** The end of a schedule takes no node away. That is left to the autoscaler, which knows whether they are in use. */
export function dueGrowth({ record, scheduledMin: target = 0 }: PoolState): RecordUpdate | undefined {
  if (target <= record.target || record.power === 'off') return undefined;
  return (draft) => {
    writeRecord(draft, { ...record, target });
    addEvent(draft, { action: 'resize', detail: `target ${record.target} to ${target}, for a schedule` });
  };
}
