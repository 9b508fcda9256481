/** Searches the account for what bears a pool's mark and is no node of this store. */
import {
  type Holding,
  type MarkedFinding,
  machinesFromMarks,
  poolNameOf,
  takeInventory,
} from '../../../driver/internal.ts';
import { monotonicNow } from '../../../support/clock.ts';
import { withDeadline } from '../../../support/deadline.ts';
import { messageOf } from '../../../support/errors.ts';
import { sharingRuns } from '../../../support/promises.ts';
import { connect } from '../machines/context.ts';
import type { Step } from '../model/messages.ts';
import type { Context } from './context.ts';

const searchLimitMs = 10 * 60_000;
/** How long the cloud's lists are allowed to go on showing a node that was removed. */
const lingerMs = 10 * 60_000;
const never = Number.NEGATIVE_INFINITY;

export interface MarkSearch {
  holdings(): Promise<Map<string, Holding>>;
  /** Unless one was begun within `maxAgeMs`. Rejects when it cannot. */
  search(maxAgeMs?: number): Promise<void>;
  /** What the last search found, less what is a node by now or has just been. Undefined before the first. */
  strays(): MarkedFinding[] | undefined;
  /** A reading has shown servers with these owner ids, so one that is unknown calls for a search. */
  noteOwners(owners: string[]): void;
  follow(step: Step): void;
}

/** `onFound` is called after each search. A `passive` engine may be running beside the store's writer. */
export function createMarkSearch(context: Context, passive: boolean, onFound: () => void): MarkSearch {
  const { runtime, halt } = context;
  const now = (): number => monotonicNow(runtime.clock);
  const limit = {
    clock: runtime.clock,
    ms: searchLimitMs,
    what: "searching for the pools' marks",
    signal: halt,
  };
  const goneAt = new Map<string, number>();
  /** Owner ids that a reading showed, and a search has since been made for. */
  const lookedInto = new Set<string>();
  let found: MarkedFinding[] | undefined;
  let searchedAt = never;
  const isUnknown = (owner: string): boolean =>
    !context.nodeById(owner) && now() - (goneAt.get(owner) ?? never) >= lingerMs;

  const holdings = sharingRuns(() =>
    withDeadline(limit, async (signal) => {
      const cloud = (await connect(context)).with({ signal });
      return (await takeInventory(cloud, { skipsForbidden: true })).holdings;
    }),
  );

  async function findStrays(signal: AbortSignal): ReturnType<typeof machinesFromMarks> {
    const all = [...(await holdings()).values()];
    const unknown = all.filter(({ mark, name }) => mark.pool && poolNameOf(name) && isUnknown(mark.owner));
    // The store's writer may have made nodes since this process loaded it.
    const newer = new Set(passive && unknown.length > 0 ? await runtime.ledgers.owners() : []);
    const strays = unknown.filter(({ mark }) => !newer.has(mark.owner));
    return machinesFromMarks(runtime, context.machinesPath, strays, signal);
  }

  const searchNow = sharingRuns(async () => {
    const began = now();
    const result = await withDeadline(limit, findStrays).catch((error: unknown) => {
      for (const pool of context.pools()) pool.notify({ type: 'marks unreadable', error: messageOf(error) });
      throw error;
    });
    found = result.found;
    searchedAt = result.listsLag ? never : began;
    for (const [owner, at] of goneAt) if (began - at >= lingerMs) goneAt.delete(owner);
    for (const { mark, isOwn, hasServer } of found)
      lookedInto[isOwn && hasServer ? 'delete' : 'add'](mark.owner);
    onFound();
  });

  return {
    holdings,
    async search(maxAgeMs = 0) {
      if (maxAgeMs === 0 || now() - searchedAt > maxAgeMs) await searchNow();
    },
    strays: () => found?.filter(({ mark }) => isUnknown(mark.owner)),
    noteOwners(owners) {
      for (const owner of owners.filter((other) => !lookedInto.has(other) && isUnknown(other))) {
        lookedInto.add(owner);
        searchedAt = never;
      }
    },
    follow({ changedNodes }) {
      for (const [owner, node] of changedNodes) {
        if (node) continue;
        goneAt.set(owner, now());
        found = found?.filter(({ mark }) => mark.owner !== owner);
      }
    },
  };
}
