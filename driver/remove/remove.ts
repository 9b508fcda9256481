/** The one removal routine: rollback, `rm`, recovery after a crash and `gc`, and as a preview, their dry run. */

import { type DatacenterId, requestId } from '../../cloud-client/index.ts';
import { monotonicNow } from '../../support/clock.ts';
import { messageOf } from '../../support/errors.ts';
import { allEnded } from '../../support/promises.ts';
import { type Line, RemovalError } from '../run/receipt.ts';
import { isPending } from '../run/request-log.ts';
import { type Run, settleMs } from '../run/run.ts';
import type { ClosingLimits } from './closing.ts';
import { closeNetwork } from './network.ts';
import { removeIpBlocks, removeServers, removeVolumes } from './own.ts';
import { attempt, type Removal, searchFailure, startRemoval } from './removal.ts';
import { awaitRequests, datacentersOf, mayBeIncomplete, search } from './search.ts';

/** Late enough that what the machine did just before, such as a stop, has ended. */
const firstReadingMs = 5000;

async function lookAround(removal: Removal): Promise<void> {
  const look = mayBeIncomplete(removal.ledger) ? search : awaitRequests;
  await look(removal).then(
    () => removal.failures.delete(searchFailure),
    (error: unknown) => removal.failures.set(searchFailure, error),
  );
}

/**
 * Looks and deletes until a look that began after everything has settled finds nothing new. Without an outcome the create may
 * still be running elsewhere, so each find starts the wait again. The address goes last, as a late server may use it.
 */
async function removeOwn(removal: Removal): Promise<void> {
  const { clock, ledger, signal } = removal;
  const earliest = settledAt(removal);
  const settled = (): number =>
    ledger.data.outcome ? earliest : Math.max(earliest, removal.lastFindAt + settleMs);
  for (;;) {
    const lookedAt = monotonicNow(clock);
    await lookAround(removal);
    const isLast = removal.preview || signal.aborted || lookedAt >= settled();
    await removeServers(removal);
    await allEnded([removeVolumes(removal), isLast ? removeIpBlocks(removal, 'ipBlock') : undefined]);
    if (isLast) return;
    await clock.sleep(Math.max(0, settled() - monotonicNow(clock)), signal).catch(() => {});
  }
}

export function closeDatacenter(removal: Removal, id: DatacenterId, limits?: ClosingLimits): Promise<void> {
  const name = removal.ledger.find('datacenter', id)?.name ?? '';
  return attempt(removal, { kind: 'datacenter', id, name }, () => closeNetwork(removal, id, limits));
}

async function closeNetworks(removal: Removal): Promise<void> {
  for (const id of datacentersOf(removal.ledger)) await closeDatacenter(removal, id);
  await removeIpBlocks(removal, 'gatewayIpBlock');
}

export function receiptOf(removal: Removal): Line[] {
  const lines = [...removal.lines.values()];
  if (removal.failures.size === 0) return lines;
  throw new RemovalError(removal.ledger.data.machine, lines, [...removal.failures.values()].map(messageOf));
}

/** When all that was asked for, and has never been seen, must have come into sight. */
function settledAt({ ledger, clock }: Removal): number {
  const { entries, outcome } = ledger.data;
  const unseen = entries.filter(
    ({ kind, origin, state, createdDate }) =>
      state === 'intended' ||
      (outcome === 'failed' && origin === 'created' && state !== 'gone' && kind !== 'label' && !createdDate),
  );
  const lastWrite = outcome
    ? Math.max(...unseen.map((entry) => ledger.changedAt(entry)))
    : monotonicNow(clock);
  return lastWrite + settleMs;
}

/** A reading while the server is being deleted spares the last machine out a wait. Without one, it merely waits. */
async function watchingDatacenter(removal: Removal, work: Promise<void>): Promise<void> {
  const { cloud, ledger, quiet, clock, preview } = removal;
  const ended = new AbortController();
  const watch = async (): Promise<void> => {
    await clock.sleep(firstReadingMs, ended.signal);
    const [id] = datacentersOf(ledger);
    const datacenter = id && !preview && (await cloud.datacenters.get(id));
    if (!datacenter) return;
    // A delete of ours that is in the version but not yet counted would later hide someone else's change.
    for (const entry of ledger.data.entries.filter(({ state }) => state === 'deleting')) {
      const status = await cloud.requests.status(requestId.parse(entry.requestId));
      if (!status || !isPending(status)) return;
    }
    quiet.observe(datacenter, monotonicNow(clock));
  };
  await allEnded([work.finally(() => ended.abort(null)), watch().catch(() => {})]);
}

/**
 * Resolves only when nothing of the machine's own is left, apart from what the receipt names as kept.
 * With `after`, it is a preview, as if the previewed lines of other machines had been carried out.
 */
export async function removeMachine(run: Run, after?: readonly Line[]): Promise<Line[]> {
  const preview = after !== undefined;
  const removal = startRemoval(run, preview);
  for (const { action, id, kind } of after ?? [])
    if (action === 'delete' && id && kind !== 'lan') removal.deleted.add(id);
  const { ledger } = removal;
  await watchingDatacenter(removal, removeOwn(removal));
  await closeNetworks(removal);
  const receipt = receiptOf(removal);
  for (const intent of ledger.data.entries.filter(({ state }) => state === 'intended')) {
    await ledger.update(intent, { state: 'gone' });
  }
  return receipt;
}

/** Undoes one try of a create that will try again. The machine's address is kept for the next. */
export async function leaveSite(run: Run, { network }: { network: boolean }): Promise<void> {
  const removal = startRemoval(run);
  await lookAround(removal);
  await removeServers(removal);
  await removeVolumes(removal);
  if (network) await closeNetworks(removal);
  receiptOf(removal);
}

/** For copies that lost an election: whole datacenters, or with `spares`, LANs or gateways in one. */
export async function closeCopies(
  run: Run,
  datacenters: DatacenterId[],
  spares?: string[],
): Promise<unknown[]> {
  const removal = startRemoval(run);
  for (const id of datacenters) await closeDatacenter(removal, id, { spares });
  return [...removal.failures.values()];
}

/** A block that a gateway holds is left alone. */
export async function releaseSpareBlocks(run: Run): Promise<unknown[]> {
  const removal = startRemoval(run);
  await removeIpBlocks(removal, 'gatewayIpBlock');
  return [...removal.failures.values()];
}
