/** Sorts what is in a live run's datacenter into the run's own things and everything else. */
import type { Cloud, DatacenterId, NatGateway, Server, Volume } from '../../cloud-client/index.ts';
import { quote } from '../../support/text.ts';
import { listLoadBalancers } from '../remove/reading.ts';
import { unlessForbidden } from '../run/cloud-errors.ts';

export type IsOurs = (resource: { id: string; name: string }) => boolean;

export interface Contents {
  /** The run's own billed resources. */
  servers: Server[];
  volumes: Volume[];
  gateways: NatGateway[];
  /** Names one thing that the run did not make, if there is any. */
  foreign?: string;
}

export async function readContents(cloud: Cloud, id: DatacenterId, isOurs: IsOurs): Promise<Contents> {
  const [datacenter, servers, volumes, lans, gateways = [], balancers] = await Promise.all([
    cloud.datacenters.get(id, { depth: 1 }),
    cloud.servers.list(id),
    cloud.volumes.list(id),
    cloud.lans.list(id),
    unlessForbidden(cloud.natGateways.list(id)),
    listLoadBalancers(cloud, id),
  ]);
  const listed = [...servers, ...volumes, ...gateways, ...balancers, ...lans];
  // The datacenter's own reply also names kinds that this client does not know, or may not list.
  const unlisted = Object.entries(datacenter?.contents ?? {}).flatMap(([collection, ids]) =>
    ids
      .filter((child) => !listed.some((known) => known.id === child))
      .map((child) => `${child} in its ${collection}`),
  );
  const [foreign] = [
    ...listed.filter((resource) => !isOurs(resource)).map((resource) => quote(resource.name || resource.id)),
    ...lans.flatMap(({ crossConnect }) => (crossConnect ? [`cross connect ${crossConnect}`] : [])),
    // A NIC without a server is a managed service's.
    ...lans.flatMap(({ nics }) => nics.filter(({ serverId }) => !serverId).map((nic) => `NIC ${nic.id}`)),
    ...unlisted,
  ];
  return {
    servers: servers.filter(isOurs),
    volumes: volumes.filter(isOurs),
    gateways: gateways.filter(isOurs),
    foreign,
  };
}
