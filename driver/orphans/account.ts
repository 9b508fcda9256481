/** What gc and recover both start from: the marks in an account, and what this store knows. */
import { type Cloud, normalizeEndpoint } from '../../cloud-client/index.ts';
import { type AccessOptions, resolveAccess } from '../account/access.ts';
import { identify } from '../account/identity.ts';
import type { LedgerData } from '../ledger/format.ts';
import { defaultOptions } from '../options/table.ts';
import type { Runtime } from '../runtime.ts';
import type { HostStore } from '../store/host-store.ts';
import { type Inventory, takeInventory } from './inventory.ts';

/** An account's inventory together with this store's records. */
export interface AccountReading extends Inventory {
  cloud: Cloud;
  account: LedgerData['account'];
  contractNumber?: string;
  /** This store's id. A store that has never made a machine has none. */
  installation?: string;
  /** The owner ids of the store's machines. */
  storedOwners: Set<string>;
  /** Of stored machines whose config is damaged or has no owner id. Any machine of such a name may be that one. */
  namesWithoutOwner: Set<string>;
  /** The store's ledgers that belong to this account, by owner id. A damaged one is left out. */
  ledgers: Map<string, LedgerData>;
}

/** Connects with the first credential alone: a fallback might belong to another account. */
export async function connectToAccount(
  runtime: Runtime,
  given: Partial<AccessOptions>,
  signal?: AbortSignal,
): Promise<{ cloud: Cloud; endpoint: string; contractNumber?: string }> {
  const { endpoint, credentials, contractNumber } = await resolveAccess(
    { ...defaultOptions, ...given },
    runtime.env,
  );
  const cloud = runtime.connect({ endpoint, credentials: credentials.slice(0, 1), contractNumber });
  return { cloud: cloud.with({ signal }), endpoint, contractNumber };
}

export async function readAccount(
  store: HostStore,
  given: Partial<AccessOptions>,
  signal?: AbortSignal,
): Promise<AccountReading> {
  const { runtime } = store;
  const { cloud, endpoint, contractNumber } = await connectToAccount(runtime, given, signal);
  const account = { endpoint, ...(await identify(cloud)) };
  // The cloud is read before the store. A create writes to the store first, so a new machine never looks unknown.
  const inventory = await takeInventory(cloud);
  const storedOwners = new Set<string>();
  const namesWithoutOwner = new Set<string>();
  for (const stored of await store.list()) {
    if ('machine' in stored) storedOwners.add(stored.machine.owner);
    if (!('machine' in stored && stored.machine.config().OwnerId)) namesWithoutOwner.add(stored.name);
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
  const installation = await runtime.ledgers.storedInstallation?.();
  return {
    ...inventory,
    cloud,
    account,
    contractNumber,
    installation,
    storedOwners,
    namesWithoutOwner,
    ledgers,
  };
}
