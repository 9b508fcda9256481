/** Everything in an account that bears the driver's marks, by owner. */
import type { Cloud, Datacenter, IpBlock, Lan, Server, Volume } from '../../cloud-client/index.ts';
import type { Identity } from '../account/identity.ts';
import type { Entry, LedgerData } from '../ledger/format.ts';
import { clusterKey, protectedKey, removingKey, removingSince } from '../ledger/labels.ts';
import {
  isGatewayBlockName,
  isLaterCopy,
  type Mark,
  readMark,
  serverMark,
  unmarked,
} from '../ledger/marks.ts';
import { type Contents, type Scan, scanAccount } from './scan.ts';

/** The resources that bear one machine's owner id. */
export interface Holding {
  mark: Mark;
  /** The server's name. Without a server, that of a volume or IP block. */
  name: string;
  servers: { server: Server; contents: Contents }[];
  volumes: Volume[];
  blocks: IpBlock[];
  /** The same resources as ledger entries. */
  entries: Entry[];
  /** The time in the server's `im1removing` label. Without a server, in that of a volume or IP block. */
  removingSince?: number;
  /** Its server has the `im1protected` label. */
  isProtected?: boolean;
  /** The value of its server's `im1cluster` label. */
  clusterLabel?: string;
}

export interface Inventory {
  /** By owner id. */
  holdings: Map<string, Holding>;
  /** The datacenters that are, or hold, something shared that the driver made. */
  networks: Datacenter[];
}

export function holdingsIn({ datacenters, blocks, labels }: Scan): Map<string, Holding> {
  const valuesById = (wanted: string): Map<string, string> =>
    new Map(labels.filter(({ key }) => key === wanted).map(({ resourceId, value }) => [resourceId, value]));
  const removing = valuesById(removingKey);
  const protectedIds = valuesById(protectedKey);
  const clusters = valuesById(clusterKey);
  const holdings = new Map<string, Holding>();
  const hold = (
    mark: Mark,
    kind: Entry['kind'],
    { id, name, createdDate }: Server | Volume | IpBlock,
    datacenterId?: string,
  ): Holding => {
    const holding = holdings.get(mark.owner) ?? {
      mark,
      name: unmarked(name),
      servers: [],
      volumes: [],
      blocks: [],
      entries: [],
    };
    holdings.set(mark.owner, holding);
    const note = `${kind === 'server' ? "its NIC's" : 'its'} name bears the owner id`;
    holding.entries.push({
      kind,
      origin: 'created',
      state: 'present',
      id,
      name,
      createdDate,
      datacenterId,
      note,
      at: new Date(createdDate).toISOString(),
    });
    if (kind === 'server' || holding.servers.length === 0)
      holding.removingSince ??= removingSince(removing.get(id), mark.owner);
    if (kind === 'server' && protectedIds.has(id)) holding.isProtected = true;
    if (kind === 'server' && clusters.has(id)) holding.clusterLabel = clusters.get(id);
    return holding;
  };
  for (const contents of datacenters) {
    for (const server of contents.servers) {
      const mark = serverMark(server);
      if (mark) hold(mark, 'server', server, contents.datacenter.id).servers.push({ server, contents });
    }
  }
  for (const { datacenter, volumes } of datacenters) {
    for (const volume of volumes) {
      const mark = readMark(volume.name);
      const servers = holdings.get(mark?.owner ?? '')?.servers.map(({ server }) => server) ?? [];
      if (mark && !isLaterCopy(volume, servers))
        hold(mark, 'volume', volume, datacenter.id).volumes.push(volume);
    }
  }
  const gatewayIps = new Set(
    datacenters.flatMap(({ gateways }) => gateways.flatMap(({ publicIps }) => publicIps)),
  );
  for (const block of blocks) {
    const mark = readMark(block.name);
    const forGateway = isGatewayBlockName(block.name);
    // A block that a gateway uses is removed with the gateway, not with the machine that reserved it.
    if (!mark || (forGateway && block.ips.some((ip) => gatewayIps.has(ip)))) continue;
    hold(mark, forGateway ? 'gatewayIpBlock' : 'ipBlock', block).blocks.push(block);
  }
  return holdings;
}

export async function takeInventory(cloud: Cloud): Promise<Inventory> {
  const scan = await scanAccount(cloud);
  const labelled = new Set(scan.labels.map(({ resourceId }) => resourceId));
  const networks = scan.datacenters.filter(
    ({ datacenter, lans, gateways }) =>
      labelled.has(datacenter.id) ||
      readMark(datacenter.description) ||
      [...lans, ...gateways].some(({ name }) => readMark(name)),
  );
  return { holdings: holdingsIn(scan), networks: networks.map(({ datacenter }) => datacenter) };
}

/**
 * A ledger for a machine that is known only by its marks. It cannot tell which networks the user wanted kept:
 * a removal reads that from the datacenter's `im1keep` labels.
 */
export function ledgerFromMarks(
  { mark, name, entries, servers }: Pick<Holding, 'mark' | 'name' | 'entries' | 'servers'>,
  account: Identity & { endpoint: string },
): LedgerData {
  const [home] = servers;
  const lans = home?.contents.lans.filter(({ id }) => home.server.nics.some(({ lan }) => lan === id)) ?? [];
  const createdAt = entries.map(({ at }) => at).sort()[0] ?? new Date(0).toISOString();
  const borrowed = (
    kind: Entry['kind'],
    { id, name: itsName, createdDate }: Datacenter | Lan,
    datacenterId?: string,
  ): Entry => ({
    kind,
    origin: 'borrowed',
    state: 'present',
    id,
    name: itsName,
    createdDate,
    datacenterId,
    note: 'the server was found there',
    at: createdAt,
  });
  const network = home
    ? [
        borrowed('datacenter', home.contents.datacenter),
        ...lans.map((lan) => borrowed('lan', lan, home.contents.datacenter.id)),
      ]
    : [];
  return {
    version: 1,
    revision: 0,
    ...mark,
    machine: name,
    createdAt,
    account,
    network: {
      datacenterName: home?.contents.datacenter.name ?? '',
      lanName: unmarked(lans[0]?.name ?? ''),
      keepDatacenter: false,
    },
    phase: 'ready',
    outcome: 'succeeded',
    entries: [...network, ...structuredClone(entries)],
  };
}
