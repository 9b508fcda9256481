/** Whether the NAT gateway that exists, or the one that would be made, is the one that the options describe. */
import type { Lan, NatGateway } from '../../cloud-client/index.ts';
import { quote } from '../../support/text.ts';
import { mostGatewayLans } from '../options/gateway.ts';
import type { Findings } from '../options/problems.ts';
import type { MachineSpec } from '../options/spec.ts';
import { defaultOptions } from '../options/table.ts';
import type { Conflicts } from './conflict.ts';

interface Found {
  lan?: Lan;
  lanIsPublic: boolean;
  gateway?: NatGateway;
  /** All of the datacenter's. */
  lans: Lan[];
}

function checkNew(
  findings: Findings,
  { gateway: wanted, caller }: MachineSpec,
  { lan, lans }: Found,
  conflict: Conflicts,
): void {
  const missing = wanted.lans.filter(({ id }) => !lans.some((known) => known.id === id));
  // The machine's LAN, unless it is listed, takes the first entry whose LAN does not exist.
  const unmatched = wanted.lans.some(({ id }) => id === lan?.id) ? missing : missing.slice(1);
  for (const { id } of unmatched) {
    conflict('natLansToGateways', {
      fact: `there is no LAN ${id}`,
      remedy: 'make it, or leave it out',
      otherwise: 'the gateway is not joined to it',
    });
  }
  if (wanted.defaultRule || wanted.rules.length > 0) return;
  const fact = `without ${findings.nameOf('natRules')}, a new gateway has no rule and lets nothing out`;
  // IONOS's form for Rancher sets the option unasked, and a node behind such a gateway never joins.
  if (caller.host === 'rancher')
    findings.problem(
      'skipDefaultNatRules',
      `${fact}; turn it off, or make NAT gateway ${quote(wanted.name)} yourself`,
    );
  else findings.warn('skipDefaultNatRules', fact);
}

export function checkGateway(findings: Findings, spec: MachineSpec, found: Found, conflict: Conflicts): void {
  const { gateway: wanted } = spec;
  const { lan, lanIsPublic, gateway } = found;
  if (lanIsPublic) {
    const remedy = lan ? `LAN ${lan.id} is public` : `set ${findings.nameOf('privateLan')}`;
    if (wanted.id || wanted.create)
      findings.problem(wanted.id ? 'natId' : 'createNat', `a NAT gateway needs a private LAN; ${remedy}`);
  } else if (gateway) {
    if (gateway.lans.length >= mostGatewayLans && !gateway.lans.some(({ id }) => id === lan?.id)) {
      findings.problem(
        wanted.id ? 'natId' : 'natName',
        `NAT gateway ${quote(gateway.name)} has ${mostGatewayLans} LANs, the most that IONOS allows; use another`,
      );
    }
    const lacking = wanted.create ? wanted.publicIps.filter((ip) => !gateway.publicIps.includes(ip)) : [];
    if (lacking.length > 0) {
      conflict('natPublicIps', {
        fact: `NAT gateway ${quote(gateway.name)} exists without ${lacking.join(', ')}`,
        remedy: `add that to the gateway, or choose another ${findings.nameOf('natName')}`,
        otherwise: `traffic leaves from ${gateway.publicIps.join(', ')}`,
      });
    }
  } else if (wanted.create) {
    checkNew(findings, spec, found, conflict);
  } else if (!wanted.id && wanted.name !== defaultOptions.natName) {
    conflict('natName', {
      fact: `there is no NAT gateway ${quote(wanted.name)}`,
      remedy: `make it, or set ${findings.nameOf('createNat')}`,
      otherwise: 'the machine has none',
    });
  }
}
