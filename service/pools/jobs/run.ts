/** Which job a node needs, and running it. A job that fails is tried again, for ever. */
import { onAbort } from '../../../support/abort.ts';
import { nodeError } from '../failure.ts';
import { delayAfter } from '../state/back-off.ts';
import { isBuilt, isInterrupted, type JobKind, type Node } from '../state/node.ts';
import type { PoolRecord } from '../store/records.ts';
import { create } from './create.ts';
import { undrain } from './drain.ts';
import type { Job } from './job.ts';
import { join } from './join.ts';
import { power } from './power.ts';
import { recover } from './recover.ts';
import { remove } from './remove.ts';

const jobs: Record<JobKind, (job: Job) => Promise<void>> = { create, recover, join, power, remove, undrain };

export function neededJob(node: Node, pool: PoolRecord): JobKind | undefined {
  const { state, config, retirement, keptUntil } = node.record;
  if (keptUntil) return undefined;
  // If its server turns out to be built, it leaves as any other does.
  if (node.leaving) return isInterrupted(node) ? 'recover' : 'remove';
  if (node.abandoned) return undefined;
  if (node.takenBack) return 'recover';
  if (state === 'failed') return config && 'remove';
  if (state === 'creating') return config ? 'recover' : 'create';
  if (retirement || node.foundCordoned) return 'undrain';
  if (node.server?.found === false) return undefined;
  if (pool.power === 'off') return state === 'stopped' ? undefined : 'power';
  if (state === 'joining') return 'join';
  return state === 'running' ? undefined : 'power';
}

/** Its last job failed and is no longer needed, as when a pool is started after a stop that failed. */
export function hasObsoleteError(node: Node, pool: PoolRecord): boolean {
  const { job, record, server } = node;
  return Boolean(record.error && !job && isBuilt(node) && server?.found !== false && !neededJob(node, pool));
}

function retryLater({ pool, node }: Job, kind: JobKind, cause: unknown): void {
  const error = nodeError(cause);
  const failedJobs = node.failedJobs + 1;
  const delayMs = delayAfter(failedJobs, 5000);
  pool.context.logger.warn(
    { pool: pool.name, node: node.record.name, job: kind, error, delayMs },
    'a job failed',
  );
  // A failed node goes on showing why it failed, which is what the autoscaler acts on.
  const keepsError = node.record.state === 'failed' && !node.leaving;
  if (!keepsError) pool.note(node, { error });
  pool.update(node, {
    progress: `Trying again in ${delayMs / 1000} s${keepsError ? `: ${error.message}` : ''}`,
    waitsToRetry: true,
    failedJobs,
  });
  pool.after(delayMs, () => {
    if (!node.waitsToRetry || node.failedJobs !== failedJobs) return;
    pool.update(node, { waitsToRetry: false });
    pool.wake();
  });
}

export function startJob(
  shared: Pick<Job, 'pool' | 'observer' | 'balancers' | 'inTurn'>,
  node: Node,
  kind: JobKind,
): void {
  const { pool } = shared;
  const { context } = pool;
  const [cancel, halt] = [new AbortController(), new AbortController()];
  const unwatch = onAbort(context.halt, () => {
    halt.abort(context.halt.reason);
    cancel.abort(context.halt.reason);
  });
  const job: Job = {
    ...shared,
    node,
    signal: cancel.signal,
    halt: halt.signal,
    say(progress) {
      context.logger.debug({ pool: pool.name, node: node.record.name }, progress);
      if (node.job?.cancel === cancel) pool.update(node, { progress });
    },
  };
  pool.update(node, { job: { kind, cancel } });

  const work = jobs[kind](job).then(
    () => {
      node.failedJobs = 0;
      if (!node.leaving) node.progress = undefined;
    },
    (error: unknown) => {
      if (!cancel.signal.aborted) retryLater(job, kind, error);
    },
  );
  context.track(
    work.then(() => {
      unwatch();
      pool.update(node, { job: undefined });
      pool.wakeAfterJob();
    }),
  );
}
