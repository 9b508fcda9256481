/**
 * The NAT gateway of a private LAN. It is made after the server, because another machine's removal would delete a
 * gateway whose LAN is empty. Its addresses are chosen before the server, whose user data holds the route.
 */
import type { Lan, NatGateway, NatLan, NatRule } from '../../cloud-client/index.ts';
import type { Plan } from '../check/check.ts';
import { findLabel, madeKey, readGatewayValue } from '../ledger/labels.ts';
import { marked, readMark, unmarked } from '../ledger/marks.ts';
import { evidenceInCloud } from '../ledger/proof.ts';
import { asGateway, type Candidate } from '../network/shared.ts';
import { contains, firstFreeHost, subnetOf, withoutPrefix } from '../network/subnet.ts';
import type { GatewaySpec } from '../options/gateway.ts';
import type { Run } from '../run/run.ts';
import { ipBlockStep } from './address.ts';
import { elect } from './election.ts';
import { addressesOn, connectLan } from './gateway-link.ts';
import { labelsOf, type MachineNetwork, makeCopy, readGateway, recordJoined } from './network.ts';
import { awaitBuilt, postResource, type Step } from './step.ts';

/** The Go driver gives every gateway this address, and templates written for it add their own route through it. */
const goDriverGatewayIp = '10.0.0.1';

export interface GatewayLayout {
  lan: Lan;
  /** The gateway's addresses on the machine's LAN, the one that the guest should prefer first. */
  gatewayIps: string[];
  /** Further LANs of a new gateway. */
  otherLans: NatLan[];
}

/**
 * Splits `--ionoscloud-nat-lans-to-gateways` into the entry for the machine's LAN and the others. A template cannot
 * know which id a new LAN will get, so a LAN that is not listed takes the first entry whose LAN does not exist.
 */
async function listedLans(
  run: Run,
  spec: GatewaySpec,
  network: MachineNetwork,
  own: Lan,
): Promise<{ ownIps: string[]; otherLans: NatLan[] }> {
  if (!spec.create || spec.lans.length === 0) return { ownIps: [], otherLans: [] };
  const existing = new Set((await run.cloud.lans.list(network.datacenter.id)).map(({ id }) => id));
  const others = spec.lans.filter(({ id }) => id !== own.id);
  const missing = others.filter(({ id }) => !existing.has(id));
  const entry = spec.lans.find(({ id }) => id === own.id) ?? missing.shift();
  for (const { id } of missing)
    run.say(`Warning: there is no LAN ${id}, so the NAT gateway is not joined to it`);
  return { ownIps: entry?.gatewayIps ?? [], otherLans: others.filter(({ id }) => existing.has(id)) };
}

export async function layOutGateway(
  run: Run,
  plan: Plan,
  network: MachineNetwork,
  lan: Lan,
): Promise<GatewayLayout> {
  const { nic, gateway: spec } = plan.spec;
  const { ownIps, otherLans } = await listedLans(run, spec, network, lan);
  const subnet = nic.ips[0] ? subnetOf(nic.ips[0], lan.ipv4CidrBlock) : lan.ipv4CidrBlock;
  const inSubnet = subnet ? [firstFreeHost(subnet, nic.ips)] : [];
  const forNewGateway = [
    ...inSubnet.filter((ip) => withoutPrefix(ip) !== goDriverGatewayIp),
    goDriverGatewayIp,
  ];
  const layout = (gatewayIps: string[]): GatewayLayout => ({ lan, gatewayIps, otherLans });

  const existing = network.datacenter.id === plan.datacenter?.id ? plan.gateway : undefined;
  const present = existing && lan.createdDate === plan.lan?.createdDate && addressesOn(existing, lan);
  if (!present) return layout(ownIps.length > 0 ? ownIps : existing ? inSubnet : forNewGateway);
  // Earlier releases gave a gateway the Go driver's address alone, which may lie outside the LAN's block.
  const lacksOwnAddress =
    ownIps.length === 0 &&
    present.map(withoutPrefix).join() === goDriverGatewayIp &&
    evidenceInCloud(asGateway(existing), network.labels);
  if (lacksOwnAddress) return layout(forNewGateway);
  const isNear = (ip: string): number => Number(subnet !== undefined && contains(subnet, ip));
  return layout(present.toSorted((one, other) => isNear(other) - isNear(one)));
}

