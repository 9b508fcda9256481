/** The pools of one engine by name, including those that are known only by their nodes. */
import { randomId } from '../../driver/internal.ts';
import { quote, suggest } from '../../support/text.ts';
import { Balancers } from './balancers/balancers.ts';
import type { Context } from './context.ts';
import { createObserver, type Observer } from './observe/observer.ts';
import { Reconciler } from './reconciler.ts';
import { type Origin, Pool } from './state/pool.ts';
import { mayTakeBack, type StoredPool } from './store/load.ts';
import { blankPool } from './store/records.ts';
import { PoolError } from './types.ts';

const poolIdLength = 6;

export class Directory {
  readonly observer: Observer;
  readonly #balancers: Balancers;
  readonly #context: Context;
  readonly #reconcilers = new Map<string, Reconciler>();
  #hasSurveyed = false;

  constructor(context: Context, stored: Map<string, StoredPool>) {
    this.#context = context;
    this.observer = createObserver(
      context,
      () => [...this.#reconcilers.values()].map(({ pool }) => pool),
      () => {
        this.#hasSurveyed = true;
        this.sortStrays();
      },
    );
    this.#balancers = new Balancers(context, this.observer);
    for (const [name, pool] of stored) this.#open(name, pool.record ? 'stored' : 'lost', pool);
  }

  /** Until then, a pool that the store has lost is not known. */
  get hasSurveyed(): boolean {
    return this.#hasSurveyed;
  }

  /** In the order of their names. */
  pools(): Pool[] {
    const all = [...this.#reconcilers.values()].map(({ pool }) => pool);
    return all
      .filter(({ origin }) => origin !== 'new')
      .sort((one, other) => (one.name < other.name ? -1 : 1));
  }

  find(name: string): Reconciler | undefined {
    const reconciler = this.#reconcilers.get(name);
    return reconciler?.pool.origin === 'new' ? undefined : reconciler;
  }

  get(name: string): Reconciler {
    const reconciler = this.find(name);
    if (reconciler) return reconciler;
    const names = this.pools().map((pool) => pool.name);
    const isInCloud = this.observer.strays().some(({ record, isOwn }) => record.pool === name && !isOwn);
    const hint = isInCloud
      ? ' in this store. Another installation made machines for one; if its store is lost for good, pool apply --adopt takes them over'
      : names.length > 0
        ? `; ${suggest(name, names)}`
        : '';
    throw new PoolError('unknown-pool', `there is no pool ${quote(name)}${hint}`);
  }

  /** Runs `work` on the pool, or on a new one that is kept only if `work` stores it. */
  async withPool<Value>(name: string, work: (reconciler: Reconciler) => Promise<Value>): Promise<Value> {
    const reconciler = this.#reconcilers.get(name) ?? this.#open(name, 'new');
    this.sortStrays();
    try {
      return await work(reconciler);
    } finally {
      const { pool } = reconciler;
      if (pool.origin === 'new') this.#reconcilers.delete(name);
    }
  }

  /** Gives each pool what the last survey found of it: its own servers as nodes, and the rest to warn of. */
  sortStrays(): void {
    if (!this.#hasSurveyed) return;
    const { index, recentlyGone } = this.#context;
    const strays = this.observer
      .strays()
      .filter(({ mark }) => !index.has(mark.owner) && !recentlyGone.has(mark.owner));
    for (const { record, isOwn } of strays)
      if (isOwn && !this.#reconcilers.has(record.pool)) this.#open(record.pool, 'lost');
    for (const { pool } of this.#reconcilers.values()) {
      const { record } = pool;
      const its = strays
        .filter((stray) => stray.record.pool === pool.name)
        .map((stray) => ({ ...stray, isOwn: stray.isOwn || record.adopted.includes(stray.mark.owner) }));
      // A disk without a server may be someone's copy, so it goes only with the whole pool.
      const taken = its.filter(
        ({ isOwn, hasServer, mark }) => isOwn && (hasServer || record.removing) && mayTakeBack(record, mark),
      );
      pool.takeBack(taken.map((stray) => stray.record));
      pool.observe({ surveyed: true, strays: its.filter((stray) => !taken.includes(stray)) });
      pool.wake();
    }
  }

  #open(name: string, origin: Origin, stored: StoredPool = { nodes: [], rebuilt: [] }): Reconciler {
    const context = this.#context;
    const record = stored.record ?? blankPool(name, randomId(context.runtime.random, poolIdLength));
    const pool = new Pool(context, record, origin, stored.nodes);
    pool.takeBack(stored.rebuilt);
    const reconciler = new Reconciler(pool, this.observer, this.#balancers, () => {
      this.#reconcilers.delete(name);
      // A later pool of the same name may have left servers, which this one did not take.
      this.sortStrays();
    });
    this.#reconcilers.set(name, reconciler);
    return reconciler;
  }
}
