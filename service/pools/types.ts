/** The pools' interface without their engine, for the fronts and for commands that must start quickly. */
import type { LedgerData } from '../../driver/internal.ts';
import type { PoolTemplate } from '../template/index.ts';
import type { FromObject, InZone, PoolRequest, RequestOptions } from './model/requests.ts';
import type { NodeView, PoolEvent, PoolView, Reply, UnitPrices } from './model/views.ts';

export * from './model/lines.ts';
export * from './model/ports.ts';
export { type ObjectMark, unknownRevision } from './model/record.ts';
export * from './model/requests.ts';
export * from './model/views.ts';

/** Reads answer from memory. */
export interface Pools {
  list(): PoolView[];
  get(name: string): PoolView | undefined;
  /** By name, owner id, server id or provider id. */
  findNode(id: string): NodeView | undefined;
  /** Oldest first. A removed pool keeps its events. */
  events(name: string): PoolEvent[];
  /** Or why they are not known. */
  unitPrices(): UnitPrices | string;
  ledger(pool: string, node: string): Promise<LedgerData>;
  /** Resolves once the request is stored, and the work follows. */
  request(name: string, request: PoolRequest & FromObject & InZone, options?: RequestOptions): Promise<Reply>;
  /** This pool file or object no longer names the pool. Unless another has taken over, commands may change it again. */
  releaseSource(pool: Pick<PoolView, 'name' | 'source'>): Promise<void>;
  /** The removed pools that `noteFiles` has yet to be called for. No pool file brings them back. */
  newlyRemoved(): string[];
  /**
   * Records what the pool files say of these pools. The reading must have begun after `newlyRemoved` named them.
   * With `hasFaults` the files may name more pools than `templates` has.
   */
  noteFiles(names: string[], templates: PoolTemplate[], hasFaults?: boolean): Promise<void>;
}
