/** Which options have no effect, given the others. */
import { sameWords } from '../../support/text.ts';
import type { Caller } from './caller.ts';
import type { Findings } from './problems.ts';
import { defaultOptions, type OptionName, type Options } from './table.ts';
import { items } from './values.ts';
import { nameOf, type Wording } from './wording.ts';

const cpuFamilies: OptionName[] = ['cpuFamily', 'fallbackCpuFamilies'];

const unusedByServerType: Record<string, OptionName[]> = {
  ENTERPRISE: ['template'],
  VCPU: ['template', ...cpuFamilies],
  CUBE: [
    ...cpuFamilies,
    'cores',
    'ram',
    'diskSize',
    'diskType',
    'serverAvailabilityZone',
    'fallbackZones',
    'nicMultiQueue',
  ],
};

const ofNewGateway: OptionName[] = ['natPublicIps', 'natRules', 'natFlowlogs', 'natLansToGateways'];

/** Each option that has no effect, whatever its value, with the reason as in "has no effect without createNat". */
export function unusedOptions(options: Options, wording?: Wording): Map<OptionName, string> {
  const unused = new Map<OptionName, string>();
  const add = (names: OptionName[], when: string): void => {
    for (const name of names) unused.set(name, `has no effect ${when}`);
  };
  const type =
    Object.keys(unusedByServerType).find((known) => sameWords(known, options.serverType)) ?? 'ENTERPRISE';
  add(unusedByServerType[type] ?? [], `on a server of type ${type}`);
  if (!options.createNat)
    add([...ofNewGateway, 'skipDefaultNatRules'], `without ${nameOf('createNat', wording)}`);
  if (!options.waitForIpChange)
    add(['waitForIpChangeTimeout'], `without ${nameOf('waitForIpChange', wording)}`);
  for (const [name, id] of [
    ['datacenterName', 'datacenterId'],
    ['lanName', 'lanId'],
    ['natName', 'natId'],
  ] as const) {
    if (options[id].trim()) add([name], `beside ${nameOf(id, wording)}`);
  }
  return unused;
}

/** IONOS's form for Rancher always sends `skipDefaultNatRules`, and rules named rule01 to rule23. */
export function isSentUnasked(option: OptionName, options: Options): boolean {
  if (option === 'natRules') return items(options.natRules).every((rule) => /^rule\d\d:SNAT:/.test(rule));
  return option === 'skipDefaultNatRules';
}

/** Templates for the Go driver commonly set these beside the option that overrules them. */
const notWorthAWarning: OptionName[] = ['datacenterName', 'lanName', 'natName', 'waitForIpChangeTimeout'];

/** Rancher's form keeps the values of the fields that it hides, so under a host an unused option only warns. */
export function reportUnused(
  findings: Findings,
  { host, excused }: Caller,
  option: OptionName,
  reason: string,
): void {
  if (host || excused?.includes(option)) findings.warn(option, reason);
  else findings.problem(option, `${reason}; leave it out`);
}

export function checkUnused(findings: Findings, options: Options, caller: Caller): void {
  for (const [option, reason] of unusedOptions(options, findings.wording)) {
    const value = items([options[option]].flat().map(String)).join();
    const isSet = value !== '' && value !== String(defaultOptions[option]);
    if (!isSet || notWorthAWarning.includes(option) || isSentUnasked(option, options)) continue;
    reportUnused(findings, caller, option, reason);
  }
}
