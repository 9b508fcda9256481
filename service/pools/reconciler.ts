/** Moves one pool toward its record: carries out what `decide` says, and starts the jobs that are due. */
import { messageOf } from '../../support/errors.ts';
import { createMutex } from '../../support/promises.ts';
import { plural, some } from '../../support/text.ts';
import type { Balancers } from './balancers/balancers.ts';
import { timestamp } from './context.ts';
import { type Decision, decide, type Verdict } from './decide/decide.ts';
import { isFresh, type Situation } from './decide/health.ts';
import { policyOf } from './decide/policy.ts';
import { advanceRollout, beginRecycling } from './decide/rollout.ts';
import { hasObsoleteError, neededJob, startJob } from './jobs/run.ts';
import type { Observer } from './observe/observer.ts';
import { delayAfter } from './state/back-off.ts';
import { isPending, isQueued, isRevocable, type JobKind, mayHaveServer, type Node } from './state/node.ts';
import type { Pool } from './state/pool.ts';
import { templateDigest } from './store/revision.ts';

export const defaultParallel = 100;

/** Each kind of job has its own limit, so none waits for another. These bound memory and open files. */
const mostAtOnce = { remove: 200, power: 100, recover: 100, undrain: 100, join: Number.POSITIVE_INFINITY };

/** With more nodes than this in one decision, the history gets one event for all that share a reason. */
const mostSingleEvents = 10;

export class Reconciler {
  readonly pool: Pool;
  readonly balancers: Balancers;
  readonly #observer: Observer;
  readonly #onGone: () => void;
  readonly #writing = createMutex();
  #writers = 0;
  #isWakeDue = false;
  #upkeepFailures = 0;
  /** Why the last write that the pool made of its own accord failed, while it waits to try again. */
  #upkeepError: string | undefined;
  #gone = false;

