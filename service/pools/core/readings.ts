/** Takes in what the cloud has shown, and says how far the readings can be trusted. */
import { isDeepStrictEqual } from 'node:util';
import { hasNode } from '../model/cluster.ts';
import type { ServerSeen } from '../model/messages.ts';
import { isBuilt, joinsCluster, type Node } from '../model/node.ts';
import type { Now, PoolState } from '../model/pool.ts';
import { addEvent, awaitReading, type Draft, enter, update } from './draft.ts';
import { syncAgain } from './targets.ts';

/** Readings grow old without any input. Returns the same state if none has. */
export function aged(state: PoolState, { monotonic }: Now): PoolState {
  const cloud = monotonic < state.cloud.freshUntil;
  return cloud === state.freshness.cloud ? state : { ...state, freshness: { ...state.freshness, cloud } };
}

export function updateFreshness({ state, now }: Draft): void {
  const { cluster, record, nodes, freshness } = state;
  const isInCluster = (node: Node): boolean => joinsCluster(node, record) || hasNode(node);
  const isWatched = cluster && (record.cluster || record.template.join || nodes.some(isInCluster));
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
