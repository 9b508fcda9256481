import * as z from 'zod';
import {
  type DatacenterId,
  type LanId,
  type NicId,
  nicId,
  type RequestId,
  type ServerId,
  serverId,
} from '../ids.ts';
import { datacenterPath, lanPath } from '../paths.ts';
import type { Accepted, Api } from '../transport/api.ts';
import {
  type Base,
  childrenIfExpanded,
  entity,
  flag,
  lanReference,
  metadata,
  optional,
  text,
} from './fields.ts';

export interface Lan extends Base<LanId> {
  public: boolean;
  ipv4CidrBlock?: string;
  ipv6CidrBlock?: string;
  crossConnect?: string;
  nics: { id: NicId; serverId?: ServerId }[];
}

export interface Lans {
  list(datacenter: DatacenterId): Promise<Lan[]>;
  get(datacenter: DatacenterId, id: LanId): Promise<Lan | undefined>;
  create(
    datacenter: DatacenterId,
    lan: { name: string; public: boolean; ipv6: boolean },
  ): Promise<Accepted<Lan>>;
  rename(datacenter: DatacenterId, id: LanId, name: string): Promise<RequestId>;
  /** Sent once at most. */
  delete(datacenter: DatacenterId, id: LanId): Promise<RequestId>;
}

type Member = Lan['nics'][number];

/**
 * By link. Each of a hundred creates holds several readings of one LAN, which may have a thousand NICs, so readings
 * share their members.
 */
const knownMembers = new Map<string, Member>();
const mostKnownMembers = 10_000;

const member = z.object({ id: nicId, href: text }).transform(({ id, href }): Member => {
  const known = knownMembers.get(href);
  if (known?.id === id) return known;
  if (knownMembers.size >= mostKnownMembers) knownMembers.clear();
  const server = serverId.safeParse(/\/servers\/([^/]+)\/nics\//.exec(href)?.[1]).data;
  const found = Object.freeze({ id, serverId: server });
  knownMembers.set(href, found);
  return found;
});

const properties = z.object({
  name: text,
  public: flag,
  ipv4CidrBlock: optional(z.string()),
  ipv6CidrBlock: optional(z.string()),
  pcc: optional(z.string()),
});

function lanWith(entities: z.ZodType<Lan['nics']>): z.ZodType<Lan> {
  return z
    .object({ id: lanReference, metadata, properties, entities })
    .transform(({ id, metadata, properties: { pcc, ...rest }, entities: nics }) => ({
      id,
      ...metadata,
      ...rest,
      crossConnect: pcc,
      nics,
    }));
}

// An empty list of NICs is a reason to delete the LAN, so only an expanded one counts.
const lan = lanWith(
  z.object({ nics: z.object({ items: z.array(member) }) }).transform(({ nics }) => nics.items),
);
const newLan = lanWith(
  optional(z.object({ nics: childrenIfExpanded(member) })).transform((all) => all?.nics ?? []),
);

export const lans = (api: Api): Lans => ({
  list: async (datacenter) => api.list(`${datacenterPath(datacenter)}/lans`, { depth: 2 }, lan),
  get: async (datacenter, id) => api.get(lanPath(datacenter, id), 1, lan),
  async create(datacenter, wanted) {
    const body = entity({
      name: wanted.name,
      public: wanted.public,
      ipv6CidrBlock: wanted.ipv6 ? 'AUTO' : undefined,
    });
    return api.create(`${datacenterPath(datacenter)}/lans`, body, newLan);
  },
  rename: async (datacenter, id, name) => api.start('PATCH', lanPath(datacenter, id), { name }),
  delete: async (datacenter, id) => api.deleteShared(lanPath(datacenter, id)),
});
