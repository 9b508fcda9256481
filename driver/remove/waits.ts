/** The waits between two readings of a datacenter. A reading takes up to a dozen calls, and these poll with one. */
import { monotonicNow } from '../../support/clock.ts';
import type { ClosingLabel } from '../ledger/labels.ts';
import type { ClosingProgress } from './closing.ts';
import type { DatacenterReading } from './reading.ts';
import type { Removal } from './removal.ts';

/** A wait longer than this is interrupted for a new reading, and is not spent holding closing labels. */
export const longWaitMs = 15_000;
/** Removals that waited for the same change wake up spread over this time, so that one labels before the rest look. */
const spreadMs = 2000;
/** The round of `pause` from which the polls for another removal's labels start: about 2 s, and then 4 s. */
const firstLabelPoll = 3;

async function pollUntilIdle(
  removal: Removal,
  closing: ClosingProgress,
  reading: DatacenterReading,
): Promise<void> {
  const { cloud, clock, versions, random, signal } = removal;
  const giveUpAt = monotonicNow(clock) + longWaitMs;
  let { lagLeftMs } = reading;
  for (let isBusy = reading.datacenter.state === 'BUSY'; isBusy; ) {
    await removal.pause(closing.pauses++);
    if (monotonicNow(clock) >= giveUpAt) return;
    const datacenter = await cloud.datacenters.get(closing.id);
    if (!datacenter) return;
    isBusy = datacenter.state === 'BUSY';
    lagLeftMs = versions.observe(datacenter, monotonicNow(clock));
  }
  if (lagLeftMs > 0) await clock.sleep(lagLeftMs + (closing.limits.spares ? 0 : random() * spreadMs), signal);
}

/** Whether the datacenter itself shows the reason to wait. Otherwise only the request log does. */
export function showsChange({ datacenter, lagLeftMs }: DatacenterReading): boolean {
  return datacenter.state === 'BUSY' || lagLeftMs > 0;
}

/** Until no request runs in the datacenter and its lists have caught up, or else until it is time for a new reading. */
export async function waitUntilIdle(
  removal: Removal,
  closing: ClosingProgress,
  reading: DatacenterReading,
): Promise<void> {
  const startedAt = monotonicNow(removal.clock);
  await (showsChange(reading) ? pollUntilIdle(removal, closing, reading) : removal.pause(closing.pauses++));
  closing.waitedMs += Math.min(monotonicNow(removal.clock) - startedAt, longWaitMs);
}

/** Until these labels of other removals are gone, or have stood so long that their authors count as stalled. */
export async function waitForLabels(
  removal: Removal,
  closing: ClosingProgress,
  awaited: ClosingLabel[],
): Promise<void> {
  for (let round = firstLabelPoll; ; round++) {
    await removal.pause(round);
    const labels = await removal.cloud.labels.list({ kind: 'datacenter', id: closing.id });
    const { ofOtherMachines, ofSameMachine } = closing.labelWatch.classify(labels);
    if (![...ofOtherMachines, ...ofSameMachine].some(({ key }) => awaited.some((one) => one.key === key)))
      return;
  }
}
