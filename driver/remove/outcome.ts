/** The end of closing a network: the receipt, the ledger and the datacenter's labels are brought up to date. */
import type { DatacenterId } from '../../cloud-client/index.ts';
import {
  closings,
  findLabel,
  keepKey,
  madeKey,
  readGatewayValue,
  readLink,
  subjectOf,
} from '../ledger/labels.ts';
import { readMark } from '../ledger/marks.ts';
import type { LiveShared } from '../ledger/proof.ts';
import { dropLabel } from '../network/labelling.ts';
import { labelAsMade, writeOwnershipLabels } from '../network/ownership-labels.ts';
import { hasName } from '../network/shared.ts';
import { ignoreErrors } from '../run/cloud-errors.ts';
import type { ClosingProgress } from './closing.ts';
import { takeOverStrandedBlocks } from './gateway.ts';
import type { DatacenterReading } from './reading.ts';
import { keyOf, type Removal, report, searchFailure } from './removal.ts';
import type { Verdict } from './verdicts.ts';

/** Removes our own closing labels, and any label about a LAN, gateway or link that no longer exists. */
async function dropObsoleteLabels(
  removal: Removal,
  closing: ClosingProgress,
  reading: DatacenterReading,
): Promise<void> {
  const existing = [...reading.lans, ...reading.gateways].flatMap((shared) => [
    madeKey(shared),
    keepKey(shared),
  ]);
  const ours = closings(reading.labels).filter(({ author }) => author === removal.closingAuthor);
  const isObsolete = (key: string, value: string): boolean => {
    const [subject, link] = [subjectOf(key), readLink(key)];
    if (link) {
      const joined = reading.gateways.some(
        ({ id, lans }) => id === link.gateway && lans.some((lan) => lan.id === link.lan),
      );
      // A create writes this label before it makes the link, so the link may yet come while a server is on the LAN.
      const mayFollow = reading.lans.some(
        ({ id, nics }) =>
          id === link.lan && nics.some(({ serverId }) => !removal.deleted.has(serverId ?? '')),
      );
      return !joined && !mayFollow;
    }
    const block = readGatewayValue(value)?.block;
    return (
      Boolean(subject.lan || subject.gateway) &&
      !existing.includes(key) &&
      !(block && closing.refused.has(block))
    );
  };
  const obsolete = closing.limits.spares
    ? []
    : reading.labels.filter(({ key, value }) => isObsolete(key, value));
  for (const { key } of [...obsolete, ...ours]) await dropLabel(removal, closing.id, key);
}

/** Labels what stays, so that a later removal can finish without this machine's ledger. */
async function handOver(
  removal: Removal,
  id: DatacenterId,
  shared: LiveShared,
  { labels }: DatacenterReading,
): Promise<void> {
  const { owner, phase } = removal.ledger.data;
  await writeOwnershipLabels(removal, id, shared, labels);
  // A create that goes on may yet delete its gateway as a spare. After a failed search the gateway may be half built.
  if (phase === 'creating' || removal.failures.has(searchFailure)) return;
  if (shared.kind !== 'natGateway') return;
  // Should someone delete our gateway, only its label leads to its IP block. Our create may have ended before it wrote
  // that, or another may have written it without the block.
  const labelOwner = readGatewayValue(findLabel(labels, madeKey(shared))?.value ?? '')?.owner;
  if (readMark(shared.name)?.owner === owner || labelOwner === owner)
    await labelAsMade(removal, id, shared, labels);
}

/** Puts the final verdicts in the receipt and the ledger, and removes the labels that no longer apply. */
export async function recordOutcome(
  removal: Removal,
  closing: ClosingProgress,
  reading: DatacenterReading,
  verdicts: Verdict[],
): Promise<void> {
  const { ledger } = removal;
  const { id } = closing;
  for (const verdict of verdicts) {
    const { shared } = verdict;
    if (verdict.action === 'delete') continue;
    const concernsUs =
      shared.kind === 'datacenter' ||
      ledger.find(shared.kind, shared.id, id) ||
      hasName(shared, ledger.data.network.lanName);
    // An empty LAN or datacenter is free and may be left. A gateway is billed, so the removal must be run again.
    const mustBeRetried = verdict.action === 'wait' && shared.kind === 'natGateway' && !removal.preview;
    if (concernsUs || verdict.action === 'wait')
      report(removal, mustBeRetried ? 'left' : 'keep', { ...shared, datacenterId: id }, verdict.reason);
    if (mustBeRetried)
      removal.failures.set(verdict.key, new Error(`NAT gateway ${shared.id} must wait: ${verdict.reason}`));
    if (!removal.preview)
      await ignoreErrors(['refused', 'forbidden'], handOver(removal, id, shared, reading));
  }
  for (const entry of [...ledger.open('lan'), ...ledger.open('natGateway')].filter(
    (open) => open.datacenterId === id,
  )) {
    const exists = [...reading.lans, ...reading.gateways].some((shared) => shared.id === entry.id);
    if (!exists && entry.state === 'deleting') report(removal, 'delete', entry, entry.note);
    if (!exists && entry.id) await ledger.update(entry, { state: 'gone' });
  }
  if (!removal.preview) await dropObsoleteLabels(removal, closing, reading);
}

/** The datacenter no longer exists, and so neither do its LANs, gateways and labels. */
export async function recordDatacenterGone(removal: Removal, id: DatacenterId): Promise<void> {
  const { ledger } = removal;
  if (!removal.deleted.has(id)) await removal.confirmAbsence();
  await takeOverStrandedBlocks(removal, id);
  for (const entry of ledger.data.entries.filter(({ state }) => state !== 'gone' && state !== 'intended')) {
    // A server or a volume is billed, so it counts as gone only after a read by its own id.
    if ((entry.id !== id && entry.datacenterId !== id) || entry.kind === 'server' || entry.kind === 'volume')
      continue;
    if (entry.state === 'deleting' && !removal.deleted.has(keyOf(entry)))
      report(removal, 'delete', entry, entry.note);
    await ledger.update(entry, { state: 'gone' });
  }
}
