/** The one path of every request: work out its outcome, say what follows from it, and store it. */
import { some } from '../../../support/text.ts';
import type { Situation } from '../decide/health.ts';
import type { Observer } from '../observe/observer.ts';
import type { Reconciler } from '../reconciler.ts';
import { idsOf } from '../state/node.ts';
import type { Pool } from '../state/pool.ts';
import { strayWarnings } from '../state/view.ts';
import { PoolError, type Reply, type RequestOptions } from '../types.ts';
import type { Outcome } from './commands.ts';
import { type Plan, planFor, withoutClusterWarnings } from './plan.ts';

/** A command reads the cloud when it starts, and its requests need not do so again. */
export const recentMs = 10_000;

export interface Performed extends Reply {
  plan: Plan;
  outcome: Outcome;
  /** The nodes from before the request, under the record from after it. */
  planned: Situation;
}

/** Reads the cloud and the cluster, and rejects unless the cloud could be read. */
export async function look(observer: Observer, pool: Pool, maxAgeMs: number): Promise<void> {
  await observer.survey(maxAgeMs);
  await observer.read([pool], maxAgeMs);
  const { cloud } = pool.view();
  if (cloud?.error) throw new Error(`cannot read the cloud: ${cloud.error}`);
}

function clusterError(pool: Pool): string | undefined {
  return pool.knowledge().cluster === 'stale' ? pool.observed.cluster?.error : undefined;
}

function warningsFor(pool: Pool, plan: Plan, outcome: Outcome): string[] {
  const { record = pool.record, adopted = [], warnings = [] } = outcome;
  const unread = record.removing && clusterError(pool);
  const { target, template } = record;
  const strays = pool.observed.strays.filter(
    ({ mark }) => !adopted.some((node) => node.record.owner === mark.owner),
  );
  return [
    ...warnings,
    ...plan.holds,
    ...(pool.context.cluster ? [] : withoutClusterWarnings(plan)),
    ...(unread
      ? [
          `the cluster cannot be read (${unread}), so the nodes may go without a drain, and the removal cannot end until it answers`,
        ]
      : []),
    ...strayWarnings(strays.filter(({ isOwn }) => !(isOwn && record.removing))),
    ...(target > template.max
      ? [`with the nodes that it took back, it has ${target}, more than max; pool scale brings it down`]
      : []),
  ];
}

/** What a request would lead to, as things are. */
export function rehearse(pool: Pool, request: (situation: Situation) => Outcome): Performed {
  const situation = pool.situation();
  const outcome = request(situation);
  const { record = situation.record, adopted = [] } = outcome;
  const planned = { ...situation, record, nodes: [...situation.nodes, ...adopted] };
  const plan = planFor(planned);
  if (outcome.isRepeat) return { changes: [], warnings: [], plan, outcome, planned };
  return {
    changes: [...outcome.changes, ...plan.changes],
    warnings: warningsFor(pool, plan, outcome),
    plan,
    outcome,
    planned,
  };
}

/** Lets a failed node that is kept for diagnosis go now, if `ids` name it. Returns `reply` with that change. */
export function stopKeeping(pool: Pool, ids: string[], { dryRun }: RequestOptions, reply: Reply): Reply {
  const kept = pool.nodes.find(
    ({ record }) => record.keptUntil && idsOf(record).some((id) => ids.includes(id)),
  );
  if (!kept) return reply;
  if (!dryRun) {
    pool.release(kept);
    pool.unsettle();
  }
  const { name } = kept.record;
  const others = reply.changes.filter(({ action, node }) => action !== 'delete' || node !== name);
  return { ...reply, changes: [...others, { action: 'delete', node: name, detail: 'it is no longer kept' }] };
}

function endBackOffs(pool: Pool): void {
  pool.backOff.reset();
  for (const node of pool.nodes.filter(({ waitsToRetry }) => waitsToRetry))
    pool.update(node, { waitsToRetry: false });
}

export function perform(
  reconciler: Reconciler,
  observer: Observer,
  { dryRun, by }: RequestOptions,
  request: (situation: Situation) => Outcome,
): Promise<Performed> {
  const { pool } = reconciler;
  const { context } = pool;
  return reconciler.inTurn(async () => {
    if (reconciler.gone) throw new PoolError('unknown-pool', `${pool.name} has been removed`);
    const performed = rehearse(pool, request);
    const { record, changes, retry } = performed.outcome;
    if (dryRun) {
      // Which nodes would go depends on their health, except when the whole pool goes.
      const unread = !(record ?? pool.record).removing && clusterError(pool);
      if (unread) throw new Error(`cannot read the cluster: ${unread}`);
      context.logger.info({ pool: pool.name, by, dryRun, changes }, 'a dry run, which changes nothing');
      return performed;
    }
    const known = new Set(pool.record.removed.map(({ owner }) => owner));
    if (record) await pool.store(record);
    // Before the pool next decides, or it would begin to make nodes for the target that the adopted ones fill.
    pool.takeBack(performed.outcome.adopted?.map((node) => node.record) ?? []);
    if (retry) endBackOffs(pool);
    reconciler.balancers.recheck(pool);
    for (const change of changes) pool.tell({ ...change, by });
    const removed = record?.removed.filter(({ owner }) => !known.has(owner)).map(({ name }) => name) ?? [];
    if (removed.length > 0) pool.tell({ action: 'remove', detail: `asked to remove ${some(removed)}`, by });
    // Whoever waits for the pool to settle is told of the cloud as it is after the request.
    pool.unsettle();
    if (context.isInCharge(pool.name)) context.track(observer.read([pool]).catch(() => {}));
    return performed;
  });
}
