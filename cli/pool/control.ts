import type { PoolEvent, Pools, PoolView } from '../../service/pools/types.ts';

/** All that the pool commands need, whether this process does the work or a service does. */
export interface PoolControl extends Pick<Pools, 'request'> {
  /** Whether the work goes on after the command has ended. */
  continuesInBackground: boolean;
  list(): Promise<PoolView[]>;
  get(name: string): Promise<PoolView | undefined>;
  events(name: string): Promise<PoolEvent[]>;
  /** Sees to it that the pool is being worked on. */
  drive(name: string): Promise<void>;
  close(): Promise<void>;
}
