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

export function clusterIdOf({ record, givenCluster }: ClusterChoice): string | undefined {
  return clusterInUse(record, givenCluster)?.id;
}

export function unreadCluster(pool: ClusterChoice): PoolState['cluster'] {
  return clusterIdOf(pool) ? { isFresh: false, confirmedAt: Number.NEGATIVE_INFINITY } : undefined;
}

/** Says so when the process was given another cluster than the pool's. */
export function clusterMismatch({ record, givenCluster }: PoolState): string | undefined {
  if (!record.cluster || !givenCluster || record.cluster.id === givenCluster.id) return undefined;
  return `${record.template.name} belongs to ${describeCluster(record.cluster)}, not to ${describeCluster(givenCluster)}, which was given`;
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
  if (record.cluster || !givenCluster || nodes.some(isSeen)) return undefined;
  const { expectedCluster } = record;
  if (
    expectedCluster &&
    expectedCluster.id !== givenCluster.id &&
    role !== 'service' &&
    nodes.some(isEstablished)
  )
    return `${describeCluster(givenCluster)} has no Node of this pool, which was given ${describeCluster(expectedCluster)} before; leave out --cluster and --kubeconfig`;
  const isJoined = (node: Node): boolean =>
    isEstablished(node) && joinsCluster(node, record) && !isInFormerCluster(node, record);
  if (!nodes.some(isJoined)) return undefined;
  const remedy = record.removing ? '' : ', or confirm this one with pool apply --new-cluster';
  return `${describeCluster(givenCluster)} has no Node of this pool; give the right one with --kubeconfig${remedy}`;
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

function withCluster(record: PoolRecord, cluster: ClusterIdentity | undefined): PoolRecord {
  return { ...record, cluster, expectedCluster: undefined, forgottenCluster: undefined };
}

/** A command ends before the Nodes of a pool without `join` register. A service stays to see them, so it needs none of this. */
function dueExpectation({ record, givenCluster, role }: PoolState): ((draft: Draft) => void) | undefined {
  if (!givenCluster || role !== 'command') return undefined;
  if (record.cluster || record.forgottenCluster || record.template.join) return undefined;
  if (canonical(record.expectedCluster) === canonical(givenCluster)) return undefined;
  return (draft) => writeRecord(draft, { ...record, expectedCluster: givenCluster });
}

/** The pool stores the cluster in which it first sees one of its Nodes, or that their labels name, and the latest way to it. */
export function dueClusterUpdate(pool: PoolState): ((draft: Draft) => void) | undefined {
  const { record, givenCluster = record.expectedCluster, nodes, role, cluster } = pool;
  if (!givenCluster || !cluster?.isFresh || role === 'observer') return undefined;
  const isOwn = record.cluster
    ? record.cluster.id === givenCluster.id
    : nodes.some(hasNode) || record.forgottenCluster === clusterLabelOf(givenCluster);
  if (!isOwn) return dueExpectation(pool);
  if (canonical(record.cluster) === canonical(givenCluster)) return undefined;
  return (draft) => {
    writeRecord(draft, withCluster(record, givenCluster));
    if (!record.cluster)
      addEvent(draft, { action: 'notice', detail: `its Nodes are in ${describeCluster(givenCluster)}` });
  };
}

/** A record that names no cluster learns from its servers' labels that the pool had one. */
export function recallCluster(draft: Draft): void {
  const { record, nodes } = draft.state;
  if (record.cluster || record.forgottenCluster) return;
  const labelled = nodes.findLast((node) => node.clusterLabel && !isInFormerCluster(node, record));
  if (labelled) amendRecord(draft, (known) => ({ ...known, forgottenCluster: labelled.clusterLabel }));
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
  { givenCluster, nodes, strays = [] }: PoolState,
  record: PoolRecord,
): { record: PoolRecord; change: Change } | undefined {
  const { cluster, expectedCluster, forgottenCluster, adopted, template } = record;
  if (cluster?.id === givenCluster?.id && !expectedCluster && !forgottenCluster) return undefined;
  const justAdopted = strays
    .filter(({ mark, hasServer }) => hasServer && adopted.includes(mark.owner))
    .map((found) => nodeTakenBack(template.name, found));
  // A cluster that it only expected can be dropped at no cost, unless a Node shows there or another takes its place.
  const isLeavingExpected = expectedCluster && (givenCluster || nodes.some(hasNode));
  const joined = [...nodes, ...justAdopted].filter(
    (node) => machineOf(node) && (isLeavingExpected || mayHaveJoined(node, record)),
  );
  const [from, to] = [cluster ?? expectedCluster, givenCluster].map((one) =>
    one ? describeCluster(one) : 'no cluster',
  );
  return {
    record: { ...withCluster(record, givenCluster), formerClusterNodes: joined.map(({ owner }) => owner) },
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
