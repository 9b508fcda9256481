/** How a cost is worded. A figure that is only a bound always says so. */
import type { Cost } from '../driver/internal.ts';

export const madeUpNotice = "the sandbox's made-up prices";

/** Such as `12.50`, `12.50 to 14.00` or `at least 12.50`. Undefined when nothing is known. */
function amountOf({ monthly, atLeast, atMost }: Cost, isChange = false): string | undefined {
  const figure = (amount: number): string => `${isChange && amount > 0 ? '+' : ''}${amount.toFixed(2)}`;
  if (monthly !== undefined) return figure(monthly);
  if (atLeast !== undefined && atMost !== undefined) return `${figure(atLeast)} to ${figure(atMost)}`;
  if (atLeast) return `at least ${figure(atLeast)}`;
  return atMost ? `at most ${figure(atMost)}` : undefined;
}

export function briefCost(cost: Cost, isChange = false): string {
  const amount = amountOf(cost, isChange);
  return amount ? `${amount} ${cost.currency}` : 'unknown';
}

export function monthlyCost(cost: Cost): string {
  return amountOf(cost) ? `${briefCost(cost)} a month` : 'unknown';
}

/** What a reader must know about these figures, in brackets, or nothing. */
export function remarksOn(...costs: Cost[]): string {
  const remarks = [
    ...new Set(costs.flatMap(({ unknown }) => unknown)),
    ...(costs.some(({ madeUp }) => madeUp) ? [madeUpNotice] : []),
  ];
  return remarks.length > 0 ? ` (${remarks.join('; ')})` : '';
}

export function leftOut(alsoWithout?: string | false): string {
  return `without traffic${alsoWithout ? `, ${alsoWithout}` : ''} and licences`;
}

/** The monthly figure, and what it leaves out. */
export function qualifiedCost(cost: Cost, alsoWithout?: string): string {
  return amountOf(cost) ? `${monthlyCost(cost)}, ${leftOut(alsoWithout)}` : 'unknown';
}

export function describeCost(cost: Cost): string {
  return `${qualifiedCost(cost)}${remarksOn(cost)}`;
}
