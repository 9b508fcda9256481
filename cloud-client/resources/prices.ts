import * as z from 'zod';
import { segment } from '../paths.ts';
import type { Scope, Transport } from '../transport/transport.ts';
import { flag, optional, text } from './fields.ts';

/** One line of a contract's price list, from the Billing API. */
export interface Product {
  meterId: string;
  description: string;
  /** What the price is for, such as `1hour` or `1G*30Days`. */
  unit: string;
  /** Absent when the list gives none, or something that is not a plain decimal number. */
  price?: number;
  currency: string;
  deprecated: boolean;
  /** The price holds only under a commitment of this many months. */
  termMonths?: number;
}

export interface Prices {
  /** For the contract's owner and administrators only. */
  list(contractNumber: string): Promise<Product[]>;
}

const unitCost = z.object({ quantity: optional(z.union([z.string(), z.number()])), unit: text });

const product: z.ZodType<Product> = z
  .object({
    meterId: text,
    meterDesc: text,
    unit: text,
    deprecated: flag,
    term: optional(z.number()),
    unitCost: optional(unitCost),
  })
  .transform(({ meterId, meterDesc, unit, deprecated, term, unitCost: cost }) => ({
    meterId,
    description: meterDesc,
    unit,
    price: /^\d+(\.\d+)?(e-\d+)?$/i.test(String(cost?.quantity)) ? Number(cost?.quantity) : undefined,
    currency: cost?.unit ?? '',
    deprecated,
    termMonths: term || undefined,
  }));

const priceList = z.object({ products: z.array(product) });

export function listPrices(billing: Transport, scope: Scope, contractNumber: string): Promise<Product[]> {
  const path = `/billing/${segment(contractNumber, 'contract number')}/products`;
  return billing.call(
    { method: 'GET', path, retries: 0 },
    scope,
    ({ json }) => priceList.parse(json).products,
  );
}
