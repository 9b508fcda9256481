import type { Balancers } from '../balancers/balancers.ts';
import type { Observer } from '../observe/observer.ts';
import type { Node } from '../state/node.ts';
import type { Pool } from '../state/pool.ts';

/** One piece of work on one node. A node has one at a time. */
export interface Job {
  pool: Pool;
  node: Node;
  observer: Observer;
  balancers: Balancers;
  /** Fires when the work is no longer wanted, or the engine stops. */
  signal: AbortSignal;
  /** Fires when the engine stops. */
  halt: AbortSignal;
  say(line: string): void;
  /** Runs `work` while no request is changing the pool's record. */
  inTurn<Value>(work: () => Promise<Value>): Promise<Value>;
}
