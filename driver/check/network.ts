/** Finds the datacenter, LANs and gateway that exist already. Create looks again, since other machines may change them. */
import type { Cloud, Datacenter, Label, Lan, NatGateway } from '../../cloud-client/index.ts';
import { quote, suggest } from '../../support/text.ts';
import { closings } from '../ledger/labels.ts';
import { evidenceInCloud } from '../ledger/proof.ts';
import {
  AmbiguousNameError,
  asDatacenter,
  asGateway,
  asLan,
  type Candidate,
  hasName,
  pick,
} from '../network/shared.ts';
import { mostGatewayLans } from '../options/gateway.ts';
import type { Findings } from '../options/problems.ts';
import type { MachineSpec } from '../options/spec.ts';
import type { OptionName } from '../options/table.ts';
import { despite, unlessForbidden } from '../run/cloud-errors.ts';
import { chooseAdditionalLans } from './additional-lans.ts';

export interface ExistingNetwork {
  lan?: Lan;
  lanIsPublic: boolean;
  additionalLans: Lan[];
  gateway?: NatGateway;
  usesGateway: boolean;
}

function pickNamed<Chosen extends Candidate<unknown>>(
  findings: Findings,
  option: OptionName,
  name: string,
  all: Chosen[],
  labels: Label[] = [],
): Chosen | undefined {
  const named = all.filter(
    (candidate) => hasName(candidate, name) && closings(labels, candidate).length === 0,
  );
  const lookAlike = all.find(
    (candidate) => candidate.name !== name && candidate.name.toLowerCase() === name.toLowerCase(),
  );
  if (lookAlike && named.length === 0)
    findings.warn(option, `${quote(lookAlike.name)} differs in letter case, and is not used`);
  try {
    return pick(named, (candidate) => evidenceInCloud(candidate, labels) !== undefined);
  } catch (error) {
    if (!(error instanceof AmbiguousNameError)) throw error;
    return findings.problem(option, error.message);
  }
}

export async function findDatacenter(
  findings: Findings,
  cloud: Cloud,
  spec: MachineSpec,
): Promise<Datacenter | undefined> {
  const { id, name, location } = spec.datacenter;
  let found: Datacenter | undefined;
  if (id) {
    found = await unlessForbidden(cloud.datacenters.get(id));
    if (!found) findings.problem('datacenterId', `this account can see no datacenter ${id}`);
  } else {
    const all = (await cloud.datacenters.list({ name, depth: 2 })).map(asDatacenter);
    const here = all.filter((datacenter) => datacenter.location === location && hasName(datacenter, name));
    found = pickNamed(findings, 'datacenterName', name, here.length > 0 ? here : all);
  }
  return found;
}

function findLan(
  findings: Findings,
  spec: MachineSpec,
  lans: Candidate<Lan>[],
  labels: Label[],
): Lan | undefined {
  const { id, name, ipv6 } = spec.lan;
  const lan = id ? lans.find((known) => known.id === id) : pickNamed(findings, 'lanName', name, lans, labels);
  if (id && !lan) {
    const ids = lans.map((known) => known.id);
    findings.problem('lanId', `the datacenter has no LAN ${id}; ${suggest(id, ids)}`);
  }
  if (lan?.public && spec.lan.private)
    findings.warn('privateLan', `LAN ${lan.id} exists and is public, so the machine is too`);
  if (lan && ipv6 && !lan.ipv6CidrBlock)
    findings.problem('ipv6', `LAN ${lan.id} exists and has no IPv6 block`);
  return lan;
}

async function findGateway(
  findings: Findings,
  cloud: Cloud,
  spec: MachineSpec,
  datacenter: Datacenter | undefined,
  labels: Label[],
): Promise<NatGateway | undefined> {
  const { id, name } = spec.gateway;
  const gateways =
    (datacenter && (await despite(['forbidden', 'absent'], cloud.natGateways.list(datacenter.id)))) ?? [];
  if (!id) return pickNamed(findings, 'natName', name, gateways.map(asGateway), labels);
  return (
    gateways.find((known) => known.id === id) ??
    findings.problem('natId', `the datacenter has no NAT gateway ${id}`)
  );
}

export async function findNetwork(
  findings: Findings,
  cloud: Cloud,
  spec: MachineSpec,
  datacenter: Datacenter | undefined,
): Promise<ExistingNetwork> {
  // A 404 is no error here: another machine's removal may just have deleted the datacenter.
  const [listed = [], labels = []] = datacenter
    ? await Promise.all([
        despite(['absent'], cloud.lans.list(datacenter.id)),
        despite(['absent', 'forbidden'], cloud.labels.list({ kind: 'datacenter', id: datacenter.id })),
      ])
    : [];
  const lans = listed.map(asLan);
  const lan = findLan(findings, spec, lans, labels);
  const lanIsPublic = lan?.public ?? !spec.lan.private;

  const named = spec.additionalLans.flatMap((name) => {
    const found = pickNamed(findings, 'additionalLans', name, lans, labels);
    const names = lans.map((known) => known.name);
    // Templates written for the Go driver rely on this not being an error.
    if (!found)
      findings.warn(
        'additionalLans',
        `there is no LAN ${quote(name)}, so it is left out; ${suggest(name, names)}`,
      );
    return found && found.id !== lan?.id ? [found] : [];
  });

  const additionalLans = chooseAdditionalLans(findings, spec, { lans, first: lan, named });

  if (lanIsPublic && (spec.gateway.id || spec.gateway.create)) {
    const remedy = lan ? `LAN ${lan.id} is public` : `set ${findings.nameOf('privateLan')}`;
    findings.problem(spec.gateway.id ? 'natId' : 'createNat', `a NAT gateway needs a private LAN; ${remedy}`);
  }
  const gateway = lanIsPublic ? undefined : await findGateway(findings, cloud, spec, datacenter, labels);
  if (gateway && gateway.lans.length >= mostGatewayLans && !gateway.lans.some(({ id }) => id === lan?.id)) {
    findings.problem(
      spec.gateway.id ? 'natId' : 'natName',
      `NAT gateway ${quote(gateway.name)} has ${mostGatewayLans} LANs, the most that IONOS allows; use another`,
    );
  }
  return {
    lan,
    lanIsPublic,
    additionalLans,
    gateway,
    usesGateway: gateway !== undefined || spec.gateway.create,
  };
}
