/** The `machine` block. Its fields, and the rules on their values, are the driver's. */
import { isDeepStrictEqual } from 'node:util';
import type { z } from 'zod';
import {
  defaultOptions,
  Findings,
  items,
  type Option,
  type OptionName,
  type Options,
  optionTable,
  readSpec,
} from '../../driver/internal.ts';
import { sameWords } from '../../support/text.ts';
import { readExport } from './rancher.ts';
import {
  check,
  isMapping,
  listOf,
  type Path,
  type Problem,
  text,
  toggle,
  unknownKey,
  verbatim,
  whole,
} from './values.ts';

export interface Report {
  problems: Problem[];
  warnings: Problem[];
}

const isCredential = ({ group, name }: Option): boolean => group === 'Account' || name === 'imagePassword';
const isRanchers = ({ name }: Option): boolean =>
  name === 'appendRkeCloudInit' || name === 'rancherProvisionUserData';

export const machineFields: readonly Option[] = optionTable.filter(
  (option) => !isCredential(option) && !isRanchers(option),
);

const schemas = {
  string: text,
  int: whole(0, 2 ** 31 - 1),
  bool: toggle,
  stringSlice: listOf(text).transform(items),
};

export function fieldSchema(option: Option): z.ZodType<Options[OptionName]> {
  return option.name === 'cloudInit' ? verbatim : schemas[option.type];
}

/** Options that Rancher's form fills in whatever else is chosen, and why they may have no effect. */
const overruled: Partial<Record<OptionName, (options: Options) => string | false>> = {
  datacenterName: ({ datacenterId }) => datacenterId && 'has no effect beside datacenterId',
  lanName: ({ lanId }) => lanId && 'has no effect beside lanId',
  natName: ({ natId }) => natId && 'has no effect beside natId',
  skipDefaultNatRules: ({ createNat }) => !createNat && 'has no effect without createNat',
  waitForIpChangeTimeout: ({ waitForIpChange }) =>
    !waitForIpChange && 'has no effect without waitForIpChange',
};

/** The driver speaks of flags; a template has fields. */
export function inFieldNames(message: string): string {
  return message.replace(
    /--(ionoscloud-[a-z0-9-]*[a-z0-9])/g,
    (typed, flag) => optionTable.find((option) => option.flag === flag)?.name ?? typed,
  );
}

/** Reading a spec warns only of options that cannot apply. A test lists them, and so notices any other warning. */
class Judgement extends Findings {
  readonly unused = new Map<OptionName, string>();

  constructor(options: Options) {
    super();
    readSpec(this, 'node', options);
  }

  override warn(option: OptionName, message: string): void {
    this.unused.set(option, inFieldNames(message));
  }
}

/** The driver is silent about a default value, so it is asked about another one. */
export function whyUnused({ name, type }: Option, options: Options): string | undefined {
  const other = { string: 'other', int: 1, bool: true, stringSlice: ['other'] }[type];
  return new Judgement({ ...options, [name]: other }).unused.get(name);
}

/** Spelt as the driver understood them, so that `ssd` for `SSD` is no new revision and outdates no node. */
function respell(options: Options): void {
  const { server, datacenter } = readSpec(new Findings(), 'node', options);
  const understood = [
    ['serverType', server.type],
    ['diskType', server.bootDisk.type],
    ['serverAvailabilityZone', server.zones[0] ?? ''],
    ['volumeAvailabilityZone', server.volumeZone],
    ['location', datacenter.location],
  ] as const;
  for (const [name, value] of understood) if (sameWords(options[name], value)) options[name] = value;
}

const isBlank = (value: unknown): boolean =>
  [value].flat().every((item) => [undefined, null, '', false, 'false'].includes(item as string));

function readFields(
  fields: Record<string, unknown>,
  at: Path,
  exported: boolean,
  report: Report,
): Map<Option, unknown> {
  const given = new Map<Option, unknown>();
  for (const [key, value] of Object.entries(fields)) {
    const path = [...at, key];
    const option = optionTable.find(({ name }) => name === key);
    if (exported && isBlank(value)) continue;
    if (!option) {
      report.problems.push(
        unknownKey(
          at,
          key,
          machineFields.map(({ name }) => name),
        ),
      );
    } else if (isCredential(option)) {
      const instead =
        option.group === 'Account' ? `set ${option.envVar} in the environment` : 'log in with an SSH key';
      const message = `${exported ? 'was dropped' : 'is not allowed'}: credentials and account settings stay out of pools; ${instead}`;
      (exported ? report.warnings : report.problems).push({ path, atKey: true, message });
    } else if (isRanchers(option)) {
      if (!exported)
        report.problems.push({ path, atKey: true, message: 'works only under Rancher; use join' });
    } else if (value !== undefined && value !== null && value !== '') {
      const read = check(fieldSchema(option), value, path, report.problems);
      if (read !== undefined) given.set(option, read);
    }
  }
  return given;
}

/** Options in the table's order, without those that say nothing. `at` is where their keys are. */
export function readMachine(
  value: unknown,
  block: Path,
  report: Report,
): { machine: Partial<Options>; at: Path } {
  const exported = readExport(value);
  const fields = exported ? exported.fields : (value ?? {});
  const at = [...block, ...(exported?.path ?? [])];
  if (!isMapping(fields)) {
    const message = exported
      ? 'is an export for another driver than ionoscloud'
      : 'must be a mapping of key: value';
    report.problems.push({ path: block, message });
    return { machine: {}, at };
  }
  const given = readFields(fields, at, exported !== undefined, report);
  const all: Options = {
    ...defaultOptions,
    ...Object.fromEntries([...given].map(([{ name }, read]) => [name, read])),
  };
  respell(all);
  const kept = machineFields.filter((option) => {
    if (!given.has(option)) return false;
    const { name } = option;
    const isDefault = isDeepStrictEqual(all[name], option.default) || all[name] === '';
    const reason = overruled[name]?.(all) || whyUnused(option, all);
    const place = { path: [...at, name], atKey: true };
    // Rancher's form keeps the values of fields that it hides, and always sets skipDefaultNatRules.
    if (reason && !exported) report.problems.push({ ...place, message: `${reason}; remove it` });
    else if (reason && !isDefault && name !== 'skipDefaultNatRules')
      report.warnings.push({ ...place, message: `was dropped: it ${reason}` });
    return !reason && !isDefault;
  });
  const machine: Partial<Options> = Object.fromEntries(kept.map(({ name }) => [name, all[name]]));
  for (const { option, message } of new Judgement({ ...defaultOptions, ...machine }).problems) {
    report.problems.push({ path: option ? [...at, option] : at, message: inFieldNames(message) });
  }
  return { machine, at };
}
