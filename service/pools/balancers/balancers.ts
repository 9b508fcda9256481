/** Decides when each datacenter's rules are synced. One sync runs there at a time, and serves all its pools. */
import { hasKind } from '../../../cloud-client/index.ts';
import { onAbort, unlessAborted } from '../../../support/abort.ts';
import { monotonicNow } from '../../../support/clock.ts';
import { messageOf } from '../../../support/errors.ts';
import { sharingRuns } from '../../../support/promises.ts';
import type { Context } from '../context.ts';
import type { Job } from '../jobs/job.ts';
import type { Observer } from '../observe/observer.ts';
import { delayAfter } from '../state/back-off.ts';
import { isPending, type Node } from '../state/node.ts';
import type { Pool } from '../state/pool.ts';
import { unknownRevision } from '../store/records.ts';
import { describeEntry, mayHaveTarget, type Place } from './records.ts';
import { keyOf, type Participant, syncPlace } from './sync.ts';
import { lacksReading, placeOf, targetChanges, wantedOf } from './wanted.ts';

/** The state of one pool's syncs in one datacenter. */
interface Standing {
  participant: Participant;
  /** All that a sync depends on, as text. */
  inputs: string;
  /** How often the inputs have changed, and how many of those changes a finished sync has seen. */
  changes: number;
  synced: number;
  problems: string[];
  /** The last sync could not look for targets that the record does not know. */
  isUnsearched: boolean;
}

/** One datacenter, with the pools that may have targets in it. */
interface Site {
  place: Place;
  standings: Map<Pool, Standing>;
  sync(): Promise<void>;
  /** In monotonic time. */
  endedAt: number;
  failures: number;
  timer?: AbortController;
}

const idleRoundMs = 60_000;
/** With many datacenters the idle rounds are further apart, to stay at five calls a minute. */
const msPerSite = 12_000;
/** Changes gather for this long between two syncs. A sync may list the servers, so large pools wait longer. */
const gap = { ms: 2000, msPerNode: 10 };

/**
 * A reading lists all servers of the datacenter. While a large pool only grows, its newest nodes wait some seconds for
 * the next one. A node that leaves must not, since its target may be known only by its address.
 */
export function usableReadingAgeMs(pools: Pool[]): number {
  const nodes = pools.flatMap((pool) => pool.nodes);
  const onlyGrows =
    nodes.some(isPending) &&
    !nodes.some(({ leaving }) => leaving) &&
    pools.every(({ record }) => record.power === 'on');
  return onlyGrows ? Math.floor(nodes.length / 100) * 5000 : 0;
}

function usesBalancers({ record }: Pool): boolean {
  return Boolean(record.template.loadBalancers ?? record.balancers);
}

/** Where records were lost, only the balancers can tell whether the pool has targets. */
function mayHaveTargets(pool: Pool): boolean {
  const isLost = ({ record }: Pool | Node): boolean => record.revision === unknownRevision;
  return usesBalancers(pool) || isLost(pool) || pool.nodes.some(isLost);
}

function mayWork({ context, name, origin, recordIsBehind }: Pool): boolean {
  return context.isInCharge(name) && origin === 'stored' && !recordIsBehind;
}

function inputsByPlace(pool: Pool): Map<string, { place: Place; inputs: string }> {
  const situation = pool.situation();
  const { template, balancers = [], removing } = situation.record;
  const wanted = wantedOf(situation);
  const shared = JSON.stringify([template.loadBalancers, removing, pool.observed.surveyed]);
  const places = new Map(balancers.map(({ place }) => [keyOf(place), { place, inputs: shared }]));
  for (const node of situation.nodes) {
    const place = node.record.serverId ? placeOf(node) : undefined;
    if (!place) continue;
    const there = places.get(keyOf(place)) ?? { place, inputs: shared };
    const addresses = node.server?.found ? Object.values(node.server.addresses) : [];
    there.inputs += ` ${node.record.owner} ${wanted(node)} ${addresses}`;
    places.set(keyOf(place), there);
  }
  return places;
}

export class Balancers {
  readonly #context: Context;
  readonly #observer: Observer;
  readonly #sites = new Map<string, Site>();

  constructor(context: Context, observer: Observer) {
    this.#context = context;
    this.#observer = observer;
  }

