/** Tells a pool's node from a single machine, and names the pool commands that apply to it. */
import type { Mark } from '../ledger/marks.ts';
import { powerState } from '../lifecycle/power.ts';
import type { Holding } from './inventory.ts';

export const nameSuffixLength = 6;
const nodeNamePattern = new RegExp(`^([a-z0-9][a-z0-9-]*)-[a-z0-9]{${nameSuffixLength}}$`);

/** A node is named after its pool, with a random suffix. Undefined for a name of any other form. */
export function poolNameOf(node: string): string | undefined {
  return nodeNamePattern.exec(node)?.[1];
}

/** The pool's name. A machine whose name does not tell it counts as single, since no pool could take it back. */
export function poolOf(mark: Pick<Mark, 'pool'>, name: string): string | undefined {
  return mark.pool ? poolNameOf(name) : undefined;
}

/** Why naming its owner id is not enough to delete a node that this store has no record of. */
export function whyNodeStays(
  { name, mark, servers, isProtected }: Holding,
  { noDrain }: { noDrain?: boolean },
): string | undefined {
  if (isProtected)
    return `${name} is a pool's protected node. pool node unprotect lifts that; if its store is lost, run pool apply --adopt first`;
  const isRunning = servers.some(({ server }) => powerState(server) !== 'Stopped');
  if (noDrain || !isRunning || !poolOf(mark, name)) return undefined;
  return `${name} is a pool's running node, and gc cannot drain it. Run pool node rm ${name} with its store, after pool apply --adopt if that is lost. Or pass --no-drain to delete it as it is`;
}

/** For a node that this store has no record of. */
export function howToTakeBack(pool: string, isThisInstallation: boolean): string {
  return isThisInstallation
    ? `it is a node of pool ${pool}; ionos-machine pool apply FILE takes it back, and pool rm ${pool} removes it`
    : `it is a node of another installation's pool ${pool}; if that store is lost, ionos-machine pool apply FILE --adopt takes it over`;
}
