/** A pool's status as typed conditions. Its text, a command's exit code and the metrics all follow from them. */

import type { MarkedFinding } from '../../../driver/internal.ts';
import { abbreviateList, plural } from '../../../support/text.ts';
import { isDrainWaived, isInFormerCluster } from '../model/cluster.ts';
import { problemOf, resizedTo, tooManyUnhealthy } from '../model/health.ts';
import {
  deletingSince,
  departureOf,
  isFailed,
  isIn,
  isOutdated,
  isProtected,
  type Node,
  stateOf,
} from '../model/node.ts';
import { type Now, type PoolState, timestamp } from '../model/pool.ts';
import { type Condition, isFault, noteOn } from '../model/views.ts';
import { whyAwaitsWindow } from './automatic.ts';
import { clusterMismatch } from './cluster.ts';
import type { Draft } from './draft.ts';
import { placeFacts } from './place-conditions.ts';
import { targetNotices } from './targets.ts';
import { traitFacts } from './traits.ts';
import { cloudReading, viewOfNode } from './views.ts';

type Fact = Pick<Condition, 'type' | 'reason' | 'message'> & Partial<Condition>;

const namesOf = (list: readonly { name: string }[]): string => abbreviateList(list.map(({ name }) => name));

export function strayWarnings(strays: MarkedFinding[]): Fact[] {
  const foreign = strays.filter(({ isOwn }) => !isOwn);
  const leftovers = strays.filter(({ isOwn, hasServer }) => isOwn && !hasServer);
  const warnings: Fact[] = [];
  if (foreign.length > 0) {
    const installations = abbreviateList([...new Set(foreign.map(({ mark }) => mark.installation))]);
    const message = `another installation (${installations}) made ${plural(foreign.length, 'machine')} for a pool of this name, left alone and billed: ${namesOf(foreign)}. If its store is lost for good, pool apply --adopt takes them over`;
    warnings.push({ type: 'Warning', reason: 'ForeignMachines', message });
  }
  if (leftovers.length > 0) {
    const message = `a disk or address without a server is left of ${namesOf(leftovers)}; pool rm deletes it, and gc shows it`;
    warnings.push({ type: 'Warning', reason: 'Leftovers', message });
  }
  return warnings;
}

export function unsearchedWarnings({ unsearched = [] }: Pick<PoolState, 'unsearched'>): Fact[] {
  const message = `${abbreviateList(unsearched)}. The pool is not known to have anything there, so it goes on; what it does have there stays, and is billed`;
  return unsearched.length > 0 ? [{ type: 'Warning', reason: 'Unsearched', message }] : [];
}

export function protectedWarnings({ record, nodes }: Pick<PoolState, 'record' | 'nodes'>): Fact[] {
  const passedOver = nodes.filter((node) => isProtected(node, record) && isOutdated(node, record));
  const message = `rollouts pass over the outdated but protected ${namesOf(passedOver)}`;
  return passedOver.length > 0 ? [{ type: 'Warning', reason: 'ProtectedOutdated', message }] : [];
}

/** They are not judged, so nothing else would show that a ready pool gives its cluster fewer Nodes than its target. */
function formerClusterWarnings({ record, nodes, freshness }: PoolState): Fact[] {
  if (freshness.cluster !== 'fresh') return [];
  const outside = nodes.filter((node) => isIn(node, 'joining', 'serving') && isInFormerCluster(node, record));
  const message = `the pool's cluster has no Node of ${namesOf(outside)}, made for another one. pool node replace --no-drain replaces such a node; if the pool belongs there, give that cluster to pool apply --new-cluster`;
  return outside.length > 0 ? [{ type: 'Warning', reason: 'FormerCluster', message }] : [];
}

function labelWarnings({ nodes }: PoolState): Fact[] {
  const unlabelled = nodes.filter(({ labelError }) => labelError);
  if (!unlabelled[0]) return [];
  const message = `only the store knows the cluster of ${namesOf(unlabelled)}, since a server cannot be labelled: ${unlabelled[0].labelError}`;
  return [{ type: 'Warning', reason: 'CannotLabel', message }];
}

/** Nodes that share a cause share a condition. One that is kept for diagnosis counts until the pool has given it up. */
function failingNodes(pool: PoolState): Fact[] {
  const isFailing = (node: Node): boolean =>
    isIn(node, 'kept') ? !departureOf(node) : isFailed(node) || node.retry !== undefined;
  const byNote = new Map<string, { reason: string; nodes: Node[] }>();
  for (const node of pool.nodes.filter(isFailing)) {
    const view = viewOfNode(node, pool);
    const note = noteOn(view).replace(/^not attempted, since \S+ failed: /, '');
    const reason = { quota: 'Quota', capacity: 'Capacity', other: 'Error' }[view.error?.kind ?? 'other'];
    const group = byNote.get(note) ?? { reason, nodes: [] };
    group.nodes.push(node);
    byNote.set(note, group);
  }
  return [...byNote].map(([note, { reason, nodes }]) => ({
    type: 'NodeFailing',
    reason,
    message: `${namesOf(nodes)}: ${note}`,
  }));
}

function unhealthyNodes(pool: PoolState): Fact[] {
  const byProblem = new Map<string, Node[]>();
  for (const node of pool.nodes) {
    const problem = !departureOf(node) && problemOf(node, pool);
    if (problem) byProblem.set(problem, [...(byProblem.get(problem) ?? []), node]);
  }
  return [...byProblem].map(([problem, nodes]) => ({
    type: 'Unhealthy',
    reason: nodes[0]?.server?.found === false ? 'Server' : 'Node',
    message: `${namesOf(nodes)}: ${problem}`,
  }));
}

