/** The pools' nodes, read from the file store without its lock and without the cloud. */
import { type HostStore, Machine } from '../../driver/internal.ts';
import { poolsFolder, readStoredPools, type StoredNode } from '../../service/pools/stored.ts';
import { messageOf } from '../../support/errors.ts';
import { plural } from '../../support/text.ts';
import { CliError } from '../exit.ts';

export { readStoredPools };

/** A node's key lies in the pools' own folder, and its ledger with those of the single machines. */
export function machineOf(store: HostStore, { name, pool, state, config }: StoredNode): Machine {
  if (!config)
    throw new CliError(`${name} has no server: it is ${state}. See ionos-machine pool status ${pool}`);
  return Machine.fromConfig(
    { ...JSON.parse(config), MachineName: name, StorePath: poolsFolder(store.path) },
    store.runtime,
  );
}

/** gc and recover leave these nodes alone, and should not pass over them in silence. */
export async function warnOfLostPools({ path, runtime }: HostStore): Promise<void> {
  const pools = await readStoredPools(path).catch((error: unknown) => {
    runtime.say(`Warning: cannot read the pools: ${messageOf(error)}`);
    return [];
  });
  for (const { name, nodes } of pools.filter((pool) => !pool.hasRecord && pool.nodes.length > 0)) {
    runtime.say(
      `Warning: pool ${name} has ${plural(nodes.length, 'node')}, but its record is damaged or missing. ` +
        `ionos-machine pool apply FILE restores it, and pool rm ${name} removes it.`,
    );
  }
}
