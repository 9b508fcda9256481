/** Reaches each pool's cluster, and passes on to the pool what that shows of its Nodes. */
import { onAbort, unlessAborted } from '../../../support/abort.ts';
import { monotonicNow } from '../../../support/clock.ts';
import { messageOf } from '../../../support/errors.ts';
import { sharingRuns } from '../../../support/promises.ts';
import { clusterInUse } from '../model/cluster.ts';
import { providerIdOf } from '../model/node.ts';
import type { Cluster, ClusterIdentity, ReachCluster } from '../model/ports.ts';
import type { PoolRecord } from '../model/record.ts';
import type { Context } from './context.ts';
import type { PoolRunner } from './runner.ts';

const roundMs = 5000;
/** A cluster that could not be reached is tried again after this many rounds. */
const roundsBetweenTries = 6;

export interface Clusters {
  of(record: PoolRecord): Cluster | undefined;
  /** Asks the pools' API servers first. A failure shows on the pools. */
  read(pools: PoolRunner[]): Promise<void>;
  /** Runs until the engine stops. */
  watch(): Promise<void>;
}

/** Stands for a remembered cluster, and connects at its first use. Until that succeeds, it cannot be read. */
function connectingLater(identity: ClusterIdentity, reach: ReachCluster, halt: AbortSignal): Cluster {
  const listeners = new Set<(providerId: string) => void>();
  let reached: Cluster | undefined;
  let error: string | undefined;
  async function connect(): Promise<Cluster> {
    const cluster = await reach(identity.route);
    const isSame = cluster.identity.id === identity.id;
    if (isSame && !halt.aborted) onAbort(halt, () => cluster.close());
    else cluster.close();
    if (!isSame) throw new Error(`${cluster.identity.route.server} is another cluster than the pool's`);
    cluster.onChange((providerId) => {
      for (const listener of listeners) listener(providerId);
    });
    return cluster;
  }
  const connected = sharingRuns(async () => {
    reached ??= await connect().catch((cause: unknown) => {
      error = `${messageOf(cause)}; --kubeconfig gives another way to it, and pool apply --new-cluster forgets it`;
      throw new Error(error, { cause });
    });
    return reached;
  });
  return {
    identity,
    contact: () => reached?.contact() ?? { ageMs: Number.POSITIVE_INFINITY, error },
    node: (providerId) => reached?.node(providerId),
    onChange(listener) {
      listeners.add(listener);
      return () => void listeners.delete(listener);
    },
    // Connecting lists the Nodes.
    refresh: async (signal) => void (await (reached?.refresh(signal) ?? unlessAborted(connected(), signal))),
    version: async (...given) => (await connected()).version(...given),
    joinEndpoint: async (...given) => (await connected()).joinEndpoint(...given),
    caHashes: async (...given) => (await connected()).caHashes(...given),
    createToken: async (...given) => (await connected()).createToken(...given),
    deleteToken: async (...given) => (await connected()).deleteToken(...given),
    drain: async (...given) => (await connected()).drain(...given),
    undrain: async (...given) => (await connected()).undrain(...given),
    keepFromAutoscaler: async (...given) => (await connected()).keepFromAutoscaler(...given),
    relabel: async (...given) => (await connected()).relabel(...given),
    deleteNode: async (...given) => (await connected()).deleteNode(...given),
  };
}

const unreachable: ReachCluster = () => Promise.reject(new Error("the pool's cluster was not given"));

export function createClusters(context: Context, given?: Cluster, reach = unreachable): Clusters {
  const { runtime, halt } = context;
  const opened = new Map<string, { cluster: Cluster; read(): Promise<void> }>();
  const poolsIn = (cluster: Cluster): PoolRunner[] =>
    context.pools().filter(({ state }) => of(state.record) === cluster);

  function notifyPools(cluster: Cluster, failure?: string): void {
    const { ageMs, error = failure } = cluster.contact();
    const confirmedAt = monotonicNow(runtime.clock) - ageMs;
    for (const pool of poolsIn(cluster)) {
      const statuses = pool.state.nodes.flatMap(({ owner, serverId }) =>
        serverId ? [[owner, cluster.node(providerIdOf(serverId))] as const] : [],
      );
      const clusterId = cluster.identity.id;
      pool.notify({ type: 'cluster read', clusterId, confirmedAt, error, nodes: new Map(statuses) });
    }
  }

  function open(cluster: Cluster): void {
    const clusterId = cluster.identity.id;
    const read = sharingRuns(async () =>
      notifyPools(cluster, await cluster.refresh(halt).then(() => undefined, messageOf)),
    );
    opened.set(clusterId, { cluster, read });
    const unsubscribe = cluster.onChange((providerId) => {
      const node = context.nodeById(providerId);
      const pool = node && context.pools().find(({ name }) => name === node.pool);
      if (node)
        pool?.notify({ type: 'Node seen', clusterId, owner: node.owner, status: cluster.node(providerId) });
    });
    onAbort(halt, unsubscribe);
  }

  function openedFor(record: PoolRecord): ReturnType<typeof opened.get> {
    const identity = clusterInUse(record, given?.identity);
    if (identity && !opened.has(identity.id)) open(connectingLater(identity, reach, halt));
    return identity && opened.get(identity.id);
  }

  function of(record: PoolRecord): Cluster | undefined {
    return openedFor(record)?.cluster;
  }

  const inUseBy = (pools: PoolRunner[]) => [
    ...new Set(pools.flatMap(({ state }) => openedFor(state.record) ?? [])),
  ];

  if (given) open(given);
  return {
    of,
    read: async (pools) => void (await Promise.all(inUseBy(pools).map(({ read }) => read()))),
    async watch() {
      // A pool learns only the cluster that was given, so none comes into use later.
      if (!given && inUseBy(context.pools()).length === 0) return;
      for (let round = 0; !halt.aborted; round++) {
        for (const { cluster, read } of inUseBy(context.pools())) {
          if (Number.isFinite(cluster.contact().ageMs)) notifyPools(cluster);
          else if (round % roundsBetweenTries === 0) void context.inBackground(read());
        }
        await runtime.clock.sleep(roundMs, halt).catch(() => {});
      }
    },
  };
}
