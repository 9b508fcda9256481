/** What gc and recover both start from: the marks in an account, and what this store knows. */
import { type Cloud, normalizeEndpoint } from '../../cloud-client/index.ts';
import { type AccessOptions, resolveAccess } from '../account/access.ts';
import { identify } from '../account/identity.ts';
import type { LedgerData } from '../ledger/format.ts';
import { defaultOptions } from '../options/table.ts';
import type { HostStore } from '../store/host-store.ts';
import { type Inventory, takeInventory } from './inventory.ts';

export interface Stocktaking extends Inventory {
  cloud: Cloud;
  account: LedgerData['account'];
  contractNumber?: string;
  /** The owner ids of the store's machines. */
  known: Set<string>;
  /** Machines whose config cannot be read, or names no owner id, and so may be any owner of that name. */
  knownNames: Set<string>;
  /** Those of this account. A damaged one is left out. */
  ledgers: Map<string, LedgerData>;
}

export async function takeStock(
  store: HostStore,
  given: Partial<AccessOptions>,
  signal?: AbortSignal,
): Promise<Stocktaking> {
  const { runtime } = store;
  const { endpoint, credentials, contractNumber } = await resolveAccess(
    { ...defaultOptions, ...given },
    runtime.env,
  );
  const cloud = runtime
    .connect({ endpoint, credentials: credentials.slice(0, 1), contractNumber })
    .with({ signal });
  const account = { endpoint, ...(await identify(cloud)) };
  // The cloud is read first: a machine is stored before it makes anything, so none can look unknown by being new.
  const inventory = await takeInventory(cloud);
  const known = new Set<string>();
  const knownNames = new Set<string>();
  for (const stored of await store.list()) {
    if ('machine' in stored) known.add(stored.machine.owner);
    if (!('machine' in stored && stored.machine.config().OwnerId)) knownNames.add(stored.name);
  }
  const ledgers = new Map<string, LedgerData>();
  for (const owner of await runtime.ledgers.owners()) {
    const ledger = await runtime.ledgers.load(owner).catch(() => undefined);
    if (typeof ledger !== 'object') continue;
    const { contract = account.contract, endpoint: madeAt } = ledger.account;
    if (
      inventory.holdings.has(owner) ||
      (normalizeEndpoint(madeAt) === endpoint && contract === account.contract)
    )
      ledgers.set(owner, ledger);
  }
  return { ...inventory, cloud, account, contractNumber, known, knownNames, ledgers };
}
