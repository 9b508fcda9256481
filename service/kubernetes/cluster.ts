import type { Cluster } from '../pools/types.ts';
import { type Call, type Connection, unlessStatus } from './api.ts';
import { evictPods } from './drain.ts';
import { type ClusterNode, nodesPath, watchNodes } from './nodes.ts';

/** Nodes are found by provider id alone: one that merely has a machine's name may be anyone's. */
export async function watchCluster(connection: Connection): Promise<Cluster & { close(): void }> {
  const { api } = connection;
  const closing = new AbortController();
  const nodes = await watchNodes(connection, closing.signal);

  /** Sends a conditional call to each Node of the server, and returns them. Memory may lag, so a miss looks again. */
  async function sendToEach(
    providerId: string,
    signal: AbortSignal,
    callFor: (node: ClusterNode) => Omit<Call, 'path'>,
  ): Promise<ClusterNode[]> {
    const send = (node: ClusterNode): Promise<unknown> =>
      api.send({ ...callFor(node), path: `${nodesPath}/${node.name}`, signal });
    const remembered = nodes.remembered(providerId);
    const replies = await Promise.all(remembered.map((node) => unlessStatus([404, 409, 422], send(node))));
    if (replies.length > 0 && replies.every(Boolean)) return remembered;
    const current = await nodes.current(providerId, signal);
    await Promise.all(current.map((node) => unlessStatus([404], send(node))));
    return current;
  }

  return {
    isReady: (providerId) => nodes.remembered(providerId).some(({ ready }) => ready),

    async drain(providerId, signal) {
      const cordoned = await sendToEach(providerId, signal, () => ({
        method: 'PATCH',
        contentType: 'application/json-patch+json',
        body: [
          { op: 'test', path: '/spec/providerID', value: providerId },
          { op: 'add', path: '/spec/unschedulable', value: true },
        ],
      }));
      for (const { name } of cordoned) await evictPods(connection, name, signal);
    },

    async deleteNode(providerId) {
      await sendToEach(providerId, closing.signal, ({ uid }) => ({
        method: 'DELETE',
        body: { preconditions: { uid } },
      }));
    },

    close: () => closing.abort(),
  };
}
