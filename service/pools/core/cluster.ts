/** Keeps a pool to one cluster: the first that it is given, or that its labels name, until `--new-cluster`. */
import {
  clusterInUse,
  clusterLabelOf,
  describeCluster,
  hasNode,
  isInFormerCluster,
  mayHaveJoined,
} from '../model/cluster.ts';
import { machineOf, type Node, nodeTakenBack } from '../model/node.ts';
import type { PoolState } from '../model/pool.ts';
import type { ClusterIdentity } from '../model/ports.ts';
import type { PoolRecord } from '../model/record.ts';
import { canonical } from '../model/revision.ts';
import type { Change } from '../model/views.ts';
import { addEvent, amendRecord, type Draft, update, writeRecord } from './draft.ts';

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

function withCluster(record: PoolRecord, as: ClusterField, cluster: ClusterIdentity | undefined): PoolRecord {
  return { ...record, expectedCluster: undefined, forgottenCluster: undefined, [as]: cluster };
}

/** A Node or a label confirms a cluster. Until then it is only expected, and not even that if labels name another. */
function fieldFor(cluster: ClusterIdentity, { record, nodes }: PoolState): ClusterField | undefined {
  if (record.cluster || nodes.some(hasNode) || record.forgottenCluster === clusterLabelOf(cluster))
    return 'cluster';
  return record.forgottenCluster ? undefined : 'expectedCluster';
}

/** The pool stores the first cluster that it is given, the latest way to it, and that it has seen a Node there. */
export function dueClusterUpdate(pool: PoolState): ((draft: Draft) => void) | undefined {
  const { record, givenCluster, role } = pool;
  // The given one has the latest route, if it is the pool's own.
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
  // Naming the same cluster again changes nothing, unless it is in doubt and this confirms it.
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
