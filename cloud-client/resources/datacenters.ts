import * as z from 'zod';
import { type DatacenterId, datacenterId, type RequestId } from '../ids.ts';
import { datacenterPath } from '../paths.ts';
import type { Accepted, Api } from '../transport/api.ts';
import { type Base, entity, listOf, metadata, optional, text } from './fields.ts';

export interface Datacenter extends Base<DatacenterId> {
  description: string;
  location: string;
  cpuFamilies: string[];
  /** Grows with every change in it. */
  version?: number;
  /** Ids by child collection, known to this client or not. A collection that was not expanded has no key. */
  contents?: Record<string, string[]>;
}

export interface Datacenters {
  /** `name` is a substring hint. `contents` needs depth 2. */
  list(options?: { name?: string; depth?: 1 | 2 }): Promise<Datacenter[]>;
  /** `contents` needs depth 1. */
  get(id: DatacenterId, options?: { depth?: number }): Promise<Datacenter | undefined>;
  create(datacenter: { name: string; description: string; location: string }): Promise<Accepted<Datacenter>>;
  /** Destroys everything in it. Sent once at most. */
  delete(id: DatacenterId): Promise<RequestId>;
}

const collection = z.object({ items: optional(z.array(z.object({ id: z.coerce.string() }))) });

const datacenter: z.ZodType<Datacenter> = z
  .object({
    id: datacenterId,
    metadata,
    properties: z.object({
      name: text,
      description: text,
      location: text,
      version: optional(z.number()),
      cpuArchitecture: listOf(z.object({ cpuFamily: text })),
    }),
    entities: optional(z.record(z.string(), collection.nullish())),
  })
  .transform(({ id, metadata, properties: { cpuArchitecture, ...properties }, entities = {} }) => {
    const expanded = Object.entries(entities).flatMap(([name, child]) =>
      child?.items ? [[name, child.items.map((item) => item.id)] as const] : [],
    );
    return {
      id,
      ...metadata,
      ...properties,
      cpuFamilies: cpuArchitecture.map(({ cpuFamily }) => cpuFamily),
      contents: expanded.length > 0 ? Object.fromEntries(expanded) : undefined,
    };
  });

export const datacenters = (api: Api): Datacenters => ({
  list: async ({ name, depth = 1 } = {}) =>
    api.list('/datacenters', { depth, 'filter.name': name }, datacenter),
  get: async (id, { depth = 0 } = {}) => api.get(datacenterPath(id), depth, datacenter),
  create: async ({ name, description, location }) =>
    api.create('/datacenters', entity({ name, description, location }), datacenter),
  delete: async (id) => api.deleteShared(datacenterPath(id)),
});
