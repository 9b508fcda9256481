/** The service inside Kubernetes: its store, its leader election and the cluster's Nodes. */
import { randomBytes } from 'node:crypto';
import { hostname } from 'node:os';
import { systemClock } from '../../support/clock.ts';
import type { Backend } from '../pools/types.ts';
import { readKubeconfig, readServiceAccount } from './access.ts';
import type { Connection, Logger } from './api.ts';
import { lead } from './backend.ts';
import { createApi } from './client.ts';
import { type WatchedCluster, watchCluster } from './cluster.ts';

export interface KubernetesOptions {
  /** Without it, the pod's ServiceAccount is used. */
  kubeconfig?: string;
  /** Holds the Lease and the Secrets. Defaults to the context's or the pod's. */
  namespace?: string;
  logger: Logger;
}

export interface Kubernetes {
  /** Resolves once this replica holds the Lease. Closing the backend releases it. */
  lead(signal: AbortSignal): Promise<Backend>;
  watchCluster(): Promise<WatchedCluster>;
}

export async function connectKubernetes(options: KubernetesOptions): Promise<Kubernetes> {
  const access = await (options.kubeconfig ? readKubeconfig(options.kubeconfig) : readServiceAccount());
  const namespace = (options.namespace ?? access.namespace ?? 'default').trim();
  if (!/^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/.test(namespace))
    throw new Error(`${JSON.stringify(namespace)} is not a namespace: use up to 63 of a-z, 0-9 and -`);
  const connection: Connection = {
    api: createApi(access),
    namespace,
    clock: { now: () => performance.now(), sleep: systemClock.sleep },
    logger: options.logger,
  };
  return {
    lead: (signal) => lead(connection, `${hostname()}_${randomBytes(8).toString('hex')}`, signal),
    watchCluster: () => watchCluster(connection),
  };
}
