/** Whether someone else has come to use the machine's volume or address, which must then stay. */
import {
  type DatacenterId,
  datacenterId,
  type IpBlock,
  natGatewayId,
  serverId,
} from '../../cloud-client/index.ts';
import { allEnded } from '../../support/promises.ts';
import { BlindCredentialError } from '../account/identity.ts';
import { unmarked } from '../ledger/marks.ts';
import { ignoreErrors } from '../run/cloud-errors.ts';
import { settleMs } from '../run/run.ts';
import { listLoadBalancers } from './reading.ts';
import type { Removal } from './removal.ts';
import { datacentersOf } from './search.ts';

/** An address younger than this is the one that a failed create has just reserved, and nobody has moved it. */
const freshMs = 10 * 60_000;

/** The reason to keep what this server uses. Throws when it is our own, which could not be deleted. */
export async function foreignServer(
  removal: Removal,
  server: string,
  datacenter: string | undefined,
): Promise<string | undefined> {
  const ours = removal.ledger.data.entries.find(({ kind, id }) => kind === 'server' && id === server);
  if (ours && removal.failures.has(server)) throw new Error("the machine's server still uses it");
  if (removal.deleted.has(server) || ours?.state === 'gone') return undefined;
  const within = datacenterId.safeParse(datacenter).data;
  const live =
    within && (await ignoreErrors(['forbidden'], removal.cloud.servers.get(within, serverId.parse(server))));
  return `server ${live ? `${live.name} (${server})` : server} uses it`;
}

/** A server that answered 404 and still holds its address is not gone: the credential has lost sight of it. */
async function refuseIfUnseen(removal: Removal, block: IpBlock): Promise<void> {
  const { ledger, deleted, clock, cloud, signal } = removal;
  const takenForGone = ledger.data.entries.filter(
    ({ id, state }) => id && state === 'gone' && !deleted.has(id),
  );
  const holder = ({ consumers }: IpBlock): string | undefined =>
    takenForGone.find(({ id }) => consumers.some(({ serverId: user }) => user === id))?.id;
  if (!holder(block)) return;
  if (!removal.preview) await clock.sleep(settleMs, signal);
  const later = await cloud.ipBlocks.get(block.id);
  const server = later && holder(later);
  if (!server) return;
  for (const entry of takenForGone.filter(({ kind }) => kind === 'server' || kind === 'volume')) {
    await ledger.update(entry, { state: 'present' });
  }
  throw new BlindCredentialError(
    `server ${server} still holds the address, and this credential cannot see it`,
  );
}

/** Looks for a gateway or load balancer with the address, since the block's `ipConsumers` names neither. */
async function networkUser(
  removal: Removal,
  datacenter: DatacenterId,
  { ips }: IpBlock,
): Promise<string | undefined> {
  const { cloud, deleted } = removal;
  const [gateways = [], balancers = []] = await allEnded([
    ignoreErrors(['absent', 'forbidden'], cloud.natGateways.list(datacenter)),
    ignoreErrors(['absent'], listLoadBalancers(cloud, datacenter)),
  ]);
  const uses = (addresses: string[]): boolean => addresses.some((address) => ips.includes(address));
  // One that we know of may not be listed yet, and a listed one may be gone.
  const known = removal.ledger.open('natGateway').filter((entry) => entry.datacenterId === datacenter);
  for (const { id } of [...gateways.filter((gateway) => uses(gateway.publicIps)), ...known]) {
    const live = id && !deleted.has(id) && (await cloud.natGateways.get(datacenter, natGatewayId.parse(id)));
    if (live && uses(live.publicIps)) return `NAT gateway ${unmarked(live.name)} uses it`;
  }
  const balancer = balancers.find((candidate) => uses(candidate.ips));
  return balancer && `load balancer ${balancer.name} uses it`;
}

/** Where to look for a user of the block: our own datacenters and, unless it is fresh, every other in its location. */
async function placesToAsk({ cloud, ledger, clock }: Removal, block: IpBlock): Promise<DatacenterId[]> {
  const isFresh = clock.now() - Date.parse(block.createdDate) < freshMs;
  const all = isFresh ? [] : await cloud.datacenters.list({ depth: 2 });
  const candidates = all.filter(
    ({ location, contents }) =>
      location.startsWith(block.location) &&
      (!contents || Object.values(contents).some((ids) => ids.length > 0)),
  );
  return [...new Set([...datacentersOf(ledger), ...candidates.map(({ id }) => id)])];
}

export async function userOfBlock(removal: Removal, block: IpBlock): Promise<string | undefined> {
  if (removal.ledger.open('server').some(({ id }) => id && removal.failures.has(id))) {
    throw new Error("the machine's server may still use it");
  }
  await refuseIfUnseen(removal, block);
  for (const { serverId: server, datacenterId: datacenter } of block.consumers) {
    const reason = server ? await foreignServer(removal, server, datacenter) : 'a managed service uses it';
    if (reason) return reason;
  }
  const wasHeld = block.ips.every((ip) => removal.freedAddresses.has(ip));
  for (const datacenter of wasHeld ? [] : await placesToAsk(removal, block)) {
    const reason = await networkUser(removal, datacenter, block);
    if (reason) return reason;
  }
  return undefined;
}
