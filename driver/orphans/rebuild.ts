import type { IpBlock, NatGateway, Nic, Volume } from '../../cloud-client/index.ts';
import type { AccessOptions } from '../account/access.ts';
import type { LedgerData } from '../ledger/format.ts';
import { isGatewayBlockName, unmarked } from '../ledger/marks.ts';
import { defaultOptions } from '../options/table.ts';
import { type MachineConfig, newConfig } from '../store/config.ts';
import type { Holding } from './inventory.ts';

interface PrimaryParts {
  nic?: Nic;
  volume?: Volume;
  gateway?: NatGateway;
  block?: IpBlock;
  address?: string;
}

/** The machine's first NIC, boot volume, gateway and IP block, and the address that a host dials by default. */
export function primaryParts({ mark, servers: [home], blocks }: Holding): PrimaryParts {
  // The first NIC and the boot volume bear the machine's bare name, and the others a longer one.
  const primary = <Part extends { name: string }>(parts: Part[] = []): Part | undefined =>
    parts
      .filter(({ name }) => name.includes(mark.owner))
      .sort((one, other) => one.name.length - other.name.length)[0];
  const nic = primary(home?.server.nics);
  const gateway = home?.contents.gateways.find(({ lans }) => lans.some(({ id }) => id === nic?.lan));
  const block = blocks.find(({ name }) => !isGatewayBlockName(name));
  const address = gateway?.publicIps[0] ?? nic?.ips[0] ?? block?.ips[0];
  return { nic, volume: primary(home?.server.volumes), gateway, block, address };
}

/** A config for a machine that is known only by its marks. It is enough to read, power and remove the machine. */
export function configFromMarks(
  holding: Holding,
  ledger: LedgerData,
  storePath: string,
  access: Partial<AccessOptions>,
): MachineConfig {
  const options = { ...defaultOptions, ...access };
  const { owner } = holding.mark;
  const [home] = holding.servers;
  if (!home) return { ...newConfig(holding.name, storePath, options), OwnerId: owner, Ledger: ledger };
  const { server, contents } = home;
  const { nic, volume, gateway, block, address } = primaryParts(holding);
  const config = newConfig(unmarked(nic?.name ?? server.name), storePath, {
    ...options,
    serverType: server.type,
    cores: server.cores,
    ram: server.ram,
    ...(volume && { diskSize: volume.size, diskType: volume.type }),
    // These are not read back, and their defaults would be guesses.
    image: '',
    template: '',
    location: contents.datacenter.location,
    datacenterId: contents.datacenter.id,
    datacenterName: contents.datacenter.name,
    lanId: nic?.lan ?? '',
    lanName: ledger.network.lanName,
    natId: gateway?.id ?? '',
  });
  const found = {
    IPAddress: address ?? '',
    IPv6Address: nic?.ipv6Ips[0],
    ServerId: server.id,
    VolumeId: volume?.id ?? '',
    NicId: nic?.id ?? '',
    IpBlockId: block?.id ?? '',
  };
  return { ...config, ...found, OwnerId: owner, Ledger: ledger };
}
