/**
 * The `Driver` object of a host's config.json. It keeps the Go driver's keys, so that either driver can read
 * the other's, and adds `ConfigFormat`, `OwnerId` and a copy of the ledger.
 */
import { join } from 'node:path';
import * as z from 'zod';
import type { Access } from '../account/access.ts';
import type { Plan } from '../check/check.ts';
import type { Built } from '../create/create.ts';
import { NewerFormatError } from '../ledger/format.ts';
import { splitLansToGateways } from '../options/gateway.ts';
import { Findings } from '../options/problems.ts';
import { defaultOptions, type Option, type Options, optionTable } from '../options/table.ts';
import { readPort } from '../options/values.ts';
import { version } from '../version.ts';

const configFormat = 1;

// Go writes null for an empty list, and leaves out nothing.
const text = z
  .string()
  .nullish()
  .transform((value) => value ?? '');

// A key that a removal does not need cannot stop one: in a form that we do not know, it counts as missing.
const storedConfig = z.looseObject({
  MachineName: text,
  StorePath: text,
  ConfigFormat: z.int().optional(),
  OwnerId: z
    .string()
    .regex(/^[a-z0-9]{16}$/)
    .optional(),
  IPAddress: text.catch(''),
  IPv6Address: z.string().optional().catch(undefined),
  SSHPort: z.int().optional().catch(undefined),
  SSHKeyPath: text.catch(''),
  DatacenterId: text,
  LanId: text,
  NatId: text,
  ServerId: text,
  VolumeId: text,
  NicId: text.catch(''),
  /** The NIC whose address the host dials. Absent when that is a gateway's. */
  HostNicId: z.string().optional().catch(undefined),
  IpBlockId: text,
});

export type MachineConfig = z.output<typeof storedConfig>;

function invalid(key: unknown): Error {
  return new Error(
    `the machine's config is damaged: ${String(key || 'its Driver')} has the wrong type or form`,
  );
}

export function parseConfig(stored: unknown): MachineConfig {
  const { data, error } = storedConfig.safeParse(stored);
  if (!data) throw invalid(error.issues[0]?.path[0]);
  if ((data.ConfigFormat ?? 0) > configFormat) {
    throw new NewerFormatError(
      `the machine's config has format ${data.ConfigFormat}, from a later release; upgrade ionos-machine`,
    );
  }
  return data;
}

const valueSchemas = {
  string: z.string(),
  int: z.int(),
  bool: z.boolean(),
  stringSlice: z.array(z.string()),
};
const lansToGateways = z.record(z.string(), z.array(z.string()).nullable());

/** Options from wherever `read` finds them. A missing or null one takes its default. */
export function readOptions(read: (option: Option) => unknown, refuse: (option: Option) => Error): Options {
  const entries = optionTable.map((option) => {
    const { data } = valueSchemas[option.type].safeParse(read(option) ?? option.default);
    if (data === undefined) throw refuse(option);
    return [option.name, data];
  });
  return Object.fromEntries(entries) as Options;
}

/** Ours are `TYPE:SIZE`. The Go driver's are objects, in which the type is the text and the size the number. */
const disks = z.array(
  z.union([
    z.string(),
    z
      .looseObject({})
      .transform((disk) =>
        ['string', 'number']
          .map((type) => Object.values(disk).find((value) => typeof value === type))
          .join(':'),
      ),
  ]),
);

/** A guess at one of these would send a credential elsewhere, or delete what the user asked to keep. */
const isNeededToRemove = ({ group, name }: Option): boolean =>
  group === 'Account' || name === 'keepDatacenter';

/** The options that the config holds, in a form that we know. */
export function optionsIn(config: MachineConfig): Partial<Options> {
  const gateways = lansToGateways.safeParse(config.NatLansToGateways).data;
  const reshaped: Partial<Record<keyof Options, unknown>> = {
    sshPort: config.SSHPort ? String(config.SSHPort) : undefined,
    natLansToGateways:
      config.NatLansToGateways === undefined
        ? undefined
        : Object.entries(gateways ?? {})
            .map(([lan, ips]) => (ips?.length ? `${lan}=${ips.join(',')}` : lan))
            .join(':'),
    additionalDisks: disks.safeParse(config.AdditionalDisks).data,
    // The Go driver called it URL before 7.0.6.
    endpoint: config.Endpoint || (config.URL ?? config.Endpoint),
  };
  const entries = optionTable.flatMap((option) => {
    const stored = option.name in reshaped ? reshaped[option.name] : config[option.configKey];
    if (stored === undefined) return [];
    const { data } = valueSchemas[option.type].safeParse(stored ?? option.default);
    if (data === undefined && isNeededToRemove(option)) throw invalid(option.configKey);
    return data === undefined ? [] : [[option.name, data]];
  });
  return Object.fromEntries(entries);
}

export function optionsOf(config: MachineConfig): Options {
  return { ...defaultOptions, ...optionsIn(config) };
}

export function keyPathOf(storePath: string, name: string): string {
  return join(storePath, 'machines', name, 'id_rsa');
}

/** The config of a machine that is yet to be checked. */
export function newConfig(name: string, storePath: string, options: Options): MachineConfig {
  const gateways = splitLansToGateways(options.natLansToGateways);
  return parseConfig({
    MachineName: name,
    StorePath: storePath,
    ...Object.fromEntries(optionTable.map(({ name: option, configKey }) => [configKey, options[option]])),
    SSHUser: options.sshUser.trim() || defaultOptions.sshUser,
    // The check reports a bad port.
    SSHPort: readPort(new Findings(), 'sshPort', options.sshPort) ?? 22,
    SSHKeyPath: keyPathOf(storePath, name),
    NatLansToGateways: gateways.length > 0 ? Object.fromEntries(gateways) : null,
    // The Go driver deletes what is not flagged as having existed before, without looking whether it is shared.
    DCExists: true,
    LanExists: true,
    NatExists: true,
    Version: `ionos-machine ${version}`,
    ConfigFormat: configFormat,
  });
}

/** What the check made of the options. The Go driver neither trims nor minds letter case. */
export function asUnderstood(
  { token }: Options,
  { spec, place }: Plan,
  access: Access,
): Partial<MachineConfig> {
  return {
    Token: token.trim(),
    Endpoint: access.endpoint,
    // The Go driver before 7.0.6 reads only this key, and would otherwise send the token to the public API.
    URL: access.endpoint,
    ContractNumber: access.contractNumber ?? '',
    ServerType: spec.server.type,
    Location: place.id,
  };
}

/** What the hosts, and the Go driver, read of a finished machine. */
export function describeBuilt({
  network,
  server,
  nics,
  block,
  addresses,
  bootVolume,
}: Built): Partial<MachineConfig> {
  const [lan, ...additionalLans] = network.lans;
  return {
    IPAddress: addresses.host,
    IPv6Address: addresses.ipv6,
    PrivateIPAddress: addresses.private,
    DatacenterId: network.datacenter.id,
    LanId: lan?.id ?? '',
    IsLanPrivate: !lan?.public,
    AdditionalLansIds: additionalLans.map(({ id }) => Number(id)),
    NatId: network.gateway?.id ?? '',
    ServerId: server.id,
    VolumeId: bootVolume ?? '',
    NicId: nics[0]?.id ?? '',
    HostNicId: nics.find(({ ips, ipv6Ips }) => [...ips, ...ipv6Ips].includes(addresses.host))?.id,
    AdditionalNicsIds: nics.slice(1).map(({ id }) => id),
    IpBlockId: block?.id ?? '',
    ReservedIps: block?.ips ?? null,
  };
}
