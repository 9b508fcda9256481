/** Firewall rules for the first NIC. */
import type { NewFirewallRule } from '../../cloud-client/index.ts';
import { quote } from '../../support/text.ts';
import { choose, type Findings } from './problems.ts';
import { commaItems, readPortRange, subnetVersion } from './values.ts';

export const dockerPort = 2376;

/** IONOS's own tools refuse 65535 in a firewall rule. */
const lastPort = 65534;

const protocols = ['TCP', 'UDP', 'ICMP', 'ICMPv6', 'GRE', 'VRRP', 'ESP', 'AH', 'ANY'];

/** IONOS stores `0.0.0.0/0` and `::/0` without their prefix length, and the bare address matches no packet. */
export const matchesNothing = (source: string): boolean =>
  /\/0+$|^(0\.0\.0\.0|[0:]+)(\/(32|128))?$/.test(source);

/** `ipVersion` is set only where the protocol or the source decides it. */
function readRule(findings: Findings, typed: string): NewFirewallRule | undefined {
  const [typedProtocol = '', typedPorts = '', ...sourceParts] = typed.split(':').map((part) => part.trim());
  const protocol = choose(findings, 'firewallRules', typedProtocol, protocols);
  if (!protocol) return undefined;
  const source = sourceParts.join(':');
  if (source && subnetVersion(source) === 0) {
    return findings.problem('firewallRules', `${quote(source)} is not an address or a subnet`);
  }
  const fromAnywhere = /\/0+$/.test(source);
  if (!fromAnywhere && matchesNothing(source)) {
    return findings.problem(
      'firewallRules',
      `${quote(source)} matches no sender; for any, leave the source out`,
    );
  }
  if (typedPorts && protocol !== 'TCP' && protocol !== 'UDP') {
    return findings.problem('firewallRules', `${quote(typed)}: only TCP and UDP have ports`);
  }
  const [first = '', ...last] = typedPorts.split('-');
  const ports = typedPorts ? readPortRange(findings, 'firewallRules', first, last.join('-')) : undefined;
  if (ports && ports.start > lastPort)
    return findings.problem('firewallRules', `${quote(typed)}: IONOS's ports end at ${lastPort}`);
  const isIpv6 = protocol === 'ICMPv6' || subnetVersion(source) === 6;
  return {
    name: `${protocol} ${typedPorts}`.trim(),
    protocol,
    portRangeStart: ports?.start,
    portRangeEnd: ports && Math.min(ports.end, lastPort),
    sourceIp: fromAnywhere || !source ? undefined : source,
    ipVersion: isIpv6 ? 'IPv6' : fromAnywhere ? 'IPv4' : undefined,
  };
}

/** A rule without an address covers IPv4 alone, so a machine with IPv6 gets a second one. */
export function readFirewall(findings: Findings, typed: string[], ipv6: boolean): NewFirewallRule[] {
  return commaItems(typed)
    .flatMap((rule) => readRule(findings, rule) ?? [])
    .flatMap((rule): NewFirewallRule[] =>
      ipv6 && !rule.sourceIp && !rule.ipVersion && rule.protocol !== 'ICMP'
        ? [rule, { ...rule, ipVersion: 'IPv6' }]
        : [rule],
    );
}
