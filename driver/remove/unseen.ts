/** Whether a create may have asked for something billed that the API does not show yet. */
import { type DatacenterId, ipBlockId, type NatGateway } from '../../cloud-client/index.ts';
import { allEnded } from '../../support/promises.ts';
import { readMark } from '../ledger/marks.ts';
import { hasName } from '../network/shared.ts';
import { ignoreErrors } from '../run/cloud-errors.ts';
import type { Removal } from './removal.ts';

function mayHaveUnseenServer({ ledger, deleted }: Removal): boolean {
  const { outcome, entries } = ledger.data;
  const servers = entries.filter(({ kind }) => kind === 'server');
  if (servers.some(({ id, state }) => id && (state !== 'gone' || deleted.has(id)))) return false;
  return !outcome || (outcome === 'failed' && servers.some(({ state }) => state === 'intended'));
}

/**
 * When the ledger is lost, the signs of a gateway's POST are an address reserved for it, or a private LAN that
 * lacks one.
 */
async function mayHaveUnseenGateway({ cloud, ledger }: Removal, within: DatacenterId): Promise<boolean> {
  const { outcome, entries, owner, network } = ledger.data;
  const lastPost = entries.findLast(({ kind, origin }) => kind === 'natGateway' && origin === 'created');
  const isInDoubt = lastPost ? lastPost.state === 'intended' : !outcome && !network.givenGatewayId;
  if (outcome === 'succeeded' || !isInDoubt) return false;

  const blockIds = ledger
    .open('gatewayIpBlock', 'created')
    .flatMap(({ id }) => ipBlockId.safeParse(id).data ?? []);
  const blocks = await allEnded(blockIds.map((id) => cloud.ipBlocks.get(id)));
  const addresses = blocks.flatMap((block) => block?.ips ?? []);
  const gateways = (await ignoreErrors(['absent', 'forbidden'], cloud.natGateways.list(within))) ?? [];
  const isOurs = ({ name, publicIps }: NatGateway): boolean =>
    readMark(name)?.owner === owner || publicIps.some((ip) => addresses.includes(ip));
  if (gateways.some(isOurs)) return false;
  if (lastPost || blockIds.length > 0) return true;

  const served = gateways.flatMap(({ lans }) => lans.map(({ id }) => id));
  const lans = (await ignoreErrors(['absent'], cloud.lans.list(within))) ?? [];
  return lans.some(
    (lan) =>
      !lan.public &&
      !served.includes(lan.id) &&
      (lan.id === network.givenLanId || hasName(lan, network.lanName)),
  );
}

export async function possiblyUnseen(
  removal: Removal,
  within: DatacenterId[],
): Promise<'server' | 'natGateway' | undefined> {
  if (mayHaveUnseenServer(removal)) return 'server';
  const doubts = await allEnded(within.map((id) => mayHaveUnseenGateway(removal, id)));
  return doubts.includes(true) ? 'natGateway' : undefined;
}
