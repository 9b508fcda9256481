/** Tells a pool's node from a single machine, and names the pool commands that apply to it. */
import type { Mark } from '../ledger/marks.ts';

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

/** For a node that this store has no record of. */
export function howToTakeBack(pool: string, isThisInstallation: boolean): string {
  return isThisInstallation
    ? `it is a node of pool ${pool}; ionos-machine pool apply FILE takes it back, and pool rm ${pool} removes it`
    : `it is a node of another installation's pool ${pool}; if that store is lost, ionos-machine pool apply FILE --adopt takes it over`;
}
