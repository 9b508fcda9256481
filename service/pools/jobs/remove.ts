/** The one place that deletes a node's machine. */
import { keyPathOf } from '../../../driver/internal.ts';
import { messageOf } from '../../../support/errors.ts';
import { openMachine } from '../context.ts';
import { decide } from '../decide/decide.ts';
import { isFresh } from '../decide/health.ts';
import { confirmGone } from '../observe/servers.ts';
import { joinsCluster, providerIdOf } from '../state/node.ts';
import type { Retirement } from '../store/records.ts';
import { drain } from './drain.ts';
import type { Job } from './job.ts';

/** A scale-down was asked for, and readings only choose its nodes. So its deletes may reuse a reading of this age. */
const surplusReadingMs = 15_000;

function retirementOf({ node: { leaving } }: Job): Retirement | undefined {
  return leaving && { cause: leaving.cause, reason: leaving.reason, since: leaving.since };
}

/** Asks the pool's decision again on new readings. If the node is still to go, that is final from here on. */
async function reasonStillHolds(job: Job): Promise<boolean> {
  const { pool, node, observer, signal } = job;
  await observer.read([pool], node.leaving?.cause === 'surplus' ? surplusReadingMs : 0);
  signal.throwIfAborted();
  if (node.leaving?.cause === 'vanished') await confirmGone(pool.context, node, signal);
  return job.inTurn(async () => {
    signal.throwIfAborted();
    const situation = pool.situation();
    const verdict = decide(situation).retire.get(node);
    if (!verdict && !isFresh(situation.knowledge)) {
      const { cloud, cluster } = pool.observed;
      throw new Error(
        `cannot check that it should still go: ${cloud.error ?? cluster?.error ?? 'the readings are old'}`,
      );
    }
    // With another cause it needs that cause's own checks, which the next attempt makes.
    if (!node.leaving || verdict?.cause !== node.leaving.cause) return false;
    pool.update(node, { leaving: { ...node.leaving, revocable: false } });
    return true;
  });
}

/** A create that was given up, or whose rollback failed, may have left a server that has joined and runs pods. */
async function findServer({ pool, node, observer }: Job): Promise<void> {
  if (node.record.serverId || !pool.context.cluster || !joinsCluster(node, pool.record)) return;
  const { entries } = await openMachine(pool.context, node).ledger();
  const serverId =
    entries.findLast(({ kind, state }) => kind === 'server' && state !== 'gone')?.id ??
    (await observer.holdings()).get(node.record.owner)?.servers[0]?.server.id;
  if (serverId) pool.note(node, { serverId });
}

/** Resolves with false when the node is not to be deleted after all. */
async function prepare(job: Job): Promise<boolean> {
  const { pool, node } = job;
  const { state, serverId, drain: wasDraining } = node.record;
  if (state === 'deleting' && !wasDraining) return true;
  if (pool.context.cluster && serverId && node.leaving?.cause !== 'vanished') {
    // Stored before the cordon, so that after a crash the drain is carried on or undone.
    if (node.leaving) await pool.save(node, { retirement: retirementOf(job) });
    await drain(job);
  }
  const before = node.leaving;
  if (!before) return true;
  if (before.revocable && !(await reasonStillHolds(job))) return false;
  const { since: deletingSince } = before;
  await pool
    .save(node, { state: 'deleting', deletingSince, retirement: retirementOf(job), drain: undefined })
    .catch((error: unknown) => {
      pool.update(node, { leaving: before });
      throw error;
    });
  return true;
}

/** Removes the node's machine and Node. A failed node then stays to be seen; a leaving one goes, its record last. */
export async function remove(job: Job): Promise<void> {
  const { pool, node, signal, say } = job;
  const { context } = pool;
  const { name, owner, config } = node.record;
  if (config) {
    await findServer(job);
    const { serverId } = node.record;
    await job.balancers.awaitRemoval(job);
    if (!(await prepare(job))) return;
    signal.throwIfAborted();
    await openMachine(context, node, say).remove({ signal });
    // After the server, or its kubelet would register the Node again.
    if (serverId)
      await context.cluster?.deleteNode(providerIdOf(serverId)).catch((cause: unknown) => {
        throw new Error(`its server is gone, but its Node cannot be deleted: ${messageOf(cause)}`, { cause });
      });
    await context.keys.discard?.(keyPathOf(context.machinesPath, name));
  }
  if (!node.leaving) return pool.save(node, { config: undefined, address: undefined });
  if (node.stored) await context.documents.delete('node', owner);
  context.logger.info({ pool: pool.name, node: name }, 'a node is gone');
  pool.drop(node);
}
