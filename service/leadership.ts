/** A replica's turns as the store's one writer: it stands by, runs the pools until it loses the store, and stands by again. */
import type { Logger } from 'pino';
import { onAbort } from '../support/abort.ts';
import { backOffMs } from '../support/back-off.ts';
import type { Clock } from '../support/clock.ts';
import { messageOf } from '../support/errors.ts';
import { type Backend, type RunningPools, StoreLockedError } from './pools/index.ts';

export interface Leadership {
  /** Takes the store. It either waits for its turn, or rejects with a `StoreLockedError`. */
  acquire(): Promise<Backend>;
  start(backend: Backend): Promise<RunningPools>;
  /** The leader's work beside the pools. It must resolve once `term` aborts, and a rejection ends the service. */
  lead(pools: RunningPools, term: AbortSignal): Promise<void>;
  clock: Clock;
  logger: Logger;
  /** Shuts the service down. */
  signal: AbortSignal;
}

const lockBackOff = { firstMs: 1000, longestMs: 15_000 };

/** Undefined after a shutdown. Only another writer is waited for, since waiting does not cure an error such as a 403. */
async function standBy({ acquire, clock, logger, signal }: Leadership): Promise<Backend | undefined> {
  for (let attempt = 0; !signal.aborted; attempt++) {
    try {
      return await acquire();
    } catch (error) {
      if (signal.aborted) break;
      if (!(error instanceof StoreLockedError)) throw error;
      logger.warn({ error: messageOf(error) }, 'cannot take the lead yet');
      await clock.sleep(backOffMs(attempt, lockBackOff), signal).catch(() => {});
    }
  }
  return undefined;
}

/** Resolves once the store is lost or the service shuts down, and all work on the pools has stopped. */
async function runTerm({ start, lead, signal }: Leadership, backend: Backend): Promise<void> {
  const term = new AbortController();
  const ends = [signal, backend.lost];
  const unwatch = ends.map((end) => onAbort(end, () => term.abort()));
  try {
    const pools = await start(backend);
    // Stopping the pools also cancels the calls to the cloud that `lead` may be waiting for.
    const stopped = new Promise<void>((resolve) => {
      if (term.signal.aborted) resolve(pools.stop());
      else onAbort(term.signal, () => resolve(pools.stop()));
    });
    try {
      if (!ends.some(({ aborted }) => aborted)) await lead(pools, term.signal);
    } finally {
      term.abort();
      await stopped;
    }
  } catch (error) {
    if (!backend.lost.aborted) throw error;
  } finally {
    for (const stop of unwatch) stop();
  }
}

/**
 * Leads whenever it can, until the shutdown. `held.backend` is the store while this replica has it, and may be given
 * at the start. The caller closes the last one, after its listeners, so that requests under way can still be answered.
 */
export async function leadInTurns(leadership: Leadership, held: { backend?: Backend }): Promise<void> {
  const { logger, signal } = leadership;
  for (held.backend ??= await standBy(leadership); held.backend; held.backend = await standBy(leadership)) {
    const { backend } = held;
    await runTerm(leadership, backend);
    if (signal.aborted) return;
    logger.warn({ reason: messageOf(backend.lost.reason) }, 'lost the lead; standing by');
    held.backend = undefined;
    await backend
      .close()
      .catch((error) => logger.warn({ error: messageOf(error) }, 'cannot release the store'));
  }
}
