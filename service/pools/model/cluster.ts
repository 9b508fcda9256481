/** What a pool's cluster means for a node: whether it has joined, can be drained, and can take pods. */
import { isBuilt, joinsCluster, machineOf, type Node } from './node.ts';
import type { PoolState } from './pool.ts';
import type { ClusterIdentity, NodeStatus } from './ports.ts';
import { type PoolRecord, unknownRevision } from './record.ts';
import type { PoolRequest } from './requests.ts';

/** The cloud controller's taint, and Kubernetes' own for a node that is not ready. */
const startupTaints = [
  'node.cloudprovider.kubernetes.io/uninitialized',
  'node.kubernetes.io/not-ready',
  'node.kubernetes.io/unreachable',
  'node.kubernetes.io/network-unavailable',
];

export function describeCluster({ id, route }: ClusterIdentity): string {
  return `the cluster at ${route.server} (${id.slice(0, 8)})`;
}

export function hasNode({ kubernetes }: Node): boolean {
  return kubernetes !== undefined && kubernetes.state !== 'missing';
}

/** The cluster that the pool works with. The one that it remembers comes before the one that the process was given. */
export function clusterInUse(record: PoolRecord, given?: ClusterIdentity): ClusterIdentity | undefined {
  return record.cluster ?? record.expectedCluster ?? given;
}

/** A label's value takes no hyphen. */
export function clusterLabelOf({ id }: ClusterIdentity): string {
  return id.replaceAll('-', '');
}

/** It was made before `--new-cluster`, by the record or by its label, and today's cluster does not have it. */
export function isInFormerCluster(node: Node, { cluster, formerClusterNodes }: PoolRecord): boolean {
  if (hasNode(node)) return false;
  const namesAnother = cluster && node.clusterLabel && node.clusterLabel !== clusterLabelOf(cluster);
  return Boolean(namesAnother || formerClusterNodes?.includes(node.owner));
}

/** What its server is to be labelled with, unless it has that already. */
export function dueClusterLabel(node: Node, record: PoolRecord): string | undefined {
  // Only its Node shows that a node with a label has moved to another cluster.
  if (node.clusterLabel && !(record.cluster && hasNode(node))) return undefined;
  const label = record.cluster ? clusterLabelOf(record.cluster) : record.forgottenCluster;
  return label === node.clusterLabel || isInFormerCluster(node, record) ? undefined : label;
}

/** Labels show that the pool had a cluster, or its record is lost and nothing shows that it had none. */
function mayBeInForgottenCluster(node: Node, record: PoolRecord): boolean {
  if (record.cluster || isInFormerCluster(node, record)) return false;
  return record.forgottenCluster !== undefined || record.revision === unknownRevision;
}

/** Without `join`, its user data or its image may have joined it. */
export function mayHaveJoined(node: Node, record: PoolRecord): boolean {
  return (
    joinsCluster(node, record) ||
    record.cluster !== undefined ||
    isInFormerCluster(node, record) ||
    mayBeInForgottenCluster(node, record)
  );
}

/** The request deletes or stops nodes at once, and only their servers' labels may show that they need a drain. */
export function needsClusterLabels({ cluster, template }: PoolRecord, { type }: PoolRequest): boolean {
  return (type === 'removeNodes' || type === 'power') && !cluster && !template.join;
}

const cordonedByOthers = 'its Node is cordoned';

export function hasStartupTaint({ kubernetes }: Node): boolean {
  return kubernetes?.obstacle !== undefined && kubernetes.obstacle.reason !== cordonedByOthers;
}

/** Why a ready Node takes no ordinary pods. A cordon of our own does not count, since we lift it when the node stays. */
export function obstacleIn(status: NodeStatus, { template }: PoolRecord): string | undefined {
  if (status.isCordonedByOthers) return cordonedByOthers;
  const own = template.join?.startupTaints?.map(({ key }) => key) ?? [];
  const taint = status.taints?.find((key) => startupTaints.includes(key) || own.includes(key));
  return taint && `its Node has the start-up taint ${taint}`;
}

export function isDrainWaived({ owner }: Node, { undrained }: PoolRecord): boolean {
  return undrained?.includes(owner) === true;
}

/** With a cluster, any server may have a Node: what a failed create left may have joined too. */
export function needsDrain(node: Node, { cluster, record }: PoolState): boolean {
  if (!node.serverId || !machineOf(node) || isDrainWaived(node, record)) return false;
  return cluster !== undefined || (isBuilt(node) && mayHaveJoined(node, record));
}

function whyNoCluster({ role }: PoolState): string {
  return role === 'service'
    ? 'the service has no cluster. Start it with --cluster'
    : 'no cluster is given. Pass --kubeconfig or --cluster';
}

/** Only a cluster that has a Node of the pool can be the one that was forgotten. */
function whyStillForgotten(pool: PoolState): string | undefined {
  const { cluster, nodes, role } = pool;
  if (!cluster) return whyNoCluster(pool);
  if (nodes.some(hasNode) || !(cluster.isFresh || cluster.isDoubted)) return undefined;
  const remedy = role === 'service' ? 'Start the service with theirs' : 'Pass theirs with --kubeconfig';
  return `the given cluster has no Node of the pool. ${remedy}`;
}

/** For a node that needs a drain: the cause, and the way on. */
export function whyCannotDrain(node: Node, pool: PoolState): string | undefined {
  const { cluster, record } = pool;
  // The removal may be an object's, whose owner has run no command.
  const waiver = record.removing ? `run pool rm ${record.template.name} --no-drain` : 'pass --no-drain';
  const force = `To do without the drain, ${waiver}`;
  const forgotten = isBuilt(node) && mayBeInForgottenCluster(node, record) && whyStillForgotten(pool);
  if (forgotten) return `the record that would name their cluster is lost, and ${forgotten}. ${force}`;
  if (!cluster) return `${whyNoCluster(pool)}. ${force}`;
  if (cluster.isDoubted) return `${cluster.error}. ${force}`;
  if (!cluster.isFresh) return `the cluster cannot be read (${cluster.error ?? 'no answer yet'}). ${force}`;
  return isInFormerCluster(node, record)
    ? `their cluster is not the pool's; pool apply --new-cluster can move it there. ${force}`
    : undefined;
}
