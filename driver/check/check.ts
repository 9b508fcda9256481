/** Everything that can be known before the first write. It only reads, and reports all problems at once. */

import type { Cloud, Datacenter, SecurityGroupId, TemplateId } from '../../cloud-client/index.ts';
import { hasKind, templateId } from '../../cloud-client/index.ts';
import { allEnded } from '../../support/promises.ts';
import { quote, sameWords, suggestFromCatalog } from '../../support/text.ts';
import { claimsOf, type Identity, identityOf } from '../account/identity.ts';
import { CheckError, type Findings } from '../options/problems.ts';
import type { MachineSpec } from '../options/spec.ts';
import { unlessForbidden } from '../run/cloud-errors.ts';
import type { Line } from '../run/receipt.ts';
import { checkFirewall, chooseSecurityGroups } from './firewall.ts';
import { type Guest, planGuest } from './guest.ts';
import { chooseImage, type ImageChoice } from './image.ts';
import { chooseCpuFamilies, compareLocations, findPlace, type Place } from './location.ts';
import { type ExistingNetwork, findDatacenter, findNetwork } from './network.ts';
import { checkPrivileges } from './privileges.ts';
import { checkQuota } from './quota.ts';
import { checkAddressChoice, checkReserved } from './reach.ts';

export interface Plan extends ExistingNetwork {
  spec: MachineSpec;
  identity: Identity;
  place: Place;
  datacenter?: Datacenter;
  reservesAddress: boolean;
  image: ImageChoice;
  template?: TemplateId;
  cpuFamilies: string[];
  securityGroups: SecurityGroupId[];
  guest: Guest;
}

interface CheckInputs {
  now: number;
  extraCloudConfig?: string;
}

const expiryNoticeMs = 7 * 86_400_000;

function checkExpiry(findings: Findings, cloud: Cloud, now: number): 'expired' | undefined {
  const { exp } = claimsOf(cloud.credential());
  if (!exp || exp * 1000 > now + expiryNoticeMs) return undefined;
  const date = new Date(exp * 1000).toISOString();
  if (exp * 1000 <= now) {
    findings.problems.push({ option: 'token', message: `the token expired at ${date}`, unauthorized: true });
    return 'expired';
  }
  findings.warn('token', `the token expires at ${date}; after that, set IONOSCLOUD_TOKEN to a new one`);
}

async function chooseTemplate(
  findings: Findings,
  cloud: Cloud,
  typed: string,
): Promise<TemplateId | undefined> {
  const templates = await unlessForbidden(cloud.templates.list());
  if (!templates) {
    return (
      templateId.safeParse(typed.toLowerCase()).data ??
      findings.problem('template', 'this account may not list templates; give the id of one')
    );
  }
  const template = templates.find(({ id, name }) => sameWords(id, typed) || sameWords(name, typed));
  if (template && !template.hasGpus) return template.id;
  const names = templates.filter(({ hasGpus }) => !hasGpus).map(({ name }) => name);
  const fault = template ? "is a GPU server's template, not a CUBE's" : 'is not a template';
  return findings.problem(
    'template',
    `${quote(typed)} ${fault}; ${suggestFromCatalog(typed, names, 'cubes')}`,
  );
}

async function planInCloud(
  findings: Findings,
  cloud: Cloud,
  spec: MachineSpec,
  { extraCloudConfig }: CheckInputs,
): Promise<Plan> {
  const [contracts, locations, datacenter] = await allEnded([
    unlessForbidden(cloud.contracts.list()),
    unlessForbidden(cloud.locations.list()),
    findDatacenter(findings, cloud, spec),
  ]);
  const place = findPlace(findings, locations, datacenter?.location ?? spec.datacenter.location);
  const [{ conflict, ...network }, groups, template] = await allEnded([
    findNetwork(findings, cloud, spec, datacenter),
    chooseSecurityGroups(findings, cloud, spec, datacenter),
    spec.server.type === 'CUBE' ? chooseTemplate(findings, cloud, spec.server.template) : undefined,
  ]);
  if (datacenter) compareLocations(findings, spec, datacenter, { locations, conflict });
  const reservesAddress = network.lanIsPublic && spec.nic.ips.length === 0;
  const gateways = Number(network.usesGateway && !network.gateway);
  const addresses = Number(reservesAddress) + (spec.gateway.publicIps.length === 0 ? gateways : 0);
  checkQuota(findings, contracts?.[0]?.limits ?? {}, spec.server, { addresses, gateways });
  checkAddressChoice(findings, spec, network);
  const toBuild = checkFirewall(findings, spec, network, groups, conflict);

  const cpuFamilies = chooseCpuFamilies(findings, spec.server, place);
  const [image] = await allEnded([
    chooseImage(findings, cloud, spec.server, place),
    checkReserved(findings, cloud, spec, network, place),
    checkPrivileges(findings, cloud, {
      DATA_CENTER_CREATE: !datacenter,
      IP_BLOCK_RESERVE: addresses > 0,
      CREATE_INTERNET_ACCESS: gateways > 0 || (network.lanIsPublic && !network.lan),
    }),
  ]);
  const guest = await planGuest(findings, spec, image, {
    extraCloudConfig,
    usesGateway: network.usesGateway,
  });
  const { user, contract } = identityOf(cloud.credential());
  const identity = { user, contract: contracts?.[0]?.contractNumber ?? contract };
  return {
    ...network,
    spec: toBuild,
    identity,
    place,
    datacenter,
    reservesAddress,
    image,
    template,
    cpuFamilies,
    securityGroups: groups.ids,
    guest,
  };
}

