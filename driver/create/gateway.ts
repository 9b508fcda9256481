/** The NAT gateway of a private LAN. It comes after the server, so that it is never seen unused and closed. */
import { BlockList } from 'node:net';
import type { Lan, NatGateway, NatLan, NewNatGateway } from '../../cloud-client/index.ts';
import type { Plan } from '../check/check.ts';
import { linkKey } from '../ledger/labels.ts';
import { marked, readMark } from '../ledger/marks.ts';
import { putLabel } from '../network/labelling.ts';
import { asGateway, type Candidate } from '../network/shared.ts';
import type { GatewaySpec } from '../options/gateway.ts';
import { repeatable } from '../run/cloud-errors.ts';
import type { Run } from '../run/run.ts';
import { ipBlockStep } from './address.ts';
import { elect } from './election.ts';
import { labelsOf, makeCopy, readGateway, recordJoined, type Site } from './network.ts';
import { begin, finish, type Step, VanishedError } from './step.ts';

/** The address that the Go driver's users route through. */
const defaultGatewayIp = '10.0.0.1';

/**
 * A template cannot know which id a LAN that is yet to be made will get, so when ours is not listed it takes
 * the first entry whose LAN does not exist.
 */
async function gatewayLans(run: Run, spec: GatewaySpec, site: Site, own: Lan): Promise<NatLan[]> {
  if (spec.lans.length === 0) return [{ id: own.id, gatewayIps: [defaultGatewayIp] }];
  const existing = new Set([own.id, ...(await run.cloud.lans.list(site.datacenter.id)).map(({ id }) => id)]);
  const lans = spec.lans.filter(({ id }) => existing.has(id));
  const missing = spec.lans.filter(({ id }) => !existing.has(id));
  if (!lans.some(({ id }) => id === own.id))
    lans.push({ id: own.id, gatewayIps: missing.shift()?.gatewayIps ?? [] });
  for (const { id } of missing)
    run.say(`Warning: there is no LAN ${id}, so the NAT gateway is not joined to it`);
  return lans;
}

function gatewayRules(
  spec: GatewaySpec,
  publicIp: string,
  own: Lan,
  machineIp: string,
): NewNatGateway['rules'] {
  const subnet24 = `${machineIp.replace(/\.\d+$/, '.0')}/24`;
  // The LAN's block covers every machine that DHCP serves. A fixed address may lie outside it.
  const inBlock = own.ipv4CidrBlock && sharesPrefix(machineIp, own.ipv4CidrBlock);
  const sourceSubnet = (inBlock && own.ipv4CidrBlock) || subnet24;
  const outbound = { name: 'Outbound', type: 'SNAT', protocol: 'ALL', publicIp, sourceSubnet };
  return [
    ...(spec.defaultRule ? [outbound] : []),
    ...spec.rules.map((rule) => ({
      ...rule,
      publicIp: rule.publicIp || publicIp,
      sourceSubnet: rule.sourceSubnet || sourceSubnet,
    })),
  ];
}

function sharesPrefix(address: string, block: string): boolean {
  const [network = '', bits] = block.split('/');
  const list = new BlockList();
  list.addSubnet(network, Number(bits));
  return list.check(address);
}

async function electGateway(
  run: Run,
  plan: Plan,
  site: Site,
  own: Lan,
  machineIp: string,
): Promise<Candidate<NatGateway>> {
  const { cloud, ledger } = run;
  const spec = plan.spec.gateway;
  const datacenter = site.datacenter.id;
  const contest = { name: spec.name, path: `/datacenters/${datacenter}/natgateways`, expectedMs: 6000 };
  const list = async (): Promise<Candidate<NatGateway>[]> =>
    (await cloud.natGateways.list(datacenter)).map(asGateway);
  const get = (id: string): Promise<Candidate<NatGateway> | undefined> => readGateway(run, site, id);
  let reserved: string[] = [];

  async function make(tag: string): Promise<{ built: Promise<NatGateway> } | undefined> {
    if (!spec.create) throw new Error(`NAT gateway ${spec.name} no longer exists`);
    const publicIps = spec.publicIps.length > 0 ? spec.publicIps : reserved.splice(0);
    if (publicIps[0] === undefined) {
      const blockStep = ipBlockStep(run, plan, 'gatewayIpBlock');
      reserved = [...(await finish(run, blockStep, await begin(run, blockStep))).ips];
      return undefined;
    }
    const wanted = {
      name: marked(spec.name, ledger.mark),
      publicIps,
      lans: await gatewayLans(run, spec, site, own),
      rules: gatewayRules(spec, publicIps[0], own, machineIp),
      flowLogs: spec.flowLogs,
    };
    const step: Step<NatGateway> = {
      ...contest,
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
    ...contest,
    within: contest.path,
    list,
    get,
    make,
    labels: () => labelsOf(run, datacenter),
  });
  site.labels = labels;
  return winner;
}

/** The API replaces the whole list of LANs, so a machine of another LAN can undo our change; hence the loop. */
async function link(run: Run, site: Site, found: NatGateway, own: Lan): Promise<void> {
  const { cloud, ledger } = run;
  const datacenterId = site.datacenter.id;
  const key = linkKey(own.id, found.id);
  const read = async (): Promise<NatGateway> => {
    const live = await readGateway(run, site, found.id);
    if (!live) throw new VanishedError(asGateway(found));
    return live;
  };
  const isLinked = ({ lans }: NatGateway): boolean => lans.some(({ id }) => id === own.id);
  // While it is busy, a leaver's request may be about to take our LAN off it.
  let gateway = found;
  for (let round = 0; gateway.state === 'BUSY'; round++) {
    await run.pause(round);
    gateway = await read();
  }
  if (isLinked(gateway)) return;
  run.say(`Joining LAN ${own.id} to NAT gateway ${gateway.name}`);
  const note = `joins LAN ${own.id} to NAT gateway ${gateway.id}`;
  const entry = await ledger.include({
    kind: 'natLink',
    origin: 'created',
    state: 'pending',
    id: key,
    name: gateway.name,
    datacenterId,
    note,
  });
  await putLabel(run, datacenterId, key, ledger.data.owner, `records that the driver ${note}`);
  const joinOnce = async (): Promise<boolean> => {
    const live = await read();
    if (live.state === 'BUSY' || isLinked(live)) return live.state !== 'BUSY';
    const lans = [...live.lans, { id: own.id, gatewayIps: [] }];
    await cloud.requests.wait(await cloud.natGateways.update(datacenterId, live.id, { lans }));
    return false;
  };
  for (let round = 0; !(await repeatable(joinOnce)); round++) await run.pause(round);
  await ledger.update(entry, { state: 'present' });
}

export async function joinGateway(
  run: Run,
  plan: Plan,
  site: Site,
  own: Lan,
  machineIp: string,
): Promise<void> {
  const { id } = plan.spec.gateway;
  const gateway = id ? await readGateway(run, site, id) : await electGateway(run, plan, site, own, machineIp);
  if (!gateway) throw new Error(`NAT gateway ${id} no longer exists`);
  site.gateway = gateway;
  await recordJoined(run, site, gateway, id !== undefined);
  await link(run, site, gateway, own);
}
