import { type Clock, monotonicNow } from '../../support/clock.ts';
import type { RequestId } from '../ids.ts';
import { SharedCalls } from '../transport/shared-calls.ts';
import type { Scope } from '../transport/transport.ts';

/** With fewer requests than this, asking for each status is as cheap as reading the log. */
const crowdSize = 4;
const roundMs = 1000;
const restAfterFailureMs = 60_000;

export type ListRequests = (status: string, scope: Scope) => Promise<{ id: RequestId }[]>;

/** Reads the request log in rounds, on behalf of all the requests that one Cloud is waiting for. */
export class PendingLog {
  readonly #clock: Clock;
  readonly #list: ListRequests;
  readonly #rounds = new SharedCalls<Set<RequestId>>();
  #asked = new Set<RequestId>();
  #nextRoundAt = 0;
  #restUntil = 0;

  constructor(clock: Clock, list: ListRequests) {
    this.#clock = clock;
    this.#list = list;
  }

  worthAsking(awaited: number): boolean {
    return awaited >= crowdSize && monotonicNow(this.#clock) >= this.#restUntil;
  }

  /** False proves nothing: the log lags, and may hide requests. */
  async showsPending(id: RequestId, scope: Scope): Promise<boolean> {
    this.#asked.add(id);
    const pending = await this.#rounds.join('round', scope, async (work) => {
      await this.#clock.sleep(Math.max(0, this.#nextRoundAt - monotonicNow(this.#clock)), work.signal);
      work.close();
      return this.#round({ signal: work.signal, urgent: work.urgent });
    });
    return pending.has(id);
  }

  async #round(scope: Scope): Promise<Set<RequestId>> {
    const asked = [...this.#asked];
    this.#asked = new Set();
    this.#nextRoundAt = monotonicNow(this.#clock) + roundMs;
    const pending = new Set<RequestId>();
    try {
      for (const status of ['RUNNING', 'QUEUED']) {
        // One status call is no more expensive than a list.
        if (asked.filter((id) => !pending.has(id)).length < 2) break;
        for (const { id } of await this.#list(status, scope)) pending.add(id);
      }
    } catch {
      // The log only saves calls. If the fault is a wider one, the status calls will report it.
      if (!scope.signal?.aborted) this.#restUntil = monotonicNow(this.#clock) + restAfterFailureMs;
    }
    return pending;
  }
}
