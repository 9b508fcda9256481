/** Whether the machine will have the addresses that it is asked for, and can be reached on them. */
import {
  type Cloud,
  type Datacenter,
  type SecurityGroup,
  type SecurityGroupId,
  securityGroupId,
} from '../../cloud-client/index.ts';
import { quote, suggest } from '../../support/text.ts';
import { admits, matchesNothing } from '../options/firewall.ts';
import type { Findings } from '../options/problems.ts';
import type { MachineSpec } from '../options/spec.ts';
import { subnetVersion } from '../options/values.ts';
import { unlessForbidden } from '../run/cloud-errors.ts';
import type { Place } from './location.ts';
import type { ExistingNetwork } from './network.ts';

export function checkAddressChoice(
  findings: Findings,
  spec: MachineSpec,
  network: ExistingNetwork,
  isPoolNode = false,
): void {
  const lanIsPublic = [network.lanIsPublic, ...network.additionalLans.map((lan) => lan.public)];
  const needsPrivateLan = 'the machine is on no private LAN';
  if (spec.reportPrivateIp && !lanIsPublic.includes(false))
    findings.problem('reportPrivateIp', needsPrivateLan);
  if (spec.hostAddress === 'private' && !lanIsPublic.includes(false))
    findings.problem('hostAddress', needsPrivateLan);
  if (spec.hostAddress === 'public' && !lanIsPublic.includes(true) && !network.usesGateway) {
    findings.problem('hostAddress', 'the machine is on no public LAN and has no NAT gateway');
  }
  const dialsGateway =
    network.usesGateway &&
    (!spec.hostAddress || (spec.hostAddress === 'public' && !lanIsPublic.includes(true)));
  const closed = "the NAT gateway's address, which admits no inbound connection";
  if (dialsGateway && spec.userData.waitForCloudInit) {
    // The wait could only run into the timeout, with the server billed all the while.
    findings.problem(
      'waitForCloudInit',
      `would dial ${closed}; set ${findings.nameOf('hostAddress')}, or do not wait`,
    );
  } else if (dialsGateway && !spec.userData.rancherFile && !isPoolNode) {
    findings.warn('hostAddress', `the host will dial ${closed}`);
  }
}

/** A public address that the user names must be one that they have reserved there, and be free. */
export async function checkReserved(
  findings: Findings,
  cloud: Cloud,
  spec: MachineSpec,
  network: ExistingNetwork,
  place: Place,
): Promise<void> {
  const named = [
    ...(network.lanIsPublic ? spec.nic.ips : []).map((ip) => ['nicIps', ip] as const),
    ...(spec.gateway.create && !network.gateway ? spec.gateway.publicIps : []).map(
      (ip) => ['natPublicIps', ip] as const,
    ),
  ];
  const blocks = named.length > 0 ? await unlessForbidden(cloud.ipBlocks.list()) : undefined;
  for (const [option, ip] of blocks ? named : []) {
    const block = blocks?.find(({ ips }) => ips.includes(ip));
    const user = block?.consumers.find((consumer) => consumer.ip === ip);
    if (!block) findings.problem(option, `${ip} is in none of the IP blocks that this account can see`);
    else if (place.places.length > 0 && !place.places.includes(block.location))
      findings.problem(option, `${ip} is reserved in ${block.location}`);
    else if (user) {
      const inUse = `${ip} is in use by ${user.serverId ? `server ${user.serverId}` : 'a managed service'}`;
      // The members of an IP failover group share a further address.
      if (spec.nic.ips.indexOf(ip) > 0) findings.warn(option, inUse);
      else findings.problem(option, inUse);
    }
  }
}

export async function chooseSecurityGroups(
  findings: Findings,
  cloud: Cloud,
  spec: MachineSpec,
  datacenter: Datacenter | undefined,
): Promise<SecurityGroupId[]> {
  if (spec.securityGroups.length === 0) return [];
  const groups = datacenter ? await unlessForbidden(cloud.securityGroups.list(datacenter.id)) : [];
  if (!groups) {
    const unreadable = 'this account may not list security groups';
    findings.warn('securityGroups', `${unreadable}, so whether they admit SSH is not checked`);
    return spec.securityGroups.flatMap(
      (typed) =>
        securityGroupId.safeParse(typed.toLowerCase()).data ??
        findings.problem('securityGroups', `${unreadable}; give ${quote(typed)} by id`) ??
        [],
    );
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
  const { port } = spec.login;
  const dialled = spec.hostAddress === 'ipv6' ? 6 : 4;
  const versionOf = ({ sourceIp, targetIp, ipVersion }: SecurityGroup['rules'][number]): number =>
    subnetVersion(sourceIp || targetIp || '') || (ipVersion === 'IPv6' ? 6 : 4);
  const open = chosen
    .flatMap(({ rules }) => rules)
    .filter((rule) => rule.type !== 'EGRESS' && versionOf(rule) === dialled)
    .filter(({ sourceIp }) => !sourceIp || !matchesNothing(sourceIp))
    .some((rule) => admits(rule, port));
  if (chosen.length > 0 && !open && !spec.allowSshLockout) {
    findings.problem(
      'securityGroups',
      `none admits TCP port ${port}${dialled === 6 ? ' over IPv6' : ''}; add a rule, or set ${findings.nameOf('allowSshLockout')}`,
    );
  }
  return [...new Set(chosen.map(({ id }) => id))];
}
