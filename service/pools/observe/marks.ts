/** Searches the account for what bears a pool's mark and is no node of this store. */
import { type Cloud, datacenterId, serverId } from '../../../cloud-client/index.ts';
import {
  configFromMarks,
  defaultOptions,
  type Holding,
  identify,
  installationIdLength,
  type LedgerData,
  ledgerFromMarks,
  poolNameOf,
  powerState,
  randomId,
  resolveAccess,
} from '../../../driver/internal.ts';
import { monotonicNow } from '../../../support/clock.ts';
import type { Context } from '../context.ts';
import type { Stray } from '../state/view.ts';
import { recordFromLedger } from '../store/load.ts';

/** How long the cloud's lists are allowed to go on showing a node that was removed. */
const lingerMs = 10 * 60_000;

/** What the config must keep for the ledger to stand in for it. */
const builtKeys = [
  'IPAddress',
  'DatacenterId',
  'LanId',
  'NatId',
  'ServerId',
  'VolumeId',
  'NicId',
  'IpBlockId',
] as const;

export function isRecentlyGone({ recentlyGone, runtime }: Context, owner: string): boolean {
  return monotonicNow(runtime.clock) - (recentlyGone.get(owner) ?? Number.NEGATIVE_INFINITY) < lingerMs;
}

/** What the marks say of a machine, as a config and a ledger. The ledger has `built` once the server has a power state. */
export function drawnFromMarks(
  context: Context,
  holding: Holding,
  account: LedgerData['account'],
  contractNumber = '',
): { config: object; ledger: LedgerData } {
  const ledger = ledgerFromMarks(holding, account);
  const config = configFromMarks(holding, ledger, context.machinesPath, {
    endpoint: account.endpoint,
    contractNumber,
  });
  if (holding.removingSince !== undefined) ledger.phase = 'removing';
  else if (holding.servers[0]?.server.vmState)
    ledger.built = Object.fromEntries(builtKeys.map((key) => [key, config[key]]));
  return { config: { ...config, ServerId: '' }, ledger };
}

function strayFrom(
  pool: string,
  { mark, servers }: Holding,
  { config, ledger }: ReturnType<typeof drawnFromMarks>,
): Omit<Stray, 'isOwn'> {
  const server = servers[0]?.server;
  const record = recordFromLedger(pool, ledger, config);
  const isStopped = server && record.state === 'running' && powerState(server) === 'Stopped';
  const zone = server?.availabilityZone.startsWith('ZONE') ? server.availabilityZone : undefined;
  return {
    record: { ...record, state: isStopped ? 'stopped' : record.state, zone },
    mark,
    hasServer: server !== undefined,
  };
}

/** A list may lag. Taking back a server that is gone would raise the pool's target for nothing. */
async function isStillThere(cloud: Cloud, { record }: Stray): Promise<boolean> {
  if (!record.serverId) return true;
  const datacenter = datacenterId.parse(record.config?.DatacenterId);
  return (await cloud.servers.get(datacenter, serverId.parse(record.serverId))) !== undefined;
}

/** `listsLag` says that a listed server was gone. Its disks and address may be left, which only a later search shows. */
export async function findStrays(
  context: Context,
  holdings: Map<string, Holding>,
  signal: AbortSignal,
): Promise<{ strays: Stray[]; listsLag: boolean }> {
  const { runtime, index, passive, recentlyGone } = context;
  for (const owner of recentlyGone.keys()) if (!isRecentlyGone(context, owner)) recentlyGone.delete(owner);
  const access = await resolveAccess(defaultOptions, runtime.env, runtime.wording);
  const cloud = runtime.connect(access).with({ signal });
  const unknown = [...holdings.values()].flatMap((holding) => {
    const { owner, pool: poolId } = holding.mark;
    const pool = poolId && poolNameOf(holding.name);
    return pool && !index.has(owner) && !isRecentlyGone(context, owner) ? { pool, holding } : [];
  });
  if (unknown.length === 0) return { strays: [], listsLag: false };

  const account = { endpoint: access.endpoint, ...(await identify(cloud)) };
  const installation = await runtime.ledgers.installation(randomId(runtime.random, installationIdLength));
  // A command that only reads runs beside the store's writer, whose newest nodes it has not loaded.
  const newer = new Set(passive ? await runtime.ledgers.owners() : []);
  const strays = unknown
    .filter(({ holding }) => !newer.has(holding.mark.owner))
    .map(({ pool, holding }) => ({
      ...strayFrom(pool, holding, drawnFromMarks(context, holding, account, access.contractNumber)),
      isOwn: holding.mark.installation === installation,
    }));
  const confirmed = await Promise.all(strays.map((stray) => !stray.isOwn || isStillThere(cloud, stray)));
  return { strays: strays.filter((_, at) => confirmed[at]), listsLag: confirmed.includes(false) };
}
