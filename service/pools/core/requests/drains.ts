/** A request deletes or stops a joined node only where it can be drained, or with `noDrain`. */
import { abbreviateList } from '../../../../support/text.ts';
import {
  isDrainWaived,
  mayHaveJoined,
  needsClusterLabels,
  needsDrain,
  whyCannotDrain,
} from '../../model/cluster.ts';
import { idsOf, isBuilt, isIn, mayStay, type Node } from '../../model/node.ts';
import type { PoolState } from '../../model/pool.ts';
import type { PoolRequest } from '../../model/requests.ts';
import { PoolError } from '../../model/views.ts';
import { decide } from '../decide.ts';
import { type Draft, writeRecord } from '../draft.ts';
import { dueForReplacement } from '../rollout.ts';
import { withRemoved } from './outcome.ts';

/** The nodes that the record wants deleted or stopped, going by the cloud alone where the cluster cannot be read. */
function affectedIn(pool: PoolState): { all: Set<Node>; surplus: Node[] } {
  const { record, freshness, strays = [] } = pool;
  const cluster = freshness.cluster === 'stale' ? 'none' : freshness.cluster;
  // Surplus nodes wait for the first search, and for a take-back to be stored, but they do go after that.
  const nodes = pool.nodes.map((node) =>
    node.restored && node.server ? { ...node, restored: undefined } : node,
  );
  const { retire, vanishing } = decide({ ...pool, nodes, strays, freshness: { cloud: true, cluster } }, 0);
  const goingFor = (wanted: string): Node[] =>
    [...retire].flatMap(([node, { cause }]) => (cause === wanted ? node : []));
  const surplus = [...goingFor('surplus'), ...vanishing];
  const due = record.rollout?.paused ? goingFor('replaced') : dueForReplacement(record, nodes).keys();
  const stopping = nodes.filter(
    (node) => record.power === 'off' && isBuilt(node) && node.phase.power !== 'off',
  );
  // A server that is kept for diagnosis goes only later, and may have joined by then.
  const isKept = (node: Node): boolean =>
    isIn(node, 'kept') && !record.removing && !record.released?.includes(node.owner);
  const gone = nodes.filter((node) => !mayStay(node) && !isKept(node));
  return { all: new Set([...goingFor('asked'), ...surplus, ...due, ...stopping, ...gone]), surplus };
}

function namedIn(request: PoolRequest, { nodes }: PoolState): Node[] | undefined {
  const ids = 'nodes' in request ? request.nodes : 'node' in request ? [request.node] : undefined;
  return ids && nodes.filter((node) => idsOf(node).some((id) => ids.includes(id)));
}

/** The nodes are chosen now and for good, so that the waiver can never reach a node that it was not given for. */
function waive(draft: Draft, request: PoolRequest): void {
  const { state } = draft;
  const { record } = state;
  const { all, surplus } = affectedIn(state);
  const named = namedIn(request, state);
  const removed = named ? [] : surplus.filter(isBuilt);
  if (removed.length > 0 && !state.freshness.cloud)
    throw new PoolError(
      'conflict',
      `the cloud cannot be read, so no node of ${record.template.name} can be chosen`,
    );
  // A removal also takes the machines that have yet to be taken back.
  const unlisted = request.type === 'remove' ? record.adopted : [];
  const owners = [...(named ?? all)].map(({ owner }) => owner).concat(unlisted);
  const undrained = [...new Set([...(record.undrained ?? []), ...owners])];
  if (undrained.length > (record.undrained?.length ?? 0))
    writeRecord(draft, { ...record, undrained, removed: withRemoved(state, removed) });
}

/** The record may be an old copy. Other deletes are decided only after the first search, which reads the labels. */
function whyLabelsAreUnknown(pool: PoolState, request: PoolRequest): string | undefined {
  if (pool.strays || !pool.searchError || !needsClusterLabels(pool.record, request)) return undefined;
  return `labels may name their cluster, and the account cannot be searched (${pool.searchError}). Try again later, or pass --no-drain`;
}

function refuseUndrained({ state }: Draft, before: PoolState, request: PoolRequest): void {
  const { record, nodes, role, cluster } = state;
  // A service outlasts an outage of the cluster, and drains then. A removal would give each drain up meanwhile.
  if (role === 'service' && cluster?.isFresh === false && request.type !== 'remove') return;
  const whyAtRisk = (node: Node): string | undefined => {
    if (!isBuilt(node) || isDrainWaived(node, record)) return undefined;
    if (!mayHaveJoined(node, record) && !record.expectedCluster) return whyLabelsAreUnknown(state, request);
    return needsDrain(node, state) ? whyCannotDrain(node, state) : undefined;
  };
  const isAtRisk = (node: Node): boolean => whyAtRisk(node) !== undefined;
  if (!nodes.some(isAtRisk)) return;
  const already = new Set([...affectedIn(before).all].map(({ owner }) => owner));
  const atRisk = [...affectedIn(state).all].filter((node) => !already.has(node.owner) && isAtRisk(node));
  const [first] = atRisk;
  if (!first) return;
  const names = abbreviateList(atRisk.map(({ name }) => name));
  const fate = request.type === 'power' ? 'stopped' : 'deleted';
  throw new PoolError('conflict', `${names} would be ${fate} undrained, since ${whyAtRisk(first)}`);
}

/** `draft` has the record that the request leads to. */
export function settleDrains(draft: Draft, before: PoolState, request: PoolRequest): void {
  if ('noDrain' in request && request.noDrain) waive(draft, request);
  else refuseUndrained(draft, before, request);
}
