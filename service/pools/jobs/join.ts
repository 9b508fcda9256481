import { isFresh, tooManyUnhealthy, unchangedForMs } from '../decide/health.ts';
import { policyOf } from '../decide/policy.ts';
import { providerIdOf } from '../state/node.ts';
import type { Job } from './job.ts';
import { announceReady, fail } from './outcome.ts';

const pollMs = 1000;

function isReady({ node }: Pick<Job, 'node'>): boolean {
  return node.kubernetes?.state === 'ready';
}

/** In a rollout a node has joined once it has stayed ready, so that one which keeps falling over fails in time. */
function hasJoined({ pool, node }: Job): boolean {
  const { record } = pool;
  const leastMs = record.rollout ? policyOf(record).minReadyMs : 0;
  return isReady({ node }) && unchangedForMs(node, pool.knowledge()) >= leastMs;
}

/** Whether fresh readings put the blame on this node, and not on the pool's view of the cluster. */
function isToBlame(job: Job): boolean {
  const situation = job.pool.situation();
  return isFresh(situation.knowledge) && !isReady(job) && !tooManyUnhealthy(situation);
}

function noteOverdue({ pool, node }: Job, joinIsOverdue: boolean): void {
  if (joinIsOverdue === Boolean(node.joinIsOverdue)) return;
  pool.update(node, { joinIsOverdue });
  pool.wake();
}

export async function join(job: Job): Promise<void> {
  const { pool, node, observer, signal, say } = job;
  const { cluster, runtime } = pool.context;
  const beganMs = pool.observedNowMs();
  say('Waiting for its Node to be ready');
  while (cluster && !hasJoined(job)) {
    if (pool.record.power === 'off' || node.record.state !== 'joining') return;
    const { joinTimeout, joinTimeoutMs } = policyOf(pool.record);
    const isLate = pool.observedMs - beganMs >= joinTimeoutMs;
    noteOverdue(job, isLate && !isReady(job) && tooManyUnhealthy(pool.situation()) !== undefined);
    if (isLate && isToBlame(job)) {
      await observer.read([pool]);
      signal.throwIfAborted();
      if (isToBlame(job)) {
        const subject = `Node ${providerIdOf(node.record.serverId ?? '')}`;
        const cause =
          node.kubernetes?.state === 'not ready'
            ? `the ${subject} did not become and stay ready within ${joinTimeout}; see kubectl describe node ${node.record.name}`
            : `no ${subject} was ready within ${joinTimeout}; check the pool's join block and token, and that the machine can reach the cluster`;
        return fail(job, new Error(cause));
      }
    }
    await runtime.clock.sleep(pollMs, signal);
  }
  noteOverdue(job, false);
  await pool.save(node, { state: 'running', awaitsJoin: false, error: undefined });
  announceReady(job);
}
