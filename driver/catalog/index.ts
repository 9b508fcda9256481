export { costOf, times, type Usage } from './cost.ts';
export { hoursPerMonth, memory, meteredCores, monthlyPrice, thingsBilledBy } from './meters.ts';
export { listProducts, type Prices, priceListOf, readPrices, whyNoPrices } from './price-list.ts';
export { addressUsage, gatewayUsage, heldUsage, planUsage, specUsage } from './usage.ts';
