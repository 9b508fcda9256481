/** All pools of one store, and the requests that change them. */
import { onAbort } from '../../support/abort.ts';
import { createMutex } from '../../support/promises.ts';
import { type Context, createContext, type EngineOptions, openMachine } from './context.ts';
import { createCosts } from './cost/index.ts';
import type { Situation } from './decide/health.ts';
import { Directory } from './directory.ts';
import { excusedOptions } from './inherited.ts';
import { defaultParallel } from './reconciler.ts';
import { applyTemplate, checkUndo } from './requests/apply-request.ts';
import { checkTemplate, withdrawnImage } from './requests/check.ts';
import * as commands from './requests/commands.ts';
import { look, perform, recentMs, stopKeeping } from './requests/perform.ts';
import { newlyRemoved, noteFiles } from './requests/removed.ts';
import { replaceNode, roll, undoneRecord } from './requests/roll.ts';
import type { Pool } from './state/pool.ts';
import { loadState } from './store/load.ts';
import type { PoolRecord } from './store/records.ts';
import {
  PoolError,
  type Pools,
  type PoolView,
  type Reply,
  type RequestOptions,
  type RollOptions,
} from './types.ts';

export interface RunningPools extends Pools {
  /** What was wrong with the store, and what was made of it. */
  storeWarnings: string[];
  /** Reads the cloud and the cluster for every pool. A failure shows on the pools, and rejects. */
  look(): Promise<void>;
  /** Resolves when the price list has been read, or could not be. */
  pricesLoaded(): Promise<void>;
  /** Has a passive engine work on this pool from now on. */
  drive(name: string): void;
  /** Halts all work where it is. The next start resumes it. The backend stays open. */
  stop(): Promise<void>;
}

/** `any` also lets a request through while the pool is being removed, or has lost its record. */
type Needs = 'a record' | 'any';

