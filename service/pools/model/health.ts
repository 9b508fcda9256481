/** A node's health, by the latest readings. With old readings it is unknown. */
import { hasNode, isInFormerCluster, mayHaveJoined } from './cluster.ts';
import { isBuilt, isEstablished, joinsCluster, type Node, powerOf } from './node.ts';
import { mostUnhealthy, policyOf } from './policy.ts';
import type { Now, PoolState } from './pool.ts';
import { unknownRevision } from './record.ts';
import { isTarget } from './targets.ts';
import type { Health } from './views.ts';

export function isFresh({ freshness }: PoolState): boolean {
  return freshness.cloud && freshness.cluster !== 'stale';
}

/** For the start of a deadline. `observedMs` runs only up to the cluster's last confirmation. */
export function observedNowMs({ cluster, observedMs }: PoolState, now: Now): number {
  return observedMs + (cluster?.isFresh ? now.monotonic - cluster.confirmedAt : 0);
}

/** A node without `join` need not have a Node, but one that it has must be ready. */
export function isWatchedInCluster(node: Node, { record, freshness }: PoolState): boolean {
  if (freshness.cluster === 'none') return false;
  return hasNode(node) || (joinsCluster(node, record) && !isInFormerCluster(node, record));
}

function isExpectedToWork(node: Node): boolean {
  return isEstablished(node) && powerOf(node) === 'on';
}

export function problemOf(node: Node, pool: PoolState): string | undefined {
  const { server, kubernetes } = node;
  if (pool.freshness.cloud && server?.found === false && isBuilt(node)) return 'its server is missing';
  if (!kubernetes || kubernetes.state === 'ready' || pool.freshness.cluster !== 'fresh') return undefined;
  return isExpectedToWork(node) && isWatchedInCluster(node, pool)
    ? `its Node is ${kubernetes.state}`
    : undefined;
}

/** Undefined while the node is not expected to work. */
export function healthOf(node: Node, pool: PoolState): Health | undefined {
  const { cloud, cluster } = pool.freshness;
  if (problemOf(node, pool)) return 'unhealthy';
  if (!isExpectedToWork(node)) return undefined;
  // With its own record and its pool's lost, nothing says whether it should have a Node.
  if (node.joins === undefined && pool.record.revision === unknownRevision) return 'unknown';
  const isSeenInCluster = cluster === 'fresh' && node.kubernetes;
  return cloud && (isSeenInCluster || !isWatchedInCluster(node, pool)) ? 'healthy' : 'unknown';
}

/** The pool goes by the cloud alone where it cannot see a node's Node, but does not call that node healthy. */
export function shownHealthOf(node: Node, pool: PoolState): Health | undefined {
  const { record, freshness } = pool;
  const health = healthOf(node, pool);
  const isUnseen = freshness.cluster !== 'fresh' || isInFormerCluster(node, record);
  return health === 'healthy' && isUnseen && mayHaveJoined(node, record) ? 'unknown' : health;
}

export function isWorking(node: Node, pool: PoolState): boolean {
  return healthOf(node, pool) === 'healthy';
}

/** In a larger pool one more lost node matters less, and asking for each server would cost too many calls. */
const smallPool = 10;

/** The working nodes of a small pool that are to stay. A list may lag, so each is asked for by id before another goes. */
export function reliedOn(pool: PoolState): Node[] {
  const working = pool.nodes.filter((node) => node.phase.name === 'serving' && isWorking(node, pool));
  return working.length > smallPool ? [] : working;
}

/** How long its Node has been seen in its present state. */
export function unchangedForMs({ kubernetes }: Node, { observedMs }: PoolState): number {
  return kubernetes ? Math.max(0, observedMs - kubernetes.sinceMs) : 0;
}

export function isLateToJoin({ phase, waitingSinceMs, kubernetes }: Node, pool: PoolState): boolean {
  if (phase.name !== 'joining' || waitingSinceMs === undefined || kubernetes?.state === 'ready') return false;
  return pool.observedMs - waitingSinceMs >= policyOf(pool.record).joinTimeoutMs;
}

/** It works, and one of the template's forwarding rules does not have it yet. One that is excluded never will. */
export function awaitsBalancer(node: Node, pool: PoolState): boolean {
  const { template, balancers } = pool.record;
  const isLacking = template.loadBalancers?.some((entry) => !isTarget(node.owner, entry, balancers));
  return isLacking === true && !node.kubernetes?.isExcluded && isWorking(node, pool);
}

/** Why ordinary pods cannot use a node that works, and for how long. That is no fault of the node's. */
export function whyUnusable(node: Node, pool: PoolState): { reason: string; forMs: number } | undefined {
  const { kubernetes } = node;
  if (!kubernetes || !isWorking(node, pool)) return undefined;
  const isLeftOut = pool.record.cluster && kubernetes.state === 'missing';
  const cause = isLeftOut ? { reason: 'it has no Node', sinceMs: kubernetes.sinceMs } : kubernetes.obstacle;
  return cause && { reason: cause.reason, forMs: pool.observedMs - cause.sinceMs };
}

/** It works, pods can use it, its load balancers have it, and in a cluster it has been ready for `rollout.minReady`. */
export function isProven(node: Node, pool: PoolState): boolean {
  if (!isWorking(node, pool) || awaitsBalancer(node, pool) || whyUnusable(node, pool)) return false;
  if (pool.record.cluster && !hasNode(node)) return false;
  return !isWatchedInCluster(node, pool) || unchangedForMs(node, pool) >= policyOf(pool.record).minReadyMs;
}

/** Says so when more nodes look broken than the pool allows. The fault is then more likely the network's, or ours. */
export function tooManyUnhealthy(pool: PoolState): string | undefined {
  const established = pool.nodes.filter(isEstablished);
  const broken = established.filter((node) => problemOf(node, pool)).length;
  const most = mostUnhealthy(pool.record, established.length);
  if (broken <= most) return undefined;
  return `${broken} of ${established.length} nodes look broken, more than the ${most} allowed, so the fault may not be theirs and no server is deleted for it; pool node replace overrules this`;
}

/** The size that its server has, when someone changed that by hand. */
export function resizedTo(node: Node): { cores: number; ramMb: number } | undefined {
  const { server } = node;
  const ordered = isBuilt(node) && node.phase.machine.size;
  if (!server?.found || !ordered) return undefined;
  const { cores, ramMb } = server;
  return cores === ordered.cores && ramMb === ordered.ramMb ? undefined : { cores, ramMb };
}
