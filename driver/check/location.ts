import type { Datacenter, Location } from '../../cloud-client/index.ts';
import { quote, sameWords, suggestFromCatalog } from '../../support/text.ts';
import type { Findings } from '../options/problems.ts';
import type { ServerSpec } from '../options/server.ts';
import type { MachineSpec } from '../options/spec.ts';
import { defaultOptions } from '../options/table.ts';
import { type Conflicts, narrowsLookUp } from './conflict.ts';

export interface Place extends Pick<Location, 'imageAliases' | 'cpuArchitecture'> {
  id: string;
  /** Where its IP blocks are reserved: `de/fra` for `de/fra/2`. */
  parent: string;
  /** The locations whose images it can boot. Empty in the stand-in for a location that does not exist. */
  places: string[];
}

function refuseUnknown(findings: Findings, locations: Location[], id: string): void {
  const ids = locations.map((known) => known.id);
  const named = locations.find(({ name = '' }) => sameWords(name, id));
  const hint = named
    ? `did you mean ${quote(named.id)}? See: ionos-machine catalog locations`
    : suggestFromCatalog(id, ids, 'locations');
  findings.problem('location', `${quote(id)} is not a location; ${hint}`);
}

/** A machine goes where its datacenter is, which need not be the stated location. */
export function compareLocations(
  findings: Findings,
  { datacenter: wanted, caller }: MachineSpec,
  found: Datacenter,
  { locations, conflict }: { locations?: Location[]; conflict: Conflicts },
): void {
  if (!caller.statesLocation || wanted.location === found.location) return;
  const fact = `datacenter ${quote(found.name)} exists in ${found.location}, not ${wanted.location}`;
  const otherwise = 'the machine goes there';
  const isChosen = wanted.id !== undefined || wanted.name !== defaultOptions.datacenterName;
  const isUnknown = locations?.every(({ id }) => id !== wanted.location);
  if (caller.host && isChosen) {
    // As with IONOS's driver.
    findings.warn('location', `${fact}, so ${otherwise}`);
  } else if (locations && isUnknown && narrowsLookUp(caller, 'location')) {
    refuseUnknown(findings, locations, wanted.location);
  } else {
    const other = findings.nameOf(wanted.id ? 'datacenterId' : 'datacenterName');
    const remedy = `choose another ${other}, or leave the location out`;
    conflict('location', { fact, remedy, otherwise });
  }
}

/**
 * When the account may not list locations, the id is not checked. For one that does not exist, the check goes on
 * with a stand-in that offers what any location does.
 */
export function findPlace(findings: Findings, locations: Location[] | undefined, id: string): Place {
  const location = locations?.find((known) => known.id === id);
  if (locations && !location) {
    refuseUnknown(findings, locations, id);
    return {
      id: 'IONOS',
      parent: id,
      places: [],
      imageAliases: [...new Set(locations.flatMap((known) => known.imageAliases))],
      cpuArchitecture: locations.flatMap((known) => known.cpuArchitecture),
    };
  }
  const parent = location?.metroRegion || id.split('/').slice(0, 2).join('/');
  const inherited = locations?.find((known) => known.id === parent)?.imageAliases ?? [];
  return {
    id,
    parent,
    places: [id, parent],
    imageAliases: [...new Set([...(location?.imageAliases ?? []), ...inherited])],
    cpuArchitecture: location?.cpuArchitecture ?? [],
  };
}

/** The families to try, spelled as the API spells them. */
export function chooseCpuFamilies(
  findings: Findings,
  server: ServerSpec,
  { id, cpuArchitecture }: Place,
): string[] {
  const offered = [...new Set(cpuArchitecture.map(({ cpuFamily }) => cpuFamily))];
  const families = server.cpuFamilies.map((typed, index) => {
    if (!typed || offered.length === 0) return typed.toUpperCase();
    const family = offered.find((known) => sameWords(known, typed));
    if (!family) {
      findings.problem(
        index === 0 ? 'cpuFamily' : 'fallbackCpuFamilies',
        `${quote(typed)} is not a CPU family of ${id}; ${suggestFromCatalog(typed, offered, 'locations')}`,
      );
    }
    return family ?? '';
  });
  const usable = cpuArchitecture.filter(
    ({ cpuFamily }) => families.includes('') || families.includes(cpuFamily),
  );
  if (server.type === 'ENTERPRISE' && usable.length > 0) {
    const mostCores = Math.max(...usable.map(({ maxCores }) => maxCores || Number.POSITIVE_INFINITY));
    const mostRam = Math.max(...usable.map(({ maxRam }) => maxRam || Number.POSITIVE_INFINITY));
    if (server.cores > mostCores) findings.problem('cores', `${id} offers at most ${mostCores}`);
    if (server.ram > mostRam) findings.problem('ram', `${id} offers at most ${mostRam} MB`);
  }
  return [...new Set(families)];
}
