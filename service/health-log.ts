/** Logs each change of a node's health, and trouble with a pool's cluster. No decision of the pool would show them. */
import type { Logger } from 'pino';
import type { Clock } from '../support/clock.ts';
import type { Condition, Pools } from './pools/types.ts';

/** Also bounds how often a flapping Node is logged. */
const everyMs = 60_000;

const isAboutCluster = ({ reason }: Condition): boolean => reason === 'Cluster' || reason === 'OtherCluster';

/** Runs until the signal aborts. */
export async function logHealth(
  pools: Pools,
  clock: Clock,
  logger: Logger,
  signal: AbortSignal,
): Promise<void> {
  let logged = new Map<string, string>();
  for (;;) {
    await clock.sleep(everyMs, signal).catch(() => {});
    if (signal.aborted) return;
    const before = logged;
    logged = new Map();
    for (const { name: pool, conditions } of pools.list())
      for (const { reason, message } of conditions.filter(isAboutCluster)) {
        const key = `${pool} ${reason}`;
        logged.set(key, message);
        if (!before.has(key)) logger.warn({ pool, problem: message }, "trouble with a pool's cluster");
      }
    for (const { pool, name: node, health, problem } of pools.list().flatMap(({ nodes }) => nodes)) {
      const earlier = before.get(node);
      // An outage of the cloud or the cluster is no news about the node.
      const current = health === 'unknown' ? earlier : problem;
      if (current) logged.set(node, current);
      if (current && current !== earlier) logger.warn({ pool, node, problem }, 'a node is unhealthy');
      else if (earlier && health === 'healthy') logger.info({ pool, node }, 'a node is healthy again');
    }
  }
}
