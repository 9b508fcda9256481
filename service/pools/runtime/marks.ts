/** Searches the account, once for all pools, for what bears a pool's mark and is no node of this store. */
import {
  beginScan,
  type Holding,
  type MachineSummary,
  type MarkedFinding,
  machinesFromMarks,
  type PartialScan,
  poolNameOf,
  scanDatacenter,
  type UnreadDatacenter,
} from '../../../driver/internal.ts';
import { monotonicNow } from '../../../support/clock.ts';
import { withDeadline } from '../../../support/deadline.ts';
import { messageOf } from '../../../support/errors.ts';
import { sharingRuns } from '../../../support/promises.ts';
import { connect } from '../machines/context.ts';
import { holdFindings } from '../machines/network.ts';
import type { Step } from '../model/messages.ts';
import type { HoldFinding } from '../model/network.ts';
import { machineOf } from '../model/node.ts';
import {
  describeUnsearched,
  type Needs,
  needsOfMachine,
  needsOfPool,
  type UnsearchedDatacenter,
} from '../model/whereabouts.ts';
import type { Context } from './context.ts';
import type { PoolRunner } from './runner.ts';

const confirmLimitMs = 10 * 60_000;
/** How long the cloud's lists are allowed to go on showing a node that was removed. */
const lingerMs = 10 * 60_000;
/** A search counts as recent for this many times as long as it took, so a large account is not searched without pause. */
const reuseFactor = 10;
/** How often a datacenter that failed is tried again while no pool needs it. */
const retryUnneededMs = 5 * 60_000;
const never = Number.NEGATIVE_INFINITY;

export interface MarkSearch {
  /** From a new scan. Rejects when a datacenter where the machine may be cannot be read. */
  holdings(machine: MachineSummary): Promise<Map<string, Holding>>;
  /** Unless there is one from within `maxAgeMs`. It waits for the datacenters that are needed, and rejects without them. */
  search(maxAgeMs?: number, needs?: Needs): Promise<void>;
  /** Tries the datacenters that failed again, and searches anew if one of them answers. */
  retryFailed(): Promise<void>;
  /** What the last search found, less what is a node by now or has just been. Undefined before the first. */
  strays(): MarkedFinding[] | undefined;
  /** The holds that the last search found, less those that have been given up. */
  holds(): HoldFinding[];
  unsearched(): UnsearchedDatacenter[];
  /** Gives the pool what the last search found of it, unless that search lacks a datacenter that the pool needs. */
  tell(pool: PoolRunner): void;
  /** A reading has shown servers with these owner ids, so one that is unknown calls for a search. */
  noteOwners(owners: string[]): void;
  follow(step: Step): void;
}

type Gap = UnsearchedDatacenter & Pick<UnreadDatacenter, 'datacenter'>;

/** It is brought up to date whenever one of its late datacenters has been read, or has failed. */
interface Search {
  serial: number;
  tookMs: number;
  endedAt: number;
  found: MarkedFinding[];
  /** The owner ids of the servers that it showed, less those whose removal has begun. */
  listed: Set<string>;
  clusterLabels: Map<string, string | undefined>;
  holds: HoldFinding[];
  listsLag: boolean;
  gaps: Gap[];
  /** By the id of a late datacenter. Resolves once the search reflects how its reading ended. */
  late: Map<string, Promise<void>>;
}

function gapOf(
  { datacenter, error }: Omit<UnreadDatacenter, 'ended'>,
  pools: string[] = [],
  foreignPools: string[] = [],
): Gap {
  const { id, name, location } = datacenter;
  return {
    datacenter,
    id,
    name,
    location,
    error,
    pools: new Set(pools),
    foreignPools: new Set(foreignPools),
  };
}

function hasLastingServer({ servers, removingSince }: Holding): boolean {
  return servers.length > 0 && removingSince === undefined;
}

function requireSearched(gaps: Gap[], needs: Needs): void {
  const needed = gaps.filter(needs);
  if (needed.length > 0) throw new Error(needed.map(describeUnsearched).join('; '));
}

