/** The gates of a built node that is to stay, in order. It stands at none while all is as asked. */

import { dueClusterLabel, needsDrain } from '../model/cluster.ts';
import {
  isFresh,
  isLateToJoin,
  isWatchedInCluster,
  observedNowMs,
  tooManyUnhealthy,
  unchangedForMs,
} from '../model/health.ts';
import { isIn, type Node, type NodeIn, providerIdOf } from '../model/node.ts';
import { policyOf } from '../model/policy.ts';
import type { PoolState } from '../model/pool.ts';
import { release } from './departures.ts';
import { addEffect, cancelTask, type Draft, enter, update } from './draft.ts';
import { beginDrain, limitDrain } from './drain.ts';
import { failNode } from './failures.ts';
import { type Gate, gate } from './gate.ts';
import { outOfBalancers } from './going.ts';
import { tokenUsed, tokenWithdrawn } from './tokens.ts';
import { labelled, tainting } from './traits.ts';

/** In a rollout a node has joined once it has stayed ready, so that one which keeps falling over fails in time. */
function hasJoined(node: NodeIn<'joining'>, pool: PoolState): boolean {
  const leastMs = pool.record.rollout ? policyOf(pool.record).minReadyMs : 0;
  const isReady = node.phase.power === 'on' && node.kubernetes?.state === 'ready';
  return isReady && unchangedForMs(node, pool) >= leastMs;
}

/** Whether fresh readings put the blame on this node, and not on the pool's view of the cluster. */
function hasFailedToJoin(node: Node, pool: PoolState): boolean {
  return isLateToJoin(node, pool) && isFresh(pool) && !tooManyUnhealthy(pool);
}

function failToJoin(draft: Draft, node: NodeIn<'joining'>): void {
  const { joinTimeout } = policyOf(draft.state.record);
  const subject = `Node ${providerIdOf(node.serverId ?? '')}`;
  const message =
    node.kubernetes?.state === 'not ready'
      ? `the ${subject} did not become and stay ready within ${joinTimeout}; see kubectl describe node ${node.name}`
      : `no ${subject} was ready within ${joinTimeout}; check the pool's join block and token, and that the machine can reach the cluster`;
  failNode(draft, node, { kind: 'other', message }, node.phase.machine);
}

function isToStop({ phase }: NodeIn<'joining' | 'serving'>, { record }: PoolState): boolean {
  return record.power === 'off' && ['on', 'starting'].includes(phase.power);
}

