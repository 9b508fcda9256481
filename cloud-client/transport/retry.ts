import pRetry from 'p-retry';
import { backOffMs } from '../../support/back-off.ts';
import { type Clock, monotonicNow } from '../../support/clock.ts';
import { CloudError, hasKind } from '../errors.ts';
import type { Method } from './send.ts';

/** A failing call is given up after this many repeats or this long, whichever comes first. */
const usualRetries = 12;
const failingForMs = 30_000;
/** Applies only when no signal would end the wait. */
const throttledForMs = 300_000;

export interface RetryContext {
  method: Method;
  /** How many times to repeat a call that fails. A 429 does not count. */
  retries?: number;
  signal?: AbortSignal;
  clock: Clock;
  random: () => number;
}

/** Repeats an attempt for as long as that is both safe and likely to help. */
export async function withRetries<T>(context: RetryContext, attempt: () => Promise<T>): Promise<T> {
  const { method, retries = usualRetries, signal, clock, random } = context;
  let failingSince: number | undefined;
  let throttledSince: number | undefined;
  let unknownOutcome: CloudError | undefined;
  let answered: { value: T } | undefined;

  /** Undefined when the call is not to be repeated. */
  function pauseAfter(error: CloudError, attempts: number): number | undefined {
    const now = monotonicNow(clock);
    const backOff = (firstMs: number, longestMs: number): number =>
      backOffMs(attempts - 1, { firstMs, longestMs, jitter: 0.5, random });
    if (error.kind === 'throttled') {
      throttledSince ??= now;
      // Jitter comes on top of Retry-After, or all who were refused together would return together.
      const pause = (error.retryAfterMs ?? 0) + backOff(error.retryAfterMs ? 250 : 1000, 16_000);
      return signal || now + pause - throttledSince <= throttledForMs ? pause : undefined;
    }
    if (error.kind === 'unknown-outcome') {
      unknownOutcome = error;
      if (method === 'POST' || method === 'PATCH') return undefined;
    } else if (error.kind !== 'unavailable') return undefined;
    failingSince ??= now;
    const left = failingSince + failingForMs - now;
    return error.permanent || left <= 0 ? undefined : Math.min(backOff(200, 5000), left);
  }

  async function attemptAndKeep(): Promise<T> {
    answered = { value: await attempt() };
    return answered.value;
  }

  try {
    return await pRetry(attemptAndKeep, {
      retries,
      signal,
      shouldConsumeRetry: ({ error }) => !hasKind(error, 'throttled'),
      // p-retry's delay and time limit run on the global timers, and cannot use our clock or follow
      // Retry-After. So its delay is zero, and the pause is taken here.
      minTimeout: 0,
      async shouldRetry({ error, attemptNumber }) {
        const pause = error instanceof CloudError ? pauseAfter(error, attemptNumber) : undefined;
        if (pause !== undefined) await clock.sleep(pause, signal);
        return pause !== undefined;
      },
    });
  } catch (error) {
    // p-retry drops a result that comes together with the abort, but the caller must record an accepted write.
    if (answered) return answered.value;
    signal?.throwIfAborted();
    // A refusal of the repeat says nothing about the attempt whose reply was lost.
    throw unknownOutcome && !hasKind(error, 'absent') ? unknownOutcome : error;
  }
}
