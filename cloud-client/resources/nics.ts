import * as z from 'zod';
import { type DatacenterId, type LanId, type NicId, nicId, type ServerId } from '../ids.ts';
import { nicPath } from '../paths.ts';
import type { Api } from '../transport/api.ts';
import { type Base, flat, lanReference, optional, text, texts } from './fields.ts';

export interface Nic extends Base<NicId> {
  lan: LanId | undefined;
  ips: string[];
  ipv6Ips: string[];
}

export interface Nics {
  get(datacenter: DatacenterId, server: ServerId, id: NicId): Promise<Nic | undefined>;
}

export const nic: z.ZodType<Nic> = flat(
  nicId,
  z.object({ name: text, lan: optional(lanReference), ips: texts, ipv6Ips: texts }),
);

export const nics = (api: Api): Nics => ({
  get: async (datacenter, server, id) => api.get(nicPath(datacenter, server, id), 0, nic),
});
