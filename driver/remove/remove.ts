/** The one removal routine: rollback, `rm`, recovery after a crash and `gc`, and as a preview, their dry run. */
import type { DatacenterId } from '../../cloud-client/index.ts';
import { allEnded, messageOf } from '../errors.ts';
import { type Line, RemovalError } from '../receipt.ts';
import { type Run, settleMs } from '../run.ts';
import { closeNetwork } from './network.ts';
import { removeIpBlocks, removeServers, removeVolumes } from './own.ts';
import { attempt, type Removal, searchFailure, startRemoval } from './removal.ts';
import { awaitRequests, datacentersOf, mayBeIncomplete, search } from './search.ts';
import type { Scope } from './verdicts.ts';

async function lookAround(removal: Removal): Promise<void> {
  const look = mayBeIncomplete(removal.ledger) ? search : awaitRequests;
  await look(removal).then(
    () => removal.failures.delete(searchFailure),
    (error: unknown) => removal.failures.set(searchFailure, error),
  );
}

async function removeOwn(removal: Removal, { address }: { address: boolean }): Promise<void> {
  await lookAround(removal);
  const held = await removeServers(removal);
  await allEnded([removeVolumes(removal), address ? removeIpBlocks(removal, 'ipBlock', held) : undefined]);
}

export function closeDatacenter(removal: Removal, id: DatacenterId, scope?: Scope): Promise<void> {
  const name = removal.ledger.find('datacenter', id)?.name ?? '';
  return attempt(removal, { kind: 'datacenter', id, name }, () => closeNetwork(removal, id, scope));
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

/** When the last write that the ledger cannot account for must have come into sight. */
function settledAt({ ledger, clock }: Removal): number {
  const intents = ledger.data.entries
    .filter(({ state }) => state === 'intended')
    .map(({ at }) => Date.parse(at));
  const lastWrite = ledger.data.outcome ? Math.max(Number.NEGATIVE_INFINITY, ...intents) : clock.now();
  return Math.min(lastWrite, clock.now()) + settleMs;
}

/** A first reading now spares the last machine out a wait later. Without one, it merely waits. */
async function startWatching({ cloud, ledger, quiet, clock, preview }: Removal): Promise<void> {
  const [id] = datacentersOf(ledger);
  const datacenter = id && !preview && (await cloud.datacenters.get(id).catch(() => undefined));
  if (datacenter) quiet.observe(datacenter, clock.now());
}

/** Resolves only when nothing of the machine's own is left, apart from what the receipt names as kept. */
export async function removeMachine(run: Run, { preview = false } = {}): Promise<Line[]> {
  const removal = startRemoval(run, preview);
  const { clock, ledger } = removal;
  const settled = settledAt(removal);
  const lookedEarly = !preview && clock.now() < settled;
  await allEnded([removeOwn(removal, { address: true }), startWatching(removal)]);
  if (lookedEarly && !removal.signal.aborted) {
    await clock.sleep(Math.max(0, settled - clock.now()), removal.signal).catch(() => {});
    await removeOwn(removal, { address: true });
  }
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
  await removeOwn(removal, { address: false });
  if (network) await closeNetworks(removal);
  receiptOf(removal);
}

/** Closes the datacenters, LANs and gateways that this create made and did not end up using. */
export async function closeSpares(
  run: Run,
  home: DatacenterId,
  used: { id: string }[],
  { last }: { last: boolean },
): Promise<void> {
  const removal = startRemoval(run);
  const { ledger } = removal;
  const spares = [...ledger.open('lan', 'created'), ...ledger.open('natGateway', 'created')]
    .filter((entry) => entry.datacenterId === home && !used.some(({ id }) => id === entry.id))
    .flatMap(({ id }) => id ?? []);
  if (spares.length > 0) await closeDatacenter(removal, home, { spares });
  for (const { id } of ledger.open('datacenter', 'created')) {
    const spare = datacentersOf(ledger).find((known) => known === id && known !== home);
    if (spare) await closeDatacenter(removal, spare);
  }
  // A gateway in use holds its block, which this leaves alone.
  if (last) await removeIpBlocks(removal, 'gatewayIpBlock');
  for (const failure of last ? removal.failures.values() : []) {
    run.say(`Warning: a spare copy is left for this machine's removal: ${messageOf(failure)}`);
  }
}
