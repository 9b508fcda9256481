import * as z from 'zod';
import { type TemplateId, templateId } from '../ids.ts';
import type { Api } from '../transport/api.ts';
import { amount, type Base, flat, listOf, text } from './fields.ts';

export interface Template extends Base<TemplateId> {
  cores: number;
  /** In MB. */
  ram: number;
  /** In GB. */
  storageSize: number;
  /** It is for a GPU server, not a Cube. */
  hasGpus?: boolean;
}

export interface Templates {
  list(): Promise<Template[]>;
}

const template: z.ZodType<Template> = flat(
  templateId,
  z
    .object({ name: text, cores: amount, ram: amount, storageSize: amount, gpus: listOf(z.unknown()) })
    .transform(({ gpus, ...size }) => ({ ...size, ...(gpus.length > 0 && { hasGpus: true }) })),
);

export const templates = (api: Api): Templates => ({
  list: () => api.listUnpaged('/templates', { depth: 1 }, template),
});
