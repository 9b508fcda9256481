/** The costs that views and plans show. All are worked out from memory. */
import { costOf, memory, meteredCores, times } from '../../../driver/internal.ts';
import type { Context } from '../context.ts';
import type { Performed } from '../requests/perform.ts';
import { configText, type Node } from '../state/node.ts';
import type { Pool } from '../state/pool.ts';
import type { PoolRecord } from '../store/records.ts';
import type { CostChange, PoolView, UnitPrices } from '../types.ts';
import { createPriceCache, type Tariff } from './price-cache.ts';
import { newNodeUsage, nodesUsage, plannedUsage } from './usage.ts';

export interface Costs {
  /** Waits for the price list, briefly. Only what changes nothing may do that. */
  loaded(): Promise<void>;
  viewOf(pool: Pool): PoolView;
  ofRequest(performed: Performed): CostChange;
  unitPrices(): UnitPrices | string;
}

function sharesGateway({ template: { machine } }: PoolRecord, nodes: readonly Node[]): true | undefined {
  return (
    Boolean(machine.createNat || machine.natId) ||
    nodes.some((node) => configText(node, 'NatId')) ||
    undefined
  );
}

export function createCosts(context: Context): Costs {
  const cache = createPriceCache(context);
  const priced = new WeakMap<PoolView, { tariff: Tariff; view: PoolView }>();
  cache.current();

  return {
    loaded: cache.loaded,

    viewOf(pool) {
      const [plain, tariff] = [pool.view(), cache.current()];
      const known = priced.get(plain);
      if (known?.tariff === tariff) return known.view;
      const { record, nodes } = pool;
      const cost = {
        nodes: costOf(tariff.prices, nodesUsage(tariff, nodes)),
        newNode: plain.recordLost ? undefined : costOf(tariff.prices, newNodeUsage(tariff, record, nodes)),
        sharesGateway: sharesGateway(record, nodes),
      };
      const view = { ...plain, cost };
      priced.set(plain, { tariff, view });
      return view;
    },

    ofRequest({ planned: { record, nodes }, plan: { changes } }) {
      const tariff = cache.current();
      const { prices } = tariff;
      const before = nodesUsage(tariff, nodes);
      const { after, afterRoll } = plannedUsage(tariff, record, nodes, changes);
      return {
        before: costOf(prices, before),
        after: costOf(prices, after),
        change: costOf(prices, [...after, ...times(-1, before)]),
        afterRoll: afterRoll && costOf(prices, afterRoll),
        sharesGateway: sharesGateway(record, nodes),
      };
    },

    unitPrices() {
      const { prices } = cache.current();
      if ('unavailable' in prices) return prices.unavailable;
      const lowest = (things: string[]): number =>
        Math.min(...things.map(prices.ratesOf).flatMap((rates) => (typeof rates === 'string' ? [] : rates)));
      const [core, memoryGb] = [lowest(meteredCores), lowest([memory])];
      return Number.isFinite(core + memoryGb) ? { core, memoryGb } : 'the price list lacks cores or memory';
    },
  };
}
