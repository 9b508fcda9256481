/** What machines are billed for, whether they are planned or exist. */
import type { IpBlock, Server, Volume } from '../../cloud-client/index.ts';
import type { Plan } from '../check/check.ts';
import type { Disk, ServerSpec } from '../options/server.ts';
import type { Item, Usage } from './cost.ts';
import { addresses, coresOf, disksOf, gateways, memory } from './meters.ts';

interface ServerSize {
  type: string;
  cores: number;
  /** In MB. */
  ram: number;
  /** A Cube's size. */
  template?: string;
  /** It has one of these. Empty when that is not known. */
  cpuFamilies: string[];
  /** Stopped through the API. A shutdown from inside leaves it allocated, and billed. */
  isDeallocated?: boolean;
}

export const addressUsage = (count: number): Item => ({ oneOf: [addresses], quantity: count });
export const gatewayUsage = (count: number): Item => ({ oneOf: [gateways], quantity: count });

function serverUsage({ type, cores, ram, template, cpuFamilies, isDeallocated }: ServerSize): Usage {
  // A suspended Cube is still billed.
  if (type === 'CUBE') return [{ oneOf: ['CUBE servers'], size: template, quantity: 1 }];
  if (isDeallocated) return [];
  if (type !== 'ENTERPRISE') return [{ oneOf: [`${type} servers`], size: `${cores}/${ram}`, quantity: 1 }];
  const families = cpuFamilies.length > 0 ? cpuFamilies.map(coresOf) : ['cores of an unknown CPU family'];
  return [
    { oneOf: families, quantity: cores },
    { oneOf: [memory], quantity: ram / 1024 },
  ];
}

/** A Cube's own disk is part of the Cube's price. */
function diskUsage(disks: Disk[]): Usage {
  return disks
    .filter(({ type }) => type !== 'DAS')
    .map(({ type, size }) => ({ oneOf: [disksOf(type)], quantity: size }));
}

/** A server and its disks. `offered` are the location's CPU families, from which IONOS picks when the spec does not. */
export function specUsage(spec: ServerSpec, offered: string[], known: Partial<ServerSize> = {}): Usage {
  const leavesChoice = spec.cpuFamilies.includes('');
  const named = spec.cpuFamilies.map((family) => family.toUpperCase().replace(/[\s-]+/g, '_'));
  return [
    ...serverUsage({ ...spec, cpuFamilies: [...new Set(leavesChoice ? offered : named)], ...known }),
    ...diskUsage([spec.bootDisk, ...spec.additionalDisks]),
  ];
}

/** What a create would add. What it borrows is paid for already. */
export function planUsage({ spec, place, reservesAddress, usesGateway, gateway }: Plan): Usage {
  const newGateways = Number(usesGateway && !gateway);
  const offered = place.cpuArchitecture.map(({ cpuFamily }) => cpuFamily);
  return [
    ...specUsage(spec.server, offered),
    addressUsage(Number(reservesAddress) + (spec.gateway.publicIps.length === 0 ? newGateways : 0)),
    gatewayUsage(newGateways),
  ];
}

export function heldUsage(held: {
  servers: { server: Server }[];
  volumes: Volume[];
  blocks: IpBlock[];
}): Usage {
  return [
    ...held.servers.flatMap(({ server }) =>
      serverUsage({
        ...server,
        type: server.type || 'ENTERPRISE',
        cpuFamilies: server.cpuFamily ? [server.cpuFamily] : [],
        isDeallocated: server.state === 'INACTIVE',
      }),
    ),
    ...diskUsage(held.volumes),
    ...held.blocks.map(({ ips }) => addressUsage(ips.length)),
  ];
}
