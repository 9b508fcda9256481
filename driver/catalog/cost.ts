/** From what is used and a price list to a monthly cost. */
import type { Prices } from './price-list.ts';

/** An amount of something that is billed: cores, GB or pieces. It is negative for what a change takes away. */
export interface Item {
  /** Names from meters.ts. There are several when IONOS, or a fallback, decides which one it will be. */
  oneOf: string[];
  quantity: number;
  /** It may turn out not to be needed. */
  optional?: boolean;
  /** Tells apart pieces of one name that differ in price, such as two sizes of Cube. */
  size?: string;
}

export type Usage = Item[];

/** For 30 days at the contract's list prices, without traffic and licences. */
export interface Cost {
  /** Present only when everything has a price and that price is certain. */
  monthly?: number;
  /** Each bound is present when it is known. */
  atLeast?: number;
  atMost?: number;
  currency?: string;
  /** Why the list, or some of the prices, are not known. */
  unknown: string[];
  /** The prices are the sandbox's. */
  madeUp?: boolean;
}

export function times(count: number, usage: Usage): Usage {
  return usage.map((item) => ({ ...item, quantity: item.quantity * count }));
}

/** Adds up equal items, so that what a change leaves as it is drops out, whether or not it has a price. */
function combine(usage: Usage): Usage {
  const sums = new Map<string, Item>();
  for (const item of usage) {
    const key = [item.optional, item.size, ...item.oneOf].join();
    sums.set(key, { ...item, quantity: item.quantity + (sums.get(key)?.quantity ?? 0) });
  }
  return [...sums.values()].filter(({ quantity }) => quantity !== 0);
}

function toCents(amount: number): number | undefined {
  // Adding 0 turns -0 into 0.
  return Number.isFinite(amount) ? Math.round(amount * 100) / 100 + 0 : undefined;
}

export function costOf(prices: Prices, usage: Usage): Cost {
  if ('unavailable' in prices) return { unknown: [prices.unavailable] };
  const unknown = new Set<string>();
  let [lowest, highest] = [0, 0];
  for (const { oneOf, quantity, optional } of combine(usage)) {
    const rates = oneOf.flatMap((thing) => {
      const found = prices.ratesOf(thing);
      if (typeof found !== 'string') return found;
      unknown.add(found);
      return [0, Number.POSITIVE_INFINITY];
    });
    const amounts = [...rates, ...(optional ? [0] : [])].map((rate) => rate * quantity);
    lowest += Math.min(...amounts);
    highest += Math.max(...amounts);
  }
  const [atLeast, atMost] = [toCents(lowest), toCents(highest)];
  return {
    monthly: atLeast === atMost ? atLeast : undefined,
    atLeast,
    atMost,
    currency: prices.currency,
    unknown: [...unknown],
    madeUp: prices.madeUp || undefined,
  };
}
