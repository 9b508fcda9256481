/** The one path of every request: what it means for the pool's record, and what then happens at once. */
import { abbreviateList } from '../../../../support/text.ts';
import { clusterInUse, describeCluster, isDrainWaived } from '../../model/cluster.ts';
import type { Input } from '../../model/messages.ts';
import { isIn, type Node } from '../../model/node.ts';
import { whyWrongCredential } from '../../model/place.ts';
import type { PoolState } from '../../model/pool.ts';
import type { PoolRecord } from '../../model/record.ts';
import type { CheckedRequest, PoolRequest } from '../../model/requests.ts';
import { PoolError } from '../../model/views.ts';
import { updateScheduledMin } from '../automatic.ts';
import { clusterIdOf, clusterMismatch, forgetClusterReadings } from '../cluster.ts';
import { markBusy, strayWarnings, unsearchedWarnings } from '../conditions.ts';
import { addEvent, awaitReading, type Draft, endBackOff, update, writeRecord } from '../draft.ts';
import { retryPlaceWork } from '../place.ts';
import { updateFreshness } from '../readings.ts';
import { requireCurrentRecord, restoreChanges } from '../restored.ts';
import { takeBackStrays } from '../take-back.ts';
import { syncAgain } from '../targets.ts';
import { apply } from './apply.ts';
import * as commands from './commands.ts';
import { settleDrains } from './drains.ts';
import type { Outcome } from './outcome.ts';
import { withPlace } from './place.ts';
import { replaceNode, roll } from './roll.ts';

type Handler<Type> = (pool: PoolState, request: CheckedRequest & { type: Type }, by?: string) => Outcome;

const handlers: { [Type in PoolRequest['type']]: Handler<Type> } = { ...commands, apply, roll, replaceNode };

function requireAnswerable({ origin, record }: PoolState, { type }: PoolRequest): void {
  const { name } = record.template;
  if (origin === 'removed') throw new PoolError('unknown-pool', `${name} has been removed`);
  if (record.removing && type !== 'remove' && type !== 'removeNodes')
    throw new PoolError('conflict', `${name} is being removed; pool rm finishes that`);
  if (origin !== 'stored' && type !== 'remove' && type !== 'apply') {
    const message = `the record of pool ${name} is damaged or missing; apply its file again, or remove it with pool rm`;
    throw new PoolError('conflict', message);
  }
}

/** A service goes on with the cluster that the pool knows, since its other pools may need the one that it was given. */
function requireOwnCluster(pool: PoolState, request: PoolRequest): void {
  const mismatch = clusterMismatch(pool);
  if (!mismatch || pool.role === 'service' || (request.type === 'apply' && request.newCluster)) return;
  const move = pool.record.removing ? '' : ', or move the pool with pool apply --new-cluster';
  throw new PoolError('conflict', `${mismatch}. Leave out --cluster and --kubeconfig${move}`);
}

/** Without this, a service would pass over the `--kubeconfig` of a command that it serves. */
export function requireMeantCluster(
  { record, givenCluster }: PoolState,
  request: PoolRequest,
  id: string,
): void {
  const own =
    request.type === 'apply' && request.newCluster ? givenCluster : clusterInUse(record, givenCluster);
  if (own?.id === id) return;
  const move = clusterInUse(record) ? ', and move the pool with pool apply --new-cluster' : '';
  throw new PoolError(
    'conflict',
    own
      ? `the service does this work, and would use ${describeCluster(own)}, not the given one. Leave out --cluster and --kubeconfig, or start the service with that cluster${move}`
      : 'the service does this work, and it has no cluster; start it with --cluster',
  );
}

/** A service takes the request, and its work fails until its credential is mended. */
function requireOwnContract(pool: PoolState, request: PoolRequest): void {
  const mismatch = pool.role !== 'service' && whyWrongCredential(pool);
  if (mismatch && !(request.type === 'remove' && request.force)) throw new PoolError('conflict', mismatch);
}

/** The record to store, with the nodes whose servers are no longer to be kept for diagnosis. */
function recordAfter(
  { record, nodes }: PoolState,
  { record: changed, released = [] }: Outcome,
): PoolRecord | undefined {
  const isReleased = ({ owner }: Node): boolean => record.released?.includes(owner) === true;
  const kept = nodes.filter((node) => isIn(node, 'kept') && (released.includes(node) || isReleased(node)));
  return kept.every(isReleased)
    ? changed
    : { ...(changed ?? record), released: kept.map(({ owner }) => owner) };
}

function warningsOf({
  record: { target, template, removing },
  strays = [],
  unsearched,
  freshness,
  cluster,
}: PoolState): string[] {
  const effect = removing ? 'no Node is drained or deleted' : 'no node is judged, drained or seen to join';
  return [
    freshness.cluster === 'stale' &&
      cluster?.error &&
      `the cluster cannot be read (${cluster.error}), so ${effect} until it answers`,
    ...[...strayWarnings(strays), ...unsearchedWarnings({ unsearched })].map(({ message }) => message),
    target > template.max &&
      `with the nodes that it took back, it has ${target}, more than max; pool scale brings it down`,
  ].filter((warning) => typeof warning === 'string');
}

export function takeRequest(draft: Draft, { request, by }: Input & { type: 'request' }): void {
  const { state } = draft;
  const stateBefore = { ...state };
  const before = state.record;
  requireAnswerable(state, request);
  requireOwnCluster(state, request);
  requireOwnContract(state, request);
  updateScheduledMin(draft);
  requireCurrentRecord(state, request);
  const outcome = withPlace(state, request, (handlers[request.type] as Handler<string>)(state, request, by));
  const { warnings = [], retry } = outcome;
  const restored = restoreChanges(state);
  const changes = [...restored, ...outcome.changes];
  const record = recordAfter(state, outcome) ?? (restored.length > 0 ? before : undefined);
  if (record) writeRecord(draft, record);
  if (clusterIdOf(state) !== clusterIdOf(stateBefore)) forgetClusterReadings(draft);
  updateFreshness(draft);
  settleDrains(draft, stateBefore, request);
  if (request.type === 'apply') state.sourceError = undefined;
  const isRepeat = outcome.isRepeat && !draft.store;
  takeBackStrays(draft);
  if (retry) endBackOff(draft);
  for (const node of state.nodes) {
    if ((retry || isDrainWaived(node, state.record)) && node.retry)
      update(draft, node, { retry: { ...node.retry, at: draft.now.monotonic } });
    // A node may return to its balancers before it is stopped after all.
    if (state.record.power !== before.power && isIn(node, 'joining', 'serving'))
      update(draft, node, { passed: [], waitingSinceMs: undefined });
  }
  syncAgain(draft);
  retryPlaceWork(draft, request);

  for (const change of changes) addEvent(draft, { ...change, by });
  const known = new Set(before.removed.map(({ owner }) => owner));
  const removed = state.record.removed.filter(({ owner }) => !known.has(owner)).map(({ name }) => name);
  if (removed.length > 0)
    addEvent(draft, { action: 'remove', detail: `asked to remove ${abbreviateList(removed)}`, by });

  // Whoever waits for the pool to settle is told of the cloud as it is after the request.
  awaitReading(draft);
  markBusy(draft);
  draft.reply = { changes, warnings: [...warnings, ...warningsOf(state)], isRepeat };
}
