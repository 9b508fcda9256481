/** Reading the contract's price list, which no command may fail for or wait long on. */
import { type Clock, type Cloud, CloudError, type Product } from '../../cloud-client/index.ts';
import { withDeadline } from '../../support/deadline.ts';
import { messageOf } from '../../support/errors.ts';
import { identify } from '../account/identity.ts';
import { monthlyPrice, ratesOf, thingsBilledBy } from './meters.ts';

export interface PriceList {
  currency: string;
  /** The prices are not real ones. */
  madeUp: boolean;
  products: Product[];
  ratesOf(thing: string): number[] | string;
}

export interface NoPriceList {
  /** Why there is none, as a sentence for people. */
  unavailable: string;
  /** Asking again soon will not help. */
  isDenied?: boolean;
}

export type Prices = PriceList | NoPriceList;

/** ISO 4217 reserves this code for testing, and the sandbox quotes its prices in it. */
const testCurrency = 'XTS';
const patienceMs = 5000;

export function priceListOf(products: Product[]): Prices {
  const usable = products.filter((product) => product.currency && monthlyPrice(product) !== undefined);
  const currency = (usable.find((product) => thingsBilledBy(product).length > 0) ?? usable[0])?.currency;
  if (!currency) return { unavailable: 'the price list has no price by the hour or by 30 days' };
  const known = new Map<string, number[] | string>();
  return {
    currency,
    madeUp: currency === testCurrency,
    products,
    ratesOf(thing) {
      const rates = known.get(thing) ?? ratesOf(products, currency, thing);
      known.set(thing, rates);
      return rates;
    },
  };
}

/** Judged by the status alone, since the Billing API's errors need not have the Cloud API's form. */
export function whyNoPrices(error: unknown): NoPriceList {
  const status = error instanceof CloudError ? error.status : undefined;
  if (status !== 401 && status !== 403)
    return { unavailable: `cannot read the price list: ${messageOf(error)}` };
  return {
    unavailable: `this credential may not read the price list, which is for the contract's owner and administrators (HTTP ${status})`,
    isDenied: true,
  };
}

export async function listProducts(cloud: Cloud, knownContract?: string): Promise<Product[]> {
  const contract = knownContract ?? (await identify(cloud)).contract;
  if (!contract) throw new Error('this credential may not read its contract number');
  return cloud.prices.list(contract);
}

/** Never rejects. It makes one call, and another unless the contract's number is given. */
export function readPrices(
  cloud: Cloud,
  { clock, signal, contract }: { clock: Clock; signal?: AbortSignal; contract?: string },
): Promise<Prices> {
  return withDeadline({ clock, ms: patienceMs, what: 'the answer', signal }, (limit) =>
    listProducts(cloud.with({ signal: limit }), contract),
  ).then(priceListOf, whyNoPrices);
}