function gatewayRules(spec: GatewaySpec, publicIp: string, sourceSubnet: string): NatRule[] {
  const outbound = { name: 'Outbound', type: 'SNAT', protocol: 'ALL', publicIp, sourceSubnet };
  return [
    ...(spec.defaultRule ? [outbound] : []),
    ...(spec.create ? spec.rules : []).map((rule) => ({
      ...rule,
      publicIp: rule.publicIp || publicIp,
      sourceSubnet: rule.sourceSubnet || sourceSubnet,
    })),
  ];
}

async function electGateway(
  run: Run,
  plan: Plan,
  network: MachineNetwork,
  { lan, gatewayIps, otherLans }: GatewayLayout,
  subnet: string,
): Promise<Candidate<NatGateway>> {
  const { cloud, ledger } = run;
  const spec = plan.spec.gateway;
  const datacenter = network.datacenter.id;
  const subject = { name: spec.name, path: `/datacenters/${datacenter}/natgateways`, expectedMs: 6000 };
  const list = async (): Promise<Candidate<NatGateway>[]> =>
    (await cloud.natGateways.list(datacenter)).map(asGateway);
  const get = (id: string): Promise<Candidate<NatGateway> | undefined> => readGateway(run, network, id);
  let reserved: string[] = [];

  async function make(tag: string): Promise<{ built: Promise<NatGateway> } | undefined> {
    if (!spec.create) throw new Error(`NAT gateway ${spec.name} no longer exists`);
    const publicIps = spec.publicIps.length > 0 ? spec.publicIps : reserved.splice(0);
    if (publicIps[0] === undefined) {
      const blockStep = ipBlockStep(run, plan, 'gatewayIpBlock');
      reserved = [...(await awaitBuilt(run, blockStep, await postResource(run, blockStep))).ips];
      return undefined;
    }
    const wanted = {
      name: marked(spec.name, ledger.mark),
      publicIps,
      lans: [...otherLans, { id: lan.id, gatewayIps }],
      rules: gatewayRules(spec, publicIps[0], subnet),
      flowLogs: spec.flowLogs,
    };
    const step: Step<NatGateway> = {
      ...subject,
      kind: 'natGateway',
      datacenterId: datacenter,
      tags: [tag],
      get,
      post: (tagged) => tagged.natGateways.create(datacenter, wanted),
      listOurs: async () => (await list()).filter(({ name }) => readMark(name)?.owner === ledger.data.owner),
    };
    return makeCopy(run, step);
  }

  const { winner, labels } = await elect(run, {
    ...subject,
    within: subject.path,
    list,
    get,
    make,
    labels: () => labelsOf(run, datacenter),
  });
  network.labels = labels;
  return winner;
}

/** The label that names the gateway's IP block goes with the datacenter, so each machine keeps a record of its own. */
export async function recordGatewayBlock(
  { ledger }: Run,
  { gateway, labels }: MachineNetwork,
): Promise<void> {
  const id = gateway && readGatewayValue(findLabel(labels, madeKey(gateway))?.value ?? '')?.block;
  if (!id) return;
  await ledger.include({
    kind: 'gatewayIpBlock',
    origin: 'borrowed',
    state: 'present',
    id,
    name: unmarked(gateway.name),
    note: "the gateway's label records it",
  });
}

export async function joinGateway(
  run: Run,
  plan: Plan,
  network: MachineNetwork,
  layout: GatewayLayout,
  machineIp: string,
): Promise<void> {
  const spec = plan.spec.gateway;
  const { id } = spec;
  const subnet = subnetOf(machineIp, layout.lan.ipv4CidrBlock);
  const gateway = id
    ? await readGateway(run, network, id)
    : await electGateway(run, plan, network, layout, subnet);
  if (!gateway) throw new Error(`NAT gateway ${id} no longer exists`);
  network.gateway = gateway;
  await recordJoined(run, network, gateway, id !== undefined);
  const rules = gatewayRules(spec, gateway.publicIps[0] ?? '', subnet).filter(
    ({ sourceSubnet, publicIp }) => contains(sourceSubnet, machineIp) && gateway.publicIps.includes(publicIp),
  );
  await connectLan(run, network, gateway, { ...layout, machineIp, rules });
}
