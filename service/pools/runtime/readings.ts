/** Keeps the pools' readings of the cloud fresh: in the background, and whenever a decision needs it. */
import { monotonicNow } from '../../../support/clock.ts';
import { withDeadline } from '../../../support/deadline.ts';
import { messageOf } from '../../../support/errors.ts';
import { sharingRuns } from '../../../support/promises.ts';
import { connect } from '../machines/context.ts';
import { readDatacenter } from '../machines/servers.ts';
import type { ServerSeen } from '../model/messages.ts';
import { isBuilt, type Node } from '../model/node.ts';
import { timestamp } from '../model/pool.ts';
import { keyOf, type Place } from '../model/targets.ts';
import { readCluster } from './cluster.ts';
import type { Context, Readings } from './context.ts';
import type { MarkSearch } from './marks.ts';
import { nowOf, type PoolRunner } from './runner.ts';

const roundMs = 30_000;
/** The time between rounds while a server is missing, or the cloud cannot be read. */
const hurriedRoundMs = 15_000;
/** With many datacenters the rounds are further apart, to stay near twenty calls a minute. */
const msPerCall = 3000;
/** A reading stays fresh until this long after the next was due. */
const graceMs = 60_000;
/** The shortest time between two readings, however many requests and deletes ask for one. */
const leastGapMs = 1000;
const readingLimitMs = 2 * 60_000;
const searchEveryMs = 60 * 60_000;
const never = Number.NEGATIVE_INFINITY;

interface Datacenter {
  place: Place;
  pools: Set<PoolRunner>;
  nodes: Node[];
}

function byDatacenter(pools: PoolRunner[]): Datacenter[] {
  const groups = new Map<string, Datacenter>();
  for (const pool of pools) {
    for (const node of pool.state.nodes.filter(isBuilt)) {
      const { place } = node.phase.machine;
      if (!place || !node.serverId) continue;
      const group = groups.get(keyOf(place)) ?? { place, pools: new Set(), nodes: [] };
      groups.set(keyOf(place), group);
      group.pools.add(pool);
      group.nodes.push(node);
    }
  }
  return [...groups.values()];
}

/** Resolves with why a pool's servers could not all be read. */
async function readServers(
  context: Context,
  marks: MarkSearch,
  pools: PoolRunner[],
  signal: AbortSignal,
): Promise<{ errors: Map<PoolRunner, unknown>; calls: number }> {
  const errors = new Map<PoolRunner, unknown>();
  const isStillBuilt = ({ owner }: Node): boolean => {
    const node = context.nodeById(owner);
    return node !== undefined && isBuilt(node);
  };
  let calls = 0;
  async function read({ place, pools: there, nodes }: Datacenter): Promise<void> {
    let servers: Map<string, ServerSeen>;
    try {
      const reading = await readDatacenter(context, place, nodes, isStillBuilt, signal);
      ({ servers } = reading);
      calls += reading.calls;
      marks.noteOwners(reading.otherOwners);
    } catch (error) {
      servers = new Map(nodes.map(({ owner }) => [owner, { server: 'unreadable' }]));
      for (const pool of there) errors.set(pool, error);
    }
    for (const pool of there) pool.notify({ type: 'servers seen', servers });
  }
  const datacenters = byDatacenter(pools);
  await Promise.all(datacenters.map(read));
  // A pool without servers still has to notice that its credential no longer works.
  const empty = pools.filter((pool) => !datacenters.some((one) => one.pools.has(pool)));
  try {
    if (empty.length > 0) await (await connect(context)).with({ signal }).datacenters.list();
  } catch (error) {
    for (const pool of empty) errors.set(pool, error);
  }
  return { errors, calls: calls + Math.sign(empty.length) };
}

/** `watch` runs until the engine stops. */
export function createReadings(context: Context, marks: MarkSearch): Readings & { watch(): Promise<void> } {
  const { runtime, halt, logger, pools } = context;
  const { clock } = runtime;
  const now = (): number => monotonicNow(clock);
  const requested = new Set<PoolRunner>();
  const readAt = new WeakMap<PoolRunner, number>();
  let lastEndedAt = never;
  let pacedMs = 0;

  const readRequested = sharingRuns(async () => {
    if (now() < lastEndedAt + leastGapMs) await clock.sleep(lastEndedAt + leastGapMs - now(), halt);
    const due = [...requested];
    requested.clear();
    const began = nowOf(context);
    const deadline = { clock, ms: readingLimitMs, what: 'reading the servers', signal: halt };
    const { errors, calls } = await withDeadline(deadline, (signal) =>
      readServers(context, marks, due, signal),
    );
    halt.throwIfAborted();
    lastEndedAt = now();
    if (due.length === pools().length) pacedMs = calls * msPerCall;
    const freshUntil = now() + Math.max(roundMs, pacedMs) + graceMs;
    const told = due.map((pool) => {
      const error = errors.has(pool) ? messageOf(errors.get(pool)) : undefined;
      readAt.set(pool, error ? never : began.monotonic);
      if (!error) return pool.send({ type: 'cloud read', checkedAt: timestamp(began), freshUntil });
      logger.warn({ pool: pool.name, error }, 'cannot check nodes');
      return pool.send({ type: 'cloud unreadable', error });
    });
    await Promise.all(told);
  });

  async function readOld(wanted: PoolRunner[], maxAgeMs: number): Promise<void> {
    const old = wanted.filter((pool) => maxAgeMs === 0 || now() - (readAt.get(pool) ?? never) > maxAgeMs);
    for (const pool of old) requested.add(pool);
    if (old.length > 0) await readRequested();
  }

  const readClusterOnce = sharingRuns(() => readCluster(context));

  return {
    searchForMarks: marks.search,
    async read(wanted, maxAgeMs = 0) {
      await readOld(wanted, maxAgeMs);
      await readClusterOnce();
    },
    async watch() {
      for (;;) {
        await marks.search(searchEveryMs).catch((error: unknown) => {
          if (!halt.aborted) logger.warn({ error: messageOf(error) }, "cannot search for the pools' marks");
        });
        // The cluster's Nodes are followed by a watch, so a round need not ask for them.
        await readOld(pools(), leastGapMs * 5);
        const isHurried = pools().some(
          ({ state: { strays, cloud, nodes } }) =>
            !strays || cloud.error || nodes.some(({ server }) => server?.found === false),
        );
        await clock.sleep(Math.max(isHurried ? hurriedRoundMs : roundMs, pacedMs), halt);
      }
    },
  };
}
