import * as z from 'zod';
import {
  type DatacenterId,
  type RequestId,
  type ServerId,
  serverId,
  type VolumeId,
  volumeId,
} from '../ids.ts';
import { datacenterPath, volumePath } from '../paths.ts';
import type { Api } from '../transport/api.ts';
import { amount, type Base, flat, optional, text } from './fields.ts';

export interface Volume extends Base<VolumeId> {
  /** In GB. */
  size: number;
  type: string;
  bootServer?: ServerId;
}

export interface Volumes {
  list(datacenter: DatacenterId): Promise<Volume[]>;
  get(datacenter: DatacenterId, id: VolumeId): Promise<Volume | undefined>;
  delete(datacenter: DatacenterId, id: VolumeId): Promise<RequestId>;
}

export const volume: z.ZodType<Volume> = flat(
  volumeId,
  z.object({ name: text, size: amount, type: text, bootServer: optional(serverId) }),
);

export const volumes = (api: Api): Volumes => ({
  list: async (datacenter) => api.list(`${datacenterPath(datacenter)}/volumes`, { depth: 1 }, volume),
  get: async (datacenter, id) => api.get(volumePath(datacenter, id), 0, volume),
  delete: async (datacenter, id) => api.start('DELETE', volumePath(datacenter, id)),
});
