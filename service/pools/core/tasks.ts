/** Takes each node through its gates, with one piece of work at a time. */
import type { Input } from '../model/messages.ts';
import { departureOf, isIn, type Node, type Task } from '../model/node.ts';
import { type Phase, type PhaseName, transitions } from '../model/phase.ts';
import { needsStoredRecord, type Work, type WorkResult } from '../model/work.ts';
import { coming } from './coming.ts';
import { addEffect, current, type Draft, enter, tickBy, update } from './draft.ts';
import { retryLater } from './failures.ts';
import { type Gate, withPassed } from './gate.ts';
import { going } from './going.ts';
import { staying } from './staying.ts';

const gates = [...coming, ...staying, ...going];
const gateNamed = new Map(gates.map((gate) => [gate.name, gate]));
const gatesOf = new Map(
  Object.keys(transitions).map((name) => [
    name,
    gates.filter(({ phases }) => phases.includes(name as PhaseName)),
  ]),
);

/** Stands in for a gate when a node has nothing to do but be stored. */
const stored = 'stored';

function start(draft: Draft, node: Node, task: Task): void {
  // It counts as stored from here on, so that a change during the write is stored after it.
  const isStored = task.work === 'store' && !task.next;
  const started = update(draft, node, isStored ? { task, stored: 'current' } : { task });
  const subject = task.next ? { ...started, phase: task.next } : started;
  addEffect(draft, { type: 'work', work: task.work, node: subject, record: draft.state.record });
  draft.isBusy = true;
  // Decisions already count on the phase that is being stored.
  if (task.next) draft.hasMoved = true;
}

function startNext(draft: Draft, node: Node, gate: Gate | undefined, next: Work | Phase | undefined): void {
  const name = gate?.name ?? stored;
  if (typeof next === 'object') start(draft, node, { gate: name, work: 'store', next });
  else if (node.stored === 'behind' && (!next || needsStoredRecord[next]))
    start(draft, node, { gate: name, work: 'store' });
  else if (next) start(draft, node, { gate: name, work: next });
}

export function advance(draft: Draft, node: Node): void {
  const { task, retry, passed, phase } = node;
  if (task) {
    if (!task.isCancelled && task.work !== 'store') gateNamed.get(task.gate)?.watch?.(draft, node);
    draft.isBusy ||= !current(draft, node).retry?.isRunning;
    return;
  }
  const gate = gatesOf
    .get(phase.name)
    ?.find(({ name, blocks }) => !passed.includes(name) && (blocks?.(node, draft.state) ?? true));
  if (!gate && node.stored !== 'behind') {
    // What failed is no longer needed, as when a pool is started after a stop that failed.
    if (retry) update(draft, node, { retry: undefined, progress: undefined });
    return;
  }
  if (retry && draft.now.monotonic < retry.at) {
    tickBy(draft, retry.at);
    return;
  }
  const next = gate?.act(draft, node);
  const acted = current(draft, node);
  if (acted.phase !== phase || !draft.state.nodes.includes(acted)) return;
  if (acted.passed === passed) startNext(draft, acted, gate, next);
  else advance(draft, acted);
}

function workDone(draft: Draft, node: Node, task: Task, result: WorkResult): void {
  const gate = gateNamed.get(task.gate);
  if (task.isCancelled) {
    // A create may have succeeded all the same, and its server must be drained.
    const { machine } = result;
    if (machine && task.work === 'create' && isIn(node, 'discarded'))
      enter(draft, node, { ...node.phase, machine }, { serverId: machine.serverId });
  } else if (task.work !== 'store') {
    if (gate?.done) gate.done(draft, node, result, task.work);
    else update(draft, node, withPassed(node, task.gate));
  } else if (task.next) {
    const kept = task.next.name === 'deleting' ? { passed: node.passed, progress: node.progress } : {};
    const entered = enter(draft, node, task.next, { ...kept, stored: 'current' });
    gate?.done?.(draft, entered, result, task.work);
  }
}

export function endWork(
  draft: Draft,
  node: Node,
  input: Input & { type: 'work done' | 'work failed' },
): void {
  const { task, retry } = node;
  if (!task) return;
  if (input.type === 'work done') workDone(draft, node, task, input.result);
  else if (!task.isCancelled) {
    const gate = gateNamed.get(task.gate);
    if (gate?.failed && gate.phases.includes(node.phase.name))
      gate.failed(draft, node, input.error, task.work);
    else retryLater(draft, node, task.gate, input.error);
  }
  const ended = current(draft, node);
  const change: Partial<Node> = { task: undefined };
  if (input.type === 'work failed' && task.work === 'store' && !task.next) change.stored = 'behind';
  if (input.type === 'work done' && !task.isCancelled && ended.retry === retry) {
    if (retry?.gate === task.gate) change.retry = undefined;
    if (!departureOf(ended) && ended.waitingSinceMs === undefined) change.progress = undefined;
  }
  update(draft, node, change);
}
