/** Writes and removes the driver's labels on a datacenter. It may be someone else's, so the ledger records each first. */

import { type DatacenterId, hasKind } from '../../cloud-client/index.ts';
import { monotonicNow } from '../../support/clock.ts';
import type { Run } from '../run/run.ts';

/** The API may refuse to change the labels of a datacenter while any request runs in it. */
async function retryWhileBusy(run: Run, id: DatacenterId, write: () => Promise<void>): Promise<void> {
  const giveUp = monotonicNow(run.clock) + run.labelPatienceMs;
  const isBusy = async (): Promise<boolean> => (await run.cloud.datacenters.get(id))?.state === 'BUSY';
  for (let refusalsWhileIdle = 0, round = 0; ; ) {
    try {
      return await write();
    } catch (error) {
      if (!hasKind(error, 'refused') || monotonicNow(run.clock) >= giveUp) throw error;
      if (!(await isBusy()) && ++refusalsWhileIdle === 3) throw error;
      do await run.pause(round++);
      while (monotonicNow(run.clock) < giveUp && (await isBusy()));
    }
  }
}

export async function putLabel(
  run: Run,
  id: DatacenterId,
  key: string,
  value: string,
  note: string,
): Promise<void> {
  const { ledger, cloud } = run;
  const entry = await ledger.include({
    kind: 'label',
    origin: 'created',
    state: 'pending',
    name: key,
    id: key,
    datacenterId: id,
    note,
  });
  await retryWhileBusy(run, id, () => cloud.labels.set({ kind: 'datacenter', id }, key, value));
  await ledger.update(entry, { state: 'present' });
}

export async function dropLabel(run: Run, id: DatacenterId, key: string): Promise<void> {
  await retryWhileBusy(run, id, () => run.cloud.labels.remove({ kind: 'datacenter', id }, key));
  const entry = run.ledger.find('label', key, id);
  if (entry) await run.ledger.update(entry, { state: 'gone' });
}
