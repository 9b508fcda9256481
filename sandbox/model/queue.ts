import { perform } from './perform.ts';
import type { CloudRequest } from './types.ts';
import type { World } from './world.ts';

/** Runs requests in the order that their locks allow. It has no timer: `advance` catches up with the clock. */
export class Queue {
  /** Pending and finished requests, in order of acceptance. */
  readonly log = new Map<string, CloudRequest>();
  readonly pending = new Set<CloudRequest>();
  readonly #world: World;
  readonly #finished = new Set<CloudRequest>();
  /** Running and not held, the next one due last. */
  readonly #running: CloudRequest[] = [];
  readonly #lastLocker = new Map<string, CloudRequest>();
  readonly #users = new Map<string, Set<CloudRequest>>();
  readonly #blockerCount = new Map<CloudRequest, number>();
  readonly #waiters = new Map<CloudRequest, CloudRequest[]>();
  readonly #busy = new Map<string, number>();

  constructor(world: World) {
    this.#world = world;
  }

  isBusy(key: string): boolean {
    return this.#busy.has(key);
  }

  get nextDueAt(): number | undefined {
    return this.#running.at(-1)?.dueAt;
  }

  add(request: CloudRequest): void {
    this.log.set(request.id, request);
    this.#world.revision++;
    if (request.endedAt !== undefined) {
      this.#finished.add(request);
      return;
    }
    this.pending.add(request);
    for (const key of request.busies) this.#busy.set(key, (this.#busy.get(key) ?? 0) + 1);

    const blockers = new Set(
      [...request.locks, ...request.uses].flatMap((key) => this.#lastLocker.get(key) ?? []),
    );
    for (const key of request.locks) {
      for (const user of this.#users.get(key) ?? []) blockers.add(user);
      this.#users.delete(key);
      this.#lastLocker.set(key, request);
    }
    for (const key of request.uses) this.#users.set(key, (this.#users.get(key) ?? new Set()).add(request));

    this.#waiters.set(request, []);
    for (const blocker of blockers) this.#waiters.get(blocker)?.push(request);
    if (blockers.size > 0) this.#blockerCount.set(request, blockers.size);
    else this.#start(request);
  }

  release(request: CloudRequest): void {
    if (!request.held) return;
    request.held = false;
    if (request.status !== 'RUNNING') return;
    request.dueAt = Math.max(Number(request.dueAt), this.#world.time);
    this.#start(request);
  }

  /** Ends every request that is due by `horizon`, each at its own time but no later than `now`. */
  advance(now: number, horizon: number = now): void {
    const world = this.#world;
    for (
      let next = this.#running.at(-1);
      next && Number(next.dueAt) <= horizon;
      next = this.#running.at(-1)
    ) {
      this.#running.pop();
      world.time = Math.min(Number(next.dueAt), now);
      this.#finish(next);
    }
    world.time = now;
    world.forgetGhosts(now - world.unknowns.listLagMs);
    this.expire(now - world.unknowns.requestRetentionMs);
  }

  expire(endedBy: number): void {
    for (const request of this.#finished) {
      if (Number(request.endedAt) > endedBy) return;
      this.#finished.delete(request);
      this.log.delete(request.id);
    }
  }

  #start(request: CloudRequest): void {
    request.status = 'RUNNING';
    request.dueAt ??= this.#world.time + request.duration;
    if (request.held) return;
    const { dueAt } = request;
    const place = this.#running.findIndex((other) => Number(other.dueAt) <= dueAt);
    this.#running.splice(place < 0 ? this.#running.length : place, 0, request);
  }

  #finish(request: CloudRequest): void {
    request.failure = perform(this.#world, request);
    request.status = request.failure === undefined ? 'DONE' : 'FAILED';
    request.endedAt = this.#world.time;
    this.#world.revision++;
    this.pending.delete(request);
    this.#finished.add(request);
    for (const key of request.busies) countDown(this.#busy, key);
    for (const key of request.locks) if (this.#lastLocker.get(key) === request) this.#lastLocker.delete(key);
    for (const key of request.uses) this.#users.get(key)?.delete(request);
    for (const waiter of this.#waiters.get(request) ?? []) {
      if (countDown(this.#blockerCount, waiter) === 0) this.#start(waiter);
    }
    this.#waiters.delete(request);
  }
}

function countDown<K>(counts: Map<K, number>, key: K): number {
  const left = (counts.get(key) ?? 1) - 1;
  if (left > 0) counts.set(key, left);
  else counts.delete(key);
  return left;
}
