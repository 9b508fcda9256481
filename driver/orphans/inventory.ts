/** Everything in an account that bears the driver's marks, by owner. */
import type {
  Cloud,
  Datacenter,
  IpBlock,
  Lan,
  NatGateway,
  Server,
  Volume,
} from '../../cloud-client/index.ts';
import type { Identity } from '../account/identity.ts';
import type { Entry, LedgerData } from '../ledger/format.ts';
import { labelPrefix, removingKey, removingSince } from '../ledger/labels.ts';
import {
  isGatewayBlockName,
  isLaterCopy,
  type Mark,
  readMark,
  serverMark,
  unmarked,
} from '../ledger/marks.ts';
import { despite } from '../run/cloud-errors.ts';

export interface Holding {
  mark: Mark;
  /** The machine's, as far as its resources tell. */
  name: string;
  servers: { server: Server; contents: Contents }[];
  entries: Entry[];
  blocks: IpBlock[];
  /** When a removal last labelled it: its server, or with no server left, anything of it. */
  removingSince?: number;
}

export interface Contents {
  datacenter: Datacenter;
  servers: Server[];
  volumes: Volume[];
  lans: Lan[];
  gateways: NatGateway[];
}

export interface Inventory {
  holdings: Map<string, Holding>;
  /** The datacenters that are, or hold, something shared that the driver made. */
  networks: Datacenter[];
}

const datacentersAtOnce = 8;

async function readContents(cloud: Cloud, datacenter: Datacenter): Promise<Contents> {
  const { id, contents } = datacenter;
  const list = async <Item>(collection: string, read: () => Promise<Item[]>): Promise<Item[]> =>
    contents?.[collection]?.length === 0 ? [] : ((await despite(['absent'], read())) ?? []);
  const [servers, volumes, lans, gateways] = await Promise.all([
    list('servers', () => cloud.servers.list(id)),
    list('volumes', () => cloud.volumes.list(id)),
    list('lans', () => cloud.lans.list(id)),
    list('natgateways', () => cloud.natGateways.list(id)),
  ]);
  return { datacenter, servers, volumes, lans, gateways };
}

export async function takeInventory(cloud: Cloud): Promise<Inventory> {
  const [datacenters, blocks, labels] = await Promise.all([
    cloud.datacenters.list({ depth: 2 }),
    cloud.ipBlocks.list(),
    cloud.labels.listAll({ key: labelPrefix }),
  ]);
  const all: Contents[] = [];
  for (let from = 0; from < datacenters.length; from += datacentersAtOnce) {
    const some = datacenters.slice(from, from + datacentersAtOnce);
    all.push(...(await Promise.all(some.map((datacenter) => readContents(cloud, datacenter)))));
  }

  const removing = new Map(
    labels.filter(({ key }) => key === removingKey).map(({ resourceId, value }) => [resourceId, value]),
  );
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
      entries: [],
      blocks: [],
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
    return holding;
  };
  for (const contents of all) {
    for (const server of contents.servers) {
      const mark = serverMark(server);
      if (mark) hold(mark, 'server', server, contents.datacenter.id).servers.push({ server, contents });
    }
  }
  for (const { datacenter, volumes } of all) {
    for (const volume of volumes) {
      const mark = readMark(volume.name);
      const servers = holdings.get(mark?.owner ?? '')?.servers.map(({ server }) => server) ?? [];
      if (mark && !isLaterCopy(volume, servers)) hold(mark, 'volume', volume, datacenter.id);
    }
  }
  const gatewayIps = new Set(all.flatMap(({ gateways }) => gateways.flatMap(({ publicIps }) => publicIps)));
  for (const block of blocks) {
    const mark = readMark(block.name);
    const forGateway = isGatewayBlockName(block.name);
    // A gateway's block goes with the gateway, whoever reserved it.
    if (!mark || (forGateway && block.ips.some((ip) => gatewayIps.has(ip)))) continue;
    hold(mark, forGateway ? 'gatewayIpBlock' : 'ipBlock', block).blocks.push(block);
  }

  const labelled = new Set(
    labels.filter(({ key }) => key.startsWith(labelPrefix)).map(({ resourceId }) => resourceId),
  );
  const networks = all.filter(
    ({ datacenter, lans, gateways }) =>
      labelled.has(datacenter.id) ||
      readMark(datacenter.description) ||
      [...lans, ...gateways].some(({ name }) => readMark(name)),
  );
  return { holdings, networks: networks.map(({ datacenter }) => datacenter) };
}

/** A ledger that says what the marks say. What must be kept is in the datacenter's keep labels. */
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