  constructor(pool: Pool, observer: Observer, balancers: Balancers, onGone: () => void) {
    this.pool = pool;
    this.balancers = balancers;
    this.#observer = observer;
    this.#onGone = onGone;
    // Many jobs and readings end at the same moment, and one decision serves them all.
    pool.wake = () => {
      if (this.#isWakeDue) return;
      this.#isWakeDue = true;
      queueMicrotask(() => this.reconcile());
    };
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

  reconcile(): void {
    const { pool } = this;
    this.#isWakeDue = false;
    if (this.#gone || this.#writers > 0) return;
    const isInCharge = pool.context.isInCharge(pool.name) && pool.origin === 'stored';
    const upkeep = this.#upkeep();
    if (isInCharge && upkeep && !this.#upkeepError) {
      this.#doUpkeep();
      return;
    }
    const situation = pool.situation();
    const decision = decide(situation, this.#retries());
    // Until the stored record is up to date, acting on it could carry a failed rollout on, or delete as surplus the
    // nodes that were just found in the cloud.
    const mayAct = isInCharge && !upkeep && !pool.recordIsBehind;
    const hasNews = this.#newlyRetired(decision).length + decision.callOff.length + decision.add > 0;
    if (mayAct) this.#carryOut(decision);
    const targets = this.balancers.review({ pool, inTurn: this.inTurn.bind(this) });
    const { holds, isBusy } = this.#startJobs(mayAct);

    const { cloud, surveyed, surveyError } = pool.observed;
    const isFirstLook = !(surveyed || surveyError) || !(cloud.checkedAt || cloud.error);
    const hasWork =
      (hasNews && !isInCharge) || isBusy || targets.isBusy || (upkeep !== undefined && !this.#upkeepError);
    const awaitsReadings = decision.awaitsReadings || isFirstLook || this.#observer.isReading(pool);
    pool.setStatus({
      settled: pool.origin === 'lost' || !(hasWork || awaitsReadings),
      holds:
        pool.origin === 'lost'
          ? []
          : [
              ...decision.holds,
              ...holds,
              ...targets.holds,
              ...(this.#upkeepError ? [this.#upkeepError] : []),
            ],
    });
  }

  #isBackingOff(): boolean {
    // After a failure, one trial node must succeed before the others follow.
    const { trial, waiting, failures } = this.pool.backOff;
    const isTrying = trial !== undefined && !trial.leaving && isPending(trial);
    return waiting || (failures > 0 && isTrying);
  }

  /** While the pool is backing off, one failed node at a time makes way for another attempt. */
  #retries(): number {
    const { backOff, nodes } = this.pool;
    if (backOff.failures === 0) return nodes.length;
    return this.#isBackingOff() || nodes.some((node) => isQueued(node) && !node.leaving) ? 0 : 1;
  }

  #newlyRetired({ retire }: Decision): [Node, Verdict][] {
    return [...retire].filter(([{ leaving }, { cause }]) => leaving?.cause !== cause);
  }

  #carryOut(decision: Decision): void {
    const { pool } = this;
    const retired = this.#newlyRetired(decision);
    for (const [node, verdict] of retired) {
      if (node.job && node.job.kind !== 'remove')
        node.job.cancel.abort(new Error('the node is no longer wanted'));
      const since = node.leaving?.since ?? timestamp(pool.context);
      const leaving = { ...verdict, since, revocable: isRevocable(node, verdict.cause) };
      if (!node.record.keptUntil) pool.note(node, { error: undefined });
      pool.update(node, { leaving, progress: verdict.reason, waitsToRetry: false, failedJobs: 0 });
    }
    this.#tellOfRetired(retired);
    for (const node of decision.callOff) {
      pool.tell({
        action: 'keep',
        node: node.record.name,
        detail: `its reason to go no longer holds (${node.leaving?.reason})`,
      });
      node.job?.cancel.abort(new Error('the node is to stay'));
      pool.note(node, { error: undefined });
      pool.update(node, {
        leaving: undefined,
        drainingSinceMs: undefined,
        progress: undefined,
        waitsToRetry: false,
        failedJobs: 0,
      });
    }
    if (decision.add === 0) return;
    pool.enqueue(decision.add);
    const names = some(pool.nodes.slice(-decision.add).map(({ record }) => record.name));
    pool.tell({
      action: 'create',
      detail: `${names}, ${pool.record.rollout ? 'for the rollout' : `for a target of ${pool.record.target}`}`,
    });
  }

  #tellOfRetired(retired: [Node, Verdict][]): void {
    const groups = new Map<string, string[]>();
    for (const [{ record }, { reason }] of retired) {
      if (retired.length <= mostSingleEvents)
        this.pool.tell({ action: 'delete', node: record.name, detail: reason });
      else groups.set(reason, [...(groups.get(reason) ?? []), record.name]);
    }
    for (const [reason, names] of groups)
      this.pool.tell({ action: 'delete', detail: `${reason}: ${some(names)}` });
  }

  /** A failed node's server is kept until its time is up, its pool goes, or a new node needs its place. Says whether one was let go. */
  #releaseKept(isRoomNeeded: boolean): boolean {
    const { pool } = this;
    let isReleased = false;
    for (const node of pool.nodes) {
      const { keptUntil } = node.record;
      if (keptUntil && (isRoomNeeded || pool.record.removing || keptUntil <= timestamp(pool.context))) {
        pool.release(node);
        isReleased = true;
      }
    }
    return isReleased;
  }

  /** Starts what is due if `mayAct`. `isBusy` says whether a job is running or could be. */
  #startJobs(mayAct: boolean): { isBusy: boolean; holds: string[] } {
    const { pool } = this;
    const { record, nodes, knowledge } = pool.situation();
    const shared = {
      pool,
      observer: this.#observer,
      balancers: this.balancers,
      inTurn: this.inTurn.bind(this),
    };
    const { mostServers } = policyOf(record);
    const running: Record<JobKind, number> = {
      create: 0,
      recover: 0,
      join: 0,
      power: 0,
      remove: 0,
      undrain: 0,
    };
    // A create that is rolling back gives up its place at once.
    for (const { job, leaving } of nodes) if (job && (!leaving || job.kind === 'remove')) running[job.kind]++;
    let servers = nodes.filter(mayHaveServer).length;
    // Waiting for a node to join is work only while its deadline runs, or a command would wait for ever.
    let isBusy = nodes.some(
      ({ job, joinIsOverdue }) => job && (job.kind !== 'join' || (isFresh(knowledge) && !joinIsOverdue)),
    );
    let lacksRoom = false;