export const staying: Gate[] = [
  gate({
    name: 'uncordoned',
    phases: ['joining', 'serving'],
    blocks: ({ cordoned, taintTurn, phase }, { record }) =>
      cordoned === true &&
      (taintTurn ?? 'ending') === 'ending' &&
      phase.power === 'on' &&
      record.power === 'on',
    act: () => 'uncordon',
    done: (draft, node) => update(draft, node, { cordoned: false }),
  }),
  gate({
    name: 'has a server',
    phases: ['joining', 'serving'],
    blocks: ({ server }) => server?.found === false,
    act: () => undefined,
  }),
  gate({
    ...outOfBalancers,
    name: 'out of its balancers before a stop',
    phases: ['joining', 'serving'],
    blocks: (node, pool) => isToStop(node, pool) && outOfBalancers.blocks(node, pool),
  }),
  gate({
    name: 'drained before a stop',
    phases: ['joining', 'serving'],
    blocks: (node, pool) => isToStop(node, pool) && needsDrain(node, pool),
    act: beginDrain,
    watch(draft, node) {
      if (isToStop(node, draft.state)) limitDrain(draft, node);
      else cancelTask(draft, node, 'the stop is no longer asked for');
    },
  }),
  gate({
    name: 'powered as asked',
    phases: ['joining', 'serving'],
    blocks: ({ phase }, { record }) => phase.power !== record.power,
    act({ state }, { phase }) {
      // Stored first, so that after a crash the node is not taken to be as it was.
      const power = state.record.power === 'on' ? 'starting' : 'stopping';
      if (phase.power !== power) return { ...phase, power };
      return power === 'starting' ? 'start' : 'stop';
    },
    watch(draft, node) {
      const isAskedFor = (node.phase.power === 'starting') === (draft.state.record.power === 'on');
      if (!isAskedFor && node.task?.beganAt === undefined)
        cancelTask(draft, node, 'it is no longer asked for');
    },
    done(draft, node, { machine = node.phase.machine }, work) {
      if (work === 'stop') enter(draft, node, { ...node.phase, machine, power: 'off' });
      if (work !== 'start') return;
      const waitingSinceMs = observedNowMs(draft.state, draft.now);
      enter(draft, node, { ...node.phase, machine, power: 'on' }, { waitingSinceMs });
    },
  }),
  ...tainting,
  // Only so that `pool start` waits. A node that stays unready is not failed, but shown and perhaps repaired.
  gate({
    name: 'ready after a start',
    phases: ['serving'],
    blocks: ({ waitingSinceMs, phase }) => waitingSinceMs !== undefined && phase.power === 'on',
    act(draft, node) {
      const { state } = draft;
      const { waitingSinceMs = 0, kubernetes } = node;
      const isLate = state.observedMs - waitingSinceMs >= policyOf(state.record).joinTimeoutMs;
      if (
        isLate ||
        kubernetes?.state === 'ready' ||
        (kubernetes ? !isWatchedInCluster(node, state) : !state.cluster)
      ) {
        update(draft, node, { waitingSinceMs: undefined });
        // The gates after this one may have work, and the pool is not ready until that is done.
        draft.hasMoved = true;
      } else draft.isBusy ||= isFresh(state) && state.freshness.cluster === 'fresh';
      return undefined;
    },
  }),
  // It cannot finish joining until it is started, but may have a Node.
  gate({
    ...labelled,
    name: 'labelled while stopped',
    phases: ['joining'],
    blocks: (node, pool) => node.phase.power === 'off' && labelled.blocks?.(node, pool) === true,
  }),
  gate({
    name: 'joined',
    phases: ['joining'],
    blocks: (node, pool) => Boolean(node.joins && pool.cluster) && !hasJoined(node, pool),
    act(draft, node) {
      const { state, now } = draft;
      if (node.phase.power === 'off') return undefined;
      if (node.waitingSinceMs === undefined) {
        const progress = 'Waiting for its Node to be ready';
        update(draft, node, { waitingSinceMs: observedNowMs(state, now), progress });
      }
      // The wait is work only while its deadline runs, or a command would wait for ever.
      draft.isBusy ||= isFresh(state) && !isLateToJoin(node, state);
      return hasFailedToJoin(node, state) ? 'read' : undefined;
    },
    done(draft, node) {
      if (isIn(node, 'joining') && hasFailedToJoin(node, draft.state)) failToJoin(draft, node);
    },
  }),
  gate({
    name: 'ready',
    phases: ['joining'],
    act: (_, { phase: { machine, power } }) => ({ name: 'serving', machine, power }),
    done(draft, { name, round }) {
      const { state } = draft;
      if (round === state.backOff.round) state.backOff = { ...state.backOff, failures: 0 };
      addEffect(draft, { type: 'log', level: 'info', message: 'a node is ready', fields: { node: name } });
    },
  }),
  tokenUsed,
  tokenWithdrawn,
  labelled,
  // The label only guards against a later loss of the store, so a failure holds nothing up.
  gate({
    name: 'server labelled with its cluster',
    phases: ['serving'],
    blocks: (node, { record, role, strays, freshness }) =>
      Boolean(strays && freshness.cloud && role !== 'observer' && !node.labelError) &&
      dueClusterLabel(node, record) !== undefined,
    act: () => 'label server',
    done: (draft, node, { clusterLabel }) => update(draft, node, { clusterLabel, stored: 'behind' }),
    failed: (draft, node, error) => update(draft, node, { labelError: error.message }),
  }),
  gate({
    name: 'no longer kept',
    phases: ['kept'],
    act(draft, node) {
      const { state, now } = draft;
      const { removing, released } = state.record;
      if (removing || released?.includes(node.owner) || Date.parse(node.phase.until) <= now.date)
        release(draft, node);
      return undefined;
    },
  }),
];
