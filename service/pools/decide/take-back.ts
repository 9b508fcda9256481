import type { Node } from '../state/node.ts';
import type { PoolRecord } from '../store/records.ts';

/**
 * The pool's record, made to agree with nodes that it did not know of. It may be an old backup, so its target and
 * power give way to the servers that are there, and its rollout pauses.
 */
export function withNodesTakenBack(record: PoolRecord, nodes: readonly Node[]): PoolRecord {
  const serial = nodes.reduce((latest, node) => Math.max(latest, node.record.poolSerial ?? 0), record.serial);
  if (record.removing) return { ...record, serial };
  const present = nodes
    .filter((node) => !node.leaving && node.record.config && node.server?.found !== false)
    .map((node) => node.record.state)
    .filter((state) => state !== 'failed');
  const isOn = present.some((state) => state !== 'stopped' && state !== 'stopping');
  const isOff = present.some((state) => state === 'stopped' || state === 'stopping');
  const paused = record.rollout?.paused ?? "nodes were taken back, so the pool's record may be out of date";
  return {
    ...record,
    serial,
    target: Math.max(record.target, present.length),
    power: isOn === isOff ? record.power : isOn ? 'on' : 'off',
    rollout: record.rollout && { ...record.rollout, paused },
  };
}
