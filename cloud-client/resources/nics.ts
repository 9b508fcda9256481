import { z } from 'zod';
import { type DatacenterId, type LanId, type NicId, nicId, type ServerId } from '../ids.ts';
import { nicPath, serverPath } from '../paths.ts';
import type { Api } from '../transport/api.ts';
import { type Base, flat, lanReference, optional, text, texts } from './fields.ts';

export interface Nic extends Base<NicId> {
  lan: LanId | undefined;
  ips: string[];
  ipv6Ips: string[];
}

export interface Nics {
  list(datacenter: DatacenterId, server: ServerId): Promise<Nic[]>;
  get(datacenter: DatacenterId, server: ServerId, id: NicId): Promise<Nic | undefined>;
}

export const nic: z.ZodType<Nic> = flat(
  nicId,
  z.object({ name: text, lan: optional(lanReference), ips: texts, ipv6Ips: texts }),
);

export const nics = (api: Api): Nics => ({
  list: async (datacenter, server) => api.list(`${serverPath(datacenter, server)}/nics`, { depth: 1 }, nic),
  get: async (datacenter, server, id) => api.get(nicPath(datacenter, server, id), 0, nic),
});
