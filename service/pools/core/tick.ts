/** One decision: brings the pool's own record up to date, says which nodes come and go, and moves each through its gates. */

import { abbreviateList } from '../../../support/text.ts';
import { departureOf, isIn } from '../model/node.ts';
import { admit, enqueue, retriesAllowed } from './admit.ts';
import { dueGrowth, dueRollout, holdForRollout, updateScheduledMin } from './automatic.ts';
import { dueArrivals, dueClusterUpdate } from './cluster.ts';
import { updateConditions } from './conditions.ts';
import { type Decision, decide } from './decide.ts';
import { callOff, retire } from './departures.ts';
import { addEffect, addEvent, beginStep, type Draft, hold, tickBy, writeRecord } from './draft.ts';
import { freeTurns } from './going.ts';
import { dueMeasurement } from './measured.ts';
import { duePlaceUpdate, reviewPlace } from './place.ts';
import { updateFreshness } from './readings.ts';
import { finalReceipt } from './receipt.ts';
import { awaitsRecall } from './restored.ts';
import { advanceRollout } from './rollout.ts';
import { allowForNodes, storeTakeBack } from './take-back.ts';
import { reviewTargets } from './targets.ts';
import { advance } from './tasks.ts';
import { reviewTraits } from './traits.ts';
import { hasStaleZones } from './zones.ts';

/** Each pass that moves a node is followed by another. This many would mean that the pool keeps changing its mind. */
const mostPasses = 12;

function forget(draft: Draft): void {
  const { state } = draft;
  // Whatever still bears the pool's mark becomes a node again, and goes first.
  if (!state.lastSearch) addEffect(draft, { type: 'last search' });
  if (state.lastSearch === 'done') {
    const { unsearched = [] } = state;
    const isSure = unsearched.length === 0;
    const detail = isSure
      ? 'nothing of the pool is left'
      : `nothing more of the pool was found, but ${abbreviateList(unsearched)}`;
    addEvent(draft, { action: 'removed', detail, isWarning: !isSure, receipt: finalReceipt(state) });
    state.origin = 'removed';
    draft.store = 'delete record';
  }
  state.lastSearch ??= 'running';
  draft.isBusy = true;
}

/** The change to its own record that the pool's nodes call for. */
function dueRecordUpdate({ state, now }: Draft): ((draft: Draft) => void) | undefined {
  const { record, nodes } = state;
  if (state.beforeTakeBack) return state.freshness.cloud && !record.restored ? storeTakeBack : undefined;
  const clusterUpdate = dueClusterUpdate(state) ?? dueArrivals(state);
  if (clusterUpdate) return clusterUpdate;
  const placeUpdate = duePlaceUpdate(state);
  if (placeUpdate) return placeUpdate;
  if (record.removing) return nodes.length === 0 && !record.balancers && !record.held ? forget : undefined;
  if (hasStaleZones(state)) return (draft) => writeRecord(draft, record);
  const change = advanceRollout(state);
  if (!change) return dueGrowth(state) ?? dueRollout(state, now) ?? dueMeasurement(state);
  return (draft) => {
    writeRecord(draft, { ...record, rollout: change.rollout });
    addEvent(draft, change.event);
  };
}

function carryOut(draft: Draft, decision: Decision): void {
  // Whether an interrupted create goes is decided once it is known what became of it.
  const verdicts = [...decision.retire].filter(
    ([node, verdict]) => departureOf(node)?.cause !== verdict.cause && !isIn(node, 'interrupted'),
  );
  retire(draft, verdicts);
  for (const node of decision.callOff) callOff(draft, node);
  if (decision.add > 0) enqueue(draft, decision.add);
}

function pass(draft: Draft): void {
  const { state, now } = draft;
  const { recordRetry } = state;
  Object.assign(draft, { holds: [], isBusy: false, hasMoved: false });
  updateFreshness(draft);
  allowForNodes(draft);
  const recordUpdate = dueRecordUpdate(draft);
  if (recordUpdate && !(recordRetry && now.monotonic < recordRetry.at)) {
    recordUpdate(draft);
    draft.hasMoved = recordUpdate !== forget;
    return;
  }
  const decision = decide(state, retriesAllowed(draft));
  draft.holds = decision.holds;
  draft.isBusy = decision.awaitsReadings;
  holdForRollout(draft);
  // Until the stored record is up to date, acting on it could carry a failed rollout on, or delete as surplus the
  // nodes that were just found in the cloud.
  const mayAct = !recordUpdate && !state.beforeTakeBack && !awaitsRecall(state);
  if (mayAct) carryOut(draft, decision);
  reviewTargets(draft);
  if (mayAct) reviewTraits(draft);
  draft.freeTurns = freeTurns(state);
  if (mayAct) for (const node of state.nodes) advance(draft, node);
  else draft.isBusy ||= state.nodes.some(({ task }) => task);
  // Last, since a node that has just moved may end the rollout, and with it the room for extra servers.
  if (mayAct && !draft.hasMoved) admit(draft);
  if (mayAct) reviewPlace(draft);
  if (!recordUpdate || !recordRetry) return;
  hold(draft, 'StoreFailing', recordRetry.message);
  tickBy(draft, recordRetry.at);
}

function act(draft: Draft): void {
  let passes = 0;
  do pass(draft);
  while (draft.hasMoved && ++passes < mostPasses);
  if (!draft.hasMoved) return;
  draft.isBusy = true;
  tickBy(draft, draft.now.monotonic + 1000);
}

export function tick(draft: Draft): void {
  const { state, now } = draft;
  updateScheduledMin(draft);
  if (state.origin === 'stored') {
    // An observer acts on a copy, and keeps only what that shows of the pool.
    const acting = state.role === 'observer' ? beginStep(state, now) : draft;
    act(acting);
    const isUnsearched = !state.strays && !state.searchError;
    const isUnread = !state.cloud.checkedAt && !state.cloud.error;
    const wouldAct = acting !== draft && (acting.store !== undefined || acting.events.length > 0);
    draft.holds = acting.holds;
    draft.isBusy = acting.isBusy || wouldAct || isUnsearched || isUnread || state.awaitedReadings > 0;
  }
  updateConditions(draft);
}
