/**
 * Something that another user has just finished making can be in no list yet, and in no log that we may read.
 * The datacenter's `version` still shows it, by growing more than our own deletes account for.
 */
import type { Datacenter } from '../../cloud-client/index.ts';

/** How long a list is taken to lag behind a change that the request log does not show us. */
export const listLagMs = 5000;

export class VersionWatch {
  readonly #ownChanges = new Map<string, number>();
  readonly #last = new Map<string, { foreignChanges: number; since: number }>();

  countOwnChange(datacenter: string): void {
    this.#ownChanges.set(datacenter, (this.#ownChanges.get(datacenter) ?? 0) + 1);
  }

  /** Records a fresh reading, and returns how much longer the datacenter's lists may be missing a change. */
  observe({ id, version }: Datacenter, now: number): number {
    const foreignChanges = (version ?? 0) - (this.#ownChanges.get(id) ?? 0);
    const last = this.#last.get(id);
    const since = last?.foreignChanges === foreignChanges ? last.since : now;
    this.#last.set(id, { foreignChanges, since });
    return Math.max(0, since + listLagMs - now);
  }
}
