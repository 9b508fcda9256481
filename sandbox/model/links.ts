import { listOf, type Properties, type Resource } from './types.ts';

/** The names under which the world indexes resources, so that no lookup scans them all. */
export const link = {
  child: (parent: string | number, kind: string): string => `${parent} ${kind}`,
  onLan: (datacenter: unknown, lan: unknown): string => `${datacenter} on ${lan}`,
  attachedTo: (server: string): string => `${server} disk`,
  inGroup: (group: string): string => `${group} member`,
  using: (address: string): string => `${address} user`,
  reserving: (address: string): string => `${address} block`,
};

export function lansOf(properties: Properties): number[] {
  const { lan, listenerLan, targetLan, lans } = properties;
  const ids = [lan, listenerLan, targetLan, ...listOf<Properties>(lans).map(({ id }) => id)];
  return ids.filter((id) => typeof id === 'number');
}

export function addressesOf({ ips, publicIps, ip }: Properties): string[] {
  return listOf(ips ?? publicIps ?? (ip ? [ip] : []));
}

export function linksOf(resource: Resource): string[] {
  const { kind, properties, contract } = resource;
  const links = [link.child(resource.parent ?? contract, kind)];
  if (kind === 'label') links.push(link.child(contract, kind));
  if (properties.bootServer) links.push(link.attachedTo(String(properties.bootServer)));
  for (const lan of lansOf(properties)) links.push(link.onLan(resource.datacenter, lan));
  for (const group of resource.hidden.groups ?? []) links.push(link.inGroup(group));
  for (const ip of addressesOf(properties))
    links.push(kind === 'ipblock' ? link.reserving(ip) : link.using(ip));
  return links;
}
