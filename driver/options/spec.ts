/** Turns options as they were typed into the plain description of a machine that the rest works from. */
import {
  type DatacenterId,
  datacenterId,
  type LanId,
  lanId,
  type NewFirewallRule,
} from '../../cloud-client/index.ts';
import { quote } from '../../support/text.ts';
import { readMark } from '../ledger/marks.ts';
import { readAdditionalDhcp, readAdditionalLanIds } from './additional-lans.ts';
import type { Caller } from './caller.ts';
import { readFirewall } from './firewall.ts';
import { type GatewaySpec, readGateway } from './gateway.ts';
import { choose, type Findings } from './problems.ts';
import { readServer, type ServerSpec } from './server.ts';
import { defaultOptions, type Options } from './table.ts';
import { checkUnused } from './unused.ts';
import { commaItems, items, readDuration, readIpv4s, readPort } from './values.ts';

export interface MachineSpec {
  name: string;
  caller: Caller;
  server: ServerSpec;
  datacenter: { id?: DatacenterId; name: string; location: string; keep: boolean };
  lan: { id?: LanId; name: string; private: boolean; ipv6: boolean };
  additionalLans: string[];
  additionalLanIds: LanId[];
  /** By LAN id. A further NIC that is not listed has DHCP on. */
  additionalDhcp: Record<string, boolean>;
  nic: { dhcp: boolean; ips: string[]; firewallRules: NewFirewallRule[]; changeTimeoutMs?: number };
  securityGroups: string[];
  allowSshLockout: boolean;
  gateway: GatewaySpec;
  hostAddress?: 'public' | 'private' | 'ipv6';
  reportPrivateIp: boolean;
  login: { user: string; port: number; inCloudInit: boolean; keyPath: string; publicKeys: string[] };
  userData: {
    text: string;
    base64: string;
    rancherFile: string;
    csiConfig: boolean;
    waitForCloudInit: boolean;
  };
}

/** Just under the hour after which GitLab Runner kills a create. */
const defaultTimeoutMs = 55 * 60_000;
const longestTimeoutMs = 7 * 86_400_000;
const mostDevices = 24;

/** The name becomes a folder and a host name. This is docker-machine's rule, with the length limit of DNS. */
export function nameProblem(name: string): string | undefined {
  return /^[a-zA-Z0-9][a-zA-Z0-9.-]{0,252}$/.test(name) && !readMark(name)
    ? undefined
    : `${quote(name)} is not a machine name: use letters, digits, dots and hyphens, and start with a letter or digit`;
}

export function timeoutMs(options: Pick<Options, 'timeout'>): number {
  return Math.min(readDuration(options.timeout) || defaultTimeoutMs, longestTimeoutMs);
}

function readName(
  findings: Findings,
  options: Options,
  option: 'datacenterName' | 'lanName' | 'natName',
): string {
  const name = options[option].trim() || defaultOptions[option];
  if (/\p{Cc}/u.test(name) || name.length > 200)
    findings.problem(option, 'must be one line of at most 200 characters');
  if (readMark(name)) findings.problem(option, `${quote(name)} holds an ownership mark; choose another name`);
  return name;
}

function readLogin(findings: Findings, options: Options): MachineSpec['login'] {
  const user = options.sshUser.trim() || defaultOptions.sshUser;
  if (!/^[a-zA-Z_][\w.-]{0,31}$/.test(user)) findings.problem('sshUser', `${quote(user)} is not a user name`);
  return {
    user,
    port: (options.sshPort.trim() && readPort(findings, 'sshPort', options.sshPort)) || 22,
    inCloudInit: options.sshInCloudInit,
    keyPath: options.sshKeyPath.trim(),
    publicKeys: items(options.sshPublicKeys.flatMap((keys) => keys.split(/[\r\n]/))).filter(
      (key) => !key.startsWith('#'),
    ),
  };
}

/** Always returns a whole spec, with defaults in place of bad values, so that checking can go on. */
export function readSpec(
  findings: Findings,
  name: string,
  options: Options,
  caller: Caller = {},
): MachineSpec {
  const badName = nameProblem(name);
  if (badName) findings.problems.push({ message: badName });
  const timeout = readDuration(options.timeout);
  if (timeout === 0) findings.problem('timeout', 'must be more than 0; leave it out for the default');
  if (options.timeout.trim() && timeout === undefined) {
    findings.problem(
      'timeout',
      `${quote(options.timeout)} is not a duration with a unit, such as 90s, 20m or 2h`,
    );
  }
  if (options.waitForIpChange && options.waitForIpChangeTimeout < 1) {
    findings.problem('waitForIpChangeTimeout', 'must be at least 1 second');
  }
  const typedDatacenter = options.datacenterId.trim().toLowerCase();
  const typedLan = options.lanId.trim();
  const login = readLogin(findings, options);
  const hostAddress = options.hostAddress.trim()
    ? choose(findings, 'hostAddress', options.hostAddress, ['public', 'private', 'ipv6'] as const)
    : undefined;
  const spec: MachineSpec = {
    name,
    caller,
    server: readServer(findings, options, caller),
    datacenter: {
      id: datacenterId.safeParse(typedDatacenter).data,
      name: readName(findings, options, 'datacenterName'),
      location: options.location.trim().toLowerCase() || defaultOptions.location,
      keep: options.keepDatacenter,
    },
    lan: {
      id: lanId.safeParse(typedLan).data,
      name: readName(findings, options, 'lanName'),
      private: options.privateLan,
      ipv6: options.ipv6,
    },
    additionalLans: [...new Set(items(options.additionalLans))],
    additionalLanIds: readAdditionalLanIds(findings, options),
    additionalDhcp: readAdditionalDhcp(findings, options),
    nic: {
      dhcp: options.nicDhcp,
      ips: readIpv4s(findings, 'nicIps', options.nicIps),
      firewallRules: readFirewall(findings, options.firewallRules, options.ipv6),
      changeTimeoutMs: options.waitForIpChange ? options.waitForIpChangeTimeout * 1000 : undefined,
    },
    securityGroups: commaItems(options.securityGroups),
    allowSshLockout: options.allowSshLockout,
    gateway: { ...readGateway(findings, options), name: readName(findings, options, 'natName') },
    hostAddress,
    reportPrivateIp: options.reportPrivateIp,
    login,
    userData: {
      text: options.cloudInit,
      base64: options.cloudInitB64,
      rancherFile: options.appendRkeCloudInit ? options.rancherProvisionUserData : '',
      csiConfig: options.csiConfig,
      waitForCloudInit: options.waitForCloudInit,
    },
  };
  checkUnused(findings, options, caller);
  if (typedDatacenter && !spec.datacenter.id) {
    findings.problem(
      'datacenterId',
      `${quote(typedDatacenter)} is not a UUID; for a name, use ${findings.nameOf('datacenterName')}`,
    );
  }
  if (typedLan && !spec.lan.id) {
    findings.problem(
      'lanId',
      `${quote(typedLan)} is not a number; for a name, use ${findings.nameOf('lanName')}`,
    );
  }
  if (spec.hostAddress === 'ipv6' && !spec.lan.ipv6)
    findings.problem('hostAddress', `ipv6 needs ${findings.nameOf('ipv6')}`);
  const furtherNics = spec.additionalLans.length + spec.additionalLanIds.length;
  if (2 + spec.server.additionalDisks.length + furtherNics > mostDevices) {
    findings.problem('additionalDisks', `a server holds at most ${mostDevices} disks and NICs together`);
  }
  return spec;
}
