/** What the findings of a gc cost, as they were when it began. */
import { type Cost, costOf, type Usage } from '../catalog/cost.ts';
import type { Prices } from '../catalog/price-list.ts';
import { addressUsage, gatewayUsage, heldUsage } from '../catalog/usage.ts';
import type { Line } from '../run/receipt.ts';
import type { Holding } from './inventory.ts';

interface Found {
  owner?: string;
  lines: Line[];
}

/** A machine's own resources, and the shared gateway and its address if they go with it. */
function usageOf({ owner = '', lines }: Found, holdings: Map<string, Holding>): Usage {
  const holding = holdings.get(owner);
  const going = lines.filter(
    ({ action, id }) =>
      (action === 'delete' || action === 'left') && !holding?.blocks.some((block) => block.id === id),
  );
  const count = (kind: Line['kind']): number => going.filter((line) => line.kind === kind).length;
  return [
    ...(holding ? heldUsage(holding) : []),
    gatewayUsage(count('natGateway')),
    addressUsage(count('gatewayIpBlock')),
  ];
}

export function costOfFindings(prices: Prices, findings: Found[], holdings: Map<string, Holding>): Cost {
  return costOf(
    prices,
    findings.flatMap((finding) => usageOf(finding, holdings)),
  );
}