    const mayCreate = (): boolean => {
      const { firstCreate } = pool;
      if (record.power === 'off' || !pool.observed.surveyed || this.#isBackingOff()) return false;
      // The first node goes alone until it has made the network and pinned the image.
      if (firstCreate?.job?.kind === 'create' && !firstCreate.leaving) return false;
      lacksRoom = servers >= mostServers;
      return !lacksRoom && running.create < (record.template.parallel ?? defaultParallel);
    };
    for (const node of nodes) {
      if (hasObsoleteError(node, record)) pool.note(node, { error: undefined });
      const kind = node.job || node.waitsToRetry ? undefined : neededJob(node, record);
      if (!kind || (kind === 'create' ? !mayCreate() : running[kind] >= mostAtOnce[kind])) continue;
      // A drain would only be called off, or wait, without the readings that its reason rests on.
      if (node.leaving?.revocable && !isFresh(knowledge)) continue;
      isBusy ||= mayAct || !pool.context.isInCharge(pool.name);
      if (!mayAct) continue;
      startJob(shared, node, kind);
      running[kind]++;
      if (kind === 'create') servers++;
    }
    if (mayAct && this.#releaseKept(lacksRoom)) isBusy = true;
    const full = `no node is made while ${plural(servers, 'server')} may exist, the most that max and the rollout's surge allow`;
    const backsOff = pool.backOff.waiting && nodes.some((node) => isQueued(node) && !node.leaving);
    const later = 'new nodes wait, since the pool is backing off after a failed one';
    return { isBusy, holds: [...(lacksRoom ? [full] : []), ...(backsOff ? [later] : [])] };
  }

  /** A write of the pool's own record that its nodes call for. */
  #upkeep(): (() => Promise<void>) | undefined {
    const { pool } = this;
    const situation = pool.situation();
    const { record, nodes, knowledge } = situation;
    if (pool.recordIsBehind) return knowledge.cloudIsFresh ? () => this.#storeTakeBack(situation) : undefined;
    if (record.removing) return nodes.length === 0 && !record.balancers ? () => this.#forget() : undefined;
    // Only a service replaces nodes for their age: a command would do it unasked, and perhaps without a cluster to drain in.
    const change =
      advanceRollout(situation) ??
      (pool.context.passive ? undefined : beginRecycling(situation, pool.context.runtime.clock.now()));
    if (!change) return undefined;
    return async () => {
      await pool.store({ ...record, rollout: change.rollout });
      pool.tell(change.event, change.rollout?.paused ? 'warn' : 'info');
    };
  }

  #doUpkeep(): void {
    const { pool } = this;
    void this.inTurn(async () => {
      try {
        await this.#upkeep()?.();
        this.#upkeepFailures = 0;
      } catch (error) {
        this.#upkeepError = `cannot bring the pool's record up to date: ${messageOf(error)}`;
        pool.context.logger.warn({ pool: pool.name }, this.#upkeepError);
        pool.after(delayAfter(++this.#upkeepFailures, 5000), () => {
          this.#upkeepError = undefined;
          this.reconcile();
        });
      }
    });
  }

  async #storeTakeBack({ record, nodes }: Situation): Promise<void> {
    await this.pool.store(record);
    const names = nodes.filter(({ takenBack }) => takenBack).map((node) => node.record.name);
    const detail = `${some(names) || 'nodes'} that the pool's record did not know of; the target is ${record.target}`;
    this.pool.tell({ action: 'take back', detail }, 'warn');
  }

  async #forget(): Promise<void> {
    const { pool } = this;
    const { history, documents } = pool.context;
    // Whatever still bears the pool's mark becomes a node again, and goes first.
    await this.#observer.survey();
    if (pool.nodes.length > 0) return;
    pool.tell({ action: 'removed', detail: 'nothing of the pool is left' });
    await history.set(pool.name, { removed: true, lastTemplate: templateDigest(pool.record.template) });
    await documents.delete('pool', pool.name);
    this.#gone = true;
    this.balancers.forget(pool);
    this.#onGone();
  }
}
