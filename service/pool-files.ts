/** The pool files that `serve` was given: it reads them again when they change, and the leader applies them. */
import { resolve as resolvePath } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type { Logger } from 'pino';
import { CheckError } from '../driver/internal.ts';
import { onAbort } from '../support/abort.ts';
import { backOffMs } from '../support/back-off.ts';
import type { Clock } from '../support/clock.ts';
import { waitAtMost } from '../support/deadline.ts';
import { messageOf } from '../support/errors.ts';
import { PoolError, type Pools, type PoolView } from './pools/types.ts';
import { errorOf, type PoolFilesReading } from './template/files.ts';
import type { PoolTemplate } from './template/index.ts';

/** Reading the files, unlike watching them, follows every kind of change: renames, swapped links, network disks. */
export const rereadMs = 10_000;
/** A change counts once a second reading agrees, since half of a file that is being written may be a valid pool. */
export const settleMs = 2000;
/** Files that keep changing must not keep the stored pools waiting for their service. */
const mostRereadsAtStart = 5;
/** An apply that takes longer goes on by itself, so that the other pools' files are not kept waiting. */
const applyPatienceMs = 10_000;
const applyBackOff = { firstMs: 1000, longestMs: 45_000 };

export type ReadPoolFiles = () => Promise<PoolFilesReading>;

/** Trying again cannot help until the file changes. */
const isInvalid = (error: unknown): boolean =>
  error instanceof CheckError || (error instanceof PoolError && error.kind === 'invalid');

const meaningOf = ({ templates, files, faults }: PoolFilesReading): unknown => [
  templates,
  files,
  faults.map(({ file, error }) => [file, error.message]),
];

function agree(one: PoolFilesReading, other: PoolFilesReading | undefined): boolean {
  return other !== undefined && isDeepStrictEqual(meaningOf(one), meaningOf(other));
}

/** A removed pool that no usable file names may be in one that has a fault, so nothing is noted for it yet. */
function noteFiles(pools: Pools, removed: string[], { templates, faults }: PoolFilesReading): Promise<void> {
  const isKnown = (pool: string): boolean =>
    faults.length === 0 || templates.some(({ name }) => name === pool);
  return pools.noteFiles(removed.filter(isKnown), templates, faults.length > 0);
}

/** The pools that follow a file which no longer names them. One with a mistake in it still may. */
function withoutFile(pools: PoolView[], { templates, faults }: PoolFilesReading): PoolView[] {
  const faulty = faults.filter(({ isMissing }) => !isMissing).map(({ file }) => resolvePath(file));
  return pools.filter(
    ({ name, source }) => source && !faulty.includes(source) && !templates.some((one) => one.name === name),
  );
}

const unread: PoolFilesReading = { templates: [], warnings: [], faults: [] };

export class PoolFiles {
  /** The last reading that counted. */
  #reading = unread;
  /** The pools of the files, with those that may be in a file that has a fault. */
  #named = new Set<string>();
  /** What this leader has applied, or found invalid, by pool. Undefined while standing by. */
  #handled: Map<string, { template: PoolTemplate; file?: string; invalid?: unknown }> | undefined;
  /** Undefined while standing by. */
  #pools: Pools | undefined;
  #isFollowing = false;
  #onChange = (): void => {};
  readonly #clock: Clock;
  readonly #logger: Logger;
  readonly #leavesObjects: boolean;

  /** With `leavesObjects`, another front says when a pool no longer follows its object. */
  constructor(clock: Clock, logger: Logger, { leavesObjects = false } = {}) {
    this.#leavesObjects = leavesObjects;
    this.#clock = clock;
    this.#logger = logger;
  }

  /** Those of the files that can be used. */
  get templates(): PoolTemplate[] {
    return this.#reading.templates;
  }

  get faults(): PoolFilesReading['faults'] {
    return this.#reading.faults;
  }

  fileOf(pool: string): string | undefined {
    return this.#reading.files?.get(pool);
  }

