/** A step while it is being worked out. It changes its own copy of the state, and nothing else. */
import type { Effect, NewEvent, Step } from '../model/messages.ts';
import { isIn, isRegained, mayStay, type Node, type NodeProgress, powerOf } from '../model/node.ts';
import { type Phase, transitions } from '../model/phase.ts';
import type { Now, PoolState } from '../model/pool.ts';
import type { PoolRecord } from '../model/record.ts';
import type { Condition } from '../model/views.ts';
import { dueForReplacement } from './rollout.ts';
import { zoneFieldsFor } from './zones.ts';

/** Why the pool is not doing something that it otherwise would. */
export type Hold = Pick<Condition, 'reason' | 'message'>;

export interface Draft extends Step {
  now: Now;
  holds: Hold[];
  /** Work is running, or further readings will lead to some without anyone's help. */
  isBusy: boolean;
  /** A node has changed its phase or is gone, so the pool must decide again. */
  hasMoved: boolean;
  /** How many more nodes may begin to leave in this pass. */
  freeTurns: number;
}

export function beginStep(state: PoolState, now: Now): Draft {
  return {
    state: { ...state },
    now,
    effects: [],
    events: [],
    changedNodes: new Map(),
    holds: [],
    isBusy: false,
    hasMoved: false,
    freeTurns: 0,
  };
}

export function tickBy(draft: Draft, at: number): void {
  draft.tickAt = Math.min(draft.tickAt ?? at, at);
}

/** Changes the record in memory, to be stored with its next write. Only for what a crash cannot lose, since the cloud's labels say it too. */
export function amendRecord({ state }: Draft, amend: (record: PoolRecord) => PoolRecord): void {
  state.record = amend(state.record);
  state.beforeTakeBack &&= amend(state.beforeTakeBack);
}

export function addEvent({ events }: Draft, event: NewEvent): void {
  events.push(event);
}

export function addEffect({ effects }: Draft, effect: Effect): void {
  effects.push(effect);
}

export function hold({ holds }: Pick<Draft, 'holds'>, reason: string, message: string): void {
  if (!holds.some((other) => other.message === message)) holds.push({ reason, message });
}

/** The node with the changes that this step has made to it so far. */
export function current({ changedNodes }: Draft, node: Node): Node {
  return changedNodes.get(node.owner) ?? node;
}

export function addNodes(draft: Draft, nodes: Node[]): void {
  draft.state.nodes = [...draft.state.nodes, ...nodes];
  for (const node of nodes) draft.changedNodes.set(node.owner, node);
}

/** `node` may be from earlier in the step. */
export function update(draft: Draft, node: Node, change: Partial<Node>): Node {
  const { state, changedNodes } = draft;
  // The first change copies the list, and later ones go into that copy.
  const nodes = (changedNodes.size === 0 ? [...state.nodes] : state.nodes) as Node[];
  const before = current(draft, node);
  const changed = { ...before, ...change };
  const index = nodes.indexOf(before);
  if (index < 0) throw new TypeError(`${node.name} is not in the pool`);
  nodes[index] = changed;
  state.nodes = nodes;
  changedNodes.set(node.owner, changed);
  return changed;
}

export function drop(draft: Draft, { owner }: Node): void {
  draft.state.nodes = draft.state.nodes.filter((node) => node.owner !== owner);
  draft.changedNodes.set(owner, undefined);
  draft.hasMoved = true;
}

export const noProgress: NodeProgress = {
  passed: [],
  waitingSinceMs: undefined,
  retry: undefined,
  progress: undefined,
};

/** The only way in which a node changes its phase. `kept` is what it keeps of its progress. */
export function enter(draft: Draft, given: Node, phase: Phase, kept: Partial<Node> = {}): Node {
  const node = current(draft, given);
  const from = node.phase.name;
  if (from !== phase.name && !transitions[from].includes(phase.name))
    throw new TypeError(`a node cannot go from ${from} to ${phase.name}`);
  draft.hasMoved = true;
  const hasStarted = 'power' in phase && phase.power === 'on' && powerOf(node) !== 'on';
  return update(draft, node, {
    ...noProgress,
    phase,
    stored: node.stored === 'never' && !('machine' in phase && phase.machine) ? 'never' : 'behind',
    // A phase that was being stored for it has been overtaken.
    task: node.task?.next ? { ...node.task, next: undefined } : node.task,
    // The time that its Node was not ready while it was off does not count against it.
    kubernetes: hasStarted ? undefined : node.kubernetes,
    ...kept,
  });
}

/** A write to the store always runs to its end. */
export function cancelTask(draft: Draft, given: Node, reason: string): void {
  const node = current(draft, given);
  if (!node.task || node.task.isCancelled || node.task.work === 'store') return;
  update(draft, node, { task: { ...node.task, isCancelled: true } });
  addEffect(draft, { type: 'cancel', owner: node.owner, reason });
}

/** The pool does not settle until a reading that begins now has ended. */
export function awaitReading(draft: Draft): void {
  if (draft.state.role === 'observer' || draft.effects.some(({ type }) => type === 'read')) return;
  draft.state.awaitedReadings++;
  addEffect(draft, { type: 'read' });
}

export function endBackOff({ state }: Draft): void {
  state.backOff = { failures: 0, round: state.backOff.round + 1 };
}

/** A waived drain lapses once its node is no longer to go or stop, or it would cover a later reason too. */
function waiversInForce(record: PoolRecord, nodes: readonly Node[]): string[] | undefined {
  const { undrained, removing, power, removed } = record;
  if (!undrained || removing) return undrained;
  const due = dueForReplacement(record, nodes);
  const asked = new Set(removed.map(({ owner }) => owner));
  const isAffected = (node: Node): boolean =>
    power === 'off' || due.has(node) || asked.has(node.owner) || !mayStay(node) || isIn(node, 'failed');
  const left = nodes.filter((node) => undrained.includes(node.owner) && isAffected(node));
  return left.length > 0 ? left.map(({ owner }) => owner) : undefined;
}

/** One that was counted before stays so while a search may yet make a node of it. */
function countedNodes({ counted = [] }: PoolRecord, { nodes, strays }: PoolState): string[] | undefined {
  const awaited = counted.filter((owner) => strays?.some(({ mark }) => mark.owner === owner) ?? true);
  const owners = new Set([...awaited, ...nodes.filter(isRegained).map(({ owner }) => owner)]);
  return owners.size > 0 ? [...owners] : undefined;
}

function stillRestored(owners: string[] | undefined, nodes: readonly Node[]): string[] | undefined {
  const left = owners?.filter((owner) => nodes.some((node) => node.owner === owner && node.restored));
  return left?.length ? left : undefined;
}

/** The only way in which the stored record changes. */
export function writeRecord(draft: Draft, changed: PoolRecord): void {
  const { state } = draft;
  const record = {
    ...changed,
    ...zoneFieldsFor(changed, state.nodes),
    serial: changed.serial + 1,
    undrained: waiversInForce(changed, state.nodes),
    counted: countedNodes(changed, state),
    powerAskedOf: stillRestored(changed.powerAskedOf, state.nodes),
  };
  const isNewRevision = record.revision !== state.record.revision;
  if (isNewRevision) endBackOff(draft);
  for (const node of state.nodes) {
    if (isNewRevision && node.phase.name === 'queued') update(draft, node, { revision: record.revision });
    if (node.takenBack && node.poolSerial === undefined) update(draft, node, { poolSerial: record.serial });
  }
  Object.assign(state, { record, origin: 'stored', beforeTakeBack: undefined, recordRetry: undefined });
  draft.store = 'write record';
}
