/** Nothing can be judged absent, or safely deleted, while the request that makes it is still running. */
import { datacenterId, type RequestId, requestId, serverId } from '../../cloud-client/index.ts';
import { monotonicNow } from '../../support/clock.ts';
import type { Entry } from '../ledger/format.ts';
import { nouns } from '../network/shared.ts';
import { ignoreErrors } from '../run/cloud-errors.ts';
import { isDatacenterBusy, isPending } from '../run/request-log.ts';
import { busyWithoutLogMs, settleMs } from '../run/run.ts';
import { labelAsRemoving, type Removal } from './removal.ts';

/** A 404 on a request's status may mean that it is new, that it has expired, or nothing. So the log decides. */
async function mayBeRunning(removal: Removal, entry: Entry, id: RequestId): Promise<boolean> {
  const { cloud, clock, ledger, readLog } = removal;
  const status = await cloud.requests.status(id);
  if (status) return isPending(status);
  if (monotonicNow(clock) - ledger.changedAt(entry) < settleMs) return true;
  const log = await readLog({ url: entry.datacenterId, createdAfter: Date.parse(entry.at) });
  if (log) return log.some((request) => request.id === id && isPending(request));
  // A delete that is still running is met again when its resource is read.
  return entry.state === 'pending' && isDatacenterBusy(removal, entry.datacenterId);
}

async function awaitRequest(removal: Removal, entry: Entry, id: RequestId): Promise<void> {
  const { cloud, clock } = removal;
  if (!(await mayBeRunning(removal, entry, id))) return;
  const subject = `${nouns[entry.kind]} ${entry.name}`;
  removal.say(`Waiting for the request on ${subject} to end`);
  if (entry.kind === 'server') {
    await labelAsRemoving(removal, {
      kind: 'server',
      datacenterId: datacenterId.parse(entry.datacenterId),
      id: serverId.parse(entry.id),
    });
  }
  const giveUpAt = monotonicNow(clock) + busyWithoutLogMs;
  const waitForEnd = async (): Promise<true> => {
    await ignoreErrors(['request-failed'], cloud.requests.wait(id));
    return true;
  };
  while (
    !(await ignoreErrors(['request-vanished'], waitForEnd())) &&
    (await mayBeRunning(removal, entry, id))
  ) {
    if (monotonicNow(clock) > giveUpAt)
      throw new Error(`${subject} may still be being built, and request ${id} has no status`);
  }
  removal.lastFindAt = monotonicNow(clock);
}

/** Waits for the requests that the ledger records as unfinished. */
export async function awaitRequests(removal: Removal): Promise<void> {
  const { ledger, clock, preview } = removal;
  const waiting = ledger.data.entries.filter(({ state }) => state === 'pending' || state === 'deleting');
  for (const entry of preview ? [] : waiting) {
    const id = requestId.safeParse(entry.requestId).data;
    if (!id) continue;
    await awaitRequest(removal, entry, id);
    if (entry.state === 'pending') removal.requestsEndedAt = monotonicNow(clock);
  }
}
