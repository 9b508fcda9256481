/** The server, posted in one request with its volumes and NICs, and what is set on it afterwards. */

import { type NewServer, type Nic, type Server, serverId } from '../../cloud-client/index.ts';
import { monotonicNow } from '../../support/clock.ts';
import { TimeoutError } from '../../support/deadline.ts';
import type { Plan } from '../check/check.ts';
import { type Mark, marked, readMark, serverMark } from '../ledger/marks.ts';
import { repeatable } from '../run/cloud-errors.ts';
import { joinsTag } from '../run/request-log.ts';
import type { Run } from '../run/run.ts';
import type { MachineNetwork } from './network.ts';
import { type Posted, type Step, VanishedError } from './step.ts';

export interface Placement {
  zone: string;
  cpuFamily: string;
}

/** What the server needs beyond the plan. */
interface ServerInputs extends Placement {
  ips: string[];
  publicKey: string;
  gatewayIps: string[];
}

/** Every zone of the first family, then of the next. */
export function placements({ spec, cpuFamilies }: Plan): Placement[] {
  return cpuFamilies.flatMap((cpuFamily) => spec.server.zones.map((zone) => ({ zone, cpuFamily })));
}

const nicName = (machine: string, index: number, mark: Mark): string =>
  marked(index === 0 ? machine : `${machine} nic ${index}`, mark);

function newServer(
  plan: Plan,
  network: MachineNetwork,
  mark: Mark,
  { zone, cpuFamily, ips, publicKey, gatewayIps }: ServerInputs,
): NewServer {
  const { name, server, nic } = plan.spec;
  const cube = server.type === 'CUBE';
  const severalDisks = server.additionalDisks.length > 0;
  const size = cube
    ? { templateUuid: plan.template }
    : { cores: server.cores, ram: server.ram, cpuFamily: cpuFamily || undefined, availabilityZone: zone };
  return {
    name,
    type: server.type,
    ...size,
    // A contract without the feature is refused even for `false`.
    nicMultiQueue: server.multiQueue || undefined,
    volumes: [
      {
        name: marked(name, mark),
        ...(cube ? { type: 'DAS' } : { ...server.bootDisk, availabilityZone: server.volumeZone }),
        ...plan.image.source,
        ...plan.guest.bootSettings({ publicKey, gatewayIps, datacenterId: network.datacenter.id }),
        bootOrder: severalDisks ? 'PRIMARY' : undefined,
      },
      ...server.additionalDisks.map((disk, index) => ({
        name: marked(`${name} disk ${index + 1}`, mark),
        ...disk,
        availabilityZone: server.volumeZone,
        licenceType: 'OTHER',
        bootOrder: 'NONE',
      })),
    ],
    nics: network.lans.map(({ id }, index) => ({
      name: nicName(name, index, mark),
      lan: id,
      ...(index === 0
        ? { dhcp: nic.dhcp, ips, firewallRules: nic.firewallRules.length > 0 ? nic.firewallRules : undefined }
        : { dhcp: plan.spec.additionalDhcp[id] ?? true }),
    })),
  };
}

export function serverStep(
  run: Run,
  plan: Plan,
  network: MachineNetwork,
  settings: ServerInputs,
): Step<Server> {
  const { cloud, ledger } = run;
  const datacenter = network.datacenter.id;
  const wanted = newServer(plan, network, ledger.mark, settings);
  return {
    kind: 'server',
    name: plan.spec.name,
    datacenterId: datacenter,
    path: `/datacenters/${datacenter}/servers`,
    tags: network.lans.map(({ id }) => joinsTag(id)),
    expectedMs: 45_000,
    post: (tagged) => tagged.servers.create(datacenter, wanted),
    listOurs: async () =>
      (await cloud.servers.list(datacenter)).filter(
        (server) => serverMark(server)?.owner === ledger.data.owner,
      ),
    get: (id) => cloud.servers.get(datacenter, serverId.parse(id)),
  };
}

/** Volumes are recorded one by one, since they outlive the server and `bootVolume` may be unset. */
export async function recordVolumes(
  { ledger }: Run,
  { entry, reply }: Posted<Server>,
  built?: Server,
): Promise<void> {
  // Every volume in the POST's reply is ours, even without a name. In a later reading, only those with our mark are.
  const ours = (volume: { name: string }): boolean => readMark(volume.name)?.owner === ledger.data.owner;
  const volumes =
    built?.volumes.filter(ours) ?? reply?.volumes.filter((volume) => entry.requestId || ours(volume)) ?? [];
  for (const { id, name, createdDate } of volumes) {
    const { datacenterId, note } = entry;
    const recorded = await ledger.include({
      kind: 'volume',
      origin: 'created',
      state: 'pending',
      id,
      name,
      datacenterId,
      note,
    });
    if (built) await ledger.update(recorded, { state: 'present', name, createdDate });
  }
}

/** In the order of the network's LANs. */
export function nicsOf({ ledger }: Run, network: MachineNetwork, server: Server): Nic[] {
  return network.lans.map((lan, index) => {
    const nic = server.nics.find(({ name }) => name === nicName(ledger.data.machine, index, ledger.mark));
    if (!nic) throw new VanishedError(lan, "has lost the server's NIC");
    return nic;
  });
}

export async function configureServer(
  { cloud }: Run,
  plan: Plan,
  network: MachineNetwork,
  { id }: Server,
): Promise<void> {
  const datacenterId = network.datacenter.id;
  if (plan.securityGroups.length > 0) {
    await repeatable(async () => {
      const request = await cloud.servers.setSecurityGroups(datacenterId, id, plan.securityGroups);
      if (request) await cloud.requests.wait(request);
    });
  }
  for (const { key, value } of plan.spec.server.labels) {
    await cloud.labels.set({ kind: 'server', datacenterId, id }, key, value);
  }
}

export async function waitForNewAddress(
  run: Run,
  network: MachineNetwork,
  server: Server,
  nic: Nic,
  timeoutMs: number,
): Promise<Nic> {
  run.say(`Waiting for the address ${nic.ips[0] ?? ''} to change`);
  const giveUp = monotonicNow(run.clock) + timeoutMs;
  for (let round = 0; monotonicNow(run.clock) < giveUp; round++) {
    await run.pause(round);
    const live = await run.cloud.nics.get(network.datacenter.id, server.id, nic.id);
    if (live?.ips[0] && live.ips[0] !== nic.ips[0]) return live;
  }
  throw new TimeoutError(`the NIC's address did not change within ${timeoutMs / 1000} s`);
}
