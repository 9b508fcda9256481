/** Moves one pool toward its record: decides which nodes come and go, and starts the jobs that are due. */

import { messageOf } from '../../support/errors.ts';
import { createMutex } from '../../support/promises.ts';
import { type Decision, decide } from './decide/decide.ts';
import { startJob } from './jobs/run.ts';
import { delayAfter } from './state/back-off.ts';
import type { JobKind } from './state/node.ts';
import type { Pool } from './state/pool.ts';
import type { PoolRecord } from './store/records.ts';

export const defaultParallel = 100;

/** Each kind of job has its own limit, so none waits for another. These bound memory and open files. */
const limits: [JobKind, number][] = [
  ['remove', 200],
  ['power', 100],
  ['recover', 100],
  ['join', Number.POSITIVE_INFINITY],
];

export class Reconciler {
  readonly pool: Pool;
  readonly #onGone: () => void;
  readonly #writing = createMutex();
  #writers = 0;
  #choreFailures = 0;
  #choreWaits = false;
  #gone = false;

  constructor(pool: Pool, onGone: () => void) {
    this.pool = pool;
    this.#onGone = onGone;
    pool.wake = () => this.reconcile();
    pool.setSettled(this.#isSettled());
  }

  get gone(): boolean {
    return this.#gone;
  }

  /** Runs the writers of the pool's record one at a time. Nothing is decided while one of them works. */
  inTurn<Value>(write: () => Promise<Value>): Promise<Value> {
    this.#writers++;
    const done = this.#writing(write).finally(() => {
      this.#writers--;
      this.reconcile();
    });
    this.pool.context.track(done.catch(() => {}));
    return done;
  }

  amend(change: (record: PoolRecord) => Partial<PoolRecord>): Promise<void> {
    return this.inTurn(() => this.pool.store({ ...this.pool.record, ...change(this.pool.record) }));
  }

  reconcile(): void {
    const { pool } = this;
    if (this.#gone || this.#writers > 0) return;
    if (pool.context.works(pool.name)) {
      const chore = this.#chore();
      if (chore && !this.#choreWaits) {
        this.#doChore();
        return;
      }
      // Until a pause is stored, deciding would carry the rollout on.
      if (!chore || this.pool.roster.count('fresh-failed') === 0) {
        const { retire, add } = this.#decide();
        for (const { node, reason, drain } of retire) pool.retire(node, reason, drain);
        for (let added = 0; added < add; added++) pool.enlist();
      }
      for (const [kind, limit] of limits) this.#start(kind, () => pool.roster.count(`busy-${kind}`) < limit);
      this.#start('create', () => this.#mayCreate());
    }
    pool.setSettled(this.#isSettled());
  }

  #start(kind: JobKind, hasRoom: () => boolean): void {
    const { roster } = this.pool;
    for (let node = roster.first(`due-${kind}`); node && hasRoom(); node = roster.first(`due-${kind}`))
      startJob(this, node, kind);
  }

  #isBackingOff(): boolean {
    const { backOff, roster } = this.pool;
    const probing = backOff.probe !== undefined && roster.in('fresh-pending').has(backOff.probe);
    return backOff.waiting || (backOff.failures > 0 && probing);
  }

  #mayCreate(): boolean {
    const { record, roster, scout } = this.pool;
    if (record.power === 'off' || this.#isBackingOff()) return false;
    if (scout && roster.in('busy-create').has(scout)) return false;
    return roster.count('busy-create') < (record.template.parallel ?? defaultParallel);
  }

  #decide(): Decision {
    const { record, roster, backOff } = this.pool;
    const probes = this.#isBackingOff() || roster.count('queued') > 0 ? 0 : 1;
    return decide(record, roster, { retries: backOff.failures > 0 ? probes : roster.count('failed') });
  }

  /** A change to the pool's own record that its nodes call for. */
  #chore(): (() => Promise<void>) | undefined {
    const { pool } = this;
    const { record, roster } = pool;
    if (record.removing) return roster.size === 0 ? () => this.#forget() : undefined;
    if (!record.rollout) return undefined;
    if (roster.count('outdated', 'draining') === 0)
      return () => pool.store({ ...record, rollout: undefined });
    const failed = roster.first('fresh-failed')?.record;
    if (!failed || record.rollout.paused) return undefined;
    const rollout = { ...record.rollout, paused: `${failed.name} failed: ${failed.error?.message}` };
    return () => pool.store({ ...record, rollout });
  }

  #doChore(): void {
    const { pool } = this;
    void this.inTurn(async () => {
      try {
        await this.#chore()?.();
        this.#choreFailures = 0;
      } catch (error) {
        pool.context.logger.warn({ pool: pool.name, error: messageOf(error) }, 'cannot store the pool');
        this.#choreWaits = true;
        pool.after(delayAfter(++this.#choreFailures, 5000), () => {
          this.#choreWaits = false;
          this.reconcile();
        });
      }
    });
  }

  async #forget(): Promise<void> {
    await this.pool.context.documents.delete('pool', this.pool.name);
    this.#gone = true;
    this.#onGone();
  }

  #isSettled(): boolean {
    const { roster } = this.pool;
    if (roster.count('busy', ...limits.map(([kind]) => `due-${kind}` as const)) > 0) return false;
    if (roster.count('due-create') > 0 && this.#mayCreate()) return false;
    if (this.#chore()) return this.#choreWaits;
    const { retire, add } = this.#decide();
    return retire.length + add === 0;
  }
}
