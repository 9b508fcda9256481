/** One reading of the nodes' servers, with one list for each datacenter. */
import { type Cloud, datacenterId, type Server, serverId } from '../../../cloud-client/index.ts';
import { despite, powerState, ServerGoneError, serverMark } from '../../../driver/internal.ts';
import { monotonicNow } from '../../../support/clock.ts';
import { type Context, connect, openMachine } from '../context.ts';
import { configText, isBuilt, type Node, type ServerReading } from '../state/node.ts';
import type { Pool } from '../state/pool.ts';
import type { NodeRecord } from '../store/records.ts';

interface CheckedNode {
  pool: Pool;
  node: Node;
  /** As it was when the reading began. */
  record: NodeRecord;
}

export interface ServersRead {
  /** Why a pool's servers could not all be read. */
  errors: Map<Pool, unknown>;
  /** The owner ids of listed servers that bear a pool's mark and are no node. */
  unknownOwners: string[];
  calls: number;
}

/** Of a datacenter's missing servers, this many are also asked for by id. Each is, before its node is deleted. */
const mostAskedById = 3;
/** A page of 1,000 servers, with their disks and NICs, would take as much memory as all the pools. */
const pageSize = 250;

/** Rejects unless the API says that the server is gone, to a credential that could have seen it. */
export async function confirmGone(context: Context, node: Node, signal: AbortSignal): Promise<void> {
  try {
    await openMachine(context, node).state({ signal });
  } catch (error) {
    if (error instanceof ServerGoneError) return;
    throw error;
  }
  throw new Error(`the API lists no server for ${node.record.name}, yet has one under its id`);
}

/** A list alone is weak evidence that a server is gone, so two other replies must agree with it. */
async function corroborate(
  context: Context,
  cloud: Cloud,
  missing: CheckedNode[],
  signal: AbortSignal,
): Promise<void> {
  const [first] = missing;
  if (!first) return;
  const datacenter = datacenterId.parse(configText(first.node, 'DatacenterId'));
  const volumes = (await despite(['absent'], cloud.volumes.list(datacenter))) ?? [];
  const attachedTo = new Set<string | undefined>(volumes.map(({ bootServer }) => bootServer));
  const doubted = missing.find(({ record }) => attachedTo.has(record.serverId));
  if (doubted)
    throw new Error(`the API lists no server for ${doubted.record.name}, yet a disk is attached to it`);
  for (const { node } of missing.slice(0, mostAskedById)) await confirmGone(context, node, signal);
}

function readingOf(
  server: Server | undefined,
  before: ServerReading | undefined,
  now: number,
): ServerReading {
  if (server) {
    const addresses = Object.fromEntries(
      server.nics.flatMap(({ lan, ips: [ip] }) => (lan && ip ? [[lan, ip]] : [])),
    );
    return {
      found: true,
      cores: server.cores,
      ramMb: server.ram,
      cpuFamily: server.cpuFamily,
      zone: server.availabilityZone,
      addresses,
    };
  }
  const { readings, firstAt } = before?.found === false ? before : { readings: 0, firstAt: now };
  return { found: false, readings: readings + 1, firstAt, forMs: now - firstAt };
}

function applyReading({ pool, node, record }: CheckedNode, server: Server | undefined, now: number): void {
  const reading = readingOf(server, node.server, now);
  if (JSON.stringify(reading) !== JSON.stringify(node.server)) pool.update(node, { server: reading });
  // If a job has changed the node since the reading began, the reading's power state may be out of date.
  if (!server || node.record.state !== record.state || node.job?.kind === 'power') return;
  const power = powerState(server);
  const isOff = power === 'Stopped' || power === 'Error';
  const wasStarted = power === 'Running' && record.state === 'stopped';
  const wasStopped = isOff && (record.state === 'running' || record.state === 'joining');
  if (!wasStarted && !wasStopped) return;
  pool.note(node, { state: wasStopped ? 'stopped' : record.awaitsJoin ? 'joining' : 'running' });
  const detail = `its server is ${wasStopped ? 'stopped' : 'running'}, which the pool did not ask for`;
  pool.tell({ action: 'notice', node: record.name, detail }, 'warn');
}

function byDatacenter(pools: Pool[]): CheckedNode[][] {
  const groups = new Map<string, CheckedNode[]>();
  for (const pool of pools) {
    for (const node of pool.nodes.filter((other) => isBuilt(other) && other.record.serverId)) {
      const key = ['Endpoint', 'ContractNumber', 'DatacenterId']
        .map((field) => configText(node, field))
        .join(' ');
      const group = groups.get(key) ?? [];
      group.push({ pool, node, record: node.record });
      groups.set(key, group);
    }
  }
  return [...groups.values()];
}

export async function readServers(
  context: Context,
  pools: Pool[],
  signal: AbortSignal,
): Promise<ServersRead> {
  const result: ServersRead = { errors: new Map(), unknownOwners: [], calls: 0 };

  async function readDatacenter(checked: CheckedNode[]): Promise<void> {
    const [first] = checked;
    if (!first) return;
    // A machine stays in the account where it was made, whatever the environment says later.
    const [endpoint = '', contractNumber = ''] = ['Endpoint', 'ContractNumber'].map((key) =>
      configText(first.node, key),
    );
    const cloud = (await connect(context, { endpoint, contractNumber })).with({ signal });
    const datacenter = datacenterId.parse(configText(first.node, 'DatacenterId'));
    const servers = (await despite(['absent'], cloud.servers.list(datacenter, { pageSize }))) ?? [];
    result.calls += 1 + servers.length / pageSize;
    const byId = new Map<string | undefined, Server>(servers.map((server) => [server.id, server]));
    const stillBuilt = checked.filter(({ node }) => isBuilt(node));
    // A list may lag behind a server that has only just been built.
    const unlisted = stillBuilt.filter(({ node, record }) => !node.server && !byId.has(record.serverId));
    for (const { record } of unlisted.slice(0, mostAskedById)) {
      const server = await despite(
        ['absent'],
        cloud.servers.get(datacenter, serverId.parse(record.serverId)),
      );
      if (server) byId.set(server.id, server);
    }
    await corroborate(
      context,
      cloud,
      stillBuilt.filter(({ record }) => !byId.has(record.serverId)),
      signal,
    );
    const now = monotonicNow(context.runtime.clock);
    for (const one of stillBuilt) applyReading(one, byId.get(one.record.serverId), now);
    for (const mark of servers.filter(({ id }) => !context.index.has(id)).map(serverMark))
      if (mark?.pool && !context.index.has(mark.owner)) result.unknownOwners.push(mark.owner);
  }

  function fail(checked: CheckedNode[], error: unknown): void {
    for (const { pool, node } of checked) {
      result.errors.set(pool, error);
      // The count of readings in a row starts again.
      if (node.server?.found === false) pool.update(node, { server: undefined });
    }
  }

  const groups = byDatacenter(pools);
  await Promise.all(
    groups.map((checked) => readDatacenter(checked).catch((error: unknown) => fail(checked, error))),
  );
  const checkedPools = new Set(groups.flat().map(({ pool }) => pool));
  const empty = pools.filter((pool) => !checkedPools.has(pool));
  if (empty.length === 0) return result;
  // A pool without servers still has to notice that its credential no longer works.
  result.calls++;
  try {
    await (await connect(context)).with({ signal }).datacenters.list();
  } catch (error) {
    for (const pool of empty) result.errors.set(pool, error);
  }
  return result;
}
