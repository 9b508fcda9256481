import type { z } from 'zod';
import * as ids from './ids.ts';

/** Checks at run time too: an empty id from a stored config would address the whole collection. */
export function checkedId(schema: z.ZodType<string>, id: string, what: string): string {
  const result = schema.safeParse(id);
  if (!result.success) throw new TypeError(`${JSON.stringify(id)} is not a valid ${what} id`);
  return result.data;
}

export const datacenterPath = (id: ids.DatacenterId): string =>
  `/datacenters/${checkedId(ids.datacenterId, id, 'datacenter')}`;

export const serverPath = (datacenter: ids.DatacenterId, id: ids.ServerId): string =>
  `${datacenterPath(datacenter)}/servers/${checkedId(ids.serverId, id, 'server')}`;

export const nicPath = (datacenter: ids.DatacenterId, server: ids.ServerId, id: ids.NicId): string =>
  `${serverPath(datacenter, server)}/nics/${checkedId(ids.nicId, id, 'NIC')}`;

export const volumePath = (datacenter: ids.DatacenterId, id: ids.VolumeId): string =>
  `${datacenterPath(datacenter)}/volumes/${checkedId(ids.volumeId, id, 'volume')}`;

export const lanPath = (datacenter: ids.DatacenterId, id: ids.LanId): string =>
  `${datacenterPath(datacenter)}/lans/${checkedId(ids.lanId, id, 'LAN')}`;

export const natGatewayPath = (datacenter: ids.DatacenterId, id: ids.NatGatewayId): string =>
  `${datacenterPath(datacenter)}/natgateways/${checkedId(ids.natGatewayId, id, 'NAT gateway')}`;

export const ipBlockPath = (id: ids.IpBlockId): string =>
  `/ipblocks/${checkedId(ids.ipBlockId, id, 'IP block')}`;

export const requestStatusPath = (id: ids.RequestId): string =>
  `/requests/${checkedId(ids.requestId, id, 'request')}/status`;

/** Free text as one path segment. URLs fold `.` and `..` away, which would address the parent. */
export function segment(text: string, what: string): string {
  if (typeof text !== 'string' || /^\.{0,2}$/.test(text)) {
    throw new TypeError(`${JSON.stringify(text)} is not a valid ${what}`);
  }
  return encodeURIComponent(text);
}
