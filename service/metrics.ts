/** Prometheus metrics. Those of pools are read from memory at each scrape, so a removed pool leaves no series. */
import { Gauge, Histogram, Registry } from 'prom-client';
import { type NodeView, nodeStates, type Pools, type PoolView } from './pools/types.ts';

export interface Metrics {
  registry: Registry;
  observeRequest(labels: { method: string; route: string; status: number }, seconds: number): void;
}

export function createMetrics(pools: () => Pools | undefined, now: () => number): Metrics {
  const registry = new Registry();
  const named = (name: string, help: string) => ({
    name: `ionos_machine_${name}`,
    help,
    registers: [registry],
  });
  const count = ({ nodes }: PoolView, matches: (node: NodeView) => boolean): number =>
    nodes.filter(matches).length;

  function perPool(
    name: string,
    help: string,
    read: (pool: PoolView, value: string) => number,
    [label, values]: [string?, (readonly string[])?] = [],
  ): void {
    new Gauge({
      ...named(`pool_${name}`, help),
      labelNames: label ? ['pool', label] : ['pool'],
      collect() {
        this.reset();
        for (const pool of pools()?.list() ?? []) {
          for (const value of values ?? [''])
            this.set({ pool: pool.name, ...(label && { [label]: value }) }, read(pool, value));
        }
      },
    });
  }

  new Gauge({
    ...named('leader', '1 while this replica runs the pools'),
    collect() {
      this.set(pools() ? 1 : 0);
    },
  });
  perPool('target_nodes', 'Nodes wanted', ({ target }) => target);
  perPool('min_nodes', 'Fewest nodes allowed', ({ min }) => min);
  perPool('max_nodes', 'Most nodes allowed', ({ max }) => max);
  perPool('nodes', 'Nodes by state', (pool, state) => count(pool, (node) => node.state === state), [
    'state',
    nodeStates,
  ]);
  perPool(
    'node_errors',
    'Nodes whose last operation failed',
    (pool, kind) => count(pool, ({ error }) => error?.kind === kind),
    ['kind', ['quota', 'capacity', 'other']],
  );
  perPool('outdated_nodes', 'Nodes of an earlier revision', (pool) =>
    count(pool, ({ outdated }) => outdated),
  );
  perPool('rollout_paused', '1 while a failed node holds up a rollout', ({ rollout }) =>
    rollout?.paused ? 1 : 0,
  );
  perPool('cleanup_age_seconds', 'Age of the oldest unfinished removal of a node, or 0', ({ nodes }) =>
    Math.max(
      0,
      ...nodes.map(({ deletingSince }) => (deletingSince ? (now() - Date.parse(deletingSince)) / 1000 : 0)),
    ),
  );
  const requests = new Histogram({
    ...named('http_request_duration_seconds', 'Time to answer an API request'),
    labelNames: ['method', 'route', 'status'],
    buckets: [0.005, 0.025, 0.1, 0.5, 2.5, 10],
  });
  return { registry, observeRequest: (labels, seconds) => requests.observe(labels, seconds) };
}
