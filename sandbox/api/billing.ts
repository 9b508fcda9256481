/** The Billing API's price list. The meters and units are IONOS's; every price is made up. */
import type { User } from '../model/accounts.ts';
import { denied, missing, notAllowed } from '../model/refusal.ts';

export const billingPath = '/billing';

/** The ISO 4217 code for testing, so that no figure can be taken for money. */
const currency = 'XTS';

const products: [meterId: string, description: string, unit: string, price: string][] = [
  ['A01000', 'address', '30Days', '3'],
  ['C02000', 'Broadwell core', '1hour', '0.01'],
  ['C03000', 'Skylake core', '1hour', '0.02'],
  ['C04000', 'Ice Lake core', '1hour', '0.025'],
  ['C05000', 'EPYC core', '1hour', '0.015'],
  ['R01000', 'memory', '1G*1hour', '0.005'],
  ['S01000', 'HDD', '1G*30Days', '0.1'],
  ['S02000', 'SSD Premium', '1G*30Days', '0.3'],
  ['S03000', 'snapshot', '1G*30Days', '0.1'],
  ['S05000', 'SSD Standard', '1G*30Days', '0.2'],
  ['NAT1000', 'NAT gateway', '1hour', '0.05'],
];

export function billing(method: string, path: string, user: User): object {
  const contract = /^\/billing\/(\d+)\/products\/?$/.exec(path)?.[1];
  if (!contract) throw missing();
  if (method !== 'GET') throw notAllowed();
  if (!user.administrator || !user.contracts.includes(Number(contract)))
    throw denied("only the contract's owner and administrators may read billing data.");
  return {
    metadata: { contractId: contract },
    liability: "These prices are made up by the sandbox. They are not IONOS's.",
    products: products.map(([meterId, description, unit, quantity]) => ({
      meterId,
      meterDesc: `Made-up price: ${description}`,
      deprecated: false,
      unit,
      unitCost: { quantity, unit: currency },
    })),
  };
}
