/** All pools of one store, and the requests that change them. */

import type { LedgerData } from '../../driver/internal.ts';
import { onAbort } from '../../support/abort.ts';
import { messageOf } from '../../support/errors.ts';
import { createMutex } from '../../support/promises.ts';
import { plural, quote, suggest } from '../../support/text.ts';
import type { PoolTemplate } from '../template/index.ts';
import { type Context, createContext, type EngineOptions, openMachine } from './context.ts';
import { decide } from './decide/decide.ts';
import { watchHealth } from './observe/servers.ts';
import { defaultParallel, Reconciler } from './reconciler.ts';
import { makesSameNodes, newPool, shapeOf, update } from './requests/apply.ts';
import * as commands from './requests/commands.ts';
import { viewOf } from './state/node.ts';
import { Pool } from './state/pool.ts';
import { loadState } from './store/load.ts';
import type { NodeRecord, PoolRecord } from './store/records.ts';
import { type Change, type DryRun, PoolError, type PoolEvent, type Pools } from './types.ts';

export interface RunningPools extends Pools {
  /** Halts all work where it is. The next start resumes it. The backend stays open. */
  stop(): Promise<void>;
}

function creations(count: number): Change[] {
  return count > 0 ? [{ action: 'create', detail: plural(count, 'node') }] : [];
}

/** The nodes that come and go because of an outcome. */
function consequences(
  { roster, record: before }: Pool,
  { record, removed = [] }: commands.Outcome,
): Change[] {
  if (!record || (record.target === before.target && record.power === before.power && removed.length === 0))
    return [];
  const { retire, add } = decide(record, roster, { retries: 0, removed });
  const asked = removed.map((node) => ({ node, reason: node.record.error ? 'it failed' : 'as asked' }));
  const deletions = [...asked, ...retire].map(({ node, reason }) => ({
    action: 'delete',
    node: node.record.name,
    detail: record.removing ? 'its pool is being removed' : reason,
  }));
  return [...deletions, ...creations(add)];
}

