/** How a new node ends up ready, or failed. */
import type { MachineConfig } from '../../../driver/internal.ts';
import { openMachine } from '../context.ts';
import { nodeError } from '../failure.ts';
import { providerIdOf } from '../state/node.ts';
import type { Job } from './job.ts';

const joinMinutes = 15;
const joinPollMs = 1000;

export async function fail({ pool, node }: Job, cause: unknown): Promise<void> {
  const { backOff, roster } = pool;
  const { name, revision } = node.record;
  const error = nodeError(cause);
  pool.context.logger.warn({ pool: pool.name, node: name, error }, 'a node failed');
  // A node that an earlier process began belongs to no round yet.
  if (revision === pool.record.revision) node.round ??= backOff.round;
  const delayMs = backOff.failed(node);
  const failedAt = new Date(pool.context.runtime.clock.now()).toISOString();
  pool.update(node, { record: { ...node.record, state: 'failed', error, failedAt }, progress: undefined });
  if (delayMs !== undefined) {
    const { round } = backOff;
    pool.after(delayMs, () => {
      if (backOff.round !== round) return;
      backOff.waiting = false;
      pool.wake();
    });
    // The autoscaler turns to another pool only once it sees that these will not come.
    const inherited = { kind: error.kind, message: `not attempted, since ${name} failed: ${error.message}` };
    for (const queued of [...roster.in('queued')])
      pool.update(queued, {
        record: { ...queued.record, state: 'failed', error: inherited },
        progress: undefined,
      });
  }
  await pool.save(node, {});
}

function announceReady({ pool, node }: Job): void {
  pool.backOff.succeeded(node);
  pool.context.logger.info({ pool: pool.name, node: node.record.name }, 'a node is ready');
}

export async function markBuilt(job: Job, config: MachineConfig): Promise<void> {
  const { pool, node } = job;
  const state = node.record.awaitsJoin ? 'joining' : 'running';
  const address = config.IPAddress || undefined;
  await pool.save(node, { state, config, serverId: config.ServerId, address, error: undefined });
  if (state === 'running') announceReady(job);
}

/** For a node whose create is no longer running and left no result in its record. The ledger knows. */
export async function recover(job: Job): Promise<void> {
  const { pool, node, say } = job;
  const machine = openMachine(pool.context, node, say);
  if (await machine.complete()) await markBuilt(job, machine.config());
  else pool.update(node, { lost: 'its create was interrupted' });
}

export async function join(job: Job): Promise<void> {
  const { pool, node, signal, say } = job;
  const { cluster, runtime } = pool.context;
  const providerId = providerIdOf(node.record.serverId ?? '');
  const deadline = runtime.clock.now() + joinMinutes * 60_000;
  say('Waiting for its Node to be ready');
  while (cluster && !cluster.isReady(providerId)) {
    if (pool.record.power === 'off') return;
    if (runtime.clock.now() >= deadline) {
      const advice = "check the pool's join block and token, and that the machine can reach the cluster";
      return fail(job, new Error(`no Node ${providerId} was ready within ${joinMinutes} minutes; ${advice}`));
    }
    await runtime.clock.sleep(joinPollMs, signal);
  }
  await pool.save(node, { state: 'running', awaitsJoin: false, error: undefined });
  announceReady(job);
}
