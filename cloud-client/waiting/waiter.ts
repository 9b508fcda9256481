import { type Clock, monotonicNow } from '../../support/clock.ts';
import { CloudError, hasKind } from '../errors.ts';
import type { RequestId } from '../ids.ts';
import { requestStatusPath } from '../paths.ts';
import type { Scope } from '../transport/transport.ts';
import { type ListRequests, PendingLog } from './pending-log.ts';
import { politePause, pollPause } from './poll-schedule.ts';

/** A status can be 404 for a while after the 202. */
const notFoundGraceMs = 30_000;
/** Applies only when no signal would end the wait. */
const longestOutageMs = 600_000;
/** The log can be stale, so a request's own status is read at least this often; less often when many are awaited. */
const logTrustedMs = 60_000;
const logTrustedMsPerRequest = 500;

export interface WaiterOptions {
  clock: Clock;
  random: () => number;
  scarcity: () => number;
  status: (id: RequestId, scope: Scope) => Promise<{ status: string; message: string } | undefined>;
  list: ListRequests;
}

/** Whether the failure may pass by itself. A proxy that has denied access through all retries will go on denying it. */
function isOutage(error: unknown): boolean {
  if (!hasKind(error, 'unavailable', 'throttled')) return false;
  return !error.permanent && error.status !== 401 && error.status !== 403;
}

/** Waits for the asynchronous requests of one Cloud. Only a request's own status ends a wait. */
export class Waiter {
  readonly #options: WaiterOptions;
  readonly #log: PendingLog;
  #awaited = 0;

  constructor(options: WaiterOptions) {
    this.#options = options;
    this.#log = new PendingLog(options.clock, options.list);
  }

  async wait(id: RequestId, expectedMs: number | undefined, scope: Scope): Promise<void> {
    this.#awaited++;
    try {
      await this.#poll(id, expectedMs, scope);
    } finally {
      this.#awaited--;
    }
  }

  async #poll(id: RequestId, expectedMs: number | undefined, scope: Scope): Promise<void> {
    const { clock, status } = this.#options;
    const about = { method: 'GET', path: requestStatusPath(id), requestId: id };
    const startedAt = monotonicNow(clock);
    let answeredAt = startedAt;
    let missingSince: number | undefined;
    for (;;) {
      await clock.sleep(this.#pause(monotonicNow(clock) - startedAt, expectedMs), scope.signal);
      const trustedMs = Math.max(logTrustedMs, this.#awaited * logTrustedMsPerRequest);
      const useLog = this.#log.worthAsking(this.#awaited) && monotonicNow(clock) - answeredAt < trustedMs;
      if (useLog && (await this.#log.showsPending(id, scope))) {
        missingSince = undefined;
        continue;
      }

      let found: Awaited<ReturnType<typeof status>>;
      try {
        found = await status(id, scope);
      } catch (error) {
        const hasTime = scope.signal !== undefined || monotonicNow(clock) - answeredAt < longestOutageMs;
        if (hasTime && isOutage(error)) continue;
        throw error;
      }
      answeredAt = monotonicNow(clock);
      if (found?.status === 'DONE') return;
      if (found?.status === 'FAILED') {
        throw new CloudError({ ...about, kind: 'request-failed', apiMessage: found.message });
      }
      missingSince = found ? undefined : (missingSince ?? answeredAt);
      if (missingSince !== undefined && answeredAt - missingSince >= notFoundGraceMs) {
        throw new CloudError({ ...about, kind: 'request-vanished', status: 404 });
      }
    }
  }

  #pause(elapsedMs: number, expectedMs: number | undefined): number {
    const polite = politePause(this.#options.scarcity(), expectedMs);
    const pause = pollPause(elapsedMs, expectedMs);
    return polite > 0 ? Math.max(pause, polite * (0.5 + this.#options.random())) : pause;
  }
}