/** `onFound` is called when there is more to `tell`. A `passive` engine may be running beside the store's writer. */
export function createMarkSearch(context: Context, passive: boolean, onFound: () => void): MarkSearch {
  const { runtime, halt } = context;
  const now = (): number => monotonicNow(runtime.clock);
  const limits = { clock: runtime.clock, signal: halt };
  const goneAt = new Map<string, number>();
  /** Owner ids that a reading showed, and that have called for a search. Those in `unexplained` still do. */
  const lookedInto = new Set<string>();
  const unexplained = new Set<string>();
  /** By the name of a pool that is being removed: the datacenters where its nodes were. */
  const vacated = new Map<string, Set<string | undefined>>();
  /** The serial of the search that each pool was last told of. */
  const told = new WeakMap<PoolRunner, number>();
  let latest: Search | undefined;
  let underWay: Promise<Search> | undefined;
  let retriedAt = never;
  const isUnknown = (owner: string): boolean =>
    !context.nodeById(owner) && now() - (goneAt.get(owner) ?? never) >= lingerMs;
  const straysOf = ({ found }: Search): MarkedFinding[] => found.filter(({ mark }) => isUnknown(mark.owner));
  const holdsOf = (search?: Search): HoldFinding[] =>
    search?.holds.filter((hold) => !context.places().isGivenUp(hold)) ?? [];

  const scanNow = sharingRuns(async () => beginScan(await connect(context), limits));

  async function findStrays(
    scan: PartialScan,
  ): Promise<Pick<Search, 'found' | 'listed' | 'clusterLabels' | 'listsLag' | 'gaps'>> {
    const [all, unread] = [scan.holdings(), scan.unread()];
    const unknown = [...all.values()].filter(
      ({ mark, name }) => mark.pool && poolNameOf(name) && isUnknown(mark.owner),
    );
    // The store's writer may have made nodes since this process loaded it.
    const newer = new Set(passive && unknown.length > 0 ? await runtime.ledgers.owners() : []);
    const strays = unknown.filter(({ mark }) => !newer.has(mark.owner));
    const { found, listsLag, unconfirmed } = await withDeadline(
      { ...limits, ms: confirmLimitMs, what: "searching for the pools' marks" },
      (signal) => machinesFromMarks(runtime, context.machinesPath, strays, signal),
    );
    await context.protection().learn(all);
    const listed = new Set([...all.values()].filter(hasLastingServer).map(({ mark }) => mark.owner));
    const clusterLabels = new Map([...listed].map((owner) => [owner, all.get(owner)?.clusterLabel]));
    const isIn = (id: string, { mark, machine }: MarkedFinding): boolean | undefined =>
      machine.place?.datacenter === id ||
      all.get(mark.owner)?.blocks.some(({ consumers }) => consumers.some((one) => one.datacenterId === id));
    const foundIn = (id: string, isOwn: boolean): string[] =>
      found.flatMap((one) => (one.isOwn === isOwn && isIn(id, one) && poolNameOf(one.name)) || []);
    const poolsIn = (id: string): string[] => [
      ...foundIn(id, true),
      ...[...vacated].flatMap(([pool, places]) => (places.has(id) ? pool : [])),
    ];
    const places = new Set(
      strays.flatMap(({ servers }) => servers.map(({ contents }) => contents.datacenter)),
    );
    const failing = [...places]
      .filter(({ id }) => unconfirmed.has(id))
      .map((datacenter) => ({ datacenter, error: unconfirmed.get(datacenter.id) }));
    const gaps = [...unread, ...failing].map((one) =>
      gapOf(one, poolsIn(one.datacenter.id), foundIn(one.datacenter.id, false)),
    );
    return { found, listed, clusterLabels, listsLag, gaps };
  }

  function tell(pool: PoolRunner, search: Search | undefined): void {
    if (!search || search.serial < (told.get(pool) ?? 0)) return;
    pool.notify({ type: 'holds found', holds: holdsOf(search).filter((hold) => hold.pool === pool.name) });
    const needed = search.gaps.filter(needsOfPool(pool.state));
    const failed = needed.find(({ error }) => error);
    if (failed) pool.notify({ type: 'marks unreadable', error: describeUnsearched(failed) });
    if (needed.length > 0) return;
    told.set(pool, search.serial);
    const strays = straysOf(search).filter(({ name }) => poolNameOf(name) === pool.name);
    const owners = pool.state.nodes.map(({ owner }) => owner);
    const unlisted = owners.filter((owner) => !search.listed.has(owner));
    const labelled = owners.filter(context.protection().isLabelled);
    pool.notify({
      type: 'marks found',
      strays,
      unlisted,
      labelled,
      clusterLabels: search.clusterLabels,
      unsearched: search.gaps.map(describeUnsearched),
    });
  }

  function publish(search: Search): void {
    for (const { mark, isOwn, hasServer } of search.found) {
      lookedInto[isOwn && hasServer ? 'delete' : 'add'](mark.owner);
      unexplained.delete(mark.owner);
    }
    if (search === latest) onFound();
    else for (const pool of context.pools()) tell(pool, search);
  }

  function reportFailure(error: unknown): never {
    for (const pool of context.pools()) pool.notify({ type: 'marks unreadable', error: messageOf(error) });
    throw error;
  }

  async function runSearch(): Promise<Search> {
    const began = now();
    unexplained.clear();
    const scan = await scanNow();
    const unread = scan.unread();
    const holds = await holdFindings(context, scan.holds);
    const findings = await findStrays(scan);
    const serial = (latest?.serial ?? 0) + 1;
    const search: Search = {
      ...findings,
      holds,
      serial,
      tookMs: now() - began,
      endedAt: now(),
      late: new Map(),
    };
    const update = sharingRuns(async () => publish(Object.assign(search, await findStrays(scan))));
    for (const { datacenter, ended } of unread) {
      const updated = ended.then(update).catch((error: unknown) => {
        // The next search reads it again.
        search.endedAt = never;
        if (search === latest) reportFailure(error);
      });
      search.late.set(
        datacenter.id,
        updated.catch(() => {}).finally(() => search.late.delete(datacenter.id)),
      );
    }
    for (const [owner, at] of goneAt) if (began - at >= lingerMs) goneAt.delete(owner);
    latest = search;
    retriedAt = now();
    publish(search);
    return search;
  }

  const searchNow = sharingRuns(() => {
    underWay = runSearch()
      .catch(reportFailure)
      .finally(() => {
        underWay = undefined;
      });
    return underWay;
  });

  function recentSearch(maxAgeMs: number): Search | undefined {
    if (!latest || maxAgeMs === 0 || latest.listsLag || unexplained.size > 0) return undefined;
    return now() - latest.endedAt <= Math.max(maxAgeMs, latest.tookMs * reuseFactor) ? latest : undefined;
  }

  /** One datacenter costs a few calls, where a search may cost hundreds. */
  async function answersAgain(gaps: Gap[]): Promise<boolean> {
    const cloud = await connect(context);
    return Promise.any(gaps.map(({ datacenter }) => scanDatacenter(cloud, datacenter, limits))).then(
      () => true,
      () => false,
    );
  }

  const retryFailed = sharingRuns(async () => {
    const isDue = now() - retriedAt >= retryUnneededMs;
    if (isDue) retriedAt = now();
    const isNeeded = (gap: Gap): boolean => context.pools().some(({ state }) => needsOfPool(state)(gap));
    const failed = latest?.gaps.filter((gap) => gap.error && (isDue || isNeeded(gap))) ?? [];
    if (failed.length > 0 && (await answersAgain(failed))) await searchNow();
  });

  return {
    retryFailed,
    async holdings(machine) {
      const scan = await scanNow();
      const needs = needsOfMachine(machine);
      await Promise.all(scan.unread().map((one) => needs(gapOf(one)) && one.ended));
      requireSearched(
        scan.unread().map((one) => gapOf(one)),
        needs,
      );
      return scan.holdings();
    },
    async search(maxAgeMs = 0, needs = () => false) {
      let search = recentSearch(maxAgeMs);
      const failed = search?.gaps.filter((gap) => gap.error && needs(gap)) ?? [];
      if (failed.length > 0 && (await answersAgain(failed))) search = undefined;
      search ??= await ((maxAgeMs > 0 && underWay) || searchNow());
      const { gaps, late } = search;
      await Promise.all(gaps.filter(needs).map(({ id }) => late.get(id)));
      requireSearched(search.gaps, needs);
    },
    strays: () => latest && straysOf(latest),
    holds: () => holdsOf(latest),
    unsearched: () => latest?.gaps ?? [],
    tell: (pool) => tell(pool, latest),
    noteOwners(owners) {
      for (const owner of owners.filter((other) => !lookedInto.has(other) && isUnknown(other))) {
        lookedInto.add(owner);
        unexplained.add(owner);
      }
    },
    follow({ changedNodes, state: { record }, store }) {
      const { name } = record.template;
      for (const [owner, node] of changedNodes) {
        if (node) continue;
        goneAt.set(owner, now());
        if (latest) latest.found = latest.found.filter(({ mark }) => mark.owner !== owner);
        const gone = context.nodeById(owner);
        if (gone && record.removing)
          vacated.set(name, new Set(vacated.get(name)).add(machineOf(gone)?.place?.datacenter));
      }
      if (store === 'delete record') vacated.delete(name);
    },
  };
}
