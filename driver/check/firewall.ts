/** Whether the firewall rules and security groups let in those who must reach the machine. */
import { BlockList, isIPv4 } from 'node:net';
import {
  type Cloud,
  type Datacenter,
  type NewFirewallRule,
  type SecurityGroup,
  type SecurityGroupId,
  securityGroupId,
} from '../../cloud-client/index.ts';
import { quote, suggest } from '../../support/text.ts';
import { withoutPrefix } from '../network/subnet.ts';
import { dockerPort, matchesNothing } from '../options/firewall.ts';
import type { Findings } from '../options/problems.ts';
import type { MachineSpec } from '../options/spec.ts';
import { subnetVersion } from '../options/values.ts';
import { unlessForbidden } from '../run/cloud-errors.ts';
import type { Conflicts } from './conflict.ts';
import type { ExistingNetwork } from './network.ts';

type Rule = SecurityGroup['rules'][number] | NewFirewallRule;

export interface SecurityGroups {
  ids: SecurityGroupId[];
  /** Undefined when the account may not read them. */
  rules?: Rule[];
}

export async function chooseSecurityGroups(
  findings: Findings,
  cloud: Cloud,
  spec: MachineSpec,
  datacenter: Datacenter | undefined,
): Promise<SecurityGroups> {
  if (spec.securityGroups.length === 0) return { ids: [], rules: [] };
  const groups = datacenter ? await unlessForbidden(cloud.securityGroups.list(datacenter.id)) : [];
  if (!groups) {
    const unreadable = 'this account may not list security groups';
    findings.warn('securityGroups', `${unreadable}, so what they admit is not checked`);
    const ids = spec.securityGroups.flatMap(
      (typed) =>
        securityGroupId.safeParse(typed.toLowerCase()).data ??
        findings.problem('securityGroups', `${unreadable}; give ${quote(typed)} by id`) ??
        [],
    );
    return { ids };
  }
  const chosen = spec.securityGroups.flatMap((typed) => {
    const [match, ...others] = groups.filter(({ id, name }) =>
      [id, name.toLowerCase()].includes(typed.toLowerCase()),
    );
    if (match && others.length === 0) return [match];
    const names = groups.map(({ name }) => name);
    const fault = match
      ? 'names several groups; give one by id'
      : `is no group of the datacenter; ${suggest(typed, names)}`;
    return findings.problem('securityGroups', `${quote(typed)} ${fault}`) ?? [];
  });
  return {
    ids: [...new Set(chosen.map(({ id }) => id))],
    rules: chosen.flatMap(({ rules }) => rules).filter(({ type }) => type !== 'EGRESS'),
  };
}

/** The ports that the host dials. Rancher installs no Docker, and needs SSH only to run its script. */
export function hostPorts({ caller, login, userData }: MachineSpec): number[] {
  if (caller.host === 'docker') return [login.port, dockerPort];
  return caller.host === 'rancher' && !userData.rancherFile ? [login.port] : [];
}

function isPrivate(source: string): boolean {
  const ranges = new BlockList();
  ranges.addSubnet('10.0.0.0', 8);
  ranges.addSubnet('172.16.0.0', 12);
  ranges.addSubnet('192.168.0.0', 16);
  return isIPv4(withoutPrefix(source)) && ranges.check(withoutPrefix(source));
}

/** The host's own address is not known, so any source counts that could reach the address that it dials. */
function admits(rule: Rule, port: number, dialled: 'public' | 'private' | 'ipv6'): boolean {
  const { protocol, portRangeStart, portRangeEnd, sourceIp, ipVersion } = rule;
  const address = sourceIp || ('targetIp' in rule && rule.targetIp) || '';
  const isIpv6 = address ? subnetVersion(address) === 6 : ipVersion === 'IPv6';
  if (isIpv6 !== (dialled === 'ipv6')) return false;
  if (sourceIp && (matchesNothing(sourceIp) || (dialled === 'public' && isPrivate(sourceIp)))) return false;
  return (
    ['TCP', 'ANY'].includes(protocol) && (portRangeStart ?? 1) <= port && port <= (portRangeEnd ?? 65535)
  );
}

/** Returns the spec to build, which differs from the given one only when the firewall rules are excused. */
export function checkFirewall(
  findings: Findings,
  spec: MachineSpec,
  { lanIsPublic }: ExistingNetwork,
  groups: SecurityGroups,
  conflict: Conflicts,
): MachineSpec {
  const { nic, login, userData, caller } = spec;
  const firstNic = lanIsPublic ? 'public' : 'private';
  const dialled = spec.hostAddress ?? firstNic;
  // The rules are the first NIC's, and the groups the whole server's.
  const ownRules = [firstNic, 'ipv6'].includes(dialled) ? nic.firewallRules : [];
  if (!groups.rules || spec.allowSshLockout || ownRules.length + groups.ids.length === 0) return spec;
  const rules = [...ownRules, ...groups.rules];
  const isClosed = (port: number): boolean => !rules.some((rule) => admits(rule, port, dialled));
  const noneAdmits = (ports: number[]): string =>
    `none admits TCP port ${ports.join(' or ')}${dialled === 'ipv6' ? ' over IPv6' : ''}`;
  const option = ownRules.length > 0 ? 'firewallRules' : 'securityGroups';

  const forHost = hostPorts(spec).filter(isClosed);
  const forWait = userData.waitForCloudInit ? [login.port].filter(isClosed) : [];
  const closed = [...new Set([...forWait, ...forHost])];
  if (closed.length === 0) {
    if (!caller.host && isClosed(login.port))
      findings.warn(option, `${noneAdmits([login.port])}, so nobody can log in over SSH`);
    return spec;
  }

  const needs = forHost.length > 0 ? 'the host' : findings.nameOf('waitForCloudInit');
  const fact = `${noneAdmits(closed)}, which ${needs} needs`;
  const orLockOut = `or set ${findings.nameOf('allowSshLockout')}`;
  if (option === 'securityGroups') {
    findings.problem(option, `${fact}; add a rule to a group, ${orLockOut}`);
    return spec;
  }
  const missing = closed.map((port) => `TCP:${port}:SOURCE`).join(' and ');
  const mayGoOn = conflict(option, {
    fact,
    remedy: `add ${missing}, with the address or subnet that connects as SOURCE, ${orLockOut}`,
    otherwise: forHost.length > 0 ? 'the driver opens them to everyone' : 'the create does not wait',
  });
  if (!mayGoOn) return spec;
  if (forHost.length === 0) return { ...spec, userData: { ...userData, waitForCloudInit: false } };
  const opened = closed.map((port) => ({
    name: `host ${port}`,
    protocol: 'TCP',
    portRangeStart: port,
    portRangeEnd: port,
    ipVersion: dialled === 'ipv6' ? 'IPv6' : undefined,
  }));
  return { ...spec, nic: { ...nic, firewallRules: [...nic.firewallRules, ...opened] } };
}
