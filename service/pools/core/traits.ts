/** Changes labels and taints in place. A `NoExecute` taint ignores disruption budgets, so a drain comes before it. */
import { abbreviateList, plural } from '../../../support/text.ts';
import { isTaint, slotOf, traitsOf } from '../../join/traits.ts';
import { isInFormerCluster } from '../model/cluster.ts';
import { isFresh } from '../model/health.ts';
import { isBuilt, isIn, isOutdated, isProtected, type Node, powerOf } from '../model/node.ts';
import type { Now, PoolState } from '../model/pool.ts';
import { differingNodes, dueTraitChange, evicts, firstTraitsOf, traitChange } from '../model/traits.ts';
import type { Change, Condition } from '../model/views.ts';
import type { WorkResult } from '../model/work.ts';
import { isWindowClosed } from './automatic.ts';
import { affordsDrain } from './budget.ts';
import { addEvent, cancelTask, type Draft, hold, noProgress, tickBy, update } from './draft.ts';
import { beginDrain, limitDrain } from './drain.ts';
import { type Gate, gate } from './gate.ts';

/** Between two writes to one Node, in case something in the cluster keeps undoing them. */
const pauseMs = 5000;
const drainGate = 'drained before a taint';

const namesOf = (nodes: Node[]): string => abbreviateList(nodes.map(({ name }) => name));

function describe(added: string[], removed: string[]): string {
  const list = (verb: string, traits: string[]): string[] =>
    traits.length > 0 ? [`${verb} ${traits.join(', ')}`] : [];
  return [...list('gains', added), ...list('loses', removed)].join('; ');
}

function relabelled(draft: Draft, node: Node, { traits }: WorkResult): void {
  update(draft, node, { traits, relabelledAt: draft.now.monotonic });
}

/** For the node whose turn it is. The gate `uncordoned` ends the turn. */
export const tainting: Gate[] = [
  gate({
    name: drainGate,
    phases: ['serving'],
    blocks: ({ taintTurn }) => taintTurn === 'draining',
    act: beginDrain,
    watch: limitDrain,
  }),
  gate({
    name: 'tainted',
    phases: ['serving'],
    blocks: ({ taintTurn }) => taintTurn === 'drained',
    act: (_, { traits }) => traits && 'relabel',
    done: relabelled,
  }),
];

/** The last gate, so that a cluster which refuses the change keeps no node from joining, stopping or starting. */
export const labelled: Gate = gate({
  name: 'labelled',
  phases: ['serving'],
  blocks: (node, { record }) => dueTraitChange(node, record).next !== undefined,
  act(draft, { relabelledAt = Number.NEGATIVE_INFINITY }) {
    if (draft.now.monotonic >= relabelledAt + pauseMs) return 'relabel';
    draft.isBusy = true;
    tickBy(draft, relabelledAt + pauseMs);
    return undefined;
  },
  done: relabelled,
});

function awaitingDrain(nodes: Node[], { record }: PoolState): Node[] {
  return nodes.filter((node) => dueTraitChange(node, record).deferred.length > 0 && isIn(node, 'serving'));
}

function isRunning(node: Node, { record }: PoolState): boolean {
  return isIn(node, 'serving') && powerOf(node) === 'on' && record.power === 'on';
}

/** A rollout takes the turn away, since it may be the cure for a drain that is stuck. */
function mayHaveTurn(node: Node, pool: PoolState): boolean {
  return isRunning(node, pool) && !pool.record.rollout && !isProtected(node, pool.record);
}

function reviewTurn(draft: Draft, node: Node): void {
  const { state } = draft;
  const { task, traits, taintTurn, cordoned } = node;
  if (!isRunning(node, state) || (taintTurn === 'ending' && !cordoned)) {
    if (task?.gate === drainGate) cancelTask(draft, node, 'the taint is no longer due');
    update(draft, node, { taintTurn: undefined });
    draft.hasMoved = true;
    return;
  }
  if (taintTurn === 'ending') return;
  const { added, deferred } = dueTraitChange(node, state.record);
  const isNeeded = traits ? [...added, ...deferred].some(evicts) : !state.cluster?.isFresh;
  const next = isNeeded && mayHaveTurn(node, state) ? 'drained' : 'ending';
  if (next === 'drained' && !node.passed.includes(drainGate)) return;
  if (task?.gate === drainGate) cancelTask(draft, node, 'the taint is no longer due');
  update(draft, node, { ...noProgress, taintTurn: next });
  draft.hasMoved = true;
}

