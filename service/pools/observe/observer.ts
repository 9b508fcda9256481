/** Keeps the pools' knowledge of the cloud and the cluster fresh: in the background, and whenever a decision needs it. */
import { type Holding, takeInventory } from '../../../driver/internal.ts';
import { monotonicNow } from '../../../support/clock.ts';
import { withDeadline } from '../../../support/deadline.ts';
import { messageOf } from '../../../support/errors.ts';
import { sharingRuns } from '../../../support/promises.ts';
import { type Context, connect, timestamp } from '../context.ts';
import type { Pool } from '../state/pool.ts';
import type { Stray } from '../state/view.ts';
import { watchCluster } from './cluster.ts';
import { findStrays, isRecentlyGone } from './marks.ts';
import { readServers } from './servers.ts';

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
const surveyLimitMs = 10 * 60_000;
const surveyEveryMs = 60 * 60_000;

export interface Observer {
  /** Reads the pools' servers and Nodes, unless that was begun within `maxAgeMs`. A failure shows on the pools. */
  read(pools: Pool[], maxAgeMs?: number): Promise<void>;
  /** Searches the account for the pools' marks, unless that was begun within `maxAgeMs`. Rejects when it cannot. */
  survey(maxAgeMs?: number): Promise<void>;
  /** All that bears the driver's marks now, by owner id. */
  holdings(): Promise<Map<string, Holding>>;
  /** What the last survey found. */
  strays(): Stray[];
  /** Whether a reading that was asked for is still to come. */
  isReading(pool: Pool): boolean;
  /** Runs until the engine stops. */
  run(): Promise<void>;
}

/** `onStrays` is called after each survey. */
export function createObserver(context: Context, pools: () => Pool[], onStrays: () => void): Observer {
  const { runtime, halt, logger, cluster } = context;
  const { clock } = runtime;
  const now = (): number => monotonicNow(clock);
  const never = Number.NEGATIVE_INFINITY;
  const clusterWatch = cluster && watchCluster(context, cluster, pools);
  const requested = new Set<Pool>();
  const awaited = new Map<Pool, number>();
  const readAt = new WeakMap<Pool, number>();
  let lastReadingEnded = never;
  let pacedMs = 0;
  let surveyedAt = never;
  let strays: Stray[] = [];
  /** The owner ids of marked servers that a reading showed, and a survey has since been made for. */
  const lookedInto = new Set<string>();

  const readRequested = sharingRuns(async () => {
    if (now() < lastReadingEnded + leastGapMs) await clock.sleep(lastReadingEnded + leastGapMs - now(), halt);
    const due = [...requested];
    requested.clear();
    const began = now();
    const checkedAt = timestamp(context);
    const deadline = { clock, ms: readingLimitMs, what: 'reading the servers', signal: halt };
    const { errors, unknownOwners, calls } = await withDeadline(deadline, (signal) =>
      readServers(context, due, signal),
    );
    halt.throwIfAborted();
    lastReadingEnded = now();
    if (due.length === pools().length) pacedMs = calls * msPerCall;
    for (const pool of due) {
      const error = errors.has(pool) ? messageOf(errors.get(pool)) : undefined;
      if (error) logger.warn({ pool: pool.name, error }, 'cannot check nodes');
      readAt.set(pool, error ? never : began);
      pool.observe(
        error
          ? { cloud: { ...pool.observed.cloud, error }, cloudFreshUntil: never }
          : { cloud: { checkedAt }, cloudFreshUntil: now() + Math.max(roundMs, pacedMs) + graceMs },
      );
    }
    for (const owner of unknownOwners.filter(
      (other) => !lookedInto.has(other) && !isRecentlyGone(context, other),
    )) {
      lookedInto.add(owner);
      surveyedAt = never;
    }
  });

  const surveyLimit = { clock, ms: surveyLimitMs, what: "searching for the pools' marks", signal: halt };
  const holdings = sharingRuns(() =>
    withDeadline(surveyLimit, async (signal) => {
      const cloud = (await connect(context)).with({ signal });
      return (await takeInventory(cloud, { skipsForbidden: true })).holdings;
    }),
  );

  const surveyNow = sharingRuns(async () => {
    const began = now();
    try {
      const found = await withDeadline(surveyLimit, async (signal) =>
        findStrays(context, await holdings(), signal),
      );
      strays = found.strays;
      surveyedAt = found.listsLag ? never : began;
    } catch (error) {
      for (const pool of pools()) pool.observe({ surveyError: messageOf(error) });
      throw error;
    }
    for (const { mark, isOwn, hasServer } of strays) {
      if (isOwn && hasServer) lookedInto.delete(mark.owner);
      else lookedInto.add(mark.owner);
    }
    onStrays();
  });

  async function read(wanted: Pool[], maxAgeMs = 0): Promise<void> {
    const old = wanted.filter((pool) => maxAgeMs === 0 || now() - (readAt.get(pool) ?? never) > maxAgeMs);
    for (const pool of old) requested.add(pool);
    for (const pool of wanted) awaited.set(pool, (awaited.get(pool) ?? 0) + 1);
    try {
      if (old.length > 0) await readRequested();
      await clusterWatch?.refresh();
    } finally {
      for (const pool of wanted) {
        const others = (awaited.get(pool) ?? 1) - 1;
        if (others > 0) awaited.set(pool, others);
        else awaited.delete(pool);
        pool.wake();
      }
    }
  }

  async function survey(maxAgeMs = 0): Promise<void> {
    if (maxAgeMs === 0 || now() - surveyedAt > maxAgeMs) await surveyNow();
  }

  /** The cluster's Nodes are followed by a watch, so a round need not ask for them. */
  async function round(): Promise<void> {
    await survey(surveyEveryMs).catch((error: unknown) => {
      if (!halt.aborted) logger.warn({ error: messageOf(error) }, "cannot search for the pools' marks");
    });
    const old = pools().filter((pool) => now() - (readAt.get(pool) ?? never) > leastGapMs * 5);
    for (const pool of old) requested.add(pool);
    if (old.length > 0) await readRequested();
    for (const pool of pools()) pool.wake();
  }

  async function watchCloud(): Promise<void> {
    while (!halt.aborted) {
      await round();
      const isHurried = pools().some(
        ({ observed, nodes }) =>
          !observed.surveyed || observed.cloud.error || nodes.some(({ server }) => server?.found === false),
      );
      await clock.sleep(Math.max(isHurried ? hurriedRoundMs : roundMs, pacedMs), halt);
    }
  }

  return {
    read,
    survey,
    holdings,
    strays: () => strays,
    isReading: (pool) => awaited.has(pool),
    async run() {
      const watching = watchCloud().catch((error: unknown) => {
        if (!halt.aborted) throw error;
      });
      await Promise.all([watching, clusterWatch?.run()]);
    },
  };
}
