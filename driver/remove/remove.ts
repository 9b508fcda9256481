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
import { awaitRequests } from './pending.ts';
import { attempt, type Removal, searchFailure, startRemoval } from './removal.ts';
import { datacentersOf, mayBeIncomplete, search } from './search.ts';

/** When to first read the datacenter's version: late enough that an earlier request, such as a stop, has ended. */
const firstReadingMs = 5000;

async function completeLedger(removal: Removal): Promise<void> {
  const look = mayBeIncomplete(removal.ledger) ? search : awaitRequests;
  await look(removal).then(
    () => removal.failures.delete(searchFailure),
    (error: unknown) => removal.failures.set(searchFailure, error),
  );
}

/**
 * Searches and deletes, until a search has begun at a time by which every earlier POST must be visible.
 * A create with no recorded outcome may still be running elsewhere, so each find then moves that time on.
 * The IP block goes last, as a server that appears late may use it.
 */
async function removeOwn(removal: Removal): Promise<void> {
  const { clock, ledger, signal } = removal;
  const earliest = allVisibleAt(removal);
  const visibleAt = (): number =>
    ledger.data.outcome ? earliest : Math.max(earliest, removal.lastFindAt + settleMs);
  for (;;) {
    const lookedAt = monotonicNow(clock);
    await completeLedger(removal);
    const isLast = removal.preview || signal.aborted || lookedAt >= visibleAt();
    await removeServers(removal);
    await allEnded([removeVolumes(removal), isLast ? removeIpBlocks(removal, 'ipBlock') : undefined]);
    if (isLast) return;
    await clock.sleep(Math.max(0, visibleAt() - monotonicNow(clock)), signal).catch(() => {});
  }
}

export function closeDatacenter(removal: Removal, id: DatacenterId, limits?: ClosingLimits): Promise<void> {
  const name = removal.ledger.find('datacenter', id)?.name ?? '';
  return attempt(removal, { kind: 'datacenter', id, name }, () => closeNetwork(removal, id, limits));
}

async function closeNetworks(removal: Removal): Promise<void> {
  for (const id of datacentersOf(removal.ledger)) await closeDatacenter(removal, id);
  // After a failed search the block may belong to a gateway that is still being built, and be the only sign of it.
  if (!removal.failures.has(searchFailure)) await removeIpBlocks(removal, 'gatewayIpBlock');
}

export function receiptOf(removal: Removal): Line[] {
  const lines = [...removal.lines.values()];
  if (removal.failures.size === 0) return lines;
  const failures = [...removal.failures.values()];
  throw new RemovalError(removal.ledger.data.machine, lines, failures.map(messageOf), {
    cause: new AggregateError(failures),
  });
}

/** The time by which a POST whose result was never seen must show in the API's lists. */
function allVisibleAt({ ledger, clock }: Removal): number {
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

/**
 * Reads the datacenter's version while `work` deletes the server. If only our own deletes change it from then on,
 * closing the network need not wait for the lists to catch up. See version-watch.ts.
 */
async function withVersionReading(removal: Removal, work: Promise<void>): Promise<void> {
  const { cloud, ledger, versions, clock, preview } = removal;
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
    versions.observe(datacenter, monotonicNow(clock));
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
  await withVersionReading(removal, removeOwn(removal));
  await closeNetworks(removal);
  const receipt = receiptOf(removal);
  for (const intent of ledger.data.entries.filter(({ state }) => state === 'intended')) {
    await ledger.update(intent, { state: 'gone' });
  }
  return receipt;
}

/** Undoes one try of a create that will try again. The machine's address is kept for the next. */
export async function undoAttempt(run: Run, { closesNetwork }: { closesNetwork: boolean }): Promise<void> {
  const removal = startRemoval(run);
  await completeLedger(removal);
  await removeServers(removal);
  await removeVolumes(removal);
  if (closesNetwork) await closeNetworks(removal);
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

/** Deletes the IP blocks that were reserved for a gateway and that no gateway uses. */
export async function releaseSpareBlocks(run: Run): Promise<unknown[]> {
  const removal = startRemoval(run);
  await removeIpBlocks(removal, 'gatewayIpBlock');
  return [...removal.failures.values()];
}
