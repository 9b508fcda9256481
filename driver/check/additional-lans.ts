/** Joins the further LANs that were given by id with those that were found by name. */
import type { Lan } from '../../cloud-client/index.ts';
import { suggest } from '../../support/text.ts';
import type { Findings } from '../options/problems.ts';
import type { MachineSpec } from '../options/spec.ts';
import { reportUnused } from '../options/unused.ts';

/** The order decides the guest's interface names. The Go driver's is the ids as given, then the API's list. */
export function chooseAdditionalLans(
  findings: Findings,
  spec: MachineSpec,
  { lans, first, named }: { lans: readonly Lan[]; first?: Lan; named: readonly Lan[] },
): Lan[] {
  const ids = lans.map(({ id }) => id);
  const given = spec.additionalLanIds.flatMap(
    (id) =>
      lans.find((lan) => lan.id === id) ??
      findings.problem('additionalLansIds', `the datacenter has no LAN ${id}; ${suggest(id, ids)}`) ??
      [],
  );
  const chosen = [...new Set([...given, ...lans.filter((lan) => named.includes(lan))])].filter(
    ({ id }) => id !== first?.id,
  );
  for (const id of Object.keys(spec.additionalDhcp)) {
    if (chosen.some((lan) => lan.id === id)) continue;
    const why =
      id === first?.id ? `where ${findings.nameOf('nicDhcp')} decides` : 'on which the machine has no NIC';
    reportUnused(findings, spec.caller, 'additionalNicsDhcp', `has no effect for LAN ${id}, ${why}`);
  }
  return chosen;
}
