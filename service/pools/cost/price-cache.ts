/** The price list and the locations' CPU families, kept in memory and read again only when they are asked for. */
import { type Prices, readPrices, whyNoPrices } from '../../../driver/internal.ts';
import { backOffMs } from '../../../support/back-off.ts';
import { monotonicNow } from '../../../support/clock.ts';
import { withDeadline } from '../../../support/deadline.ts';
import { type CloudContext, connect } from '../machines/context.ts';

export interface Tariff {
  prices: Prices;
  /** By location. */
  cpuFamilies: Map<string, string[]>;
}

export interface PriceCache {
  /** Answers at once, and starts a read if what it has is old. The object is replaced, never changed. */
  current(): Tariff;
  /** Waits for a read that is under way, which takes five seconds at most. */
  loaded(): Promise<void>;
}

const keptMs = 6 * 3_600_000;
/** It grows, since an endpoint may have no Billing API at all. */
const afterFailure = { firstMs: 60_000, longestMs: keptMs };
const locationsMs = 5000;

export function createPriceCache(context: CloudContext): PriceCache {
  const { halt: signal, runtime, logger } = context;
  const { clock } = runtime;
  let tariff: Tariff = {
    prices: { unavailable: 'the price list has not been read yet' },
    cpuFamilies: new Map(),
  };
  let dueAt = Number.NEGATIVE_INFINITY;
  let failures = 0;
  let reading: Promise<void> | undefined;

  async function read(): Promise<Partial<Tariff> & Pick<Tariff, 'prices'>> {
    const cloud = await connect(context);
    const [prices, locations] = await Promise.all([
      readPrices(cloud, { clock, signal }),
      withDeadline({ clock, ms: locationsMs, what: 'listing locations', signal }, (limit) =>
        cloud.with({ signal: limit }).locations.list(),
      ).catch(() => undefined),
    ]);
    const families = locations?.map(
      ({ id, cpuArchitecture }) => [id, cpuArchitecture.map(({ cpuFamily }) => cpuFamily)] as const,
    );
    return { prices, cpuFamilies: families && new Map(families) };
  }

  async function refresh(): Promise<void> {
    const { prices, cpuFamilies } = await read().catch((error: unknown) => ({
      prices: whyNoPrices(error),
      cpuFamilies: undefined,
    }));
    const failure = 'unavailable' in prices ? prices : undefined;
    if (failure && !signal.aborted) logger.info({ reason: failure.unavailable }, 'cannot read the prices');
    // Prices rarely change, so the last list stays in use when it cannot be read again.
    const keepsList = failure && !('unavailable' in tariff.prices);
    tariff = { prices: keepsList ? tariff.prices : prices, cpuFamilies: cpuFamilies ?? tariff.cpuFamilies };
    const isWorthRetrying = failure ? !failure.isDenied : !cpuFamilies;
    failures = isWorthRetrying ? failures + 1 : 0;
    dueAt = monotonicNow(clock) + (isWorthRetrying ? backOffMs(failures - 1, afterFailure) : keptMs);
    reading = undefined;
  }

  function current(): Tariff {
    if (!reading && !signal.aborted && monotonicNow(clock) >= dueAt) {
      reading = refresh();
      context.track(reading);
    }
    return tariff;
  }

  return {
    current,
    async loaded() {
      current();
      await reading;
    },
  };
}
