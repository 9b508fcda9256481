/** The pool files that `serve` was given: it reads them again when they change, and the leader applies them. */
import { isDeepStrictEqual } from 'node:util';
import type { Logger } from 'pino';
import { CheckError } from '../driver/internal.ts';
import { onAbort } from '../support/abort.ts';
import { backOffMs } from '../support/back-off.ts';
import type { Clock } from '../support/clock.ts';
import { messageOf } from '../support/errors.ts';
import { PoolError, type Pools } from './pools/types.ts';
import type { PoolTemplate } from './template/index.ts';

/** Reading the files, unlike watching them, follows every kind of change: renames, swapped links, network disks. */
export const rereadMs = 10_000;
/** A change counts once a second reading agrees, since half of a file that is being written may be a valid pool. */
export const settleMs = 2000;
/** Files that keep changing must not keep the stored pools waiting for their service. */
const mostRereadsAtStart = 5;
const applyBackOff = { firstMs: 1000, longestMs: 45_000 };

export type ReadPoolFiles = (warn: (warning: string) => void) => Promise<PoolTemplate[]>;

type Contents = { templates: PoolTemplate[]; warnings: string[] } | { error: string };

/** Trying again cannot help until the file changes. */
const isInvalid = (error: unknown): boolean =>
  error instanceof CheckError || (error instanceof PoolError && error.kind === 'invalid');

async function readContents(read: ReadPoolFiles): Promise<Contents> {
  const warnings: string[] = [];
  try {
    return { templates: await read((warning) => warnings.push(warning)), warnings };
  } catch (error) {
    return { error: messageOf(error) };
  }
}

export class PoolFiles {
  /** From the last reading that succeeded. */
  templates: PoolTemplate[];
  /** Why the files cannot be used as they are now. */
  error: string | undefined;
  /** What this leader has applied, or found invalid, by pool. Undefined while standing by. */
  #handled: Map<string, { template: PoolTemplate; invalid?: unknown }> | undefined;
  /** Undefined while standing by. */
  #pools: Pools | undefined;
  #isFollowing = false;
  #onChange = (): void => {};
  readonly #clock: Clock;
  readonly #logger: Logger;

  constructor(templates: PoolTemplate[], clock: Clock, logger: Logger) {
    this.templates = templates;
    this.#clock = clock;
    this.#logger = logger;
  }

  /** For each pool of the files, whether the leader has applied it as it is written now. */
  status(): { pool: string; applied: boolean }[] {
    if (!this.#handled) return [];
    return this.templates.map((template) => ({
      pool: template.name,
      applied: this.#isHandled(template) && !this.#handled?.get(template.name)?.invalid,
    }));
  }

  /** Confirms the first reading, or replaces it with one that a second agrees with. Failing that, `follow` finds one. */
  async settle(read: ReadPoolFiles, signal: AbortSignal): Promise<void> {
    let previous = this.templates;
    for (let count = 0; count < mostRereadsAtStart && !signal.aborted; count++) {
      await this.#clock.sleep(settleMs, signal).catch(() => {});
      this.templates = await read(() => {});
      if (isDeepStrictEqual(this.templates, previous)) return;
      previous = this.templates;
    }
    this.templates = [];
  }

  /** Runs until the signal aborts. A replica that stands by reads too, so that it takes over with today's files. */
  async follow(read: ReadPoolFiles, signal: AbortSignal): Promise<void> {
    this.#isFollowing = true;
    let previous: Contents | undefined;
    while (!signal.aborted) {
      await this.#clock.sleep(previous ? settleMs : rereadMs, signal).catch(() => {});
      if (signal.aborted) return;
      const removed = this.#pools?.newlyRemoved() ?? [];
      const contents = await readContents(read);
      const isKnown =
        'error' in contents
          ? contents.error === this.error
          : this.error === undefined && isDeepStrictEqual(contents.templates, this.templates);
      const isSettled = isDeepStrictEqual(contents, previous);
      if (isSettled) this.#accept(contents);
      previous = isKnown || isSettled ? undefined : contents;
      if (!previous && 'templates' in contents) await this.#pools?.noteFiles(removed, contents.templates);
    }
  }

  /**
   * Applies every template, and from then on those that change or could not be applied, until `term` aborts.
   * `afterPass` is given the error of a template that the pools found invalid, if there is one.
   */
  async keepApplied(pools: Pools, term: AbortSignal, afterPass: (invalid: unknown) => void): Promise<void> {
    this.#handled = new Map();
    this.#pools = pools;
    try {
      // A pipe has no later reading.
      if (!this.#isFollowing) await pools.noteFiles(pools.newlyRemoved(), this.templates);
      for (let attempt = 0; !term.aborted; attempt++) {
        const { templates } = this;
        for (const { name } of templates) {
          // The files may have changed during this pass, and an old text could bring a removed pool back.
          const template = this.templates.find((one) => one.name === name);
          if (template && !term.aborted && !this.#isHandled(template))
            await this.#apply(pools, template, term);
        }
        if (term.aborted) return;
        afterPass([...this.#handled.values()].find(({ invalid }) => invalid)?.invalid);
        const mustRetry = templates.some((template) => !this.#isHandled(template));
        if (this.templates === templates)
          await this.#untilChange(term, mustRetry ? backOffMs(attempt, applyBackOff) : undefined);
        if (this.templates !== templates) attempt = -1;
      }
    } finally {
      this.#handled = undefined;
      if (this.#pools === pools) this.#pools = undefined;
    }
  }

  #isHandled(template: PoolTemplate): boolean {
    return isDeepStrictEqual(this.#handled?.get(template.name)?.template, template);
  }

  #accept(contents: Contents): void {
    if ('error' in contents) {
      this.error = contents.error;
      this.#logger.error(contents, 'the pool files cannot be used; keeping the last good ones');
      return;
    }
    const names = contents.templates.map(({ name }) => name);
    this.#logger.info({ pools: names }, 'the pool files have changed');
    for (const warning of contents.warnings) this.#logger.warn(warning);
    for (const { name } of this.templates.filter((template) => !names.includes(template.name))) {
      this.#handled?.delete(name);
      this.#logger.warn(
        { pool: name },
        'no pool file names this pool any more; it stays until pool rm removes it',
      );
    }
    this.error = undefined;
    this.templates = contents.templates;
    this.#onChange();
  }

  async #apply(pools: Pools, template: PoolTemplate, term: AbortSignal): Promise<void> {
    const pool = template.name;
    // Whether the file brings the pool back is decided once the removal has ended.
    if (pools.get(pool)?.removing) return;
    try {
      const { changes, warnings } = await pools.request(
        pool,
        { type: 'apply', template },
        { unattended: true, by: 'pool file', withoutPlan: true },
      );
      this.#handled?.set(pool, { template });
      this.#logger.info({ pool, changes }, 'applied the pool file');
      for (const warning of warnings) this.#logger.warn({ pool }, warning);
    } catch (error) {
      if (term.aborted) return;
      const fields = { pool, error: messageOf(error) };
      if (isInvalid(error)) {
        this.#handled?.set(pool, { template, invalid: error });
        this.#logger.error(fields, 'cannot apply the pool file; the pool stays as it is');
      } else this.#logger.warn(fields, 'cannot apply the pool file yet');
    }
  }

  /** Also resolves when the term ends, and after `ms` if that is given. */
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
