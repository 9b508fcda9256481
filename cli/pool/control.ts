import type { PoolEvent, Pools, PoolView, Reply, RequestOptions } from '../../service/pools/types.ts';

type Requests = 'apply' | 'setSize' | 'setPower' | 'roll' | 'remove' | 'replaceNode' | 'protectNode';

/** All that the pool commands need, whether this process does the work or a service does. */
export interface PoolControl extends Pick<Pools, Requests> {
  /** Whether the work goes on after the command has ended. */
  carriesOn: boolean;
  list(): Promise<PoolView[]>;
  get(name: string): Promise<PoolView | undefined>;
  events(name: string): Promise<PoolEvent[]>;
  removeNode(name: string, id: string, options: RequestOptions): Promise<Reply>;
  /** Sees to it that the pool is being worked on. */
  drive(name: string): Promise<void>;
  close(): Promise<void>;
}
