/** A node's health, by the latest readings. With old readings it is unknown. */
import { isTarget } from '../balancers/records.ts';
import { isBuilt, isEstablished, joinsCluster, type Node } from '../state/node.ts';
import { type PoolRecord, unknownRevision } from '../store/records.ts';
import type { Health } from '../types.ts';
import { mostUnhealthy } from './policy.ts';

/** How far the readings on the nodes can be trusted. */
export interface Knowledge {
  cloudIsFresh: boolean;
  /** `none` when no cluster was given, or none of the pool's nodes joins one. */
  cluster: 'none' | 'fresh' | 'stale';
  /** Time that passed while both could be read. Every deadline on a node's health runs by it. */
  observedMs: number;
}

/** All that a decision depends on. */
export interface Situation {
  record: PoolRecord;
  /** Oldest first. */
  nodes: readonly Node[];
  knowledge: Knowledge;
}

type Circumstances = Pick<Situation, 'record' | 'knowledge'>;

export function isFresh({ cloudIsFresh, cluster }: Knowledge): boolean {
  return cloudIsFresh && cluster !== 'stale';
}

function isWatchedInCluster(node: Node, { record, knowledge }: Circumstances): boolean {
  return knowledge.cluster !== 'none' && joinsCluster(node, record);
}

export function problemOf(node: Node, circumstances: Circumstances): string | undefined {
  const { server, kubernetes, record } = node;
  if (!isBuilt(node)) return undefined;
  if (circumstances.knowledge.cloudIsFresh && server?.found === false) return 'its server is missing';
  const isJudged = record.state === 'running' && circumstances.knowledge.cluster === 'fresh';
  if (!isJudged || !isWatchedInCluster(node, circumstances) || !kubernetes) return undefined;
  return kubernetes.state === 'ready' ? undefined : `its Node is ${kubernetes.state}`;
}

/** Undefined while the node is not expected to work. */
export function healthOf(node: Node, circumstances: Circumstances): Health | undefined {
  const { cloudIsFresh, cluster } = circumstances.knowledge;
  if (problemOf(node, circumstances)) return 'unhealthy';
  if (node.record.state !== 'running') return undefined;
  // With its own record and its pool's lost, nothing says whether it should have a Node.
  if (node.record.joins === undefined && circumstances.record.revision === unknownRevision) return 'unknown';
  const isSeenInCluster = cluster === 'fresh' && node.kubernetes;
  return cloudIsFresh && (isSeenInCluster || !isWatchedInCluster(node, circumstances))
    ? 'healthy'
    : 'unknown';
}

export function isWorking(node: Node, circumstances: Circumstances): boolean {
  return healthOf(node, circumstances) === 'healthy';
}

/** How long its Node has been seen in its present state. */
export function unchangedForMs({ kubernetes }: Node, { observedMs }: Knowledge): number {
  return kubernetes ? Math.max(0, observedMs - kubernetes.sinceMs) : 0;
}

/** It works, and one of the template's forwarding rules does not have it yet. */
export function awaitsBalancer(node: Node, circumstances: Circumstances): boolean {
  const { template, balancers } = circumstances.record;
  const isLacking = template.loadBalancers?.some((entry) => !isTarget(node.record.owner, entry, balancers));
  return isLacking === true && isWorking(node, circumstances);
}

/** It works, its load balancers have it, and in a cluster it has worked without a break for `minReadyMs`. */
export function isProven(node: Node, circumstances: Circumstances, minReadyMs: number): boolean {
  if (!isWorking(node, circumstances) || awaitsBalancer(node, circumstances)) return false;
  return (
    !isWatchedInCluster(node, circumstances) || unchangedForMs(node, circumstances.knowledge) >= minReadyMs
  );
}

/** Says so when more nodes look broken than the pool allows. The fault is then more likely the network's, or ours. */
export function tooManyUnhealthy(situation: Situation): string | undefined {
  const established = situation.nodes.filter(isEstablished);
  const broken = established.filter((node) => problemOf(node, situation)).length;
  const most = mostUnhealthy(situation.record, established.length);
  if (broken <= most) return undefined;
  return `${broken} of ${established.length} nodes look broken, more than the ${most} allowed, so the fault may not be theirs and no server is deleted for it; pool node replace overrules this`;
}
