/** Moves a leaving node's pods away, and undoes that when the node is to stay after all. */
import { monotonicNow } from '../../../support/clock.ts';
import { policyOf } from '../decide/policy.ts';
import { providerIdOf } from '../state/node.ts';
import type { Job } from './job.ts';

const pollMs = 1000;
/** After this long the job reports what holds the drain up, so that a command can end, and then goes on. */
const attemptMs = 10 * 60_000;
/** When the whole pool goes, its pods may have nowhere to go, so they only get the time to shut down. */
const poolRemovalLimitMs = 60_000;

/** Resolves with why the drain is given up, or rejects when this attempt has lasted long enough. */
async function waitForLimit({ pool, node }: Job, heldBy: () => string, signal: AbortSignal): Promise<string> {
  const { clock } = pool.context.runtime;
  const began = monotonicNow(clock);
  node.drainingSinceMs ??= pool.observedNowMs();
  for (;;) {
    await clock.sleep(pollMs, signal);
    const { record } = pool;
    const elapsedMs = monotonicNow(clock) - began;
    if (record.removing && elapsedMs >= poolRemovalLimitMs) return 'its pool is being removed';
    if (pool.observedMs - node.drainingSinceMs >= policyOf(record).drainTimeoutMs)
      return `drainTimeout (${record.template.drainTimeout}) has passed`;
    if (elapsedMs < attemptMs) continue;
    // The next attempt follows at once, since a disruption budget may allow an eviction at any moment.
    node.failedJobs = 0;
    throw new Error(`draining is held up: ${heldBy()}`);
  }
}

export async function drain(job: Job): Promise<void> {
  const { pool, node, say } = job;
  const { cluster } = pool.context;
  const { serverId, name } = node.record;
  if (!cluster || !serverId) return;
  // A drain that has been called off already must not start the clock of the next one.
  job.signal.throwIfAborted();
  const ended = new AbortController();
  const signal = AbortSignal.any([job.signal, ended.signal]);
  let heldBy = 'the cluster has not answered';
  say('Draining');
  const draining = cluster
    .drain(providerIdOf(serverId), signal, (reason) => {
      heldBy = reason;
      say(`Draining: ${reason}`);
    })
    .catch((error: unknown) => {
      if (!pool.record.removing) throw error;
    });
  try {
    const givenUp = await Promise.race([draining, waitForLimit(job, () => heldBy, signal)]);
    if (givenUp)
      pool.tell(
        { action: 'force', node: name, detail: `the drain is given up, since ${givenUp}: ${heldBy}` },
        'warn',
      );
  } finally {
    ended.abort(new Error('the drain has ended'));
  }
  job.signal.throwIfAborted();
}

export async function undrain({ pool, node, signal, say }: Job): Promise<void> {
  const { serverId } = node.record;
  say('Calling the drain off');
  if (serverId) await pool.context.cluster?.undrain(providerIdOf(serverId), signal);
  node.foundCordoned = false;
  await pool.save(node, { retirement: undefined, error: undefined });
}
