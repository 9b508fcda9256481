/** The cluster's Nodes by provider id, kept current by list and watch. */

import * as z from 'zod';
import { backOffMs } from '../../support/back-off.ts';
import { messageOf } from '../../support/errors.ts';
import { type Connection, isTransient, listAll } from './api.ts';

export const nodesPath = '/api/v1/nodes';
const watchBackOff = { firstMs: 1000, longestMs: 30_000 };

const nodeSchema = z
  .object({
    metadata: z.object({ name: z.string(), uid: z.string() }),
    spec: z.object({ providerID: z.string().optional() }).optional(),
    status: z
      .object({ conditions: z.array(z.object({ type: z.string(), status: z.string() })).optional() })
      .optional(),
  })
  .transform(({ metadata, spec, status }) => ({
    ...metadata,
    providerId: spec?.providerID,
    ready: status?.conditions?.some((is) => is.type === 'Ready' && is.status === 'True') ?? false,
  }));

const eventSchema = z.object({
  type: z.string(),
  object: z.looseObject({ metadata: z.looseObject({ resourceVersion: z.string().optional() }) }),
});

export interface ClusterNode {
  name: string;
  uid: string;
  providerId?: string;
  ready: boolean;
}

export interface NodeIndex {
  /** From memory. A server that registered again under another name has several. */
  remembered(providerId: string): ClusterNode[];
  /** From the API server, which cannot filter by provider id: this lists every Node. */
  current(providerId: string, signal: AbortSignal): Promise<ClusterNode[]>;
}

/** Resolves after the first list, and follows changes until `closed`. */
export async function watchNodes(
  { api, clock, logger }: Connection,
  closed: AbortSignal,
): Promise<NodeIndex> {
  const byProviderId = new Map<string, ClusterNode[]>();
  const list = (signal: AbortSignal) => listAll(api, { path: nodesPath, signal }, nodeSchema);

  /** A provider id never changes once it is set, so a Node is only ever filed in one place. */
  function file(node: ClusterNode, exists: boolean): void {
    if (!node.providerId) return;
    const nodes = (byProviderId.get(node.providerId) ?? []).filter(({ name }) => name !== node.name);
    if (exists) nodes.push(node);
    if (nodes.length > 0) byProviderId.set(node.providerId, nodes);
    else byProviderId.delete(node.providerId);
  }

  async function relist(): Promise<string> {
    const { items, resourceVersion } = await list(closed);
    byProviderId.clear();
    for (const node of items) file(node, true);
    return resourceVersion;
  }

  /** Returns where to go on from, or undefined when the server has forgotten that far back. */
  async function follow(from: string): Promise<string | undefined> {
    let resourceVersion: string | undefined = from;
    const query = { resourceVersion, allowWatchBookmarks: 'true' };
    for await (const event of api.watch({ method: 'GET', path: nodesPath, query, signal: closed })) {
      const { type, object } = eventSchema.parse(event);
      if (type === 'ERROR') return undefined;
      if (type !== 'BOOKMARK') file(nodeSchema.parse(object), type !== 'DELETED');
      resourceVersion = object.metadata.resourceVersion;
    }
    return resourceVersion;
  }

  async function keepFollowing(from: string | undefined): Promise<never> {
    for (let failures = 0; ; await clock.sleep(backOffMs(failures, watchBackOff), closed)) {
      try {
        from = await follow(from ?? (await relist()));
        failures = 0;
      } catch (error) {
        closed.throwIfAborted();
        logger.warn({ error: messageOf(error) }, 'Lost the watch on Nodes');
        from = undefined;
        failures++;
      }
    }
  }

  const first = await relist().catch((error: unknown) => {
    throw isTransient(error) ? new Error(`Cannot reach the cluster. ${messageOf(error)}`) : error;
  });
  // It ends only when closed.
  keepFollowing(first).catch(() => {});

  return {
    remembered: (providerId) => byProviderId.get(providerId) ?? [],
    current: async (providerId, signal) =>
      (await list(signal)).items.filter((node) => node.providerId === providerId),
  };
}
