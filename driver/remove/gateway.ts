/** What a gateway involves besides itself: its IP block, and the LANs that the driver joined to it. */
import { type DatacenterId, hasKind, type IpBlock, type IpBlockId } from '../../cloud-client/index.ts';
import { BlindCredentialError } from '../account/identity.ts';
import type { Entry } from '../ledger/format.ts';
import { linkRules, readGatewayValue, subjectOf } from '../ledger/labels.ts';
import { isGatewayBlockName } from '../ledger/marks.ts';
import { ignoreErrors, repeatable, unlessForbidden } from '../run/cloud-errors.ts';
import type { ClosingProgress } from './closing.ts';
import { removeIpBlock } from './own.ts';
import type { DatacenterReading } from './reading.ts';
import { type Removal, report } from './removal.ts';
import type { IdleLink } from './verdicts.ts';

/** A gateway's IP block is for the last machine out to delete, whichever machine reserved it. */
async function takeOverBlock({ ledger }: Removal, id: IpBlockId, note: string): Promise<Entry> {
  const block = { kind: 'gatewayIpBlock', origin: 'created', state: 'present', name: '', id, note } as const;
  const entry = await ledger.include(block);
  if (entry.origin === 'borrowed') await ledger.update(entry, { origin: 'created', note });
  return entry;
}

/** A datacenter that someone else deleted took its gateways and their labels with it, but not their IP blocks. */
export async function takeOverStrandedBlocks(removal: Removal, id: DatacenterId): Promise<void> {
  const { cloud, ledger, deleted } = removal;
  const gateway = ledger.open('natGateway').find(({ datacenterId }) => datacenterId === id);
  if (!gateway || deleted.has(id)) return;
  // A ledger of release 0.2.0 does not record the block, but has its address as the machine's.
  const heldOurAddress = ({ ips, createdDate }: IpBlock): boolean =>
    ips.some((ip) => ip === ledger.data.built?.IPAddress) &&
    Date.parse(createdDate) <= Date.parse(gateway.createdDate ?? '');
  for (const block of (await unlessForbidden(cloud.ipBlocks.list({ name: 'gateway' }))) ?? []) {
    if (isGatewayBlockName(block.name) && (ledger.find('gatewayIpBlock', block.id) || heldOurAddress(block)))
      await takeOverBlock(
        removal,
        block.id,
        "the driver reserved it for the machine's gateway, which is gone",
      );
  }
}

/**
 * Releases the IP block of each deleted gateway. The gateway's label records it, so that label is removed later.
 * Resolves with whether a block has gone.
 */
export async function releaseGatewayBlocks(
  removal: Removal,
  closing: ClosingProgress,
  reading: DatacenterReading,
): Promise<boolean> {
  const isGone = (block: string): boolean =>
    removal.deleted.has(block) ||
    removal.ledger.data.entries.some(({ id, state }) => id === block && state === 'gone');
  let hasReleased = false;
  for (const { key, value } of reading.labels) {
    const { gateway } = subjectOf(key);
    const block = readGatewayValue(value)?.block;
    const standing = reading.gateways.some(({ id }) => id === gateway && !removal.deleted.has(id));
    if (!gateway || !block || standing || isGone(block) || closing.refused.has(block)) continue;
    const entry = await takeOverBlock(removal, block, "the gateway's label records it");
    await removeIpBlock(removal, entry);
    hasReleased ||= isGone(block);
    const failure = removal.failures.get(block);
    if (failure === undefined) continue;
    if (!(failure instanceof BlindCredentialError || hasKind(failure, 'forbidden'))) throw failure;
    // Another user reserved it. The datacenter stays, since it holds the only record of the block.
    report(
      removal,
      'keep',
      entry,
      'this credential may not see it; an administrator can run ionos-machine gc',
    );
    await removal.ledger.update(entry, { origin: 'borrowed' });
    closing.refused.set(block, '').set(closing.id, `it holds the record of IP block ${block}`);
  }
  return hasReleased;
}

/**
 * Takes one step: the link's rules go first, and the link itself after the caller's next reading. The link's label
 * and the mark in a rule's name are the proof that the driver added that rule.
 */
export async function unlink(
  removal: Removal,
  id: DatacenterId,
  { key, lan, gateway }: IdleLink,
): Promise<void> {
  const { cloud, ledger } = removal;
  const subject = {
    kind: 'natLink',
    id: key,
    name: `${gateway.name}, from LAN ${lan}`,
    datacenterId: id,
  } as const;
  const note = 'a label on the datacenter records it';
  if (!removal.preview) {
    const entry = await ledger.include({ ...subject, origin: 'borrowed', state: 'deleting', note });
    await ledger.update(entry, { state: 'deleting' });
    const rules = linkRules(gateway, lan);
    for (const rule of rules) {
      await repeatable(async () => {
        const request = await ignoreErrors(['absent'], cloud.natGateways.removeRule(id, gateway.id, rule.id));
        if (request) await cloud.requests.wait(request);
      });
    }
    if (rules.length > 0) return;
    await repeatable(async () => {
      const live = await cloud.natGateways.get(id, gateway.id);
      const lans = live?.lans.filter((joined) => joined.id !== lan) ?? [];
      if (!live || lans.length === live.lans.length) return;
      const { name, publicIps } = live;
      await cloud.requests.wait(await cloud.natGateways.update(id, gateway.id, { name, publicIps, lans }));
    });
    await ledger.update(entry, { state: 'gone' });
  }
  report(removal, 'delete', subject, note);
}
