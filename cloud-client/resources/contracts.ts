import * as z from 'zod';
import type { Api } from '../transport/api.ts';

export interface Contract {
  contractNumber: string;
  /** The API's `resourceLimits`, with sizes in MB. */
  limits: Partial<Record<string, number>>;
}

export interface Contracts {
  list(): Promise<Contract[]>;
}

const contract: z.ZodType<Contract> = z
  .object({
    properties: z.object({
      contractNumber: z.union([z.number(), z.string()]),
      resourceLimits: z.record(z.string(), z.unknown()).nullish(),
    }),
  })
  .transform(({ properties: { contractNumber, resourceLimits } }) => ({
    contractNumber: String(contractNumber),
    limits: Object.fromEntries(
      Object.entries(resourceLimits ?? {}).filter(
        (entry): entry is [string, number] => typeof entry[1] === 'number',
      ),
    ),
  }));

export const contracts = (api: Api): Contracts => ({
  list: () => api.listUnpaged('/contracts', { depth: 1 }, contract),
});