  /** For each pool of the files, whether the leader has applied it as it is written now. */
  status(): { pool: string; applied: boolean }[] {
    if (!this.#handled) return [];
    return this.templates.map((template) => ({
      pool: template.name,
      applied: this.#isHandled(template) && !this.#handled?.get(template.name)?.invalid,
    }));
  }

  /** Takes the first reading that a second agrees with, or leaves that to `follow`. A pipe has no `reread`. */
  async start(
    first: PoolFilesReading,
    reread: ReadPoolFiles | undefined,
    signal: AbortSignal,
  ): Promise<void> {
    if (!reread) return this.#accept(first);
    let previous = first;
    for (let count = 0; count < mostRereadsAtStart; count++) {
      await this.#clock.sleep(settleMs, signal).catch(() => {});
      if (signal.aborted) return;
      const reading = await reread();
      if (agree(reading, previous)) return this.#accept(reading);
      previous = reading;
    }
    this.#logger.warn('the pool files keep changing; starting without them');
  }

  /** Runs until the signal aborts. A replica that stands by reads too, so that it takes over with today's files. */
  async follow(read: ReadPoolFiles, signal: AbortSignal): Promise<void> {
    this.#isFollowing = true;
    let previous: PoolFilesReading | undefined;
    while (!signal.aborted) {
      await this.#clock.sleep(previous ? settleMs : rereadMs, signal).catch(() => {});
      if (signal.aborted) return;
      const removed = this.#pools?.newlyRemoved() ?? [];
      const reading = await read();
      if (agree(reading, previous)) {
        this.#logger.info(
          { pools: reading.templates.map(({ name }) => name) },
          'the pool files have changed',
        );
        this.#accept(reading);
      }
      previous = agree(reading, this.#reading) ? undefined : reading;
      if (!previous && this.#pools) await noteFiles(this.#pools, removed, reading);
    }
  }

  /**
   * Applies every template, and from then on those that change or could not be applied, until `term` aborts.
   * `afterPass` is called whenever no apply is left running. It is given an error when the files are wrong and none of their pools can be applied.
   */
  async keepApplied(pools: Pools, term: AbortSignal, afterPass: (invalid: unknown) => void): Promise<void> {
    this.#handled = new Map();
    this.#pools = pools;
    const applying = new Map<string, Promise<void>>();
    try {
      // A pipe has no later reading.
      if (!this.#isFollowing) await noteFiles(pools, pools.newlyRemoved(), this.#reading);
      for (let attempt = 0; !term.aborted; attempt++) {
        const { templates } = this;
        const due = templates.filter(
          (template) => !applying.has(template.name) && !this.#isHandled(template),
        );
        const begun = due.map((template) => {
          const applied = this.#apply(pools, template, term).finally(() => {
            applying.delete(template.name);
            this.#onChange();
          });
          applying.set(template.name, applied);
          return applied;
        });
        await waitAtMost(this.#clock, applyPatienceMs, Promise.all(begun));
        if (term.aborted) return;
        const followers = pools.list().filter(({ object }) => !(object && this.#leavesObjects));
        const released = await Promise.allSettled(
          this.#reading === unread ? [] : withoutFile(followers, this.#reading).map(pools.releaseSource),
        );
        const invalid = this.templates.map(({ name }) => this.#handled?.get(name)?.invalid);
        if (applying.size === 0)
          afterPass(invalid.every(Boolean) ? (errorOf(this.faults) ?? invalid[0]) : undefined);
        const mustRetry =
          templates.some((template) => !this.#isHandled(template)) ||
          released.some(({ status }) => status === 'rejected');
        if (this.templates === templates)
          await this.#untilChange(term, mustRetry ? backOffMs(attempt, applyBackOff) : undefined);
        if (this.templates !== templates) attempt = -1;
      }
    } finally {
      await Promise.all(applying.values());
      this.#handled = undefined;
      if (this.#pools === pools) this.#pools = undefined;
    }
  }

  #isHandled(template: PoolTemplate): boolean {
    const handled = this.#handled?.get(template.name);
    return (
      isDeepStrictEqual(handled?.template, template) &&
      handled?.file === this.#reading.files?.get(template.name)
    );
  }

  #accept(reading: PoolFilesReading): void {
    const { templates, warnings, faults } = reading;
    for (const warning of warnings) this.#logger.warn(warning);
    for (const { file, error } of faults)
      this.#logger.error(
        { file, error: error.message },
        'a pool file cannot be used; its pools stay as they are',
      );
    const names = new Set(templates.map(({ name }) => name));
    for (const pool of this.#named) {
      if (faults.length > 0) names.add(pool);
      if (names.has(pool)) continue;
      this.#handled?.delete(pool);
      this.#logger.warn({ pool }, 'no pool file names this pool any more; it stays until pool rm removes it');
    }
    this.#named = names;
    this.#reading = reading;
    this.#onChange();
  }

  async #apply(pools: Pools, template: PoolTemplate, term: AbortSignal): Promise<void> {
    const pool = template.name;
    const file = this.#reading.files?.get(pool);
    // Whether the file brings the pool back is decided once the removal has ended.
    if (pools.get(pool)?.removing) return;
    try {
      const { changes, warnings } = await pools.request(
        pool,
        { type: 'apply', template, file },
        { unattended: true, by: 'pool file', withoutPlan: true },
      );
      this.#handled?.set(pool, { template, file });
      this.#logger.info({ pool, changes }, 'applied the pool file');
      for (const warning of warnings) this.#logger.warn({ pool }, warning);
    } catch (error) {
      if (term.aborted) return;
      const fields = { pool, error: messageOf(error) };
      if (isInvalid(error)) {
        this.#handled?.set(pool, { template, file, invalid: error });
        this.#logger.error(fields, 'cannot apply the pool file; the pool stays as it is');
      } else this.#logger.warn(fields, 'cannot apply the pool file yet');
    }
  }

  /** Also resolves when a slow apply or the term ends, and after `ms` if that is given. */
  async #untilChange(term: AbortSignal, ms: number | undefined): Promise<void> {
    const timer = new AbortController();
    let unwatch = (): void => {};
    await new Promise<void>((resolve) => {
      this.#onChange = resolve;
      unwatch = onAbort(term, resolve);
      if (ms !== undefined) this.#clock.sleep(ms, timer.signal).then(resolve, () => {});
    });
    unwatch();
    timer.abort();
  }
}
