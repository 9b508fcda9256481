/** Whether a create may have asked for something billed that the API does not show yet. */
import { type DatacenterId, ipBlockId } from '../../cloud-client/index.ts';
import { allEnded } from '../../support/promises.ts';
import { readMark } from '../ledger/marks.ts';
import { despite } from '../run/cloud-errors.ts';
import type { Removal } from './removal.ts';

function mayHaveUnseenServer({ ledger, deleted }: Removal): boolean {
  const { outcome, entries } = ledger.data;
  const servers = entries.filter(({ kind }) => kind === 'server');
  if (servers.some(({ id, state }) => id && (state !== 'gone' || deleted.has(id)))) return false;
  return !outcome || (outcome === 'failed' && servers.some(({ state }) => state === 'intended'));
}

/** A gateway's address is reserved just before its POST, so it is a sign of that POST even when the ledger is lost. */
async function mayHaveUnseenGateway({ cloud, ledger }: Removal, within: DatacenterId[]): Promise<boolean> {
  const { outcome, entries, owner } = ledger.data;
  const blockIds = ledger.open('gatewayIpBlock').flatMap(({ id }) => ipBlockId.safeParse(id).data ?? []);
  const lastPost = entries.findLast(({ kind, origin }) => kind === 'natGateway' && origin === 'created');
  const isInDoubt = lastPost ? lastPost.state === 'intended' : !outcome && blockIds.length > 0;
  if (outcome === 'succeeded' || !isInDoubt) return false;

  const blocks = await allEnded(blockIds.map((id) => cloud.ipBlocks.get(id)));
  const addresses = blocks.flatMap((block) => block?.ips ?? []);
  const lists = await allEnded(
    within.map((id) => despite(['absent', 'forbidden'], cloud.natGateways.list(id))),
  );
  return !lists
    .flatMap((gateways) => gateways ?? [])
    .some(
      ({ name, publicIps }) =>
        readMark(name)?.owner === owner || publicIps.some((ip) => addresses.includes(ip)),
    );
}

export async function possiblyUnseen(
  removal: Removal,
  within: DatacenterId[],
): Promise<'server' | 'natGateway' | undefined> {
  if (mayHaveUnseenServer(removal)) return 'server';
  return (await mayHaveUnseenGateway(removal, within)) ? 'natGateway' : undefined;
}
