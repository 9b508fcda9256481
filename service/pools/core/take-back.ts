/** Nodes that the pool's record did not know of: found by their marks, or newer than the record. */
import { abbreviateList } from '../../../support/text.ts';
import type { Input } from '../model/messages.ts';
import {
  departureOf,
  isFailed,
  isIn,
  isPresent,
  isRegained,
  machineOf,
  type Node,
  nodeTakenBack,
  powerOf,
} from '../model/node.ts';
import { mayTakeBack, type PoolRecord } from '../model/record.ts';
import { addEvent, addNodes, amendRecord, type Draft, update, writeRecord } from './draft.ts';
import { pauseForRestore, recallListedNodes, restoreChanges } from './restored.ts';
import { pausedRollout } from './rollout.ts';

const isStopped = (node: Node): boolean => powerOf(node) === 'off' || powerOf(node) === 'stopping';

function powerOfServers(record: PoolRecord, nodes: readonly Node[]): PoolRecord['power'] {
  const staying = nodes.filter((node) => machineOf(node) && !departureOf(node) && !isFailed(node));
  const present = nodes.filter(isPresent);
  const isOn = present.some((node) => !isStopped(node));
  // While the API denies all the servers, those last seen stopped are no reason to start anything.
  const isOff = (present.length > 0 ? present : staying).some(isStopped);
  if (isOn !== isOff) return isOn ? 'on' : 'off';
  // Some run and some do not. A stop may be under way, but a backup's stop is no reason to go on with it.
  return record.restored && isOn ? 'on' : record.power;
}

function rolloutAfterTakeBack(record: PoolRecord, nodes: readonly Node[]): PoolRecord['rollout'] {
  if (record.restored) return pausedRollout(record, nodes, pauseForRestore);
  const paused = "nodes were taken back, so the pool's record may be out of date";
  // One that was under way shows as failed, so that a command which waits for it does not succeed.
  const rollout = record.rollout && { ...record.rollout, paused: record.rollout.paused ?? paused };
  return pausedRollout({ ...record, rollout }, nodes, { paused, pausedBy: 'the pool' });
}

/** The record may be an old copy, so its target and power give way to the servers, and its rollout pauses. */
export function withNodesTakenBack(record: PoolRecord, nodes: readonly Node[]): PoolRecord {
  const serial = nodes.reduce((latest, { poolSerial = 0 }) => Math.max(latest, poolSerial), record.serial);
  if (record.removing) return { ...record, serial };
  // A stop or start holds if it was given for all of these nodes, and none shows that the record is an old copy.
  const { counted = [], powerAskedOf } = record;
  const known = new Set([...counted, ...(powerAskedOf ?? [])]);
  const isPowerAsked =
    powerAskedOf &&
    serial === record.serial &&
    nodes.filter(isRegained).every(({ owner }) => known.has(owner));
  return {
    ...record,
    serial,
    target: Math.max(record.target, nodes.filter(isPresent).length),
    power: isPowerAsked ? record.power : powerOfServers(record, nodes),
    rollout: rolloutAfterTakeBack(record, nodes),
    ...(record.restored && { restored: undefined, counted: undefined }),
  };
}

/** Keeps the record in step with the nodes that it did not allow for, until it is stored. */
export function allowForNodes(draft: Draft): void {
  const { state } = draft;
  const { record } = state;
  const regained = state.nodes.filter(isRegained);
  const counted = new Set(regained.length > 0 ? record.counted : []);
  if (record.restored || regained.some(({ owner }) => !counted.has(owner))) state.beforeTakeBack ??= record;
  const { beforeTakeBack: before, strays, freshness } = state;
  if (before?.restored && !(strays && freshness.cloud)) state.record = before;
  else if (before) state.record = withNodesTakenBack(before, state.nodes);
  else
    for (const node of regained.filter(({ restored, server }) => restored && server?.found))
      update(draft, node, { restored: undefined, stored: 'behind' });
}

function protectLabelled(draft: Draft, owners: string[]): void {
  const learned = owners.filter((owner) => !draft.state.record.protectedNodes.includes(owner));
  if (learned.length === 0) return;
  amendRecord(draft, (record) => ({
    ...record,
    protectedNodes: [...record.protectedNodes, ...learned],
    removed: record.removed.filter(({ owner }) => !learned.includes(owner)),
  }));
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
    taken.map((found) => ({
      ...nodeTakenBack(record.template.name, found),
      poolSerial: record.counted?.includes(found.mark.owner) ? record.serial : undefined,
    })),
  );
  state.nodes = state.nodes.toSorted((one, other) => one.createdAt.localeCompare(other.createdAt));
  state.lastSearch = undefined;
  if (state.origin === 'new') state.origin = 'lost';
  if (state.origin === 'lost') state.beforeTakeBack ??= record;
  protectLabelled(
    draft,
    taken.filter(({ isProtected }) => isProtected).map(({ mark }) => mark.owner),
  );
}

export function marksFound(
  draft: Draft,
  { strays, unlisted = [], labelled = [], clusterLabels }: Input & { type: 'marks found' },
): void {
  const { state } = draft;
  const isFirst = !state.strays;
  state.strays = strays;
  const absent = new Set(unlisted);
  for (const node of state.nodes)
    if (node.restored || isIn(node, 'interrupted'))
      update(draft, node, { isUnlisted: absent.has(node.owner) });
  for (const node of state.nodes) {
    // The store may be older than the first search, and a later search older than a label that this process has written.
    const found = clusterLabels?.get(node.owner);
    const clusterLabel = isFirst ? (found ?? node.clusterLabel) : (node.clusterLabel ?? found);
    if (clusterLabel !== node.clusterLabel) update(draft, node, { clusterLabel, stored: 'behind' });
    if (node.labelError) update(draft, node, { labelError: undefined });
  }
  if (isFirst) recallListedNodes(draft);
  protectLabelled(draft, labelled);
  takeBackStrays(draft);
}

export function storeTakeBack(draft: Draft): void {
  const { record, nodes } = draft.state;
  const restored = restoreChanges(draft.state);
  const names = nodes.filter(({ takenBack }) => takenBack).map(({ name }) => name);
  writeRecord(draft, record);
  for (const change of restored) addEvent(draft, change);
  if (restored.length > 0 && names.length === 0) return;
  const detail = `${abbreviateList(names) || 'nodes'} that the pool's record did not know of; the target is ${record.target}`;
  addEvent(draft, { action: 'take back', detail, isWarning: true });
}
