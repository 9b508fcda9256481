import * as z from 'zod';
import { type DatacenterId, type RequestId, type SecurityGroupId, type ServerId, serverId } from '../ids.ts';
import { datacenterPath, segment, serverPath } from '../paths.ts';
import type { Accepted, Api } from '../transport/api.ts';
import {
  amount,
  type Base,
  children,
  childrenIfExpanded,
  jsonOrNothing,
  metadata,
  orElse,
  perhapsIdOnly,
  text,
} from './fields.ts';
import { type NewServer, secretsOf, serverBody } from './new-server.ts';
import { type Nic, nic } from './nics.ts';
import { type Volume, volume } from './volumes.ts';

export interface Server extends Base<ServerId> {
  type: string;
  /** Empty until the server is provisioned. */
  vmState: string;
  cores: number;
  /** In MB. */
  ram: number;
  cpuFamily: string;
  availabilityZone: string;
  volumes: Volume[];
  nics: Nic[];
}

export type PowerAction = 'start' | 'stop' | 'reboot' | 'suspend' | 'resume';

export interface Servers {
  /** Smaller pages than the default of 1,000 take more calls and less memory. */
  list(datacenter: DatacenterId, options?: { pageSize?: number }): Promise<Server[]>;
  get(datacenter: DatacenterId, id: ServerId): Promise<Server | undefined>;
  /** The reply's volumes and NICs may hold ids alone. */
  create(datacenter: DatacenterId, server: NewServer): Promise<Accepted<Server>>;
  /** Leaves the attached volumes, which may be someone else's. */
  delete(datacenter: DatacenterId, id: ServerId): Promise<RequestId>;
  power(datacenter: DatacenterId, id: ServerId, action: PowerAction): Promise<RequestId>;
  /** Undefined when the API names no request to wait for. */
  setSecurityGroups(
    datacenter: DatacenterId,
    id: ServerId,
    ids: SecurityGroupId[],
  ): Promise<RequestId | undefined>;
}

const properties = z.object({
  name: text,
  type: text,
  vmState: text,
  cores: amount,
  ram: amount,
  cpuFamily: text,
  availabilityZone: text,
});

function serverWith(volumes: z.ZodType<Volume[]>, nics: z.ZodType<Nic[]>): z.ZodType<Server> {
  const entities = orElse(z.object({ volumes, nics }), () => ({ volumes: [], nics: [] }));
  return z
    .object({ id: serverId, metadata, properties, entities })
    .transform((raw) => ({ id: raw.id, ...raw.metadata, ...raw.properties, ...raw.entities }));
}

const server = serverWith(children(volume), children(nic));
const newServer = serverWith(
  childrenIfExpanded(perhapsIdOnly(volume)),
  childrenIfExpanded(perhapsIdOnly(nic)),
);

export const servers = (api: Api): Servers => ({
  list: async (datacenter, { pageSize } = {}) =>
    api.list(`${datacenterPath(datacenter)}/servers`, { depth: 3, limit: pageSize }, server),
  get: async (datacenter, id) => api.get(serverPath(datacenter, id), 2, server),
  async create(datacenter, wanted) {
    for (const secret of secretsOf(wanted)) api.scrubber.remember(secret);
    return api.create(`${datacenterPath(datacenter)}/servers`, serverBody(wanted), newServer);
  },
  delete: async (datacenter, id) => api.start('DELETE', serverPath(datacenter, id)),
  power: async (datacenter, id, action) =>
    api.start('POST', `${serverPath(datacenter, id)}/${segment(action, 'power action')}`),
  setSecurityGroups: async (datacenter, id, ids) =>
    api.write('PUT', `${serverPath(datacenter, id)}/securitygroups`, { ids }, ({ json, requestId }) => {
      if (!requestId) jsonOrNothing.parse(json);
      return requestId;
    }),
});
