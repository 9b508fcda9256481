/**
 * What is stated gets built, or is refused. Wherever the cloud stands in the way of an option, the check calls a
 * `Conflicts` function, and only that decides between the refusal and building something else.
 */
import type { Datacenter, Label } from '../../cloud-client/index.ts';
import { quote } from '../../support/text.ts';
import { findLabel, labelPrefix } from '../ledger/labels.ts';
import type { Caller } from '../options/caller.ts';
import type { Findings } from '../options/problems.ts';
import type { MachineSpec } from '../options/spec.ts';
import type { OptionName } from '../options/table.ts';

interface Conflict {
  /** What stands in the way. */
  fact: string;
  /** How to get what was stated. */
  remedy: string;
  /** What is built when the option is excused, as in "the machine goes there". */
  otherwise: string;
}

/** Returns whether the option is excused. If not, the machine has been refused. */
export type Conflicts = (option: OptionName, conflict: Conflict) => boolean;

/**
 * Editing a machine config in Rancher replaces every node. So under a host, a label on the datacenter excuses an
 * option, and a cluster that was built against it can go on healing.
 */
const excuseKey = (option: OptionName): string => `${labelPrefix}excuse${option.toLowerCase()}`;

/** `labels` are the datacenter's. */
export function isExcused(
  { host, excused = [] }: Caller,
  option: OptionName,
  labels: readonly Label[],
): boolean {
  return (
    excused.includes(option) || (host !== undefined && findLabel(labels, excuseKey(option))?.value === 'true')
  );
}

export function conflictsIn(
  findings: Findings,
  { caller, datacenter: wanted }: MachineSpec,
  datacenter: Datacenter | undefined,
  labels: readonly Label[],
): Conflicts {
  return (option, { fact, remedy, otherwise }) => {
    if (isExcused(caller, option, labels)) {
      findings.warn(option, `${fact}, so ${otherwise}`);
      return true;
    }
    // One that the driver made has gone with its last machine, and its labels with it.
    const subject = datacenter
      ? `label datacenter ${datacenter.id}`
      : `make datacenter ${quote(wanted.name)} in ${wanted.location} and label it`;
    const withoutEdit = caller.host
      ? `. Or, with no change of options, ${subject} with ${excuseKey(option)}=true, and ${otherwise}`
      : '';
    findings.problem(option, `${fact}; ${remedy}${withoutEdit}`);
    return false;
  };
}

/**
 * Whether a default name is looked up only among what fits the option: the location, or the kind of LAN. A host's
 * machines have always joined whatever bears the name, and new ones must not part from the rest of their cluster.
 */
export function narrowsLookUp({ host, excused = [] }: Caller, option: OptionName): boolean {
  return !host && !excused.includes(option);
}
