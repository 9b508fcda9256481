/** The pool's state machine. It has no I/O, clock or randomness: the same arguments give the same step. */
import type { Input, Step } from '../model/messages.ts';
import { isFailed, isIn, type Node } from '../model/node.ts';
import { retryDelayMs } from '../model/policy.ts';
import type { Now, PoolState } from '../model/pool.ts';
import { clusterIdOf, recallCluster, unreadCluster } from './cluster.ts';
import { clusterRead, nodeSeen } from './cluster-readings.ts';
import { markBusy, updateConditions } from './conditions.ts';
import { addEffect, addEvent, beginStep, type Draft, tickBy, update, writeRecord } from './draft.ts';
import { takePlaceInput } from './place.ts';
import { aged, serverSeen, updateFreshness } from './readings.ts';
import { takeRequest } from './requests/index.ts';
import { withoutOldRequests } from './restored.ts';
import { allowForNodes, marksFound } from './take-back.ts';
import { targetsRecorded, targetsSynced } from './targets.ts';
import { endWork } from './tasks.ts';
import { tick } from './tick.ts';

const never = Number.NEGATIVE_INFINITY;

function refreshDerived(draft: Draft): void {
  updateFreshness(draft);
  allowForNodes(draft);
  recallCluster(draft);
}

export function initialState(
  given: Pick<PoolState, 'role' | 'origin' | 'record' | 'nodes' | 'seed' | 'givenCluster'>,
  now: Now,
): PoolState {
  const { origin } = given;
  const loaded = withoutOldRequests(given);
  const { record, nodes } = loaded;
  const isBehind = nodes.some(({ poolSerial = 0 }) => poolSerial > record.serial);
  const draft = beginStep(
    {
      ...given,
      ...loaded,
      beforeTakeBack: origin === 'lost' || isBehind ? record : undefined,
      cloud: { freshUntil: never },
      cluster: unreadCluster(given),
      freshness: { cloud: false, cluster: 'none' },
      observedMs: 0,
      awaitedReadings: 0,
      // A pool that was failing when it was last run tries one node before it tries them all.
      backOff: { failures: nodes.some(isFailed) ? 1 : 0, round: 0 },
      place: { datacenters: {}, found: [], receipt: [] },
      fullZones: {},
      syncs: {},
      conditions: [],
    },
    now,
  );
  refreshDerived(draft);
  draft.isBusy = true;
  updateConditions(draft);
  return draft.state;
}

function takeNodeInput(draft: Draft, node: Node, input: Extract<Input, { owner: string }>): void {
  const { task } = node;
  switch (input.type) {
    case 'Node seen':
      nodeSeen(draft, node, input.status);
      break;
    case 'work began':
      if (task) update(draft, node, { task: { ...task, beganAt: draft.now.monotonic } });
      break;
    case 'work progressed':
      if (task && !(task.isCancelled && task.work === 'drain'))
        update(draft, node, { progress: input.line, task: { ...task, lastLine: input.line } });
      break;
    case 'network ready':
      if (isIn(node, 'creating')) update(draft, node, { phase: { ...node.phase, leads: false } });
      break;
    default:
      endWork(draft, node, input);
  }
}

function takePoolInput(draft: Draft, input: Exclude<Input, { owner: string } | { type: 'tick' }>): void {
  const { state, now } = draft;
  switch (input.type) {
    case 'request':
      takeRequest(draft, input);
      break;
    case 'take charge':
      if (state.role !== 'observer') break;
      state.role = 'command';
      // An observer learns and labels nothing, so its being settled must not let the command end.
      markBusy(draft);
      break;
    case 'source gone': {
      const { source } = state.record;
      if (!source || source.file !== input.source || source.isGone || state.beforeTakeBack) break;
      state.sourceError = undefined;
      writeRecord(draft, { ...state.record, source: { ...source, isGone: true } });
      addEvent(draft, {
        action: 'notice',
        detail: `${source.file} no longer names the pool, so commands may change it`,
      });
      break;
    }
    case 'source refused':
      state.sourceError = input.error;
      break;
    case 'servers seen':
      for (const node of state.nodes) {
        const seen = input.servers.get(node.owner);
        if (seen) serverSeen(draft, node, seen);
      }
      break;
    case 'cloud read':
      state.cloud = { checkedAt: input.checkedAt, freshUntil: input.freshUntil };
      break;
    case 'cloud unreadable':
      state.cloud = { ...state.cloud, error: input.error, freshUntil: never };
      break;
    case 'cluster read':
      clusterRead(draft, input);
      break;
    case 'marks found':
      state.unsearched = input.unsearched;
      marksFound(draft, input);
      break;
    case 'marks unreadable':
      state.searchError = input.error;
      break;
    case 'reading ended':
      state.awaitedReadings--;
      break;
    case 'last search ended':
      state.lastSearch &&= 'done';
      break;
    case 'record not stored': {
      const failures = (state.recordRetry?.failures ?? 0) + 1;
      const message = `cannot bring the pool's record up to date: ${input.error}`;
      state.recordRetry = { failures, at: now.monotonic + retryDelayMs(failures), message };
      state.lastSearch = undefined;
      addEffect(draft, { type: 'log', level: 'warn', message });
      break;
    }
    case 'targets recorded':
      targetsRecorded(draft, input);
      break;
    case 'targets synced':
      targetsSynced(draft, input);
      break;
    default:
      takePlaceInput(draft, input);
  }
}

/** Throws a `PoolError` when it refuses a request. */
export function step(state: PoolState, input: Input, now: Now): Step {
  const draft = beginStep(aged(state, now), now);
  if (state.origin === 'removed' && input.type !== 'request') return draft;
  // It was read before the pool was given a new cluster.
  if ('clusterId' in input && input.clusterId !== clusterIdOf(state)) return draft;
  if (input.type === 'tick') {
    tick(draft);
    return draft;
  }
  const node = 'owner' in input ? state.nodes.find(({ owner }) => owner === input.owner) : undefined;
  if (!('owner' in input)) takePoolInput(draft, input);
  else if (node) takeNodeInput(draft, node, input);
  // Progress decides nothing, save that a drain's time runs from its beginning. A reading counts once it is whole.
  if (input.type === 'work progressed' || (input.type === 'work began' && node?.task?.work !== 'drain'))
    return draft;
  refreshDerived(draft);
  if (input.type !== 'servers seen') tickBy(draft, now.monotonic);
  return draft;
}
