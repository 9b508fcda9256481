import type { Node } from '../state/node.ts';
import type { PoolRecord } from '../store/records.ts';

const isStopped = ({ record: { state } }: Node): boolean => state === 'stopped' || state === 'stopping';

/**
 * The pool's record, made to agree with nodes that it did not know of. It may be an old backup, so its target and
 * power give way to the servers that are there, and its rollout pauses.
 */
export function withNodesTakenBack(record: PoolRecord, nodes: readonly Node[]): PoolRecord {
  const serial = nodes.reduce((latest, node) => Math.max(latest, node.record.poolSerial ?? 0), record.serial);
  if (record.removing) return { ...record, serial };
  const staying = nodes.filter(
    ({ leaving, record: { config, state } }) => !leaving && config && state !== 'failed',
  );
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
