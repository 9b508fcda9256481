/** Whether the machine will have the addresses that it is asked for, and can be reached on them. */
import type { Cloud } from '../../cloud-client/index.ts';
import type { Findings } from '../options/problems.ts';
import type { MachineSpec } from '../options/spec.ts';
import { unlessForbidden } from '../run/cloud-errors.ts';
import { hostPorts } from './firewall.ts';
import type { Place } from './location.ts';
import type { ExistingNetwork } from './network.ts';

export function checkAddressChoice(findings: Findings, spec: MachineSpec, network: ExistingNetwork): void {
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
  if (!dialsGateway || spec.allowSshLockout) return;
  if (spec.userData.waitForCloudInit) {
    // The wait could only run into the timeout, with the server billed all the while.
    findings.problem(
      'waitForCloudInit',
      `would dial ${closed}; set ${findings.nameOf('hostAddress')}, or do not wait`,
    );
  } else if (hostPorts(spec).length > 0) {
    const orNoSsh = spec.caller.host === 'rancher' ? `, or set ${findings.nameOf('appendRkeCloudInit')}` : '';
    findings.problem(
      'hostAddress',
      `the host would dial ${closed}; choose an address that it can reach${orNoSsh}`,
    );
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
