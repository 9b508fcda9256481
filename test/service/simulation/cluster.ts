/** A simulated Kubernetes cluster: a kubelet on each server, drains that take time, and each process's cached view. */
import type { Cluster, NodeStatus } from '../../../service/pools/types.ts';
import type { Server, Servers } from './servers.ts';
import { type Site, second } from './site.ts';
import { Timeline } from './timeline.ts';

export interface Kubelet {
  server: Server;
  providerId: string;
  state: Timeline<'missing' | 'not ready' | 'ready'>;
  bootMs: number;
  /** How it misbehaves from its first boot on. */
  flaw?: 'never joins' | 'falls over' | 'flaps';
  /** Troubles that keep its Node not ready, or deleted. */
  downs: number;
  deletions: number;
  keptFromAutoscaler: boolean;
  cordoned: Timeline<boolean>;
  /** A drain has ended, and has not been undone. */
  isDrained: boolean;
  /** When a drain was last undone. */
  undrainedAt: number;
}

/** As the real client's watch. */
const confirmEveryMs = 10 * second;

export function createCluster(site: Site, servers: Servers) {
  const { now, sleep, between } = site;
  const kubelets = new Map<string, Kubelet>();
  const views = new Set<() => void>();

  function kubeletOf(server: Server) {
    const providerId = `ionos://${server.id}`;
    if (!kubelets.has(providerId))
      kubelets.set(providerId, {
        server,
        providerId,
        state: new Timeline(now, 'missing'),
        bootMs: between(2, 15) * second,
        flaw: cluster.flawOfNewNodes,
        downs: 0,
        deletions: 0,
        keptFromAutoscaler: false,
        cordoned: new Timeline(now, false),
        isDrained: false,
        undrainedAt: 0,
      });
    return kubelets.get(providerId);
  }

  function stateOf({ server, state, bootMs, flaw, downs, deletions }: Kubelet) {
    const upMs = server.state.value === 'running' ? now() - server.state.since(now()) - bootMs : -1;
    if (flaw === 'never joins' || deletions > 0) return 'missing';
    if (upMs < 0) return state.value === 'missing' ? 'missing' : 'not ready';
    const hasFallen =
      (flaw === 'falls over' && upMs > 8 * second) || (flaw === 'flaps' && upMs % (16 * second) > 8 * second);
    return hasFallen || downs > 0 || cluster.partitions > 0 ? 'not ready' : 'ready';
  }

  function update() {
    servers.update();
    if (!site.joins) return;
    for (const kubelet of servers.all.map(kubeletOf)) {
      if (!kubelet.state.set(stateOf(kubelet))) continue;
      site.tell?.(`  the Node of ${kubelet.server.name} is ${kubelet.state.value}`);
      if (kubelet.state.value === 'missing') kubelet.cordoned.set(false);
    }
    for (const follow of views) follow();
  }

  function statusOf({ state, keptFromAutoscaler, cordoned }: Kubelet): NodeStatus | undefined {
    if (state.value === 'missing') return undefined;
    return { ready: state.value === 'ready', keptFromAutoscaler, cordoned: cordoned.value };
  }

  /** One process's client. `step` is called before each change, and throws once the process is dead. */
  function connect({ alive, step }: { alive: AbortSignal; step(what: string): void }): Cluster {
    const cache = new Map<string, NodeStatus | undefined>();
    const listeners = new Set<(providerId: string) => void>();
    let confirmedAt = cluster.outage ? now() - 60 * second : now();
    let error: string | undefined;

    function follow() {
      if (cluster.outage === 'refused') error = 'connection refused';
      if (cluster.outage) return;
      if (error || now() - confirmedAt >= confirmEveryMs) [confirmedAt, error] = [now(), undefined];
      const changed = [...kubelets.values()].filter(
        (kubelet) => JSON.stringify(statusOf(kubelet)) !== JSON.stringify(cache.get(kubelet.providerId)),
      );
      for (const kubelet of changed) cache.set(kubelet.providerId, statusOf(kubelet));
      for (const { providerId } of changed) for (const listener of listeners) listener(providerId);
    }

    async function call(signal?: AbortSignal) {
      await sleep(cluster.outage === 'silent' ? 5 * second : 20, signal);
      alive.throwIfAborted();
      if (cluster.outage) throw new Error('the API server does not answer');
      update();
    }

    async function change(what: string, providerId: string, apply: (kubelet: Kubelet) => void, signal?) {
      await call(signal);
      step(what);
      if (kubelets.has(providerId)) apply(kubelets.get(providerId));
      update();
    }

    function cordon(kubelet: Kubelet) {
      if (kubelet.state.value === 'missing' || !kubelet.cordoned.set(true)) return;
      site.tell?.(`  ${kubelet.server.name} is cordoned`);
      cluster.onCordon(kubelet);
    }

    /** What the drain still waits for. Only a Node that has been ready has pods. */
    async function drainRound(providerId: string, podsLeaveAt: number, signal: AbortSignal) {
      await change('cordon', providerId, cordon, signal);
      const kubelet = kubelets.get(providerId);
      const hasPods = kubelet?.cordoned.value && !kubelet.isDrained && kubelet.state.was('ready', 0);
      if (hasPods && cluster.budgets > 0) return 'a disruption budget allows no eviction';
      if (hasPods && now() < podsLeaveAt) return 'a volume is still attached';
      if (kubelet) kubelet.isDrained = true;
      return undefined;
    }

    views.add(follow);
    alive.addEventListener('abort', () => views.delete(follow));
    follow();
    return {
      contact: () => ({ ageMs: now() - confirmedAt, error }),
      async refresh(signal) {
        await call(signal).catch((failure) => {
          error = failure.message;
          throw failure;
        });
        confirmedAt = now();
      },
      node: (providerId) => cache.get(providerId),
      onChange(listener) {
        listeners.add(listener);
        return () => void listeners.delete(listener);
      },
      async drain(providerId, signal, onWait) {
        const podsLeaveAt = now() + between(2, 20) * second;
        for (let last: string; ; await sleep(2 * second, signal)) {
          const reason = await drainRound(providerId, podsLeaveAt, signal).catch(({ message }) => message);
          signal.throwIfAborted();
          if (!reason) return;
          if (reason !== last) onWait(reason);
          last = reason;
        }
      },
      undrain: (providerId, signal) =>
        change(
          'uncordon',
          providerId,
          (kubelet) => {
            kubelet.isDrained = false;
            kubelet.undrainedAt = now();
            if (kubelet.cordoned.set(false)) site.count('outcome: a drain was undone', kubelet.server.name);
          },
          signal,
        ),
      keepFromAutoscaler: (providerId, keep, signal) =>
        change(
          'annotate',
          providerId,
          (kubelet) => Object.assign(kubelet, { keptFromAutoscaler: keep }),
          signal,
        ),
      deleteNode: (providerId) => change('delete Node', providerId, ({ state }) => state.set('missing')),
    };
  }

  const cluster = {
    kubelets,
    kubeletOf,
    update,
    connect,
    /** In a silent one, no error tells a client that its view is growing old. */
    outage: undefined as 'refused' | 'silent' | undefined,
    /** While there is one, no Node is ready. */
    partitions: 0,
    /** While there is one, no pod can be evicted. */
    budgets: 0,
    flawOfNewNodes: undefined as Kubelet['flaw'],
    onCordon: (_kubelet: Kubelet) => {},
  };
  return cluster;
}

export type SimulatedCluster = ReturnType<typeof createCluster>;
