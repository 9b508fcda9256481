/** The costs that views and plans show. All are worked out from memory. */
import { costOf, memory, meteredCores, times } from '../../../driver/internal.ts';
import type { CloudContext } from '../machines/context.ts';
import { machineOf } from '../model/node.ts';
import type { PoolState } from '../model/pool.ts';
import type { Change, CostChange, PoolCost, UnitPrices } from '../model/views.ts';
import { createPriceCache, type Tariff } from './price-cache.ts';
import { newNodeUsage, nodesUsage, plannedUsage } from './usage.ts';

export interface Costs {
  /** Waits for the price list, briefly. Only what changes nothing may do that. */
  loaded(): Promise<void>;
  /** It is replaced when the prices are. */
  tariff(): Tariff;
  ofPool(pool: PoolState): PoolCost;
  /** `pool` has the record from after the request, and the nodes from before its changes. */
  ofPlan(pool: PoolState, changes: Change[]): CostChange;
  unitPrices(): UnitPrices | string;
}

function sharesGateway({ record, nodes }: PoolState): true | undefined {
  const { machine } = record.template;
  return (
    Boolean(machine.createNat || machine.natId) ||
    nodes.some((node) => machineOf(node)?.usesGateway) ||
    undefined
  );
}

export function createCosts(context: CloudContext): Costs {
  const cache = createPriceCache(context);
  cache.current();

  return {
    loaded: cache.loaded,
    tariff: cache.current,

    ofPool(pool) {
      const tariff = cache.current();
      const { record, nodes, origin } = pool;
      return {
        nodes: costOf(tariff.prices, nodesUsage(tariff, nodes)),
        newNode: origin === 'lost' ? undefined : costOf(tariff.prices, newNodeUsage(tariff, record, nodes)),
        sharesGateway: sharesGateway(pool),
      };
    },

    ofPlan(pool, changes) {
      const { record, nodes } = pool;
      const tariff = cache.current();
      const { prices } = tariff;
      const before = nodesUsage(tariff, nodes);
      const { after, afterRoll } = plannedUsage(tariff, record, nodes, changes);
      return {
        before: costOf(prices, before),
        after: costOf(prices, after),
        change: costOf(prices, [...after, ...times(-1, before)]),
        afterRoll: afterRoll && costOf(prices, afterRoll),
        sharesGateway: sharesGateway(pool),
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