/** `cloud` is undefined when there is no usable credential or endpoint; the rest is then checked alone. */
export async function check(
  findings: Findings,
  cloud: Cloud | undefined,
  spec: MachineSpec,
  inputs: CheckInputs,
): Promise<Plan> {
  const { now, extraCloudConfig } = inputs;
  let plan: Plan | undefined;
  try {
    if (cloud && !checkExpiry(findings, cloud, now)) plan = await planInCloud(findings, cloud, spec, inputs);
  } catch (error) {
    if (!cloud || !hasKind(error, 'unauthorized')) throw error;
    findings.problems.push({
      option: 'token' in cloud.credential() ? 'token' : 'password',
      message: `IONOS refused the credential: ${error.message}`,
      unauthorized: true,
    });
  }
  if (!plan) {
    const anyImage = { source: { imageAlias: '' }, name: spec.server.image, public: true, cloudInit: true };
    await planGuest(findings, spec, anyImage, { extraCloudConfig, usesGateway: spec.gateway.create });
  }
  if (!plan || findings.problems.length > 0) throw new CheckError(findings.problems, findings.wording);
  return plan;
}

/** What Create would make and borrow, if nobody else acts meanwhile. */
export function describePlan(plan: Plan): Line[] {
  const { spec, place } = plan;
  const { server } = spec;
  const shared = (
    kind: Line['kind'],
    wanted: { id?: string; name: string },
    found: { id: string; name: string } | undefined,
    detail: string,
  ): Line =>
    found
      ? {
          action: 'borrow',
          kind,
          name: found.name,
          id: found.id,
          reason: wanted.id ? 'given by id' : 'found by name',
        }
      : { action: 'create', kind, name: wanted.name, reason: `none has this name; ${detail}` };
  const create = (kind: Line['kind'], reason: string, name = spec.name): Line => ({
    action: 'create',
    kind,
    name,
    reason,
  });
  const cube = server.type === 'CUBE';
  const reservesForGateway = plan.usesGateway && !plan.gateway && spec.gateway.publicIps.length === 0;
  return [
    shared('datacenter', spec.datacenter, plan.datacenter, `in ${place.id}`),
    shared('lan', spec.lan, plan.lan, plan.lanIsPublic ? 'public' : 'private'),
    ...plan.additionalLans.map((lan) => shared('lan', { name: lan.name }, lan, '')),
    ...(plan.reservesAddress ? [create('ipBlock', `1 address in ${place.parent}`)] : []),
    create(
      'server',
      cube ? `CUBE, ${server.template}` : `${server.type}, ${server.cores} cores, ${server.ram} MB`,
    ),
    create(
      'volume',
      `${cube ? '' : `${server.bootDisk.size} GB `}${server.bootDisk.type} from ${plan.image.name}`,
    ),
    ...server.additionalDisks.map(({ size, type }, index) =>
      create('volume', `${size} GB ${type}`, `${spec.name} disk ${index + 1}`),
    ),
    ...(reservesForGateway
      ? [create('gatewayIpBlock', `1 address in ${place.parent}`, spec.gateway.name)]
      : []),
    ...(plan.usesGateway ? [shared('natGateway', spec.gateway, plan.gateway, "on the machine's LAN")] : []),
  ];
}
