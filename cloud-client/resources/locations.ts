import * as z from 'zod';
import type { Api } from '../transport/api.ts';
import { amount, listOf, optional, text, texts } from './fields.ts';

export interface Location {
  id: string;
  name?: string;
  imageAliases: string[];
  features: string[];
  cpuArchitecture: { cpuFamily: string; maxCores: number; maxRam: number }[];
  /** The location whose images and IP blocks this one uses. */
  metroRegion?: string;
}

export interface Locations {
  list(): Promise<Location[]>;
}

const location: z.ZodType<Location> = z
  .object({
    id: z.string(),
    properties: z.object({
      name: optional(z.string()),
      imageAliases: texts,
      features: texts,
      cpuArchitecture: listOf(z.object({ cpuFamily: text, maxCores: amount, maxRam: amount })),
      metroRegion: optional(z.string()),
    }),
  })
  .transform(({ id, properties }) => ({ id, ...properties }));

export const locations = (api: Api): Locations => ({
  list: () => api.listUnpaged('/locations', { depth: 1 }, location),
});