export async function startPools(options: EngineOptions): Promise<RunningPools> {
  const { backend, passive } = options;
  const halt = new AbortController();
  const pending = new Set<Promise<unknown>>();
  const driven = new Set<string>();
  const applying = createMutex();

  const context: Context = await createContext(options, {
    halt: halt.signal,
    isInCharge: (name) => !halt.signal.aborted && (!passive || driven.has(name)),
    track(work) {
      pending.add(work);
      void work.finally(() => pending.delete(work));
    },
    mostCreates: () =>
      directory
        .pools()
        .reduce(
          (sum, { record: { template } }) =>
            sum + Math.min(template.parallel ?? defaultParallel, template.max),
          0,
        ),
  });
  const stored = await loadState(backend);
  for (const warning of stored.warnings) context.logger.warn({}, warning);
  if (backend.lost.aborted) halt.abort(backend.lost.reason);
  const unwatch = onAbort(backend.lost, () => halt.abort(backend.lost.reason));
  const directory = new Directory(context, stored.pools);
  const { observer } = directory;
  if (!passive) context.track(observer.run());
  const costs = options.costs ? createCosts(context) : undefined;
  const viewOf = (pool: Pool): PoolView => costs?.viewOf(pool) ?? pool.view();

  /** A real run checks the template when it makes a node, so a dry run that would make one checks it too. */
  async function checkAsCreateWould(
    { template, images, revision }: PoolRecord,
    pool: Pool,
  ): Promise<string[]> {
    const pinned = images[revision]?.id;
    const { problems, warnings, withdrawn } = await checkTemplate(context, template, {
      pinned,
      hasNodes: pool.nodes.length > 0,
      excused: excusedOptions(pool, template),
    });
    if (pinned && withdrawn && !template.maxAge) problems.unshift(withdrawnImage(template, pinned));
    if (problems.length > 0)
      throw new PoolError('invalid', problems.map((problem) => `${template.name}: ${problem}`).join('\n'));
    return warnings;
  }

  async function request(
    name: string,
    given: RequestOptions = {},
    command: (situation: Situation) => commands.Outcome,
    needs: Needs = 'a record',
  ): Promise<Reply> {
    if (!directory.find(name) && !directory.hasSurveyed) await observer.survey();
    const reconciler = directory.get(name);
    const { pool } = reconciler;
    if (given.dryRun) await Promise.all([look(observer, pool, passive ? recentMs : 0), costs?.loaded()]);
    const performed = await perform(reconciler, observer, given, (situation) => {
      if (needs === 'any') return command(situation);
      if (situation.record.removing)
        throw new PoolError('conflict', `${name} is being removed; pool rm finishes that`);
      if (pool.origin === 'stored') return command(situation);
      throw new PoolError(
        'conflict',
        `the record of pool ${name} is damaged or missing; apply its file again, or remove it with pool rm`,
      );
    });
    const { changes, warnings, plan, outcome } = performed;
    const cost = costs?.ofRequest(performed);
    if (given.dryRun && plan.makesNodes)
      warnings.push(...(await checkAsCreateWould(outcome.record ?? pool.record, pool)));
    return { changes, warnings, cost };
  }

  /** Templates change one at a time, or two applies could add the same pool, and an undo could check the wrong one. */
  function changeTemplate(change: () => Promise<Reply>): Promise<Reply> {
    const done = applying(change);
    context.track(done.catch(() => {}));
    return done;
  }

  async function undo(name: string, given: RollOptions): Promise<Reply> {
    const pool = directory.find(name)?.pool;
    const undone = pool && undoneRecord(pool.situation());
    const check = undone && (await checkUndo(pool, observer, undone));
    const reply = await request(name, given, (situation) => {
      if (!check && undoneRecord(situation))
        throw new PoolError('conflict', `the undo of ${name} has just ended; another would reverse it`);
      return roll(situation, given, check?.withdrawn);
    });
    return { ...reply, warnings: [...new Set([...reply.warnings, ...(check?.warnings ?? [])])] };
  }

  return {
    storeWarnings: stored.warnings,
    list: () => directory.pools().map(viewOf),
    get(name) {
      const pool = directory.find(name)?.pool;
      return pool && viewOf(pool);
    },
    unitPrices: costs?.unitPrices,
    pricesLoaded: async () => costs?.loaded(),
    findNode(id) {
      const node = context.index.get(id);
      return node && directory.find(node.record.pool)?.pool.viewOf(node);
    },
    events(name) {
      const events = context.history.of(name)?.events;
      if (!events) directory.get(name);
      return events ?? [];
    },
    async ledger(name, id) {
      const node = commands.nodeNamed(directory.get(name).pool.situation(), id);
      if (node.record.config) return openMachine(context, node).ledger();
      throw new PoolError('conflict', `${node.record.name} has no ledger, since it has nothing in the cloud`);
    },
    apply: (template, given = {}) =>
      changeTemplate(() =>
        directory.withPool(template.name, (reconciler) =>
          applyTemplate(directory, reconciler, template, given, costs),
        ),
      ),
    setSize: (name, size, given) => request(name, given, (situation) => commands.setSize(situation, size)),
    changeSize: (name, delta, given) =>
      request(name, given, (situation) => commands.changeSize(situation, delta, given?.key)),
    cancelUnfulfilled: (name, count, given) =>
      request(name, given, (situation) => commands.cancelUnfulfilled(situation, count)),
    async removeNodes(name, ids, given = {}) {
      const { pool } = directory.get(name);
      const reply = await request(
        name,
        given,
        (situation) => commands.removeNodes(situation, ids),
        pool.record.removing ? 'any' : 'a record',
      );
      return given.keepFailed ? reply : stopKeeping(pool, ids, given, reply);
    },
    async replaceNode(name, id, given = {}) {
      const { pool } = directory.get(name);
      const reply = await request(name, given, (situation) => replaceNode(situation, id));
      return stopKeeping(pool, [id], given, reply);
    },
    protectNode: (name, id, protect, given) =>
      request(name, given, (situation) => commands.protectNode(situation, id, protect)),
    setPower: (name, power, given) =>
      request(name, given, (situation) => commands.setPower(situation, power)),
    roll: (name, given = {}) =>
      given.undo
        ? changeTemplate(() => undo(name, given))
        : request(name, given, (situation) => roll(situation, given)),
    remove: (name, given) =>
      request(
        name,
        given,
        (situation) => commands.removePool(situation, directory.get(name).pool.observed.strays),
        'any',
      ),
    newlyRemoved: () => newlyRemoved(context, directory),
    noteFiles(names, templates) {
      const done = noteFiles(context, directory, names, templates);
      context.track(done);
      return done;
    },
    async look() {
      await observer.survey().finally(() => observer.read(directory.pools()));
    },
    drive(name) {
      if (driven.size === 0) context.track(observer.run());
      driven.add(name);
      directory.find(name)?.reconcile();
    },
    async stop() {
      unwatch();
      halt.abort(new Error('the pools were stopped'));
      while (pending.size > 0) await Promise.allSettled(pending);
      if (!backend.lost.aborted) await context.history.flush();
    },
  };
}
