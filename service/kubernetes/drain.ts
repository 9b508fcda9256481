import * as z from 'zod';
import { messageOf } from '../../support/errors.ts';
import { ApiError, type Connection, isTransient, listAll, unlessStatus } from './api.ts';

const roundMs = 2000;
/** A dead kubelet or a stuck finalizer keeps a pod listed for ever, so it is waited for only this long past its grace. */
const overdueMs = 30_000;

const podSchema = z.object({
  metadata: z.object({
    name: z.string(),
    namespace: z.string(),
    uid: z.string(),
    annotations: z.record(z.string(), z.string()).optional(),
    ownerReferences: z.array(z.object({ kind: z.string(), controller: z.boolean().optional() })).optional(),
    deletionTimestamp: z.string().optional(),
    deletionGracePeriodSeconds: z.number().optional(),
  }),
  status: z.object({ phase: z.string().optional() }).optional(),
});

type Pod = z.infer<typeof podSchema>;

/** DaemonSet and mirror pods would come straight back, and finished ones run nothing. */
function mustLeave({ metadata, status }: Pod): boolean {
  return (
    metadata.annotations?.['kubernetes.io/config.mirror'] === undefined &&
    !metadata.ownerReferences?.some(({ kind, controller }) => controller && kind === 'DaemonSet') &&
    status?.phase !== 'Succeeded' &&
    status?.phase !== 'Failed'
  );
}

/** Resolves when the Node's pods have left. A disruption budget is waited for, never overridden. */
export async function evictPods(connection: Connection, node: string, signal: AbortSignal): Promise<void> {
  const { api, clock, logger } = connection;
  const leaveBy = new Map<string, number>();
  const reported = new Set<string>();

  function isOverdue({ metadata }: Pod): boolean {
    if (!metadata.deletionTimestamp) return false;
    const graceMs = (metadata.deletionGracePeriodSeconds ?? 0) * 1000;
    const deadline = leaveBy.get(metadata.uid) ?? clock.now() + graceMs + overdueMs;
    leaveBy.set(metadata.uid, deadline);
    return clock.now() >= deadline;
  }

  /** A budget's refusal is a 429, so it too is waited out. A namespace that is being deleted empties itself. */
  function waitOut(error: unknown): undefined {
    const isEmptying = error instanceof ApiError && error.causes.includes('NamespaceTerminating');
    if (!isTransient(error) && !isEmptying) throw error;
    const reason = messageOf(error);
    if (!reported.has(reason)) logger.warn({ node, reason }, 'The drain has to wait');
    reported.add(reason);
  }

  async function evict({ metadata: { name, namespace, uid } }: Pod): Promise<void> {
    const path = `/api/v1/namespaces/${namespace}/pods/${encodeURIComponent(name)}/eviction`;
    // A StatefulSet's pod comes back on another Node under the same name.
    const deleteOptions = { preconditions: { uid } };
    const body = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name, namespace }, deleteOptions };
    await unlessStatus([404, 409], api.send({ method: 'POST', path, body, signal })).catch(waitOut);
  }

  const listing = { path: '/api/v1/pods', query: { fieldSelector: `spec.nodeName=${node}` }, signal };
  for (; ; await clock.sleep(roundMs, signal)) {
    const pods = await listAll(api, listing, podSchema).catch(waitOut);
    const left = pods?.items.filter((pod) => mustLeave(pod) && !isOverdue(pod));
    if (left?.length === 0) return;
    await Promise.all(left?.filter(({ metadata }) => !metadata.deletionTimestamp).map(evict) ?? []);
  }
}
