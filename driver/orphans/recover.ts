/** Rebuilds lost configs and ledgers from the marks in the cloud. SSH keys cannot be rebuilt. */
import { quote, suggest } from '../../support/text.ts';
import type { AccessOptions } from '../account/access.ts';
import { Machine } from '../machine.ts';
import { nameProblem } from '../options/spec.ts';
import type { HostStore } from '../store/host-store.ts';
import { type AccountReading, readAccount } from './account.ts';
import { type Holding, ledgerFromMarks } from './inventory.ts';
import { howToTakeBack, poolOf } from './pool-nodes.ts';
import { configFromMarks, primaryParts } from './rebuild.ts';

export interface RecoverOptions {
  /** A credential given here is stored in each config, as it is by a create. */
  access?: Partial<AccessOptions>;
  /** The id of the store whose machines to take. Default: this one. A store that was lost whole has a new id. */
  installation?: string;
  /** Take only these machines, whichever installation made them. */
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
  /** Set for a pool's node, which is always skipped: only its pool can take it back. */
  pool?: string;
  /** The id of the store that made it, when that is not this one. It may still be in use there. */
  otherInstallation?: string;
}

function otherInstallationOf(reading: AccountReading, { mark }: Holding): string | undefined {
  const isOurs = reading.ledgers.has(mark.owner) || mark.installation === reading.installation;
  return isOurs ? undefined : mark.installation;
}

export async function recoverMachines(
  store: HostStore,
  { access = {}, installation, owners = [], dryRun, signal }: RecoverOptions = {},
): Promise<Recovery[]> {
  const reading = await readAccount(store, access, signal);
  const missing = owners.find((owner) => !reading.holdings.has(owner));
  if (missing !== undefined)
    throw new Error(`nothing in this account bears the owner id ${JSON.stringify(missing)}`);
  const installations = [...new Set([...reading.holdings.values()].map(({ mark }) => mark.installation))];
  if (installation !== undefined && !installations.includes(installation))
    throw new Error(
      `nothing in this account is of the installation ${quote(installation)}; ${suggest(installation, installations)}`,
    );
  const namesTaken = new Set<string>();
  const results: Recovery[] = [];
  for (const [owner, holding] of reading.holdings) {
    const isAskedFor = owners.includes(owner);
    if (reading.storedOwners.has(owner) || (owners.length > 0 && !isAskedFor)) continue;
    if (installation !== undefined && !isAskedFor && holding.mark.installation !== installation) continue;
    const stored = reading.ledgers.get(owner);
    const otherInstallation = otherInstallationOf(reading, holding);
    const [home] = holding.servers;
    const found = {
      owner,
      name: stored?.machine ?? holding.name,
      serverId: home?.server.id,
      address: home && primaryParts(holding).address,
      otherInstallation,
    };
    const pool = poolOf(holding.mark, found.name);
    if (stored?.pool) {
      // The pools know a node by its ledger, so nothing of it is lost.
      const skipped = `it is a node of a pool of this store; see ionos-machine pool status ${pool ?? 'POOL'}`;
      if (isAskedFor) results.push({ ...found, pool, skipped });
      continue;
    }
    if (pool) {
      results.push({ ...found, pool, skipped: howToTakeBack(pool, !otherInstallation) });
      continue;
    }
    if (otherInstallation && otherInstallation !== installation && !isAskedFor) {
      const skipped = `installation ${otherInstallation} made it, and may still use it; if that store is lost, give --installation ${otherInstallation}`;
      results.push({ ...found, skipped });
      continue;
    }
    if (!home) {
      const skipped = `it has no server; ionos-machine gc --delete --owner ${owner} removes the rest`;
      results.push({ ...found, skipped });
      continue;
    }
    const ledger = stored ?? ledgerFromMarks(holding, reading.account);
    const account = { endpoint: reading.account.endpoint, contractNumber: reading.contractNumber ?? '' };
    const config = configFromMarks(holding, ledger, store.path, { ...access, ...account });
    const machine = Machine.fromConfig(config, store.runtime);
    const { name } = machine;
    const skipped =
      nameProblem(name) ??
      (namesTaken.has(name) || (await store.has(name))
        ? 'the store has another machine of this name'
        : undefined);
    if (!skipped && !dryRun) {
      await store.runtime.ledgers.save(await machine.ledger());
      await store.add(machine);
    }
    namesTaken.add(name);
    results.push({ ...found, name, skipped });
  }
  return results;
}
