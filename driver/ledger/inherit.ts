/** A ledger for a machine whose config has none: IONOS's Go driver made it, or has saved it since. */
import { createHash } from 'node:crypto';
import {
  type Base,
  type Cloud,
  datacenterId,
  ipBlockId,
  lanId,
  natGatewayId,
  type ServerId,
  serverId,
  type Volume,
  volumeId,
} from '../../cloud-client/index.ts';
import { ignoreErrors } from '../run/cloud-errors.ts';
import { type MachineConfig, optionsOf } from '../store/config.ts';
import type { Entry, LedgerData } from './format.ts';
import { type Mark, readMark, serverMark } from './marks.ts';

/** The Go driver makes the network minutes before the server, and the gateway minutes after. */
const sameCreateMs = 3_600_000;
/** It posts a server and its disks in one request. */
const sameRequestMs = 600_000;
const unknownInstallation = '00000000';

/** The same on every computer, so that a second removal can withdraw the labels of the first. */
export function inheritedOwner({ ServerId, MachineName, DatacenterId }: MachineConfig): string {
  return createHash('sha256')
    .update(ServerId || `${MachineName} ${DatacenterId}`)
    .digest('hex')
    .slice(0, 16);
}

/** The Go driver stores a server, volume or IP block id only for one that it made. The rest is borrowed until shown otherwise. */
export function inheritLedger(
  config: MachineConfig,
  account: LedgerData['account'],
  now: number,
): LedgerData {
  const at = new Date(now).toISOString();
  const nameAt = (key: string): string => String(config[key] ?? '').trim();
  const within = datacenterId.safeParse(config.DatacenterId).data;
  const entry = (
    kind: Entry['kind'],
    origin: Entry['origin'],
    id: string | undefined,
    name: string,
  ): Entry[] => {
    const outside = kind === 'datacenter' || kind === 'ipBlock' || kind === 'gatewayIpBlock';
    if (!id || (!outside && !within)) return [];
    return [
      {
        kind,
        origin,
        state: 'present',
        id,
        name,
        datacenterId: outside ? undefined : within,
        note: "the machine's config records it",
        at,
      },
    ];
  };
  const [lan, gateway] = [lanId.safeParse(config.LanId).data, natGatewayId.safeParse(config.NatId).data];
  // When the Go driver made a gateway, the IP block in its config is the gateway's and not the server's.
  const blockKind = config.CreateNat === true && gateway ? 'gatewayIpBlock' : 'ipBlock';
  return {
    version: 1,
    revision: 0,
    owner: config.OwnerId ?? inheritedOwner(config),
    installation: unknownInstallation,
    machine: config.MachineName,
    inherited: true,
    // When the machine was made is not known, so the request log is searched from its start.
    createdAt: new Date(0).toISOString(),
    account,
    network: {
      datacenterName: nameAt('DatacenterName'),
      lanName: nameAt('LanName'),
      givenDatacenterId: within,
      givenLanId: lan,
      givenGatewayId: gateway,
      keepDatacenter: config.KeepDatacenter === true,
    },
    phase: config.ServerId ? 'ready' : 'checked',
    // A config with an owner id is ours and has lost its ledger. An unknown outcome makes the removal search.
    outcome: config.OwnerId ? undefined : config.ServerId ? 'succeeded' : 'failed',
    entries: [
      ...entry('datacenter', 'borrowed', within, nameAt('DatacenterName')),
      ...entry('lan', 'borrowed', lan, nameAt('LanName')),
      ...entry('natGateway', 'borrowed', gateway, nameAt('NatName')),
      ...entry(blockKind, 'created', ipBlockId.safeParse(config.IpBlockId).data, config.MachineName),
      ...entry('server', 'created', serverId.safeParse(config.ServerId).data, config.MachineName),
      ...entry('volume', 'created', volumeId.safeParse(config.VolumeId).data, config.MachineName),
    ],
  };
}

/** True for a ledger that `inheritLedger` has just drawn up, and that no removal has stored yet. */
export const needsCorroborating = (ledger: LedgerData): boolean =>
  ledger.inherited === true && ledger.revision === 0;

/** This driver made the machine, and the Go driver has since saved its config without our keys. The mark restores them. */
function reclaim(ledger: LedgerData, mark: Mark): void {
  const { datacenterName, lanName, keepDatacenter } = ledger.network;
  // Any outcome but success makes the removal search by mark, which finds further disks.
  Object.assign(ledger, mark, {
    inherited: undefined,
    outcome: 'failed',
    network: { datacenterName, lanName, keepDatacenter },
  });
}

/**
 * The Go driver names further disks `<machine>-vol-N`. A name can be reused, so a disk counts only if it was made
 * together with the server. Of several such, only one that is attached to the server does.
 */
