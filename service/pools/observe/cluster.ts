/** Follows the cluster's Nodes for every pool, and keeps each pool's observed time. */
import { monotonicNow } from '../../../support/clock.ts';
import { messageOf } from '../../../support/errors.ts';
import { type Context, timestamp } from '../context.ts';
import { isProtected, type Node, providerIdOf } from '../state/node.ts';
import type { Pool } from '../state/pool.ts';
import type { Cluster } from '../types.ts';

/** Once the view of the cluster is older than this, the Nodes' health counts as unknown. */
const staleAfterMs = 30_000;
const roundMs = 5000;
const annotateAgainMs = 60_000;

export interface ClusterWatch {
  /** Asks the API server, and brings the pools up to date. A failure shows as a stale view. */
  refresh(): Promise<void>;
  /** Runs until the engine stops. */
  run(): Promise<void>;
}

export function watchCluster(context: Context, cluster: Cluster, pools: () => Pool[]): ClusterWatch {
  const { runtime, halt, logger } = context;
  const annotatedAt = new WeakMap<Node, number>();
  let lastConfirmedAt = Number.NEGATIVE_INFINITY;

  /** The autoscaler evicts a Node's pods before it asks us to delete it, so a refusal then would come too late. */
  function tellAutoscaler(pool: Pool, node: Node, now: number): void {
    const providerId = providerIdOf(node.record.serverId ?? '');
    const keep = isProtected(node, pool.record);
    const isAsWanted = (cluster.node(providerId)?.keptFromAutoscaler ?? keep) === keep;
    if (isAsWanted) annotatedAt.delete(node);
    if (isAsWanted || now - (annotatedAt.get(node) ?? Number.NEGATIVE_INFINITY) < annotateAgainMs) return;
    annotatedAt.set(node, now);
    const annotating = cluster.keepFromAutoscaler(providerId, keep, halt).catch((error: unknown) => {
      if (!halt.aborted)
        logger.warn({ node: node.record.name, error: messageOf(error) }, 'cannot annotate a Node');
    });
    context.track(annotating);
  }

  function update(failure?: string): void {
    const now = monotonicNow(runtime.clock);
    const { ageMs, error = failure } = cluster.contact();
    const gapMs = now - ageMs - lastConfirmedAt;
    lastConfirmedAt = now - ageMs;
    const stale = error ?? (ageMs > staleAfterMs ? `no answer for over ${staleAfterMs / 1000} s` : undefined);
    for (const pool of pools()) {
      const readNodes = (clusterIsFresh: boolean): void => {
        pool.observe({
          clusterIsFresh,
          clusterConfirmedAt: lastConfirmedAt,
          cluster: { checkedAt: timestamp(context, -ageMs), error: stale },
        });
        for (const node of pool.nodes) pool.readFromCluster(node);
      };
      // Anything may have happened in a gap, such as when this process was paused, so all counting starts again.
      if (gapMs > staleAfterMs) readNodes(false);
      else if (pool.observed.clusterIsFresh && pool.knowledge().cloudIsFresh)
        pool.observedMs += Math.max(0, gapMs);
      readNodes(!stale);
      if (!stale && context.isInCharge(pool.name) && !pool.recordIsBehind)
        for (const node of pool.nodes) tellAutoscaler(pool, node, now);
      pool.wake();
    }
  }

  function follow(providerId: string): void {
    const node = context.index.get(providerId);
    const pool = node && pools().find(({ name }) => name === node.record.pool);
    if (!pool) return;
    pool.readFromCluster(node);
    pool.wake();
  }

  return {
    refresh: () =>
      cluster.refresh(halt).then(
        () => update(),
        (error: unknown) => update(messageOf(error)),
      ),
    async run() {
      const unsubscribe = cluster.onChange(follow);
      while (!halt.aborted) {
        update();
        await runtime.clock.sleep(roundMs, halt).catch(() => {});
      }
      unsubscribe();
    },
  };
}
