import pRetry from 'p-retry';
import { backOffMs } from '../../support/back-off.ts';
import { type Clock, monotonicNow } from '../../support/clock.ts';
import { CloudError, hasKind } from '../errors.ts';
import type { Method } from './send.ts';

const failingForMs = 30_000;
/** Applies only when no signal would end the wait. */
const throttledForMs = 300_000;

export interface RetryContext {
  method: Method;
  signal?: AbortSignal;
  clock: Clock;
  random: () => number;
}

/** Repeats an attempt for as long as that is both safe and likely to help. */
export async function withRetries<T>(context: RetryContext, attempt: () => Promise<T>): Promise<T> {
  const { method, signal, clock, random } = context;
  let failingSince: number | undefined;
  let throttledSince: number | undefined;
  let doubt: CloudError | undefined;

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
      doubt = error;
      if (method === 'POST' || method === 'PATCH') return undefined;
    } else if (error.kind !== 'unavailable') return undefined;
    failingSince ??= now;
    const left = failingSince + failingForMs - now;
    return error.permanent || left <= 0 ? undefined : Math.min(backOff(200, 5000), left);
  }

  try {
    // p-retry's own delay and signal are unused: the first takes real time, and the second would
    // discard the reply to a write that was accepted just before the abort.
    return await pRetry(attempt, {
      retries: Number.POSITIVE_INFINITY,
      minTimeout: 0,
      factor: 1,
      async shouldRetry({ error, attemptNumber }) {
        const pause = error instanceof CloudError ? pauseAfter(error, attemptNumber) : undefined;
        if (pause !== undefined) await clock.sleep(pause, signal);
        return pause !== undefined;
      },
    });
  } catch (error) {
    signal?.throwIfAborted();
    // A refusal of the repeat says nothing about the attempt whose reply was lost.
    throw doubt && !hasKind(error, 'absent') ? doubt : error;
  }
}
