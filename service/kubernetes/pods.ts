/** A Node's pods, and which of them a drain still waits for. */
import * as z from 'zod';
import { type Api, listAll, unlessStatus } from './api.ts';

/** A stuck finalizer keeps a pod listed for ever, so a pod is waited for only this long past its grace period. */
const overdueMs = 30_000;
/** A pod can land just after the cordon by chance. A controller that does it this often ignores the cordon. */
const mostReturns = 2;
/** Other pods may need these while they shut down, so they are evicted last, in this order. */
const criticalClasses = ['system-cluster-critical', 'system-node-critical'];

export interface Pod {
  name: string;
  namespace: string;
  uid: string;
  /** The uid of its controller. Pods without one are grouped by namespace. */
  group: string;
  /** A DaemonSet's pod or a static pod. Evicting one only brings it back. */
  belongsToNode: boolean;
  isFinished: boolean;
  /** Its grace period, once it is being deleted. */
  terminatingForMs?: number;
  /** Lower numbers are evicted first. */
  order: number;
  /** The names of its PersistentVolumeClaims. */
  claims: string[];
}

const volumeSchema = z.object({
  name: z.string(),
  persistentVolumeClaim: z.object({ claimName: z.string() }).optional(),
  ephemeral: z.object({}).optional(),
});

const ownerSchema = z.object({ kind: z.string(), uid: z.string(), controller: z.boolean().optional() });

const podSchema = z
  .object({
    metadata: z.object({
      name: z.string(),
      namespace: z.string(),
      uid: z.string(),
      annotations: z.record(z.string(), z.string()).optional(),
      ownerReferences: z.array(ownerSchema).optional(),
      deletionTimestamp: z.string().optional(),
      deletionGracePeriodSeconds: z.number().default(0),
    }),
    spec: z
      .object({ priorityClassName: z.string().optional(), volumes: z.array(volumeSchema).optional() })
      .optional(),
    status: z.object({ phase: z.string().optional() }).optional(),
  })
  .transform(({ metadata, spec, status }): Pod => {
    const { name, namespace, uid } = metadata;
    const controller = metadata.ownerReferences?.find((owner) => owner.controller);
    const isMirror = metadata.annotations?.['kubernetes.io/config.mirror'] !== undefined;
    return {
      name,
      namespace,
      uid,
      group: controller?.uid ?? namespace,
      belongsToNode: isMirror || controller?.kind === 'DaemonSet',
      isFinished: status?.phase === 'Succeeded' || status?.phase === 'Failed',
      terminatingForMs: metadata.deletionTimestamp ? metadata.deletionGracePeriodSeconds * 1000 : undefined,
      order: criticalClasses.indexOf(spec?.priorityClassName ?? ''),
      claims: (spec?.volumes ?? []).flatMap((volume) =>
        volume.ephemeral ? `${name}-${volume.name}` : (volume.persistentVolumeClaim?.claimName ?? []),
      ),
    };
  });

/** Finished pods are left out: they run nothing and hold no volume. */
export async function listPods(api: Api, node: string, signal: AbortSignal): Promise<Pod[]> {
  const query = { fieldSelector: `spec.nodeName=${node}` };
  const { items } = await listAll(api, { path: '/api/v1/pods', query, signal }, podSchema);
  return items.filter(({ isFinished }) => !isFinished);
}

/** Resolves too when the pod has gone. A disruption budget refuses with a 429. */
export async function evict(api: Api, { name, namespace, uid }: Pod, signal: AbortSignal): Promise<void> {
  const path = `/api/v1/namespaces/${namespace}/pods/${encodeURIComponent(name)}/eviction`;
  // A StatefulSet's pod comes back on another Node under the same name.
  const deleteOptions = { preconditions: { uid } };
  const body = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name, namespace }, deleteOptions };
  await unlessStatus([404, 409], api.send({ method: 'POST', path, body, signal }));
}

export interface PodTracker {
  /** Splits one listing into the pods that the drain waits for and those that will go down with the server. */
  split(pods: Pod[], now: number, isUnreachable: boolean): { leaving: Pod[]; staying: Pod[] };
  /** Starts the pods' grace periods afresh. While the API server was down, the kubelet may have heard nothing. */
  resetDeadlines(): void;
}

/** Remembers, for one drain of one Node, what earlier listings showed. */
export function trackPods(): PodTracker {
  const seen = new Set<string>();
  const returnsByGroup = new Map<string, number>();
  const keepComingBack = new Set<string>();
  const leaveBy = new Map<string, number>();

  function noteArrivals(pods: Pod[]): void {
    const arrivals = pods.filter(({ uid }) => !seen.has(uid));
    for (const group of new Set(arrivals.map((pod) => pod.group)))
      returnsByGroup.set(group, (returnsByGroup.get(group) ?? -1) + 1);
    for (const { uid, group } of arrivals) {
      seen.add(uid);
      if ((returnsByGroup.get(group) ?? 0) >= mostReturns) keepComingBack.add(uid);
    }
  }

  function stays(pod: Pod, now: number, isUnreachable: boolean): boolean {
    if (pod.belongsToNode || keepComingBack.has(pod.uid)) return true;
    if (pod.terminatingForMs === undefined) return false;
    // Only the kubelet can finish a pod's deletion.
    if (isUnreachable) return true;
    const deadline = leaveBy.get(pod.uid) ?? now + pod.terminatingForMs + overdueMs;
    leaveBy.set(pod.uid, deadline);
    return now >= deadline;
  }

  return {
    split(pods, now, isUnreachable) {
      noteArrivals(pods);
      const staying = pods.filter((pod) => stays(pod, now, isUnreachable));
      return { staying, leaving: pods.filter((pod) => !staying.includes(pod)) };
    },
    resetDeadlines: () => leaveBy.clear(),
  };
}
