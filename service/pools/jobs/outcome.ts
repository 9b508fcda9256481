/** How a new node ends up built, ready or failed. */
import type { MachineConfig } from '../../../driver/internal.ts';
import { durationMs } from '../../template/index.ts';
import { timestamp } from '../context.ts';
import { nodeError } from '../failure.ts';
import { isQueued } from '../state/node.ts';
import type { Job } from './job.ts';

/** Only a node that was built has a server to look at: the driver rolls a failed create back. */
function keepUntil({ pool, node }: Job): string | undefined {
  const { keepFailed } = pool.record.template;
  if (!keepFailed || !node.record.serverId || pool.nodes.some(({ record }) => record.keptUntil))
    return undefined;
  return timestamp(pool.context, durationMs(keepFailed));
}

export async function fail(job: Job, cause: unknown): Promise<void> {
  const { pool, node } = job;
  const { backOff } = pool;
  const { name, revision } = node.record;
  const error = nodeError(cause);
  pool.tell({ action: 'fail', node: name, detail: error.message }, 'warn');
  // A node that an earlier process began belongs to no round yet.
  if (revision === pool.record.revision) node.round ??= backOff.round;
  const delayMs = backOff.failed(node);
  pool.note(node, { state: 'failed', error, failedAt: timestamp(pool.context), keptUntil: keepUntil(job) });
  pool.update(node, { progress: undefined });
  if (delayMs !== undefined) {
    const { round } = backOff;
    pool.after(delayMs, () => {
      if (backOff.round !== round) return;
      backOff.waiting = false;
      pool.wake();
    });
    // The autoscaler turns to another pool only once it sees that these will not come.
    const inherited = { kind: error.kind, message: `not attempted, since ${name} failed: ${error.message}` };
    for (const queued of pool.nodes.filter((other) => isQueued(other) && !other.leaving)) {
      pool.note(queued, { state: 'failed', error: inherited });
      pool.update(queued, { progress: undefined });
    }
  }
  await pool.save(node, {});
}

export function announceReady({ pool, node }: Job): void {
  pool.backOff.succeeded(node);
  pool.context.logger.info({ pool: pool.name, node: node.record.name }, 'a node is ready');
}

export async function markBuilt(job: Job, config: MachineConfig, isOff = false): Promise<void> {
  const { pool, node } = job;
  const state = isOff ? 'stopped' : node.record.awaitsJoin ? 'joining' : 'running';
  const address = config.IPAddress || undefined;
  await pool.save(node, { state, config, serverId: config.ServerId, address, error: undefined });
  if (state === 'running') announceReady(job);
}
