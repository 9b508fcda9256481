/** The `machine` block. Its fields, and the rules on their values, are the driver's. */
import { isDeepStrictEqual } from 'node:util';
import type { z } from 'zod';
import {
  defaultOptions,
  Findings,
  isSentUnasked,
  items,
  type Option,
  type OptionName,
  type Options,
  optionTable,
  readSpec,
  unusedOptions,
  withCurrentNames,
} from '../../driver/internal.ts';
import { sameWords } from '../../support/text.ts';
import { isPlaceholder } from './hidden.ts';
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
const isForRancherOnly = ({ name }: Option): boolean =>
  name === 'appendRkeCloudInit' || name === 'rancherProvisionUserData';

export const machineFields: readonly Option[] = optionTable.filter(
  (option) => !isCredential(option) && !isForRancherOnly(option),
);

export const machineKeys: readonly string[] = [...machineFields.map(({ name }) => name), 'cloudInitFile'];

const schemas = {
  string: text,
  int: whole(0, 2 ** 31 - 1),
  bool: toggle,
  stringSlice: listOf(text).transform(items),
};

export function fieldSchema(option: Option): z.ZodType<Options[OptionName]> {
  return option.name === 'cloudInit' ? verbatim : schemas[option.type];
}

/** Gives choices the API's letter case, so that changing `SSD` to `ssd` is no new revision and outdates no node. */
function normalizeCase(options: Options): void {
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
    // An export's nodes have had no DHCP unless it says so, and a pool's have it unless told otherwise.
    if (exported && isBlank(value) && option?.name !== 'nicDhcp') continue;
    if (!option) {
      report.problems.push(
        unknownKey(at, key, exported ? machineFields.map(({ name }) => name) : machineKeys),
      );
    } else if (isCredential(option)) {
      const instead =
        option.group === 'Account' ? `set ${option.envVar} in the environment` : 'log in with an SSH key';
      const message = `${exported ? 'was dropped' : 'is not allowed'}: credentials and account settings stay out of pools; ${instead}`;
      (exported ? report.warnings : report.problems).push({ path, atKey: true, message });
    } else if (isForRancherOnly(option)) {
      if (!exported)
        report.problems.push({ path, atKey: true, message: 'works only under Rancher; use join' });
    } else if (isPlaceholder(key, value)) {
      const message = 'is the placeholder that is shown for user data; put the user data itself in its place';
      report.problems.push({ path, message });
    } else if (value !== undefined && value !== null && value !== '') {
      const read = check(fieldSchema(option), value, path, report.problems);
      if (read !== undefined) given.set(option, read);
    }
  }
  return given;
}

/** The options in the table's order, without unused ones and defaults. `at` is the path of their mapping. */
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
  const current = exported
    ? withCurrentNames(fields, ({ option, message }) =>
        report.problems.push({ path: [...at, option], message }),
      )
    : fields;
  const given = readFields(current, at, exported !== undefined, report);
  const all: Options = {
    ...defaultOptions,
    ...Object.fromEntries([...given].map(([{ name }, read]) => [name, read])),
  };
  normalizeCase(all);
  const unused = unusedOptions(all, 'fields');
  const kept = machineFields.filter((option) => {
    if (!given.has(option)) return false;
    const { name } = option;
    const isDefault = isDeepStrictEqual(all[name], option.default) || all[name] === '';
    const reason = unused.get(name);
    const place = { path: [...at, name], atKey: true };
    // Rancher's form keeps the values of fields that it hides, so an export is not refused for them.
    if (reason && !exported) report.problems.push({ ...place, message: `${reason}; remove it` });
    else if (reason && !isDefault && !isSentUnasked(name, all))
      report.warnings.push({ ...place, message: `was dropped: it ${reason}` });
    // A written location binds even when it is the default. An export holds the default whether or not it was chosen.
    const isStatedLocation = name === 'location' && !exported && all.location !== '';
    return !reason && (!isDefault || isStatedLocation || name === 'nicDhcp');
  });
  const machine: Partial<Options> = Object.fromEntries(kept.map(({ name }) => [name, all[name]]));
  const findings = new Findings('fields');
  readSpec(findings, 'node', { ...defaultOptions, ...machine });
  for (const { option, message } of findings.problems) {
    report.problems.push({ path: option ? [...at, option] : at, message });
  }
  return { machine, at };
}

/** For comparing templates. In a stored one, stating the default makes the same nodes as leaving it out. */
export function withoutDefaults(machine: Partial<Options>, ...names: OptionName[]): Partial<Options> {
  const entries = Object.entries(machine) as [OptionName, unknown][];
  return Object.fromEntries(
    entries.filter(([name, value]) => !names.includes(name) || value !== defaultOptions[name]),
  );
}
