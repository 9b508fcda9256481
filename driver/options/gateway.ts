/** The NAT gateway options and their colon-separated formats. */
import { isIPv4 } from 'node:net';
import {
  type FlowLog,
  type LanId,
  lanId,
  type NatGatewayId,
  type NatRule,
  natGatewayId,
} from '../../cloud-client/index.ts';
import { quote } from '../../support/text.ts';
import { choose, Findings } from './problems.ts';
import { defaultOptions, type Options } from './table.ts';
import { items, readIpv4s, readPortRange, subnetVersion } from './values.ts';

export interface GatewaySpec {
  id?: NatGatewayId;
  name: string;
  create: boolean;
  publicIps: string[];
  lans: { id: LanId; gatewayIps: string[] }[];
  /** An empty `publicIp` or `sourceSubnet` is filled in once the gateway's and the machine's are known. */
  rules: NatRule[];
  defaultRule: boolean;
  flowLogs: FlowLog[];
}

export const mostGatewayLans = 6;

const ruleFormat = 'name:type:protocol:public_ip:source_subnet:target_subnet:port_start:port_end';

function readRule(findings: Findings, typed: string): NatRule | undefined {
  const parts = typed.split(':').map((part) => part.trim());
  const [name, type, protocol, publicIp = '', sourceSubnet = '', targetSubnet = '', first = '', last = ''] =
    parts;
  if (parts.length < 8 || parts.slice(8).some(Boolean) || !name) {
    return findings.problem('natRules', `${quote(typed)} is not ${ruleFormat} (leave optional parts empty)`);
  }
  if (publicIp && !isIPv4(publicIp))
    findings.problem('natRules', `${quote(publicIp)} is not an IPv4 address`);
  for (const subnet of [sourceSubnet, targetSubnet]) {
    if (subnet && subnetVersion(subnet) !== 4) {
      findings.problem('natRules', `${quote(subnet)} is not a subnet such as 10.0.1.0/24`);
    }
  }
  const rule = {
    name,
    type: choose(findings, 'natRules', type || 'SNAT', ['SNAT']) ?? 'SNAT',
    protocol: choose(findings, 'natRules', protocol || 'ALL', ['TCP', 'UDP', 'ICMP', 'ALL']) ?? 'ALL',
    publicIp,
    sourceSubnet,
    targetSubnet: targetSubnet || undefined,
    ports: first || last ? readPortRange(findings, 'natRules', first || '1', last) : undefined,
  };
  if (rule.protocol === 'ICMP' && rule.ports)
    findings.problem('natRules', `${quote(name)}: ICMP has no ports`);
  return rule;
}

function readFlowLog(findings: Findings, typed: string): FlowLog | undefined {
  const parts = typed.split(':').map((part) => part.trim());
  const [name, action = '', direction = '', bucket] = parts;
  if (parts.length !== 4 || !name || !bucket) {
    return findings.problem('natFlowlogs', `${quote(typed)} is not name:action:direction:bucket`);
  }
  return {
    name,
    action: choose(findings, 'natFlowlogs', action, ['ACCEPTED', 'REJECTED', 'ALL']) ?? 'ALL',
    direction:
      choose(findings, 'natFlowlogs', direction, ['INGRESS', 'EGRESS', 'BIDIRECTIONAL']) ?? 'INGRESS',
    bucket,
  };
}

/** `1=a,b:2` as the Go driver stores it: `{1: [a, b], 2: []}`. */
export function splitLansToGateways(typed: string): [lan: string, addresses: string[]][] {
  return items(typed.split(':')).map((entry) => {
    const [lan = '', ...addresses] = entry.split('=');
    return [lan.trim(), items(addresses.join('=').split(','))];
  });
}

function readLans(findings: Findings, typed: string): GatewaySpec['lans'] {
  return splitLansToGateways(typed).flatMap(([lan, gatewayIps]) => {
    const id = lanId.safeParse(lan).data;
    if (id && gatewayIps.every((address) => subnetVersion(address) === 4)) return [{ id, gatewayIps }];
    findings.problem('natLansToGateways', `${quote(typed)} is not like 1=10.0.0.1,10.0.0.2:2=10.0.0.10`);
    return [];
  });
}

export function readGateway(findings: Findings, options: Options): GatewaySpec {
  const typedId = options.natId.trim().toLowerCase();
  // Faults in the options of a new gateway are discarded when the machine makes none.
  const ofNew = options.createNat ? findings : new Findings();
  const gateway: GatewaySpec = {
    id: natGatewayId.safeParse(typedId).data,
    name: options.natName.trim() || defaultOptions.natName,
    create: options.createNat,
    publicIps: readIpv4s(ofNew, 'natPublicIps', options.natPublicIps),
    lans: readLans(ofNew, options.natLansToGateways),
    rules: items(options.natRules).flatMap((rule) => readRule(ofNew, rule) ?? []),
    defaultRule: !options.skipDefaultNatRules,
    flowLogs: items(options.natFlowlogs).flatMap((flowLog) => readFlowLog(ofNew, flowLog) ?? []),
  };
  if (gateway.lans.length > mostGatewayLans)
    ofNew.problem('natLansToGateways', `a NAT gateway has at most ${mostGatewayLans} LANs`);
  if (typedId && !gateway.id) findings.problem('natId', `${quote(typedId)} is not a UUID`);
  if (typedId && gateway.create)
    findings.problem('natId', `cannot go with ${findings.nameOf('createNat')}; set one of them`);
  for (const { name, publicIp } of gateway.create ? gateway.rules : []) {
    if (isIPv4(publicIp) && !gateway.publicIps.includes(publicIp)) {
      findings.problem(
        'natRules',
        `${quote(name)}: ${publicIp} is not among ${findings.nameOf('natPublicIps')}`,
      );
    }
  }
  return gateway;
}
