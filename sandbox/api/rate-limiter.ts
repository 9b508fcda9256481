import type { RateLimits } from '../settings.ts';

export interface Allowance {
  headers: Record<string, string>;
  /** Set when the call is over the limit. */
  waitSeconds?: number;
}

/** A token bucket for each contract's reads and one for its writes. */
export class RateLimiter {
  readonly #limits: RateLimits;
  readonly #buckets = new Map<string, { tokens: number; at: number }>();

  constructor(limits: RateLimits) {
    this.#limits = limits;
  }

  take(contract: number, method: string, now: number): Allowance {
    const use = method === 'GET' ? 'read' : 'write';
    const { perMinute, burst } = this.#limits[use];
    const name = `${contract} ${use}`;
    const last = this.#buckets.get(name) ?? { tokens: burst, at: now };
    const available = Math.min(burst, last.tokens + (Math.max(0, now - last.at) * perMinute) / 60_000);
    const isAllowed = available >= 1;
    const tokens = isAllowed ? available - 1 : available;
    if (isAllowed) this.#buckets.set(name, { tokens, at: now });
    return {
      headers: {
        'x-ratelimit-limit': String(perMinute),
        'x-ratelimit-burst': String(burst),
        'x-ratelimit-remaining': String(Math.floor(tokens)),
      },
      waitSeconds: isAllowed ? undefined : Math.ceil(((1 - tokens) * 60) / perMinute),
    };
  }
}
