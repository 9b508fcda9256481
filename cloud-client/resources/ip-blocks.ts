import * as z from 'zod';
import * as ids from '../ids.ts';
import { ipBlockPath } from '../paths.ts';
import type { Accepted, Api } from '../transport/api.ts';
import { type Base, entity, flat, listOf, optional, text, texts } from './fields.ts';

export interface IpBlock extends Base<ids.IpBlockId> {
  location: string;
  ips: string[];
  /** NAT gateways may not be listed, so an empty list does not prove that the block is unused. */
  consumers: { ip: string; serverId?: ids.ServerId; datacenterId?: ids.DatacenterId; nicId?: ids.NicId }[];
}

export interface IpBlocks {
  /** `name` is a substring hint. */
  list(options?: { name?: string }): Promise<IpBlock[]>;
  get(id: ids.IpBlockId): Promise<IpBlock | undefined>;
  create(block: { name: string; location: string; size: number }): Promise<Accepted<IpBlock>>;
  delete(id: ids.IpBlockId): Promise<ids.RequestId>;
}

// A managed service's odd ids must not make every block of the contract unreadable.
const consumer = z.object({
  ip: text,
  serverId: optional(ids.serverId).catch(undefined),
  datacenterId: optional(ids.datacenterId).catch(undefined),
  nicId: optional(ids.nicId).catch(undefined),
});

const ipBlock: z.ZodType<IpBlock> = flat(
  ids.ipBlockId,
  z
    .object({ name: text, location: text, ips: texts, ipConsumers: listOf(consumer) })
    .transform(({ ipConsumers, ...properties }) => ({ ...properties, consumers: ipConsumers })),
);

export const ipBlocks = (api: Api): IpBlocks => ({
  list: async ({ name } = {}) => api.list('/ipblocks', { depth: 1, 'filter.name': name }, ipBlock),
  get: async (id) => api.get(ipBlockPath(id), 0, ipBlock),
  create: async ({ name, location, size }) =>
    api.create('/ipblocks', entity({ name, location, size }), ipBlock),
  delete: async (id) => api.start('DELETE', ipBlockPath(id)),
});
