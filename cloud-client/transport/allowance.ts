import { type HttpReply, header } from './send.ts';

/** Until a reply has shown the limits, only this many calls are out at once. */
const mostCallsBeforeLimits = 16;
/** For this long after other clients were seen to use the bucket, they are assumed to be still there. */
const othersRememberedMs = 30_000;
/** When less than this share of the burst is left, clients that share the bucket pause between calls. */
const reserve = 0.4;
/** The longest mean gap leaves room for one call from each of this many clients. */
const mostClients = 60;

export interface Spent {
  serial: number;
  at: number;
}

/** A local estimate of one of the API's token buckets, corrected by the X-RateLimit headers. */
export class Allowance {
  readonly #random: () => number;
  #limits: { perMs: number; burst: number } | 'unknown' | 'none' = 'unknown';
  #tokens = 0;
  #refilledAt = 0;
  #sent = 0;
  #inFlight = 0;
  #othersSeenAt = Number.NEGATIVE_INFINITY;
  #reportedShare = 1;
  #gapUntil = 0;

  constructor(random: () => number) {
    this.#random = random;
  }

  /** Milliseconds until a call may go; infinite when that depends on a reply. */
  delay(now: number, skipGap = false): number {
    if (this.#limits === 'none') return 0;
    if (this.#limits === 'unknown')
      return this.#inFlight < mostCallsBeforeLimits ? 0 : Number.POSITIVE_INFINITY;
    this.#refill(now);
    const gap = skipGap ? 0 : this.#gapUntil - now;
    return Math.ceil(Math.max(0, gap, (1 - this.#tokens) / this.#limits.perMs));
  }

  spend(now: number): Spent {
    this.#tokens--;
    this.#inFlight++;
    return { serial: ++this.#sent, at: now };
  }

  /** From 0 to 1: how far other clients have drained the bucket. */
  scarcity(now: number): number {
    return now - this.#othersSeenAt > othersRememberedMs ? 0 : 1 - this.#reportedShare;
  }

  settle(spent: Spent, reply: HttpReply | undefined, now: number): void {
    this.#inFlight--;
    if (!reply) return;
    const perMinute = count(reply, 'x-ratelimit-limit');
    if (!perMinute) {
      if (this.#limits === 'unknown' && reply.status < 300) this.#limits = 'none';
      return;
    }
    const perMs = perMinute / 60_000;
    const burst = count(reply, 'x-ratelimit-burst') || perMinute;
    if (typeof this.#limits === 'string') {
      this.#tokens = burst - 1 - this.#inFlight;
      this.#refilledAt = now;
    }
    this.#limits = { perMs, burst };
    this.#refill(now);
    const remaining = reply.status === 429 ? 0 : count(reply, 'x-ratelimit-remaining');
    if (remaining === undefined) return;

    // The header is rounded down and already old, so it gives only bounds for our own count.
    const sentSince = this.#sent - spent.serial;
    const atLeast = remaining - Math.max(sentSince, this.#inFlight);
    const atMost = remaining + 1 + (now - spent.at) * perMs;
    if (this.#tokens > atMost + 1) this.#othersSeenAt = now;
    if (this.#tokens < atLeast || this.#tokens > atMost) this.#tokens = atLeast;
    this.#reportedShare = Math.min(1, remaining / burst);

    // Separate processes would all race for the next token. So each pauses longer as the bucket empties,
    // until together they call at the refill rate. None needs to know how many others there are.
    const shortage = Math.max(0, 1 - (1 - this.scarcity(now)) / reserve);
    const meanGap = (shortage ** 2 * Math.min(mostClients, burst / 2)) / perMs;
    this.#gapUntil = meanGap > 0 ? now + meanGap * 2 * this.#random() : 0;
  }

  #refill(now: number): void {
    if (typeof this.#limits === 'string') return;
    const earned = Math.max(0, now - this.#refilledAt) * this.#limits.perMs;
    this.#tokens = Math.min(this.#limits.burst, this.#tokens + earned);
    this.#refilledAt = now;
  }
}

function count(reply: HttpReply, name: string): number | undefined {
  const value = Number.parseInt(header(reply, name) ?? '', 10);
  return value >= 0 ? value : undefined;
}
