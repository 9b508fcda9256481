/** What a gateway involves besides itself: its IP block, and the LANs that the driver joined to it. */
import { type DatacenterId, hasKind } from '../../cloud-client/index.ts';
import { BlindCredentialError } from '../account/identity.ts';
import { linkRules, readGatewayValue, subjectOf } from '../ledger/labels.ts';
import { despite, repeatable } from '../run/cloud-errors.ts';
import type { Closing } from './closing.ts';
import { removeIpBlock } from './own.ts';
import { type Removal, report } from './removal.ts';
import type { Survey } from './survey.ts';
import type { IdleLink } from './verdicts.ts';

/** Releases the IP block of each deleted gateway. Only the gateway's label records it, so that label is removed later. */
export async function releaseGatewayBlocks(removal: Removal, closing: Closing, view: Survey): Promise<void> {
  for (const { key, value } of view.labels) {
    const { gateway } = subjectOf(key);
    const block = readGatewayValue(value)?.block;
    const standing = view.gateways.some(({ id }) => id === gateway && !removal.deleted.has(id));
    if (!gateway || !block || standing || removal.deleted.has(block) || closing.refused.has(block)) continue;
    const note = "the gateway's label records it";
    const entry = await removal.ledger.include({
      kind: 'gatewayIpBlock',
      origin: 'created',
      state: 'present',
      id: block,
      name: '',
      note,
    });
    await removeIpBlock(removal, entry);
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
}

/**
 * Takes one step: the link's rules go first, and the link itself after the caller's next survey. The link's label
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
        const request = await despite(['absent'], cloud.natGateways.removeRule(id, gateway.id, rule.id));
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
