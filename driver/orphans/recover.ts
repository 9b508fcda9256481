/** Rebuilds lost configs and ledgers from the marks in the cloud. SSH keys cannot be rebuilt. */
import type { AccessOptions } from '../account/access.ts';
import { Machine } from '../machine.ts';
import { nameProblem } from '../options/spec.ts';
import type { HostStore } from '../store/host-store.ts';
import { takeStock } from './account.ts';
import { ledgerFromMarks } from './inventory.ts';
import { configFromMarks } from './rebuild.ts';

export interface RecoverOptions {
  /** A credential given here is stored in each config, as it is by a create. */
  access?: Partial<AccessOptions>;
  /** Default: every machine that the store does not know. */
  owners?: string[];
  dryRun?: boolean;
  signal?: AbortSignal;
}

export interface Recovery {
  owner: string;
  name: string;
  serverId?: string;
  address?: string;
  /** Why it was not recovered. */
  skipped?: string;
}

export async function recoverMachines(
  store: HostStore,
  { access = {}, owners = [], dryRun, signal }: RecoverOptions = {},
): Promise<Recovery[]> {
  const stock = await takeStock(store, access, signal);
  const missing = owners.find((owner) => !stock.holdings.has(owner));
  if (missing !== undefined)
    throw new Error(`nothing in this account bears the owner id ${JSON.stringify(missing)}`);
  const taken = new Set<string>();
  const results: Recovery[] = [];
  for (const [owner, holding] of stock.holdings) {
    const managed = stock.known.has(owner) || stock.ledgers.get(owner)?.pool;
    if (managed || (owners.length > 0 && !owners.includes(owner))) continue;
    const [home] = holding.servers;
    if (!home) {
      results.push({
        owner,
        name: holding.name,
        skipped: 'it has no server; ionos-machine gc removes the rest by owner id',
      });
      continue;
    }
    const ledger = stock.ledgers.get(owner) ?? ledgerFromMarks(holding, stock.account);
    const account = { endpoint: stock.account.endpoint, contractNumber: stock.contractNumber ?? '' };
    const config = configFromMarks(holding, ledger, store.path, { ...access, ...account });
    const machine = Machine.fromConfig(config, store.runtime);
    const { name } = machine;
    const skipped =
      nameProblem(name) ??
      (taken.has(name) || (await store.has(name)) ? 'the store has another machine of this name' : undefined);
    if (!skipped && !dryRun) {
      await store.runtime.ledgers.save(await machine.ledger());
      await store.add(machine);
    }
    taken.add(name);
    results.push({ owner, name, serverId: home.server.id, address: machine.config().IPAddress, skipped });
  }
  return results;
}
