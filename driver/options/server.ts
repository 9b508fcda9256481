/** The options that shape the server and its disks. */

import { quote, sameWords } from '../../support/text.ts';
import { labelPrefix } from '../ledger/labels.ts';
import type { Caller } from './caller.ts';
import { choose, type Findings } from './problems.ts';
import { defaultOptions, type OptionName, type Options } from './table.ts';
import { commaItems } from './values.ts';

export interface Disk {
  type: string;
  size: number;
}

export interface ServerSpec {
  type: 'ENTERPRISE' | 'VCPU' | 'CUBE';
  cores: number;
  ram: number;
  template: string;
  /** In order of preference, and never empty. An empty family leaves the choice to IONOS. */
  cpuFamilies: string[];
  zones: string[];
  multiQueue: boolean;
  labels: { key: string; value: string }[];
  image: string;
  imagePassword: string;
  bootDisk: Disk;
  additionalDisks: Disk[];
  volumeZone: string;
}

const diskTypes = ['HDD', 'SSD', 'SSD Standard', 'SSD Premium'];
const serverZones = ['AUTO', 'ZONE_1', 'ZONE_2'];

function readDisk(findings: Findings, typed: string): Disk | undefined {
  const [, type = '', size] = /^([^:]+):\s*(\d{1,6})\s*(?:gb?)?$/i.exec(typed) ?? [];
  if (!Number(size))
    return findings.problem('additionalDisks', `${quote(typed)} is not TYPE:SIZE, such as SSD:100`);
  return { type: choose(findings, 'additionalDisks', type, diskTypes) ?? 'HDD', size: Number(size) };
}

function readLabels(findings: Findings, typed: string[]): ServerSpec['labels'] {
  const labels = new Map<string, string>();
  for (const label of commaItems(typed)) {
    const [, key, value] = /^([a-z0-9]{1,63})\s*=\s*([a-z0-9]{1,63})$/.exec(label) ?? [];
    if (!key || !value) {
      findings.problem('labels', `${quote(label)} is not key=value with 1 to 63 of a-z and 0-9 on each side`);
    } else if (key.startsWith(labelPrefix)) {
      findings.problem('labels', `keys that start with ${labelPrefix} are the driver's own`);
    } else if ((labels.get(key) ?? value) !== value) {
      findings.problem('labels', `${quote(key)} is given two values`);
    } else {
      labels.set(key, value);
    }
  }
  return [...labels].map(([key, value]) => ({ key, value }));
}

/** The Go driver's default up to 6.1.3, which Rancher's machine configs from then still hold. */
const publishedPassword = 'abcde12345';

function readImagePassword(findings: Findings, { imagePassword }: Options, { host }: Caller): string {
  if (host && imagePassword === publishedPassword) {
    findings.warn(
      'imagePassword',
      "is the former default of IONOS's driver, which anyone can look up, so it is not set",
    );
    return '';
  }
  if (imagePassword && !/^[a-zA-Z0-9]{8,50}$/.test(imagePassword))
    findings.problem('imagePassword', 'must be 8 to 50 of a-z, A-Z and 0-9');
  return imagePassword;
}

export function readServer(findings: Findings, options: Options, caller: Caller = {}): ServerSpec {
  const typed = (option: OptionName): string =>
    String(options[option]).trim() || String(defaultOptions[option]);
  const type =
    choose(findings, 'serverType', typed('serverType'), ['ENTERPRISE', 'VCPU', 'CUBE']) ?? 'ENTERPRISE';
  const cube = type === 'CUBE';

  for (const option of cube ? [] : (['cores', 'diskSize'] as const)) {
    if (options[option] < 1) findings.problem(option, `must be at least 1, not ${options[option]}`);
  }
  if (!cube && (options.ram < 256 || options.ram % 256 !== 0)) {
    const meant =
      options.ram > 0 && options.ram < 256 ? options.ram * 1024 : Math.round(options.ram / 256) * 256;
    findings.problem(
      'ram',
      `${options.ram} MB is not a multiple of 256; did you mean ${Math.max(256, meant)}?`,
    );
  }
  const imagePassword = readImagePassword(findings, options, caller);

  const zones = cube
    ? ['AUTO']
    : [
        choose(findings, 'serverAvailabilityZone', typed('serverAvailabilityZone'), serverZones) ?? 'AUTO',
        ...commaItems(options.fallbackZones).flatMap(
          (zone) => choose(findings, 'fallbackZones', zone, serverZones) ?? [],
        ),
      ];
  return {
    type,
    cores: options.cores,
    ram: options.ram,
    template: typed('template'),
    cpuFamilies:
      type === 'ENTERPRISE'
        ? [typed('cpuFamily'), ...commaItems(options.fallbackCpuFamilies)].map((family) =>
            sameWords(family, 'AUTO') ? '' : family,
          )
        : [''],
    zones: [...new Set(zones)],
    multiQueue: options.nicMultiQueue && !cube,
    labels: readLabels(findings, options.labels),
    image: typed('image'),
    imagePassword,
    bootDisk: {
      type: cube ? 'DAS' : (choose(findings, 'diskType', typed('diskType'), diskTypes) ?? 'HDD'),
      size: options.diskSize,
    },
    // Two equal disks are two disks, so this list keeps its repeats.
    additionalDisks: options.additionalDisks
      .flatMap((disks) => disks.split(','))
      .flatMap((disk) => (disk.trim() ? (readDisk(findings, disk.trim()) ?? []) : [])),
    volumeZone:
      choose(findings, 'volumeAvailabilityZone', typed('volumeAvailabilityZone'), [
        ...serverZones,
        'ZONE_3',
      ]) ?? 'AUTO',
  };
}
