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

/** The schema is built on use, since the plugin loads this file and never reads prices. */
function parseProducts(json: unknown): Product[] {
  const unitCost = z.object({ quantity: optional(z.union([z.string(), z.number()])), unit: text });
  const product = z.object({
    meterId: text,
    meterDesc: text,
    unit: text,
    deprecated: flag,
    term: optional(z.number()),
    unitCost: optional(unitCost),
  });
  const { products } = z.object({ products: z.array(product) }).parse(json);
  return products.map(({ meterId, meterDesc, unit, deprecated, term, unitCost: cost }) => ({
    meterId,
    description: meterDesc,
    unit,
    price: /^\d+(\.\d+)?(e-\d+)?$/i.test(String(cost?.quantity)) ? Number(cost?.quantity) : undefined,
    currency: cost?.unit ?? '',
    deprecated,
    termMonths: term || undefined,
  }));
}

export const prices = (openBilling: () => Transport, scope: Scope): Prices => ({
  async list(contractNumber) {
    const path = `/billing/${segment(contractNumber, 'contract number')}/products`;
    return openBilling().call({ method: 'GET', path, retries: 0 }, scope, ({ json }) => parseProducts(json));
  },
});
