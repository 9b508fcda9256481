/** Takes in what the cluster has shown of a pool's Nodes. */
import { isDeepStrictEqual } from 'node:util';
import { clusterInUse, describeCluster, hasNode, isInFormerCluster, obstacleIn } from '../model/cluster.ts';
import { observedNowMs } from '../model/health.ts';
import type { Input } from '../model/messages.ts';
import { isEstablished, isProtected, joinsCluster, type Node } from '../model/node.ts';
import { type PoolState, timestamp } from '../model/pool.ts';
import type { NodeStatus } from '../model/ports.ts';
import { addEffect, type Draft, update } from './draft.ts';

/** Once the view of the cluster is older than this, the Nodes' health counts as unknown. */
const staleAfterMs = 30_000;
const annotateAgainMs = 60_000;

type ClusterReading = Input & { type: 'cluster read' };

function nodeReading(
  draft: Draft,
  status: NodeStatus | undefined,
  before: Node['kubernetes'],
): Node['kubernetes'] {
  const nowMs = observedNowMs(draft.state, draft.now);
  const state = status ? (status.ready ? 'ready' : 'not ready') : 'missing';
  const obstacle = status?.ready ? obstacleIn(status, draft.state.record) : undefined;
  const isExcluded = status?.isExcludedFromBalancers;
  if (state === before?.state && obstacle === before.obstacle?.reason && isExcluded === before.isExcluded)
    return before;
  return {
    state,
    sinceMs: state === before?.state ? before.sinceMs : nowMs,
    obstacle: obstacle ? { reason: obstacle, sinceMs: before?.obstacle?.sinceMs ?? nowMs } : undefined,
    isExcluded,
  };
}

/** The time that a Node has been in a state counts only while it is seen without a gap. */
export function nodeSeen(draft: Draft, node: Node, status: NodeStatus | undefined, afterGap = false): void {
  const isFresh = draft.state.cluster?.isFresh;
  if (isFresh && node.cordoned === undefined) update(draft, node, { cordoned: status?.cordoned === true });
  const kubernetes = isFresh ? nodeReading(draft, status, afterGap ? undefined : node.kubernetes) : undefined;
  if (kubernetes !== node.kubernetes) update(draft, node, { kubernetes });
  const capacity = isFresh && status?.capacity;
  if (capacity && !isDeepStrictEqual(capacity, node.capacity)) update(draft, node, { capacity });
  const traits = isFresh ? status?.traits : undefined;
  if (!isDeepStrictEqual(traits, node.traits)) update(draft, node, { traits });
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

/** In the wrong cluster every Node is missing, and every drain ends at once. */
function whyInDoubt(
  { record, nodes, givenCluster, role }: PoolState,
  reading: ClusterReading,
): string | undefined {
  // A plan's readings hold only the Nodes that change.
  const isSeen = (node: Node): unknown =>
    reading.nodes.has(node.owner) ? reading.nodes.get(node.owner) : hasNode(node);
  const cluster = clusterInUse(record, givenCluster);
  if (record.cluster || !cluster || nodes.some(isSeen)) return undefined;
  const doubt = `${describeCluster(cluster)} has no Node of this pool`;
  const give = role === 'service' ? 'start the service with' : 'give';
  const orMove = (what: string): string =>
    record.removing ? '' : `, or ${what} with pool apply --new-cluster`;
  if (givenCluster && givenCluster.id !== cluster.id)
    return `${doubt}, and ${describeCluster(givenCluster)} is given now; ${give} the first${orMove('take the second')}`;
  const isJoined = (node: Node): boolean =>
    isEstablished(node) && joinsCluster(node, record) && !isInFormerCluster(node, record);
  return nodes.some(isJoined)
    ? `${doubt}; ${give} the right --kubeconfig${orMove('confirm this one')}`
    : undefined;
}

export function clusterRead(draft: Draft, input: ClusterReading): void {
  const { state, now } = draft;
  const { confirmedAt, nodes } = input;
  if (!state.cluster) return;
  const ageMs = now.monotonic - confirmedAt;
  const silence = ageMs > staleAfterMs ? `no answer for over ${staleAfterMs / 1000} s` : undefined;
  const outage = input.error ?? silence;
  const error = outage ?? whyInDoubt(state, input);
  const gapMs = confirmedAt - state.cluster.confirmedAt;
  // Anything may have happened in a gap, such as when this process was paused, so all counting starts again.
  const afterGap = gapMs > staleAfterMs;
  if (!afterGap && state.cluster.isFresh && state.freshness.cloud) state.observedMs += Math.max(0, gapMs);
  const checkedAt = Number.isFinite(ageMs) ? timestamp(now, -ageMs) : undefined;
  state.cluster = { isFresh: !error, confirmedAt, checkedAt, error, isDoubted: error !== outage };
  const mayAnnotate = !error && state.role !== 'observer' && !state.beforeTakeBack;
  for (const node of state.nodes) {
    // A node that was built after the reading is not in it.
    if (!nodes.has(node.owner) && !error) continue;
    nodeSeen(draft, node, nodes.get(node.owner), afterGap);
    if (mayAnnotate) annotate(draft, node, nodes.get(node.owner));
  }
}
