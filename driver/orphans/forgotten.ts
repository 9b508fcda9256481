/**
 * Finds the machines that a host such as Rancher has forgotten, from a list of those that it still has. The list may be
 * empty, mistyped, cut short or old, so a machine is an orphan only when none of that would explain its absence.
 */
import { distance } from 'fastest-levenshtein';
import { quote } from '../../support/text.ts';
import { unmarked } from '../ledger/marks.ts';
import type { AccountReading } from './account.ts';
import type { Holding } from './inventory.ts';
import type { OrphanStatus } from './status.ts';

export interface HostList {
  /** The list speaks only for machines whose names begin with this, such as a cluster's name. */
  prefix: string;
  /** Every machine that the host still has. */
  names: string[];
  /** When the list was drawn up, in milliseconds since 1970. */
  listedAt: number;
}

/** Longer than a create may take by default. */
const leastAgeMs = 3_600_000;
const mostTypos = 2;
/** Rancher ends a name of over 63 characters with a hash, after the first 56 or 57. */
const [longestName, keptOfLongName] = [63, 56];

/** Rancher gives the driver its machine's name with hyphens in place of dots. */
const normalize = (name: string): string => name.trim().toLowerCase().replaceAll('.', '-');

/** The NICs and volumes keep the machine's name when someone renames its server. */
function namesOf({ servers, entries }: Holding): string[] {
  const parts = [...entries, ...servers.flatMap(({ server }) => server.nics)];
  return parts.map(({ name }) => normalize(unmarked(name)));
}

function isNamedBy(listed: string, names: string[]): boolean {
  if (listed.length <= longestName) return names.includes(listed);
  return names.some((name) => name.startsWith(listed.slice(0, keptOfLongName)));
}

/** The verdicts by owner id. Machines of this store, pools' nodes and those outside the prefix get none. */
export function judgeByHostList(reading: AccountReading, list: HostList): Map<string, OrphanStatus> {
  const prefix = normalize(list.prefix);
  if (prefix === '') throw new Error('the prefix is empty, and would take in every machine of the account');
  const inScope = [...reading.holdings.values()]
    .filter(
      ({ mark }) =>
        !mark.pool && mark.installation !== reading.installation && !reading.ledgers.has(mark.owner),
    )
    .filter(({ name, servers }) => servers.length > 0 && normalize(name).startsWith(prefix))
    .map((holding) => ({ holding, names: namesOf(holding) }));
  const listed = list.names.map(normalize);
  const known = inScope.filter(({ names }) => listed.some((name) => isNamedBy(name, names)));
  const unmatched = listed.filter(
    (name) => name.length > prefix.length && !known.some(({ names }) => isNamedBy(name, names)),
  );

  function doubtAbout({ entries }: Holding, names: string[]): string | undefined {
    if (2 * known.length < inScope.length)
      return `the list names only ${known.length} of the ${inScope.length} machines with this prefix`;
    if (!entries.every(({ at }) => Date.parse(at) <= list.listedAt - leastAgeMs))
      return 'it is newer than the list, or less than an hour older';
    const similar = unmatched.find((typed) =>
      names.some(
        (name) => name.startsWith(typed) || typed.includes(name) || distance(name, typed) <= mostTypos,
      ),
    );
    return similar && `${quote(similar)} on the list may mean it`;
  }

  function verdictOn(machine: (typeof inScope)[number]): OrphanStatus {
    if (known.includes(machine)) return { is: 'living', reason: "it is on the host's list" };
    const doubt = doubtAbout(machine.holding, machine.names);
    return doubt
      ? { is: 'unknown', reason: `it is not on the host's list, but ${doubt}` }
      : { is: 'orphan', reason: "it is not on the host's list" };
  }

  return new Map(inScope.map((machine) => [machine.holding.mark.owner, verdictOn(machine)]));
}