export async function startPools(options: EngineOptions): Promise<RunningPools> {
  const { backend } = options;
  const halt = new AbortController();
  const reconcilers = new Map<string, Reconciler>();
  const listeners = new Set<(event: PoolEvent) => void>();
  const pending = new Set<Promise<unknown>>();
  const pools = (): Pool[] => [...reconcilers.values()].map(({ pool }) => pool);

  const context: Context = createContext(options, {
    halt: halt.signal,
    emit(event) {
      // Later, so that a listener never reads a pool that is halfway through a change.
      if (listeners.size > 0) queueMicrotask(() => tell(event));
    },
    track(work) {
      pending.add(work);
      void work.finally(() => pending.delete(work));
    },
    mostCreates: () =>
      pools().reduce(
        (sum, { record }) => sum + Math.min(record.template.parallel ?? defaultParallel, record.template.max),
        0,
      ),
  });
  const stored = await loadState(backend, (message) => context.logger.warn({}, message));
  if (backend.lost.aborted) halt.abort(backend.lost.reason);
  const unwatch = onAbort(backend.lost, () => halt.abort(backend.lost.reason));

  function tell(event: PoolEvent): void {
    for (const listener of listeners) {
      try {
        listener(event);
      } catch (error) {
        context.logger.warn({ error: messageOf(error) }, 'a listener failed');
      }
    }
  }

  function survivorsOf(name: string): NodeRecord[] {
    return stored.nodes.get(name) ?? [];
  }

  function open(record: PoolRecord): Reconciler {
    const { name } = record.template;
    const reconciler = new Reconciler(new Pool(context, record, survivorsOf(name)), () => {
      reconcilers.delete(name);
      context.emit({ pool: name });
    });
    stored.nodes.delete(name);
    reconcilers.set(name, reconciler);
    return reconciler;
  }

  function unknownPool(name: string): PoolError {
    if (stored.nodes.has(name))
      return new PoolError(
        'unknown-pool',
        `the record of pool ${name} is damaged or missing; apply its file again`,
      );
    const hint = reconcilers.size > 0 ? `; ${suggest(name, [...reconcilers.keys()])}` : '';
    return new PoolError('unknown-pool', `there is no pool ${quote(name)}${hint}`);
  }

  async function perform(
    name: string,
    { dryRun, whileRemoving }: DryRun & { whileRemoving?: boolean } = {},
    command: (pool: Pool) => commands.Outcome,
  ): Promise<Change[]> {
    const reconciler = reconcilers.get(name);
    if (!reconciler) throw unknownPool(name);
    const { pool } = reconciler;
    return reconciler.inTurn(async () => {
      if (reconciler.gone) throw unknownPool(name);
      if (pool.record.removing && !whileRemoving) throw new PoolError('conflict', `${name} is being removed`);
      const outcome = command(pool);
      const changes = [...outcome.changes, ...consequences(pool, outcome)];
      if (dryRun || !outcome.record) return changes;
      await pool.store(outcome.record);
      if (outcome.retry) pool.backOff.reset();
      return changes;
    });
  }

  async function apply(template: PoolTemplate, { dryRun }: DryRun): Promise<Change[]> {
    const { name } = template;
    const known = reconcilers.get(name)?.pool.record;
    const shape =
      known && makesSameNodes(known.template, template) ? known.shape : await shapeOf(context, template);
    if (known) return perform(name, { dryRun }, (pool) => update(pool, template, shape));
    const survivors = survivorsOf(name);
    const record = newPool(context, template, shape, survivors);
    if (!dryRun) {
      await context.documents.put('pool', name, record);
      open(record).reconcile();
      context.emit({ pool: name });
    }
    const added = {
      action: 'add',
      detail: `pool ${name}, revision ${record.revision}, target ${record.target}`,
    };
    return [added, ...creations(record.target - survivors.length)];
  }

  // Not at once, so that a command that started the engine to shrink a pool does not first grow it.
  for (const { pool } of stored.pools.map(open)) if (context.works(pool.name)) pool.after(0, pool.wake);
  if (!options.passive)
    context.track(watchHealth(context, () => pools().filter(({ name }) => context.works(name))));

  // A new pool has no turn of its own yet, so applies take turns among themselves.
  const applying = createMutex();
  return {
    list: () =>
      pools()
        .map((pool) => pool.view())
        .sort((a, b) => (a.name < b.name ? -1 : 1)),
    get: (name) => reconcilers.get(name)?.pool.view(),
    findNode(id) {
      const node = context.index.get(id);
      const pool = node && reconcilers.get(node.record.pool)?.pool;
      return pool && viewOf(node, pool.record.revision);
    },
    async ledger(name, id): Promise<LedgerData> {
      if (!reconcilers.has(name)) throw unknownPool(name);
      const node = context.index.get(id);
      if (node?.record.pool !== name) throw new PoolError('unknown-node', `${name} has no node ${quote(id)}`);
      if (node.record.config) return openMachine(context, node).ledger();
      throw new PoolError('conflict', `${node.record.name} has no ledger, since it has nothing in the cloud`);
    },
    apply(template, given = {}) {
      const done = applying(() => apply(template, given));
      context.track(done.catch(() => {}));
      return done;
    },
    setSize: (name, size, given) => perform(name, given, (pool) => commands.setSize(pool, size)),
    changeSize: (name, delta, given) =>
      perform(name, given, (pool) => commands.changeSize(pool, delta, given?.key)),
    cancelUnfulfilled: (name, count) => perform(name, {}, (pool) => commands.cancelUnfulfilled(pool, count)),
    removeNodes: (name, ids, given) =>
      perform(name, { ...given, whileRemoving: true }, (pool) => commands.removeNodes(pool, ids)),
    setPower: (name, power, given) => perform(name, given, (pool) => commands.setPower(pool, power)),
    roll: (name, given) => perform(name, given, (pool) => commands.roll(pool, given?.batch)),
    remove: (name, given) => perform(name, { ...given, whileRemoving: true }, commands.removePool),
    onChange(listener) {
      listeners.add(listener);
      return () => listeners.delete(listener);
    },
    async stop() {
      unwatch();
      halt.abort(new Error('the pools were stopped'));
      while (pending.size > 0) await Promise.allSettled(pending);
    },
  };
}
