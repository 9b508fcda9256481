/** Nodes that the pool's record did not know of: found by their marks, or newer than the record. */
import { abbreviateList } from '../../../support/text.ts';
import { departureOf, isFailed, machineOf, type Node, nodeTakenBack, powerOf } from '../model/node.ts';
import { mayTakeBack, type PoolRecord } from '../model/record.ts';
import { addEvent, addNodes, type Draft, writeRecord } from './draft.ts';

const isStopped = (node: Node): boolean => powerOf(node) === 'off' || powerOf(node) === 'stopping';

/** The record may be an old backup, so its target and power give way to the servers, and its rollout pauses. */
export function withNodesTakenBack(record: PoolRecord, nodes: readonly Node[]): PoolRecord {
  const serial = nodes.reduce((latest, { poolSerial = 0 }) => Math.max(latest, poolSerial), record.serial);
  if (record.removing) return { ...record, serial };
  const staying = nodes.filter((node) => machineOf(node) && !departureOf(node) && !isFailed(node));
  const present = staying.filter(({ server }) => server?.found !== false);
  const isOn = present.some((node) => !isStopped(node));
  // While the API denies all the servers, those last seen stopped are no reason to start anything.
  const isOff = (present.length > 0 ? present : staying).some(isStopped);
  const paused = record.rollout?.paused ?? "nodes were taken back, so the pool's record may be out of date";
  return {
    ...record,
    serial,
    target: Math.max(record.target, present.length),
    power: isOn === isOff ? record.power : isOn ? 'on' : 'off',
    rollout: record.rollout && { ...record.rollout, paused },
  };
}

/** Makes nodes of the strays that are the pool's own. A disk without a server may be someone's copy, so it goes only with the pool. */
export function takeBackStrays(draft: Draft): void {
  const { state } = draft;
  const { record, strays = [] } = state;
  if (strays.length === 0) return;
  const known = new Set(state.nodes.map(({ owner }) => owner));
  const unknown = strays
    .filter(({ mark }) => !known.has(mark.owner))
    .map((stray) => ({ ...stray, isOwn: stray.isOwn || record.adopted.includes(stray.mark.owner) }));
  const taken = unknown.filter(
    ({ isOwn, hasServer, mark }) => isOwn && (hasServer || record.removing) && mayTakeBack(record, mark),
  );
  state.strays = unknown.filter((stray) => !taken.includes(stray));
  if (taken.length === 0) return;
  addNodes(
    draft,
    taken.map((found) => nodeTakenBack(record.template.name, found)),
  );
  state.nodes = state.nodes.toSorted((one, other) => one.createdAt.localeCompare(other.createdAt));
  state.beforeTakeBack ??= record;
  state.lastSearch = undefined;
  if (state.origin === 'new') state.origin = 'lost';
}

export function storeTakeBack(draft: Draft): void {
  const { record, nodes } = draft.state;
  const names = nodes.filter(({ takenBack }) => takenBack).map(({ name }) => name);
  const detail = `${abbreviateList(names) || 'nodes'} that the pool's record did not know of; the target is ${record.target}`;
  writeRecord(draft, record);
  addEvent(draft, { action: 'take back', detail, isWarning: true });
}
