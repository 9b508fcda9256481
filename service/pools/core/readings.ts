/** Takes in what the cloud and the cluster have shown. */
import { isDeepStrictEqual } from 'node:util';
import { observedNowMs } from '../model/health.ts';
import type { Input, ServerSeen } from '../model/messages.ts';
import { isBuilt, isProtected, joinsCluster, type Node } from '../model/node.ts';
import { mayBeRunning } from '../model/phase.ts';
import { type Now, type PoolState, timestamp } from '../model/pool.ts';
import type { NodeStatus } from '../model/ports.ts';
import { addEffect, addEvent, awaitReading, type Draft, enter, update } from './draft.ts';
import { syncAgain } from './targets.ts';

/** Once the view of the cluster is older than this, the Nodes' health counts as unknown. */
const staleAfterMs = 30_000;
const annotateAgainMs = 60_000;

/** Readings grow old without any input. Returns the same state if none has. */
export function aged(state: PoolState, { monotonic }: Now): PoolState {
  const cloud = monotonic < state.cloud.freshUntil;
  return cloud === state.freshness.cloud ? state : { ...state, freshness: { ...state.freshness, cloud } };
}

export function updateFreshness({ state, now }: Draft): void {
  const { cluster, record, nodes, freshness } = state;
  const isWatched = cluster && (record.template.join || nodes.some((node) => joinsCluster(node, record)));
  const wanted = {
    cloud: now.monotonic < state.cloud.freshUntil,
    cluster: isWatched ? (cluster.isFresh ? 'fresh' : 'stale') : 'none',
  } as const;
  if (wanted.cloud !== freshness.cloud || wanted.cluster !== freshness.cluster) state.freshness = wanted;
}

function serverReading({ server: before }: Node, { server }: ServerSeen, now: number): Node['server'] {
  // After a failure, the count of readings in a row starts again.
  if (server === 'unreadable') return before?.found ? before : undefined;
  if (server !== 'missing') return isDeepStrictEqual(server, before) ? before : server;
  const { readings, firstAt } = before?.found === false ? before : { readings: 0, firstAt: now };
  return { found: false, readings: readings + 1, firstAt, forMs: now - firstAt };
}

export function serverSeen(draft: Draft, node: Node, seen: ServerSeen): void {
  if (!isBuilt(node)) return;
  const server = serverReading(node, seen, draft.now.monotonic);
  if (server !== node.server) update(draft, node, { server });
  const { phase, task, name, passed, waitingSinceMs } = node;
  const { power, powerBefore } = seen;
  if (!power || phase.power !== (power === 'on' ? 'off' : 'on')) return;
  // If the node has changed since the reading began, either may be out of date, and only a new reading can tell.
  if (phase.power !== powerBefore || task?.next) {
    awaitReading(draft);
    return;
  }
  enter(draft, node, { ...phase, power }, phase.name === 'leaving' ? { passed, waitingSinceMs } : {});
  // A sync may act on this power, and the next reading take it back before any tick has seen it.
  syncAgain(draft);
  const detail = `its server is ${power === 'off' ? 'stopped' : 'running'}, which the pool did not ask for`;
  addEvent(draft, { action: 'notice', node: name, detail, isWarning: true });
}

/** The time that a Node has been in a state counts only while it is seen without a gap. */
export function nodeSeen(draft: Draft, node: Node, status: NodeStatus | undefined, afterGap = false): void {
  const { state, now } = draft;
  const isFresh = state.cluster?.isFresh;
  if (isFresh && node.cordoned === undefined) update(draft, node, { cordoned: status?.cordoned === true });
  const seen = status ? (status.ready ? 'ready' : 'not ready') : 'missing';
  if (!isFresh || !mayBeRunning(node.phase)) {
    if (node.kubernetes) update(draft, node, { kubernetes: undefined });
  } else if (afterGap || seen !== node.kubernetes?.state)
    update(draft, node, { kubernetes: { state: seen, sinceMs: observedNowMs(state, now) } });
}

/** The autoscaler evicts a Node's pods before it asks us to delete it, so a refusal then would come too late. */
function annotate(draft: Draft, node: Node, status: NodeStatus | undefined): void {
  const { state, now } = draft;
  const keep = isProtected(node, state.record);
  if ((status?.keptFromAutoscaler ?? keep) === keep) {
    if (node.annotatedAt !== undefined) update(draft, node, { annotatedAt: undefined });
  } else if (node.annotatedAt === undefined || now.monotonic - node.annotatedAt >= annotateAgainMs) {
    update(draft, node, { annotatedAt: now.monotonic });
    addEffect(draft, { type: 'annotate', node, keep });
  }
}

export function clusterRead(draft: Draft, input: Input & { type: 'cluster read' }): void {
  const { state, now } = draft;
  const { confirmedAt, nodes } = input;
  const ageMs = now.monotonic - confirmedAt;
  const error =
    input.error ?? (ageMs > staleAfterMs ? `no answer for over ${staleAfterMs / 1000} s` : undefined);
  const gapMs = confirmedAt - (state.cluster?.confirmedAt ?? confirmedAt);
  // Anything may have happened in a gap, such as when this process was paused, so all counting starts again.
  const afterGap = gapMs > staleAfterMs;
  if (!afterGap && state.cluster?.isFresh && state.freshness.cloud) state.observedMs += Math.max(0, gapMs);
  state.cluster = { isFresh: !error, confirmedAt, checkedAt: timestamp(now, -ageMs), error };
  const mayAnnotate = !error && state.role !== 'observer' && !state.beforeTakeBack;
  for (const node of state.nodes) {
    // A node that was built after the reading is not in it.
    if (!nodes.has(node.owner) && !error) continue;
    nodeSeen(draft, node, nodes.get(node.owner), afterGap);
    if (mayAnnotate) annotate(draft, node, nodes.get(node.owner));
  }
}