function whyNotAsSource({ record: { source }, sourceError }: PoolState): string | undefined {
  if (sourceError) return `its ${source?.object ? 'object' : 'pool file'} cannot be applied: ${sourceError}`;
  if (!source?.differs || source.isGone) return undefined;
  return source.differs === 'undo'
    ? `an undo overrules ${source.file}, until machine or join changes there`
    : `a command overrules ${source.file}, until its text changes`;
}

function factsOf({ state, holds, now }: Draft): Fact[] {
  const { record, nodes, cluster, freshness, strays = [] } = state;
  const { rollout, removing, template } = record;
  const facts = [...failingNodes(state), ...unhealthyNodes(state)];
  const add = (type: Fact['type'], reason: string, message: string | false | undefined): void => {
    if (message) facts.push({ type, reason, message });
  };

  if (rollout?.paused && !rollout.pausedBy) {
    const isShown = nodes.some((node) => isFailed(node) && rollout.paused?.startsWith(`${node.name} failed`));
    add('RolloutFailed', 'Paused', isShown ? 'the rollout is paused for a failed node' : rollout.paused);
  }
  const cloudError = cloudReading(state).error;
  add('Unreadable', 'Cloud', cloudError && `the cloud cannot be read: ${cloudError}`);
  if (freshness.cluster !== 'none')
    add('Unreadable', 'Cluster', cluster?.error && `the cluster cannot be read: ${cluster.error}`);
  for (const { reason, message } of holds) add('HeldUp', reason, message);
  // A node's record goes only after its Node, and that is looked for even if the pool joins no cluster.
  if (removing && cluster?.error && nodes.some((node) => !isDrainWaived(node, record))) {
    const message = `the removal waits for the cluster, to drain and delete the Nodes. If the cluster is gone for good, run pool rm ${template.name} --no-drain`;
    add('HeldUp', 'ClusterUnreachable', message);
  }
  const going = nodes.filter(deletingSince);
  if (going.length > 0) add('Deleting', 'Nodes', `not removed yet, and may be billed: ${namesOf(going)}`);
  else add('Deleting', 'Pool', removing && 'the pool is not removed yet');
  const resized = nodes.filter(resizedTo);
  add('Drifted', 'Resized', resized.length > 0 && `resized by hand: ${namesOf(resized)}`);
  add('Drifted', 'Source', whyNotAsSource(state));
  add('Drifted', 'Window', whyAwaitsWindow(state, now));
  add('Warning', 'OtherCluster', clusterMismatch(state));
  if (!holds.some(({ reason }) => reason === 'TooManyBroken'))
    add('Warning', 'TooManyBroken', tooManyUnhealthy(state));
  return [
    ...facts,
    ...placeFacts(state),
    ...targetNotices(state),
    ...traitFacts(state, now),
    ...formerClusterWarnings(state),
    ...labelWarnings(state),
    ...strayWarnings(strays),
    ...unsearchedWarnings(state),
    ...protectedWarnings(state),
  ];
}

function readiness({ state: { record, nodes, origin } }: Draft, facts: Fact[]): Fact {
  const { power, target, rollout } = record;
  const cause = facts.find(({ type }) => type === 'Reconciling') ?? facts.find(isFault);
  const notReady = (reason: string, message: string): Fact => ({
    type: 'Ready',
    status: 'False',
    reason,
    message,
  });
  if (origin === 'lost') return notReady('RecordLost', "the pool's record is lost");
  if (cause) return notReady(cause.type, cause.message);
  const running = nodes.filter((node) => !departureOf(node) && stateOf(node) === 'running').length;
  if (power === 'on' && (running < target || (rollout && !rollout.paused)))
    return notReady('Short', 'it is not as asked yet');
  return { type: 'Ready', reason: 'AsAsked', message: 'the cloud was read, and the pool is as asked' };
}

/** A condition keeps its `since` for as long as its type, status and reason stay. */
export function updateConditions(draft: Draft): void {
  const { state, now, isBusy } = draft;
  const facts = factsOf(draft);
  if (isBusy) facts.unshift({ type: 'Reconciling', reason: 'Working', message: 'work is under way' });
  // An old reading cannot make a pool ready. The next will end in an answer or an error.
  else if (state.origin === 'stored' && !state.freshness.cloud && !facts.some(isFault))
    facts.unshift({ type: 'Reconciling', reason: 'Working', message: 'a reading of the cloud is overdue' });
  const before = state.conditions;
  const conditions = [readiness(draft, facts), ...facts].map(({ type, status = 'True', reason, message }) => {
    const same = before.filter((one) => one.type === type && one.status === status && one.reason === reason);
    const since = same[0]?.since ?? timestamp(now);
    return same.find((one) => one.message === message) ?? { type, status, reason, message, since };
  });
  if (conditions.length !== before.length || conditions.some((one, index) => one !== before[index]))
    state.conditions = conditions;
}

/** Shows the pool as unsettled until its next tick. */
export function markBusy(draft: Draft): void {
  draft.isBusy = true;
  draft.holds = draft.state.conditions.filter(({ type }) => type === 'HeldUp');
  updateConditions(draft);
}

/** A step that throws leaves no conditions. These stand until a tick goes well, and let a waiting command end. */
export function afterException(state: PoolState, message: string, now: Now): PoolState {
  const since = state.conditions.find(({ reason }) => reason === 'InternalError')?.since ?? timestamp(now);
  const conditions: Condition[] = [
    { type: 'Ready', status: 'False', reason: 'HeldUp', message, since },
    { type: 'HeldUp', status: 'True', reason: 'InternalError', message, since },
  ];
  return { ...state, conditions };
}
