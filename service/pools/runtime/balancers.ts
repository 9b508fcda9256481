/** Paces the syncs of the load balancers. One runs in a datacenter at a time, and serves all its pools. */
import { hasKind } from '../../../cloud-client/index.ts';
import { monotonicNow } from '../../../support/clock.ts';
import { messageOf } from '../../../support/errors.ts';
import { sharingRuns } from '../../../support/promises.ts';
import { type SyncedPool, syncPlace } from '../balancers/sync.ts';
import { lacksReading, maySync, usesBalancers, wantedTargets } from '../core/index.ts';
import { departureOf, isPending } from '../model/node.ts';
import { retryDelayMs } from '../model/policy.ts';
import type { PoolState } from '../model/pool.ts';
import { keyOf, type Place } from '../model/targets.ts';
import type { Context } from './context.ts';
import type { PoolRunner } from './runner.ts';
import { createTimer } from './timer.ts';

const idleRoundMs = 60_000;
/** With many datacenters the idle rounds are further apart, to stay at five calls a minute. */
const msPerDatacenter = 12_000;
/** Changes gather for this long between two syncs. A sync may list the servers, so large pools wait longer. */
const gap = { ms: 2000, msPerNode: 10 };

/**
 * A reading lists all servers of the datacenter. While a large pool only grows, its newest nodes wait some seconds for
 * the next one. A node that leaves must not, since its target may be known only by its address.
 */
export function usableReadingAgeMs(pools: Pick<PoolState, 'record' | 'nodes'>[]): number {
  const nodes = pools.flatMap((pool) => pool.nodes);
  const onlyGrows =
    nodes.some(isPending) && !nodes.some(departureOf) && pools.every(({ record }) => record.power === 'on');
  return onlyGrows ? Math.floor(nodes.length / 100) * 5000 : 0;
}

/** Resolves with whether any pool has a problem. `unread` are the pools whose servers had to be read first. */
async function serve(
  context: Context,
  place: Place,
  pools: PoolRunner[],
  unread: PoolRunner[],
): Promise<boolean> {
  const served = pools.map((pool): SyncedPool & { pool: PoolRunner; changes: number } => ({
    pool,
    changes: pool.state.syncs[keyOf(place)]?.changes ?? 0,
    problems: [],
    wanted: () => wantedTargets(pool.state, place),
    isFresh: () => pool.state.freshness.cloud,
    record: (ruleId, memberships) => pool.send({ type: 'targets recorded', ruleId, memberships }),
  }));
  const failure = await syncPlace(context, place, served).catch((error: unknown) => error);
  // An account that may not see load balancers has written no targets that the record does not know.
  const isDenied = hasKind(failure, 'forbidden');
  for (const { pool, changes, problems } of served) {
    if (failure && (!isDenied || usesBalancers(pool.state)))
      problems.push(`cannot read the load balancers: ${messageOf(failure)}`);
    const lacksAddresses = unread.includes(pool) && pool.state.cloud.error !== undefined;
    const isUnsearched = !isDenied && (failure !== undefined || lacksAddresses);
    pool.notify({ type: 'targets synced', place, changes, problems, isUnsearched });
  }
  return served.some(({ problems }) => problems.length > 0);
}

function syncsIn(context: Context, place: Place): () => Promise<void> {
  const { clock } = context.runtime;
  const poolsThere = (): PoolRunner[] => context.pools().filter(({ state }) => state.syncs[keyOf(place)]);
  const timer = createTimer(context, () => void sync());
  let endedAt = Number.NEGATIVE_INFINITY;
  let failures = 0;

  async function run(): Promise<void> {
    timer.set(undefined);
    const nodes = poolsThere().reduce((sum, { state }) => sum + state.nodes.length, 0);
    await clock.sleep(
      Math.max(0, endedAt + gap.ms + nodes * gap.msPerNode - monotonicNow(clock)),
      context.halt,
    );
    const unread = poolsThere().filter(({ state }) => state.nodes.some(lacksReading));
    if (unread.length > 0)
      await context.readings.read(unread, usableReadingAgeMs(unread.map(({ state }) => state)));
    const served = poolsThere().filter(({ state }) => maySync(state));
    failures = served.length > 0 && (await serve(context, place, served, unread)) ? failures + 1 : 0;
    endedAt = monotonicNow(clock);
    // It tries again after a failure, and otherwise looks for changes that others have made.
    const places = new Set(context.pools().flatMap(({ state }) => Object.keys(state.syncs)));
    const idleMs = Math.max(idleRoundMs, places.size * msPerDatacenter);
    if (places.has(keyOf(place)))
      timer.set(endedAt + (failures > 0 ? Math.min(idleMs, retryDelayMs(failures)) : idleMs));
  }

  const sync = sharingRuns(() => context.inBackground(run()));
  return sync;
}

/** The function resolves after a sync that began after the call. */
export function createBalancers(context: Context): (place: Place) => Promise<void> {
  const syncs = new Map<string, () => Promise<void>>();
  return (place) => {
    const sync = syncs.get(keyOf(place)) ?? syncsIn(context, place);
    syncs.set(keyOf(place), sync);
    return sync();
  };
}
