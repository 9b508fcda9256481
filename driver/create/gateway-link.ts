/** Connecting the machine's LAN to a gateway that exists: the link, the gateway's address there, and SNAT rules. */
import type { Lan, NatGateway, NatLan, NatRule, RequestId } from '../../cloud-client/index.ts';
import { findLabel, linkKey, linkRuleName, linkRules } from '../ledger/labels.ts';
import { driverEvidence } from '../ledger/proof.ts';
import { putLabel } from '../network/labelling.ts';
import { asGateway } from '../network/shared.ts';
import { contains, withoutPrefix } from '../network/subnet.ts';
import { repeatable } from '../run/cloud-errors.ts';
import type { Run } from '../run/run.ts';
import { labelsOf, type MachineNetwork, readGateway } from './network.ts';
import { VanishedError } from './step.ts';

/** What the machine needs of its gateway. */
export interface Connection {
  lan: Lan;
  machineIp: string;
  /** The addresses that the guest was told to route through, the preferred one first. */
  gatewayIps: string[];
  /** The rules for a LAN that is linked to a gateway of the driver's. */
  rules: NatRule[];
}

const mostWrites = 10;

export const addressesOn = (gateway: NatGateway, lan: Lan): string[] | undefined =>
  gateway.lans.find(({ id }) => id === lan.id)?.gatewayIps;

/** While a gateway is busy, another machine's request may be about to change it. */
async function readWhenIdle(run: Run, network: MachineNetwork, known: NatGateway): Promise<NatGateway> {
  for (let round = 0; ; round++) {
    const live = await readGateway(run, network, known.id);
    if (!live) throw new VanishedError(asGateway(known));
    if (live.state !== 'BUSY') return live;
    await run.pause(round);
  }
}

/**
 * Writes until a fresh reading needs no more. That covers a lost reply, and a machine of another LAN that undoes
 * our change, which it can because the API replaces the whole list of LANs.
 */
async function changeUntilDone(
  run: Run,
  network: MachineNetwork,
  known: NatGateway,
  nextWrite: (live: NatGateway) => Promise<RequestId> | undefined,
): Promise<NatGateway> {
  for (let round = 0; round < mostWrites; round++) {
    const done = await repeatable(async () => {
      const live = await readWhenIdle(run, network, known);
      const request = await nextWrite(live);
      if (!request) return live;
      await run.cloud.requests.wait(request);
      return undefined;
    });
    if (done) return done;
    await run.pause(round);
  }
  throw new Error(`IONOS accepts changes to NAT gateway ${known.id}, but does not keep them`);
}

function setLan(
  run: Run,
  network: MachineNetwork,
  known: NatGateway,
  wanted: NatLan,
  isDone: (live: NatGateway) => boolean,
): Promise<NatGateway> {
  return changeUntilDone(run, network, known, (live) => {
    if (isDone(live)) return undefined;
    const { name, publicIps } = live;
    const present = live.lans.find(({ id }) => id === wanted.id)?.gatewayIps ?? [];
    const lans = [
      ...live.lans.filter(({ id }) => id !== wanted.id),
      { id: wanted.id, gatewayIps: [...present, ...wanted.gatewayIps] },
    ];
    return run.cloud.natGateways.update(network.datacenter.id, live.id, { name, publicIps, lans });
  });
}

/** The label comes first, so that any later removal knows that the link and its rules are the driver's. */
async function link(
  run: Run,
  network: MachineNetwork,
  gateway: NatGateway,
  needs: Connection,
): Promise<NatGateway> {
  const { ledger } = run;
  const { lan, gatewayIps } = needs;
  const datacenterId = network.datacenter.id;
  const key = linkKey(lan.id, gateway.id);
  run.say(`Joining LAN ${lan.id} to NAT gateway ${gateway.name}`);
  const note = `joins LAN ${lan.id} to NAT gateway ${gateway.id}`;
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
  const isLinked = (live: NatGateway): boolean => addressesOn(live, lan) !== undefined;
  const linked = await setLan(run, network, gateway, { id: lan.id, gatewayIps }, isLinked);
  await ledger.update(entry, { state: 'present' });
  return linked;
}

/** A LAN that the gateway was made with has its rules from then, and a person may have changed them on purpose. */
async function addLinkRules(
  run: Run,
  network: MachineNetwork,
  known: NatGateway,
  { lan, machineIp, rules }: Connection,
): Promise<NatGateway> {
  const ofLink = linkRules(known, lan.id);
  if (known.rules.some((rule) => !ofLink.includes(rule) && contains(rule.sourceSubnet, machineIp)))
    return known;
  const labels = (await labelsOf(run, network.datacenter.id)) ?? [];
  if (!findLabel(labels, linkKey(lan.id, known.id))) return known;
  let gateway = known;
  for (const rule of rules) {
    const name = linkRuleName(rule.name, lan.id);
    // The API may store a subnet in another spelling, so it is not compared as text.
    gateway = await changeUntilDone(run, network, gateway, (live) =>
      live.rules.some((present) => present.name === name && contains(present.sourceSubnet, machineIp))
        ? undefined
        : run.cloud.natGateways.addRule(network.datacenter.id, live.id, { ...rule, name }),
    );
  }
  return gateway;
}

/** Someone else's gateway gets the link and nothing more: what may leave through it is its owner's decision. */
export async function connectLan(
  run: Run,
  network: MachineNetwork,
  found: NatGateway,
  needs: Connection,
): Promise<void> {
  const { lan, machineIp } = needs;
  const [preferred] = needs.gatewayIps;
  const hasAddress = (live: NatGateway): boolean =>
    !preferred || (addressesOn(live, lan) ?? []).map(withoutPrefix).includes(withoutPrefix(preferred));

  let gateway = found.state === 'BUSY' ? await readWhenIdle(run, network, found) : found;
  if (!addressesOn(gateway, lan)) gateway = await link(run, network, gateway, needs);
  if (driverEvidence(run.ledger, network.datacenter.id, asGateway(found), network.labels)) {
    if (preferred && !hasAddress(gateway))
      gateway = await setLan(run, network, gateway, { id: lan.id, gatewayIps: [preferred] }, hasAddress);
    gateway = await addLinkRules(run, network, gateway, needs);
  }
  if (!preferred)
    run.say(
      `Warning: IONOS did not say which address NAT gateway ${gateway.name} has on LAN ${lan.id} before the server was made, so the machine must set its own route`,
    );
  if (!hasAddress(gateway))
    run.say(
      `Warning: the machine routes through ${preferred}, which NAT gateway ${gateway.name} does not have`,
    );
  if (!gateway.rules.some(({ sourceSubnet }) => contains(sourceSubnet, machineIp)))
    run.say(
      `Warning: no rule of NAT gateway ${gateway.name} covers ${machineIp}, so nothing from it gets out`,
    );
}
