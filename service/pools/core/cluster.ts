/** Takes in what the cluster has shown, and keeps a pool to the one cluster that it knows. */
import { isDeepStrictEqual } from 'node:util';
import {
  clusterInUse,
  clusterLabelOf,
  describeCluster,
  hasNode,
  isInFormerCluster,
  mayHaveJoined,
  obstacleIn,
} from '../model/cluster.ts';
import { observedNowMs } from '../model/health.ts';
import type { Input } from '../model/messages.ts';
import {
  isEstablished,
  isProtected,
  joinsCluster,
  machineOf,
  type Node,
  nodeTakenBack,
} from '../model/node.ts';
import { type PoolState, timestamp } from '../model/pool.ts';
import type { ClusterIdentity, NodeStatus } from '../model/ports.ts';
import type { PoolRecord } from '../model/record.ts';
import { canonical } from '../model/revision.ts';
import type { Change } from '../model/views.ts';
import { addEffect, addEvent, amendRecord, type Draft, update, writeRecord } from './draft.ts';

/** Once the view of the cluster is older than this, the Nodes' health counts as unknown. */
const staleAfterMs = 30_000;
const annotateAgainMs = 60_000;

type ClusterReading = Input & { type: 'cluster read' };
type ClusterChoice = Pick<PoolState, 'record' | 'givenCluster'>;
type ClusterField = 'cluster' | 'expectedCluster';

export function clusterIdOf({ record, givenCluster }: ClusterChoice): string | undefined {
  return clusterInUse(record, givenCluster)?.id;
}

export function unreadCluster(pool: ClusterChoice): PoolState['cluster'] {
  return clusterIdOf(pool) ? { isFresh: false, confirmedAt: Number.NEGATIVE_INFINITY } : undefined;
}

/** Says so when the process was given another cluster than the pool's. */
export function clusterMismatch({ record, givenCluster }: PoolState): string | undefined {
  const own = clusterInUse(record);
  if (!own || !givenCluster || own.id === givenCluster.id) return undefined;
  return `${record.template.name} belongs to ${describeCluster(own)}, not to ${describeCluster(givenCluster)}, which was given`;
}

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

function withCluster(record: PoolRecord, as: ClusterField, cluster: ClusterIdentity | undefined): PoolRecord {
  return { ...record, expectedCluster: undefined, forgottenCluster: undefined, [as]: cluster };
}

function fieldFor(cluster: ClusterIdentity, { record, nodes }: PoolState): ClusterField | undefined {
  if (record.cluster || nodes.some(hasNode) || record.forgottenCluster === clusterLabelOf(cluster))
    return 'cluster';
  return record.forgottenCluster ? undefined : 'expectedCluster';
}

/** The pool stores the first cluster that it is given, the latest way to it, and that it has seen a Node there. */
export function dueClusterUpdate(pool: PoolState): ((draft: Draft) => void) | undefined {
  const { record, givenCluster, role } = pool;
  const cluster = givenCluster?.id === clusterIdOf(pool) ? givenCluster : clusterInUse(record);
  if (!cluster || !pool.cluster?.isFresh || role === 'observer') return undefined;
  const field = fieldFor(cluster, pool);
  if (!field || canonical(record[field]) === canonical(cluster)) return undefined;
  const finding = field === 'cluster' ? 'its Nodes are in' : 'it looks for its Nodes in';
  return (draft) => {
    writeRecord(draft, withCluster(record, field, cluster));
    if (!record[field])
      addEvent(draft, { action: 'notice', detail: `${finding} ${describeCluster(cluster)}` });
  };
}

function forgottenClusterOf(record: PoolRecord, nodes: readonly Node[]): string | undefined {
  if (record.cluster || record.forgottenCluster) return record.forgottenCluster;
  return nodes.findLast((node) => node.clusterLabel && !isInFormerCluster(node, record))?.clusterLabel;
}

/** A record that names no cluster learns from its servers' labels that the pool had one, whichever it expected. */
export function recallCluster(draft: Draft): void {
  const { record, nodes } = draft.state;
  const forgottenCluster = forgottenClusterOf(record, nodes);
  if (forgottenCluster === record.forgottenCluster) return;
  const isRefuted = record.expectedCluster && clusterLabelOf(record.expectedCluster) !== forgottenCluster;
  amendRecord(draft, (known) => ({
    ...known,
    forgottenCluster,
    ...(isRefuted && { expectedCluster: undefined }),
  }));
  if (isRefuted) forgetClusterReadings(draft);
}

/** A node from before `--new-cluster` that has shown up in the new one is judged like any other from then on. */
export function dueArrivals({ record, nodes, role }: PoolState): ((draft: Draft) => void) | undefined {
  const { formerClusterNodes: former } = record;
  if (!former || role === 'observer') return undefined;
  const left = former.filter((owner) => !nodes.some((node) => node.owner === owner && hasNode(node)));
  if (left.length === former.length) return undefined;
  return (draft) => writeRecord(draft, { ...record, formerClusterNodes: left.length > 0 ? left : undefined });
}

/** For `--new-cluster`: the pool takes the cluster that was given, or forgets the one that it knows. */
export function withGivenCluster(
  { givenCluster, cluster: reading, nodes, strays = [] }: PoolState,
  stored: PoolRecord,
): { record: PoolRecord; change: Change } | undefined {
  const justAdopted = strays
    .filter(({ mark, hasServer }) => hasServer && stored.adopted.includes(mark.owner))
    .map((found) => nodeTakenBack(stored.template.name, found));
  const record = { ...stored, forgottenCluster: forgottenClusterOf(stored, justAdopted) };
  const { cluster, forgottenCluster, template } = record;
  const former = clusterInUse(record);
  if (former?.id === givenCluster?.id && !forgottenCluster && !reading?.isDoubted) return undefined;
  // The Nodes may have shown only in this process's reading, which is not stored yet.
  const hadNodes = former && nodes.some(hasNode);
  const joined = [...nodes, ...justAdopted].filter(
    (node) => machineOf(node) && (hadNodes || mayHaveJoined(node, record)),
  );
  // A pool that joins no cluster must not begin to wait for Nodes.
  const field = cluster || forgottenCluster || hadNodes || template.join ? 'cluster' : 'expectedCluster';
  const [from, to] = [former, givenCluster].map((one) => (one ? describeCluster(one) : 'no cluster'));
  return {
    record: {
      ...withCluster(record, field, givenCluster),
      formerClusterNodes: joined.map(({ owner }) => owner),
    },
    change: { action: 'update', detail: `from ${forgottenCluster ? 'its former cluster' : from} to ${to}` },
  };
}

/** What was read of one cluster says nothing of another. */
export function forgetClusterReadings(draft: Draft): void {
  draft.state.cluster = unreadCluster(draft.state);
  for (const node of draft.state.nodes)
    update(draft, node, {
      kubernetes: undefined,
      cordoned: undefined,
      traits: undefined,
      taintTurn: undefined,
    });
}