function giveTurn(draft: Draft, waiting: Node[]): void {
  const { state, now } = draft;
  const { record, nodes } = state;
  if (record.rollout?.paused && waiting.some((node) => !isProtected(node, record)))
    hold(draft, 'TaintWaits', 'a NoExecute taint waits for the paused rollout; pool roll resumes that');
  // Its other changes come first. They show, too, whether the cluster takes any.
  const candidates = waiting.filter((node) => mayHaveTurn(node, state) && !dueTraitChange(node, record).next);
  // After a restart, the drain that was under way goes on.
  const begun = candidates.find(({ cordoned }) => cordoned);
  if (candidates.length === 0 || (!begun && (!isFresh(state) || isWindowClosed(record, now)))) return;
  const isOut = (node: Node): boolean =>
    node !== begun && (isIn(node, 'leaving') || (node.cordoned === true && powerOf(node) === 'on'));
  if (nodes.some(isOut)) return;
  const next = begun ?? candidates.find(affordsDrain(state));
  if (next) {
    update(draft, next, { taintTurn: 'draining' });
    const detail = `for the taint ${dueTraitChange(next, record).deferred.join(', ')}`;
    addEvent(draft, { action: 'drain', node: next.name, detail });
  } else if (!nodes.some((node) => isIn(node, 'queued', 'checking', 'creating', 'joining')))
    hold(
      draft,
      'TaintWaits',
      `the drain of ${namesOf(candidates)} for a NoExecute taint waits until more nodes work`,
    );
}

function holdWithoutCluster(draft: Draft): void {
  const { record, nodes, role } = draft.state;
  const wanted = traitsOf(record.template.join).join();
  const differing = nodes.filter(
    (node) =>
      isIn(node, 'joining', 'serving') &&
      !isOutdated(node, record) &&
      !isInFormerCluster(node, record) &&
      firstTraitsOf(node, record)?.join() !== wanted,
  );
  if (differing.length === 0) return;
  const remedy = role === 'service' ? 'Start the service with --cluster' : 'Pass --kubeconfig or --cluster';
  const message = `the labels and taints of ${namesOf(differing)} cannot be changed, since the pool has no cluster. ${remedy}, or replace the nodes with pool roll --all`;
  hold(draft, 'NoCluster', message);
}

function holdForObstacles(draft: Draft, nodes: Node[]): void {
  const { record } = draft.state;
  const byObstacle = new Map<string, Node[]>();
  for (const node of nodes)
    for (const trait of dueTraitChange(node, record).obstacles)
      if (isIn(node, 'serving')) byObstacle.set(trait, [...(byObstacle.get(trait) ?? []), node]);
  for (const [trait, held] of [...byObstacle].slice(0, 5)) {
    const kind = isTaint(trait) ? 'taint' : 'label';
    const message = `the pool has no record of setting the ${kind} ${trait} on ${namesOf(held)}, so it does not change it; kubectl ${kind} node NAME ${slotOf(trait)}- makes way`;
    hold(draft, 'TraitTaken', message);
  }
}

/** Says whose turn it is to be drained, and what holds a change up. */
export function reviewTraits(draft: Draft): void {
  const { state } = draft;
  for (const node of state.nodes) if (node.taintTurn) reviewTurn(draft, node);
  const { cluster, record, nodes } = state;
  if (!record.template.join) return;
  if (!cluster) holdWithoutCluster(draft);
  // The first reading of the cluster is on its way.
  else if (!cluster.isFresh) draft.isBusy ||= !cluster.error && nodes.some(isBuilt);
  else {
    const differing = differingNodes(state);
    holdForObstacles(draft, differing);
    const waiting = awaitingDrain(differing, state);
    if (waiting.length > 0 && !nodes.some(({ taintTurn }) => taintTurn)) giveTurn(draft, waiting);
  }
}

export function traitFacts(pool: PoolState, now: Now): Pick<Condition, 'type' | 'reason' | 'message'>[] {
  const { record } = pool;
  const nodes = differingNodes(pool);
  const facts: ReturnType<typeof traitFacts> = [];
  const edited = nodes.filter((node) => dueTraitChange(node, record).overruled.length > 0);
  if (edited.length > 0) {
    const traits = new Set(edited.flatMap((node) => dueTraitChange(node, record).overruled));
    const message = `someone removed or changed ${abbreviateList([...traits])} on ${namesOf(edited)}, and the pool leaves that so`;
    facts.push({ type: 'Warning', reason: 'TraitOverruled', message });
  }
  const waiting = awaitingDrain(nodes, pool).filter(({ taintTurn }) => !taintTurn);
  const passedOver = waiting.filter((node) => isProtected(node, record));
  if (passedOver.length > 0) {
    const message = `the protected ${namesOf(passedOver)} will not be drained for a NoExecute taint`;
    facts.push({ type: 'Warning', reason: 'ProtectedUntainted', message });
  }
  const count = waiting.length - passedOver.length;
  if (count > 0 && isWindowClosed(record, now)) {
    const message = `${plural(count, 'node')} will be drained for a NoExecute taint when the window opens`;
    facts.push({ type: 'Drifted', reason: 'Window', message });
  }
  return facts;
}

/** For a plan. `staying` are the nodes that it does not delete. */
export function traitChanges({ record }: PoolState, staying: Node[], now: Now): Change[] {
  return staying.flatMap((node) => {
    if (!node.traits || !isBuilt(node)) return [];
    const { added, removed } = traitChange(node.traits, node, record, !isProtected(node, record));
    if (added.length + removed.length === 0) return [];
    const whenOpen = isWindowClosed(record, now) ? ' when the window opens' : '';
    const when = record.rollout?.paused ? ', after pool roll' : whenOpen;
    const drain = added.some(evicts) && powerOf(node) !== 'off' ? `; it is drained first${when}` : '';
    return { action: 'relabel', node: node.name, detail: `${describe(added, removed)}${drain}` };
  });
}
