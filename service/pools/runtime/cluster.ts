/** Passes on to the pools what the cluster shows of their Nodes. */
import { monotonicNow } from '../../../support/clock.ts';
import { messageOf } from '../../../support/errors.ts';
import { providerIdOf } from '../model/node.ts';
import type { Cluster } from '../model/ports.ts';
import type { Context } from './context.ts';

const roundMs = 5000;

function notifyPools({ runtime, pools }: Context, cluster: Cluster, failure?: string): void {
  const { ageMs, error = failure } = cluster.contact();
  const confirmedAt = monotonicNow(runtime.clock) - ageMs;
  for (const pool of pools()) {
    const statuses = pool.state.nodes.flatMap(({ owner, serverId }) =>
      serverId ? [[owner, cluster.node(providerIdOf(serverId))] as const] : [],
    );
    pool.notify({ type: 'cluster read', confirmedAt, error, nodes: new Map(statuses) });
  }
}

/** Asks the API server first. A failure shows on the pools. */
export async function readCluster(context: Context): Promise<void> {
  const { cluster, halt } = context;
  if (cluster) notifyPools(context, cluster, await cluster.refresh(halt).then(() => undefined, messageOf));
}

/** Runs until the engine stops. */
export async function watchCluster(context: Context): Promise<void> {
  const { cluster, runtime, halt } = context;
  if (!cluster) return;
  const unsubscribe = cluster.onChange((providerId) => {
    const node = context.nodeById(providerId);
    const pool = node && context.pools().find(({ name }) => name === node.pool);
    if (node) pool?.notify({ type: 'Node seen', owner: node.owner, status: cluster.node(providerId) });
  });
  while (!halt.aborted) {
    notifyPools(context, cluster);
    await runtime.clock.sleep(roundMs, halt).catch(() => {});
  }
  unsubscribe();
}
