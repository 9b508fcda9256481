/** The cluster that a pool command's flags name. */
import type { Logger } from '../../service/kubernetes/api.ts';
import type { WatchedCluster } from '../../service/kubernetes/index.ts';
import { messageOf } from '../../support/errors.ts';
import { printable } from '../output.ts';
import type { Session } from '../session.ts';

export interface ClusterFlags {
  cluster?: boolean;
  kubeconfig?: string;
}

export function clusterLogger(session: Session): Logger {
  return { info() {}, warn: (_fields, message) => session.say(`warning: ${printable(message)}`) };
}

export async function connectCluster(
  session: Session,
  { cluster, kubeconfig }: ClusterFlags,
): Promise<WatchedCluster | undefined> {
  if (!cluster && kubeconfig === undefined) return undefined;
  const { connectKubernetes } = await import('../../service/kubernetes/index.ts');
  const connection = await connectKubernetes({
    kubeconfig: kubeconfig && session.path(kubeconfig),
    env: session.env,
    logger: clusterLogger(session),
  });
  return connection.watchCluster().catch((error: unknown) => {
    throw new Error(
      `${messageOf(error)}\nNothing was changed. If the cluster is gone for good, run the command with --no-drain, and without --cluster or --kubeconfig.`,
    );
  });
}

/** For a service, which works with its own cluster, and so must be told which one the command means. */
export async function givenClusterId(session: Session, flags: ClusterFlags): Promise<string | undefined> {
  const cluster = await connectCluster(session, flags);
  cluster?.close();
  return cluster?.identity.id;
}
