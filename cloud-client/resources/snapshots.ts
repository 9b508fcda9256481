import * as z from 'zod';
import { type ImageId, imageId } from '../ids.ts';
import type { Api } from '../transport/api.ts';
import { amount, type Base, flat, text } from './fields.ts';

/** Its id is an ImageId because a volume takes either in the same field. */
export interface Snapshot extends Base<ImageId> {
  location: string;
  /** In GB. */
  size: number;
}

export interface Snapshots {
  list(): Promise<Snapshot[]>;
}

const snapshot: z.ZodType<Snapshot> = flat(imageId, z.object({ name: text, location: text, size: amount }));

export const snapshots = (api: Api): Snapshots => ({
  list: () => api.listUnpaged('/snapshots', { depth: 1 }, snapshot),
});
