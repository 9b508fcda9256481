/** Runs a node's job, and has it tried again, for ever, when it fails. */

import { ServerGoneError } from '../../../driver/internal.ts';
import { onAbort } from '../../../support/abort.ts';
import { nodeError } from '../failure.ts';
import type { Reconciler } from '../reconciler.ts';
import { delayAfter } from '../state/back-off.ts';
import type { JobKind, Node } from '../state/node.ts';
import { create } from './create.ts';
import type { Job } from './job.ts';
import { join, recover } from './join.ts';
import { power } from './power.ts';
import { remove } from './remove.ts';

const jobs: Record<JobKind, (job: Job) => Promise<void>> = { create, recover, join, power, remove };

function setBack({ pool, node }: Job, kind: JobKind, cause: unknown): void {
  const error = nodeError(cause);
  const setbacks = node.setbacks + 1;
  const delayMs = delayAfter(setbacks, 5000);
  pool.context.logger.warn(
    { pool: pool.name, node: node.record.name, job: kind, error, delayMs },
    'a job failed',
  );
  // A failed node goes on showing why it failed, which is what the autoscaler acts on.
  const keepsError = node.record.state === 'failed' && !node.leaving;
  pool.update(node, {
    record: keepsError ? node.record : { ...node.record, error },
    progress: `Trying again in ${delayMs / 1000} s${keepsError ? `: ${error.message}` : ''}`,
    resting: true,
    setbacks,
  });
  pool.after(delayMs, () => {
    if (!node.resting || node.setbacks !== setbacks) return;
    pool.update(node, { resting: false });
    pool.wake();
  });
}

export function startJob(reconciler: Reconciler, node: Node, kind: JobKind): void {
  const { pool } = reconciler;
  const { context } = pool;
  const [cancel, halt] = [new AbortController(), new AbortController()];
  const unwatch = onAbort(context.halt, () => {
    halt.abort(context.halt.reason);
    cancel.abort(context.halt.reason);
  });
  const job: Job = {
    pool,
    node,
    signal: cancel.signal,
    halt: halt.signal,
    say(progress) {
      context.logger.debug({ pool: pool.name, node: node.record.name }, progress);
      if (node.job?.cancel === cancel) pool.update(node, { progress });
    },
    amendPool: (change) => reconciler.amend(change),
  };
  pool.update(node, { job: { kind, cancel } });

  const work = jobs[kind](job).then(
    () => {
      node.setbacks = 0;
      if (!node.leaving) node.progress = undefined;
    },
    (error: unknown) => {
      if (cancel.signal.aborted) return;
      if (error instanceof ServerGoneError && kind !== 'remove') node.lost = 'its server has vanished';
      else setBack(job, kind, error);
    },
  );
  context.track(
    work.then(() => {
      unwatch();
      if (context.index.get(node.record.owner) === node) pool.update(node, { job: undefined });
      pool.wake();
    }),
  );
}
