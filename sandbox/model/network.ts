import { hostIn, hostsPerSubnet } from './addresses.ts';
import { kindSpecs } from './kinds.ts';
import { addressesOf, link } from './links.ts';
import { type Act, listOf, type Properties, type Resource } from './types.ts';
import type { World } from './world.ts';

export function nextLanId(world: World, datacenter: Resource): number {
  let id = world.unknowns.lanIdReuse ? 1 : (datacenter.hidden.lastLanId ?? 0) + 1;
  while (world.lan(datacenter.key, id)) id++;
  return id;
}

export function configureLan(world: World, lan: Resource): void {
  const { public: isPublic, ipv4CidrBlock, ipv6CidrBlock } = lan.properties;
  const { addresses } = world;
  world.update(lan, {
    ipv4CidrBlock: isPublic ? null : (ipv4CidrBlock ?? addresses.subnet()),
    ipv6CidrBlock: ipv6CidrBlock === 'AUTO' ? `2001:db8:1:${addresses.ipv6Group()}::/64` : ipv6CidrBlock,
  });
  const { hidden } = world.get(lan.datacenter) ?? lan;
  hidden.lastLanId = Math.max(hidden.lastLanId ?? 0, Number(lan.id));
}

/** Makes the nameless private LAN that a NIC on an unknown LAN id brings about. */
export function addImplicitLan(world: World, nic: Resource, act: Act): Resource | undefined {
  const id = String(nic.properties.lan);
  if (world.lan(nic.datacenter, id) || world.unknowns.unknownLan !== 'implicit') return undefined;
  const parent = world.get(nic.datacenter);
  const properties = { ...kindSpecs.lan.defaults };
  const lan = world.add({ kind: 'lan', id, parent, contract: nic.contract, properties, act, implicit: true });
  configureLan(world, lan);
  return lan;
}

export function leaseAddress(world: World, nic: Resource): string[] {
  const lan = world.lan(nic.datacenter, nic.properties.lan);
  if (!lan) return [];
  if (lan.properties.public || !world.addresses.distinct) return [world.addresses.publicAddress()];
  for (let tried = 0; tried < hostsPerSubnet; tried++) {
    lan.hidden.lastHost = ((lan.hidden.lastHost ?? -1) + 1) % hostsPerSubnet;
    const address = hostIn(String(lan.properties.ipv4CidrBlock), lan.hidden.lastHost);
    if (world.linked(link.using(address)).length === 0) return [address];
  }
  return [];
}

/** Gives a NIC whichever addresses its caller left to the cloud. */
export function configureNic(world: World, nic: Resource): void {
  if (listOf(nic.properties.ips).length === 0) {
    world.update(nic, { ips: leaseAddress(world, nic) }, { dynamic: true });
  }
  const lanBlock = world.lan(nic.datacenter, nic.properties.lan)?.properties.ipv6CidrBlock;
  if (typeof lanBlock !== 'string' || listOf(nic.properties.ipv6Ips).length > 0) return;
  const prefix = `${lanBlock.split('::')[0]}:${world.addresses.ipv6Group()}::`;
  world.update(nic, {
    ipv6CidrBlock: `${prefix}/80`,
    ipv6Ips: [`${prefix}1`],
    dhcpv6: nic.properties.dhcpv6 ?? true,
  });
}

export function configureGateway(world: World, gateway: Resource): void {
  const lans = listOf<Properties>(gateway.properties.lans).map(({ id, gatewayIps }) => {
    if (listOf(gatewayIps).length > 0) return { id, gatewayIps };
    const subnet = world.lan(gateway.datacenter, id)?.properties.ipv4CidrBlock ?? world.addresses.subnet();
    return { id, gatewayIps: [String(subnet).replace('.0/23', '.1/24')] };
  });
  world.update(gateway, { lans });
}

export function configureTargets(world: World, rule: Resource): void {
  const targets = listOf<Properties>(rule.properties.targets).map((target) => ({
    ...target,
    proxyProtocol: target.proxyProtocol ?? 'none',
    healthCheck: {
      check: true,
      checkInterval: 2000,
      maintenance: false,
      ...(target.healthCheck as Properties),
    },
  }));
  world.update(rule, { targets });
}

/** The API echoes `0.0.0.0/0` in a firewall rule, and stores `0.0.0.0` once the request is done. */
export function dropZeroPrefixes(world: World, rule: Resource): void {
  for (const field of ['sourceIp', 'targetIp']) {
    const value = rule.properties[field];
    if (typeof value === 'string' && value.endsWith('/0'))
      world.update(rule, { [field]: value.slice(0, -2) });
  }
}

/** What uses an address of this IP block. Where all addresses are 127.0.0.1, that cannot be told. */
export function usersOfAddress(world: World, address: string): Resource[] {
  return world.addresses.distinct ? world.linked(link.using(address)) : [];
}

/** What is on a LAN, or uses an IP block. */
export function dependants(world: World, resource: Resource): Resource[] {
  if (resource.kind === 'lan') return world.linked(link.onLan(resource.datacenter, resource.id));
  if (resource.kind !== 'ipblock') return [];
  return addressesOf(resource.properties).flatMap((address) => usersOfAddress(world, address));
}
