/** Reads the nodes' servers, with one list for each datacenter. */
import { type Cloud, datacenterId, type Server, serverId } from '../../../cloud-client/index.ts';
import { ignoreErrors, Machine, powerState, ServerGoneError, serverMark } from '../../../driver/internal.ts';
import { messageOf } from '../../../support/errors.ts';
import type { ServerSeen } from '../model/messages.ts';
import { machineOf, type Node, powerOf } from '../model/node.ts';
import type { Place } from '../model/targets.ts';
import { type CloudContext, connect } from './context.ts';

export interface DatacenterReading {
  /** By owner id. */
  servers: Map<string, ServerSeen>;
  /** The owner ids in the pools' marks on the other servers there. */
  otherOwners: string[];
  calls: number;
}

/** Of a datacenter's missing servers, this many are also asked for by id. Each is, before its node is deleted. */
const mostAskedById = 3;
/** A page of 1,000 servers, with their disks and NICs, would take as much memory as all the pools. */
const pageSize = 250;

export function openMachine({ runtime }: CloudContext, node: Node, say = runtime.say): Machine {
  return Machine.fromConfig(JSON.parse(machineOf(node)?.config ?? 'null'), { ...runtime, say });
}

/** Rejects unless the API says that the server is gone, to a credential that could have seen it. */
export async function confirmGone(context: CloudContext, node: Node, signal: AbortSignal): Promise<void> {
  try {
    await openMachine(context, node).state({ signal });
  } catch (error) {
    if (error instanceof ServerGoneError) return;
    throw error;
  }
  throw new Error(`the API lists no server for ${node.name}, yet has one under its id`);
}

export async function confirmRunning(context: CloudContext, node: Node, signal: AbortSignal): Promise<void> {
  const state = await openMachine(context, node)
    .state({ signal })
    .catch((error: unknown) => {
      throw new Error(`cannot check that ${node.name} still works: ${messageOf(error)}`, { cause: error });
    });
  if (state === 'Stopped' || state === 'Error')
    throw new Error(`${node.name}, which is to stay, is not running`);
}

/** A list alone is weak evidence that a server is gone, so the disks must agree with it. */
async function requireNoDisk(cloud: Cloud, place: Place, missing: Node[]): Promise<void> {
  const volumes =
    (await ignoreErrors(['absent'], cloud.volumes.list(datacenterId.parse(place.datacenter)))) ?? [];
  const attachedTo = new Set<string | undefined>(volumes.map(({ bootServer }) => bootServer));
  const doubted = missing.find((node) => attachedTo.has(node.serverId));
  if (doubted) throw new Error(`the API lists no server for ${doubted.name}, yet a disk is attached to it`);
}

function describe(node: Node, server: Server | undefined): ServerSeen {
  if (!server) return { server: 'missing' };
  const { cores, ram: ramMb, cpuFamily, availabilityZone: zone, nics } = server;
  const addresses = Object.fromEntries(nics.flatMap(({ lan, ips: [ip] }) => (lan && ip ? [[lan, ip]] : [])));
  const state = powerState(server);
  return {
    server: { found: true, cores, ramMb, cpuFamily, zone, addresses },
    power: state === 'Running' ? 'on' : state === 'Stopped' || state === 'Error' ? 'off' : undefined,
    powerBefore: powerOf(node),
  };
}

/** `isStillBuilt` tells the nodes whose delete has begun meanwhile, and whose servers may rightly be missing. */
export async function readDatacenter(
  context: CloudContext,
  place: Place,
  nodes: Node[],
  isStillBuilt: (node: Node) => boolean,
  signal: AbortSignal,
): Promise<DatacenterReading> {
  // A machine stays in the account where it was made, whatever the environment says later.
  const { endpoint, contractNumber } = place;
  const cloud = (await connect(context, { endpoint, contractNumber })).with({ signal });
  const datacenter = datacenterId.parse(place.datacenter);
  const listed = (await ignoreErrors(['absent'], cloud.servers.list(datacenter, { pageSize }))) ?? [];
  const byId = new Map<string | undefined, Server>(listed.map((server) => [server.id, server]));
  const built = nodes.filter(isStillBuilt);
  // A list may lag behind a server that has only just been built.
  for (const node of built.filter((one) => !one.server && !byId.has(one.serverId)).slice(0, mostAskedById)) {
    const server = await cloud.servers.get(datacenter, serverId.parse(node.serverId));
    if (server) byId.set(server.id, server);
  }
  const missing = built.filter((node) => !byId.has(node.serverId));
  if (missing.length > 0) await requireNoDisk(cloud, place, missing);
  for (const node of missing.slice(0, mostAskedById)) await confirmGone(context, node, signal);

  const ours = new Set(nodes.map((node) => node.serverId));
  const marks = listed.filter(({ id }) => !ours.has(id)).map(serverMark);
  return {
    servers: new Map(built.map((node) => [node.owner, describe(node, byId.get(node.serverId))])),
    otherOwners: marks.flatMap((mark) => (mark?.pool ? mark.owner : [])),
    calls: 1 + listed.length / pageSize,
  };
}