  /** Starts the syncs that the pool needs now, and says how its targets stand. */
  review(participant: Participant): { isBusy: boolean; holds: string[] } {
    const { pool } = participant;
    if (!mayWork(pool)) {
      const pending = targetChanges(pool.situation(), new Set(), 0);
      return {
        isBusy: pending.length > 0,
        holds: pending.map(({ action, detail }) => `yet to ${action}: ${detail}`),
      };
    }
    const places = mayHaveTargets(pool) ? inputsByPlace(pool) : undefined;
    for (const [key, { standings }] of this.#sites) if (!places?.has(key)) standings.delete(pool);
    const standings = [...(places?.values() ?? [])].map(({ place, inputs }) => {
      const site = this.#siteAt(place);
      const standing = site.standings.get(pool) ?? {
        participant,
        inputs: '',
        changes: 0,
        synced: 0,
        problems: [],
        isUnsearched: true,
      };
      site.standings.set(pool, standing);
      if (standing.inputs !== inputs) {
        Object.assign(standing, { inputs, changes: standing.changes + 1 });
        void site.sync();
      }
      return standing;
    });
    return {
      isBusy: standings.some(({ changes, synced }) => synced < changes),
      holds: standings.flatMap(({ problems }) => problems),
    };
  }

  /** Has the next review read the pool's rules again, although nothing has changed. */
  recheck(pool: Pool): void {
    for (const { standings } of this.#sites.values()) {
      const standing = standings.get(pool);
      if (standing) standing.inputs = '';
    }
  }

  forget(pool: Pool): void {
    for (const { standings } of this.#sites.values()) standings.delete(pool);
  }

  /** For a node that is about to be drained, stopped or deleted. Rejects while a rule may still hold it, unless it is to stay after all. */
  async awaitRemoval({ pool, node, signal, say }: Job): Promise<void> {
    const place = placeOf(node);
    const site = place && this.#sites.get(keyOf(place));
    if (site?.standings.has(pool)) {
      if (usesBalancers(pool)) say('Leaving its load balancers');
      // A sync that is under way may be adding it, so only the next one counts.
      await unlessAborted(site.sync(), signal);
    }
    const { problems = [], isUnsearched = false } = site?.standings.get(pool) ?? {};
    const holding = pool.record.balancers?.find((one) => mayHaveTarget(one, node.record.owner));
    if ((!holding && !isUnsearched) || wantedOf(pool.situation())(node) !== 'out') return;
    const what = holding ? describeEntry(holding) : 'a load balancer';
    throw new Error([`it may still be a target of ${what}`, ...problems].join('; '));
  }

  #siteAt(place: Place): Site {
    const known = this.#sites.get(keyOf(place));
    if (known) return known;
    const site: Site = {
      place,
      standings: new Map(),
      endedAt: Number.NEGATIVE_INFINITY,
      failures: 0,
      sync: sharingRuns(() => {
        // It rejects only when the engine stops. Whoever waits for it is stopped too.
        const running = this.#sync(site).catch((error: unknown) => {
          if (!this.#context.halt.aborted) throw error;
        });
        this.#context.track(running);
        return running;
      }),
    };
    this.#sites.set(keyOf(place), site);
    return site;
  }

  async #sync(site: Site): Promise<void> {
    const { runtime, halt, logger } = this.#context;
    const { clock } = runtime;
    site.timer?.abort(null);
    const nodes = [...site.standings.keys()].reduce((sum, pool) => sum + pool.nodes.length, 0);
    await clock.sleep(Math.max(0, site.endedAt + gap.ms + nodes * gap.msPerNode - monotonicNow(clock)), halt);
    const unread = [...site.standings.keys()].filter((pool) => pool.nodes.some(lacksReading));
    if (unread.length > 0) await this.#observer.read(unread, usableReadingAgeMs(unread));

    const served = [...site.standings].filter(([pool]) => mayWork(pool));
    const seen = served.map(([pool, standing]) => ({ pool, standing, changes: standing.changes }));
    let problems = new Map<Pool, string[]>();
    let failure: unknown;
    try {
      const participants = served.map(([, { participant }]) => participant);
      if (served.length > 0) problems = await syncPlace(this.#context, site.place, participants);
    } catch (error) {
      halt.throwIfAborted();
      failure = error;
    }
    // An account that may not see load balancers has written no targets that the record does not know.
    const isDenied = hasKind(failure, 'forbidden');
    for (const { pool, standing, changes } of seen) {
      const hasFailed = failure !== undefined && (!isDenied || usesBalancers(pool));
      const its = hasFailed
        ? [`cannot read the load balancers: ${messageOf(failure)}`]
        : (problems.get(pool) ?? []);
      for (const problem of its.filter((one) => !standing.problems.includes(one)))
        logger.warn({ pool: pool.name }, problem);
      const lacksAddresses = unread.includes(pool) && pool.observed.cloud.error !== undefined;
      const isUnsearched = !isDenied && (failure !== undefined || lacksAddresses);
      Object.assign(standing, { synced: changes, problems: its, isUnsearched });
      // A node that was built after the reading had no address yet.
      if (!pool.observed.cloud.error && pool.nodes.some(lacksReading)) this.recheck(pool);
      pool.wake();
    }
    // A pool that was passed over starts a sync when it may work again.
    for (const pool of site.standings.keys()) if (!mayWork(pool)) this.recheck(pool);
    site.endedAt = monotonicNow(clock);
    site.failures = seen.some(({ standing }) => standing.problems.length > 0) ? site.failures + 1 : 0;
    this.#syncLater(site);
  }

  /** Tries again after a failure, and otherwise looks for changes that others have made. */
  #syncLater(site: Site): void {
    if (site.standings.size === 0) return;
    const inUse = [...this.#sites.values()].filter(({ standings }) => standings.size > 0);
    const idleMs = Math.max(idleRoundMs, inUse.length * msPerSite);
    const ms = site.failures > 0 ? Math.min(idleMs, delayAfter(site.failures, 5000)) : idleMs;
    const { runtime, halt } = this.#context;
    const timer = new AbortController();
    const unwatch = onAbort(halt, () => timer.abort(null));
    site.timer = timer;
    void runtime.clock
      .sleep(ms, timer.signal)
      .finally(unwatch)
      .then(site.sync, () => {});
  }
}