function furtherDisks(
  config: MachineConfig,
  volumes: readonly Volume[],
  reference: Base<string>,
  server: ServerId | undefined,
): Volume[] {
  return optionsOf(config).additionalDisks.flatMap((_, index) => {
    const alike = volumes.filter(({ name, createdBy, createdDate }) => {
      const apartMs = Math.abs(Date.parse(createdDate) - Date.parse(reference.createdDate));
      return (
        name === `${config.MachineName}-vol-${index + 1}` &&
        createdBy === reference.createdBy &&
        apartMs < sameRequestMs
      );
    });
    return alike.length === 1 ? alike : alike.filter(({ bootServer }) => server && bootServer === server);
  });
}

/**
 * Changes to `created` what the Go driver made for this machine. `DCExists: false` is also what a create that died early leaves behind,
 * so it counts only when the same user made that resource and the server within the same hour.
 */
export async function corroborate(ledger: LedgerData, config: MachineConfig, cloud: Cloud): Promise<void> {
  const idOf = (kind: Entry['kind']): string | undefined =>
    ledger.entries.find((entry) => entry.kind === kind)?.id;
  const within = datacenterId.safeParse(idOf('datacenter')).data;
  if (!within || !idOf('server')) return;
  const read = async <Id, Found>(
    id: { data?: Id },
    get: (id: Id) => Promise<Found | undefined>,
  ): Promise<Found | undefined> => id.data && ignoreErrors(['forbidden'], get(id.data));
  const [server, volume, block, datacenter, lan, gateway] = await Promise.all([
    read(serverId.safeParse(idOf('server')), (id) => cloud.servers.get(within, id)),
    read(volumeId.safeParse(idOf('volume')), (id) => cloud.volumes.get(within, id)),
    read(ipBlockId.safeParse(idOf('ipBlock') ?? idOf('gatewayIpBlock')), (id) => cloud.ipBlocks.get(id)),
    read({ data: within }, (id) => cloud.datacenters.get(id)),
    read(lanId.safeParse(idOf('lan')), (id) => cloud.lans.get(within, id)),
    read(natGatewayId.safeParse(idOf('natGateway')), (id) => cloud.natGateways.get(within, id)),
  ]);
  const mark = (server && serverMark(server)) ?? readMark(volume?.name ?? '') ?? readMark(block?.name ?? '');
  if (mark) return reclaim(ledger, mark);

  const posted = server ?? volume;
  if (posted && optionsOf(config).additionalDisks.length > 0) {
    const volumes = await cloud.volumes.list(within);
    for (const { id, name, createdDate } of furtherDisks(config, volumes, posted, server?.id)) {
      const note = "the Go driver's config lists the disk, and its name and date agree";
      const disk = {
        id,
        name,
        createdDate,
        note,
        datacenterId: within,
        at: new Date(createdDate).toISOString(),
      };
      ledger.entries.push({ kind: 'volume', origin: 'created', state: 'present', ...disk });
    }
  }

  // Something that this machine certainly made, to compare makers and dates with.
  const reference = server ?? volume ?? block;
  // The Go driver 6.0 has no LanExists: it always makes a LAN, and names it after the machine.
  const madeLan =
    config.LanExists === undefined ? lan?.name === config.MachineName : config.LanExists === false;
  // NatExists came with 7.0.2, which writes false into an older config even when its gateway was borrowed.
  const madeGateway = config.CreateNat === true && config.NatExists !== true;
  const claims = [
    { kind: 'datacenter', live: datacenter, made: config.DCExists === false, given: 'givenDatacenterId' },
    { kind: 'lan', live: lan, made: madeLan, given: 'givenLanId' },
    { kind: 'natGateway', live: gateway, made: madeGateway, given: 'givenGatewayId' },
  ] as const;
  for (const { kind, live, made, given } of claims) {
    const entry = ledger.entries.find((candidate) => candidate.kind === kind);
    if (!entry || !live || !reference || !made || live.createdBy !== reference.createdBy) continue;
    const later = Date.parse(live.createdDate) - Date.parse(reference.createdDate);
    // A LAN that is younger than the server is another one, which has reused the id. A gateway may follow the server,
    // and the network may follow an IP block.
    const tooLate = kind === 'natGateway' || reference === block ? later > sameCreateMs : later > 0;
    if (Number.isNaN(later) || tooLate || later < -sameCreateMs) continue;
    Object.assign(entry, {
      origin: 'created',
      createdDate: live.createdDate,
      note: "the Go driver's config says that it made it, and the dates agree",
    });
    ledger.network[given] = undefined;
  }
}
