/** Firewall rules for the first NIC, and the ones that keep the host's way in open. */
import type { NewFirewallRule } from '../../cloud-client/index.ts';
import { quote } from '../../support/text.ts';
import { choose, type Findings } from './problems.ts';
import { commaItems, readPortRange, subnetVersion } from './values.ts';

export const dockerPort = 2376;

const protocols = ['TCP', 'UDP', 'ICMP', 'ICMPv6', 'GRE', 'VRRP', 'ESP', 'AH', 'ANY'];

function readRule(findings: Findings, typed: string): NewFirewallRule | undefined {
  const [typedProtocol = '', typedPorts = '', ...sourceParts] = typed.split(':').map((part) => part.trim());
  const protocol = choose(findings, 'firewallRules', typedProtocol, protocols);
  if (!protocol) return undefined;
  const source = sourceParts.join(':');
  if (source && subnetVersion(source) === 0) {
    return findings.problem('firewallRules', `${quote(source)} is not an address or a subnet`);
  }
  if (typedPorts && protocol !== 'TCP' && protocol !== 'UDP') {
    return findings.problem('firewallRules', `${quote(typed)}: only TCP and UDP have ports`);
  }
  const [first = '', ...last] = typedPorts.split('-');
  const ports = typedPorts ? readPortRange(findings, 'firewallRules', first, last.join('-')) : undefined;
  return {
    name: `${protocol} ${typedPorts}`.trim(),
    protocol,
    portRangeStart: ports?.start,
    portRangeEnd: ports?.end,
    sourceIp: source || undefined,
    ipVersion: protocol === 'ICMPv6' || subnetVersion(source) === 6 ? 'IPv6' : undefined,
  };
}

/** Whether the rule lets TCP traffic from at least someone reach the port. */
export function admits(
  rule: Pick<NewFirewallRule, 'protocol' | 'portRangeStart' | 'portRangeEnd'>,
  port: number,
): boolean {
  const inRange = (rule.portRangeStart ?? 1) <= port && port <= (rule.portRangeEnd ?? 65535);
  return inRange && (rule.protocol === 'TCP' || rule.protocol === 'ANY');
}

/**
 * The user's rules, and one for each port in `keepOpen` that they do not name. A rule for exactly that
 * port is the user's own word on who may reach it; a broad rule for some subnet is not, and neither is
 * a rule for the IP version that the host does not dial.
 */
export function readFirewall(
  findings: Findings,
  typed: string[],
  { keepOpen, ipv6, hostDialsIpv6 }: { keepOpen: number[]; ipv6: boolean; hostDialsIpv6: boolean },
): NewFirewallRule[] {
  const rules = commaItems(typed)
    .flatMap((rule) => readRule(findings, rule) ?? [])
    // A rule without an address covers IPv4 alone.
    .flatMap((rule): NewFirewallRule[] =>
      ipv6 && !rule.sourceIp && !rule.ipVersion && rule.protocol !== 'ICMP'
        ? [rule, { ...rule, ipVersion: 'IPv6' }]
        : [rule],
    );
  if (rules.length === 0) return [];
  const ipVersion = hostDialsIpv6 ? 'IPv6' : undefined;
  const decided = (port: number): boolean =>
    rules.some(
      (rule) =>
        rule.ipVersion === ipVersion &&
        admits(rule, port) &&
        (!rule.sourceIp || (rule.portRangeStart === port && rule.portRangeEnd === port)),
    );
  const forHost = keepOpen
    .filter((port) => !decided(port))
    .map((port) => ({
      name: `host ${port}`,
      protocol: 'TCP',
      portRangeStart: port,
      portRangeEnd: port,
      ipVersion,
    }));
  return [...rules, ...forHost];
}
