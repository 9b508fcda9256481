/**
 * The client confirms a 404 by a list, but lists lack what was built a moment ago. Only the removal knows what is
 * that new.
 */
import { monotonicNow } from '../../support/clock.ts';
import type { Entry } from '../ledger/format.ts';
import type { Removal } from './removal.ts';
import { listLagMs } from './version-watch.ts';

/** The monotonic time by which the lists show the entry's resource, if it exists. */
export function listedAt({ ledger, requestsEndedAt }: Removal, entry: Entry | undefined): number {
  if (!entry || entry.state === 'deleting') return Number.NEGATIVE_INFINITY;
  const changedAt = ledger.changedAt(entry);
  return (entry.state === 'pending' ? Math.max(changedAt, requestsEndedAt) : changedAt) + listLagMs;
}

/** Reads a resource. If it is absent before the lists must show it, reads it again at that time. */
export async function readPastLag<Live>(
  { clock, signal, preview }: Removal,
  listedBy: number,
  read: () => Promise<Live | undefined>,
): Promise<Live | undefined> {
  const isTooEarly = monotonicNow(clock) < listedBy && !preview;
  const live = await read();
  if (live || !isTooEarly) return live;
  await clock.sleep(Math.max(0, listedBy - monotonicNow(clock)), signal);
  return read();
}
