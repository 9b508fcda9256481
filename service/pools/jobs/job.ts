import type { Node } from '../state/node.ts';
import type { Pool } from '../state/pool.ts';
import type { PoolRecord } from '../store/records.ts';

/** One piece of work on one node. A node has one at a time. */
export interface Job {
  pool: Pool;
  node: Node;
  /** Fires when the node is no longer wanted, or the engine stops. */
  signal: AbortSignal;
  /** Fires when the engine stops. */
  halt: AbortSignal;
  say(line: string): void;
  amendPool(change: (record: PoolRecord) => Partial<PoolRecord>): Promise<void>;
}
