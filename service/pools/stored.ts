/** The pools' nodes as a file store has them, read without its lock, the cloud or the engine. */
import { machineOf, stateOf } from './model/node.ts';
import type { NodeState } from './model/views.ts';
import { openFileReader } from './store/file-backend.ts';
import { loadState } from './store/load.ts';

export { poolsFolder } from './store/file-backend.ts';

export interface StoredNode {
  pool: string;
  name: string;
  owner: string;
  revision: string;
  state: NodeState;
  /** The driver's config, as JSON. Without it, the node has nothing in the cloud. */
  config?: string;
}

export interface PoolInStore {
  name: string;
  /** False when the pool's own record is lost, and only its nodes tell of it. */
  hasRecord: boolean;
  nodes: StoredNode[];
}

export async function readStoredPools(storePath: string): Promise<PoolInStore[]> {
  const { pools } = await loadState(openFileReader(storePath));
  return [...pools].map(([pool, { record, nodes }]) => ({
    name: pool,
    hasRecord: record !== undefined,
    nodes: nodes.map((node) => {
      const { name, owner, revision } = node;
      return { pool, name, owner, revision, state: stateOf(node), config: machineOf(node)?.config };
    }),
  }));
}
