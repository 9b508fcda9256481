import { keyPathOf } from '../../../driver/internal.ts';
import { withDeadline } from '../../../support/deadline.ts';
import { openMachine } from '../context.ts';
import { providerIdOf } from '../state/node.ts';
import type { Job } from './job.ts';

const drainMs = 10 * 60_000;

/** A drain that does not end is tried again and never overridden, unless the whole pool is going. */
async function drain({ pool, node, signal, say }: Job): Promise<void> {
  const { cluster, runtime } = pool.context;
  const { serverId } = node.record;
  if (cluster && serverId && !pool.record.removing) {
    say('Draining');
    await withDeadline({ clock: runtime.clock, ms: drainMs, what: 'draining the node', signal }, (limit) =>
      cluster.drain(providerIdOf(serverId), limit),
    );
  }
}

/** Removes the node's machine and Node. A failed node then stays to be seen; a leaving one goes, its record last. */
export async function remove(job: Job): Promise<void> {
  const { pool, node, signal, say } = job;
  const { context } = pool;
  const { leaving } = node;
  const { name, owner, serverId, config } = node.record;
  if (config) {
    if (leaving && node.record.state !== 'deleting')
      await pool.save(node, { state: 'deleting', deletingSince: leaving.since, drain: leaving.drain });
    if (leaving?.drain) await drain(job);
    await openMachine(context, node, say).remove({ signal });
    // After the server, or its kubelet would register the Node again.
    if (serverId) await context.cluster?.deleteNode(providerIdOf(serverId));
    await context.keys.discard?.(keyPathOf(context.machinesPath, name));
  }
  if (!node.leaving) return pool.save(node, { config: undefined, address: undefined });
  if (node.stored) await context.documents.delete('node', owner);
  context.logger.info({ pool: pool.name, node: name }, 'a node is gone');
  pool.drop(node);
}
