/** The service inside Kubernetes: its store, its leader election and the cluster's Nodes. */
import { randomBytes } from 'node:crypto';
import { hostname } from 'node:os';
import { systemClock } from '../../support/clock.ts';
import type { Store } from '../backup/store.ts';
import type { Backend } from '../pools/types.ts';
import { findAccess } from './access.ts';
import type { Connection, Logger } from './api.ts';
import { lead, readStore } from './backend.ts';
import { createApi } from './client.ts';
import { type WatchedCluster, watchCluster } from './cluster.ts';
import type { LeaseOptions } from './lease.ts';

export interface KubernetesOptions {
  /** Without it, a pod uses its ServiceAccount, and any other process $KUBECONFIG or ~/.kube/config. */
  kubeconfig?: string;
  /** Holds the Lease and the Secrets. Defaults to the context's or the pod's. */
  namespace?: string;
  env?: NodeJS.ProcessEnv;
  logger: Logger;
}

export interface Kubernetes {
  /** The namespace and the server, in words. */
  location: string;
  /** Resolves once this replica holds the Lease. Closing the backend releases it. */
  lead(signal: AbortSignal, options?: LeaseOptions): Promise<Backend & Store>;
  /** The store as it is now, for reading beside the leader. */
  readStore(signal: AbortSignal): Promise<Store>;
  watchCluster(): Promise<WatchedCluster>;
}

export async function connectKubernetes(options: KubernetesOptions): Promise<Kubernetes> {
  const access = await findAccess(options.kubeconfig, options.env ?? process.env);
  const namespace = (options.namespace ?? access.namespace ?? 'default').trim();
  if (!/^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/.test(namespace))
    throw new Error(`${JSON.stringify(namespace)} is not a namespace: use up to 63 of a-z, 0-9 and -`);
  const server = new URL(access.server).origin;
  options.logger.info({ server }, 'Using this Kubernetes cluster');
  const connection: Connection = {
    api: createApi(access),
    namespace,
    clock: { now: () => performance.now(), sleep: systemClock.sleep },
    logger: options.logger,
  };
  return {
    location: `namespace ${namespace} of ${server}`,
    lead: (signal, leaseOptions) =>
      lead(connection, `${hostname()}_${randomBytes(8).toString('hex')}`, signal, leaseOptions),
    readStore: (signal) => readStore(connection, signal),
    watchCluster: () => watchCluster(connection),
  };
}
