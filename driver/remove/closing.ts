import type { DatacenterId } from '../../cloud-client/index.ts';
import type { LabelWatch } from './label-watch.ts';

export interface ClosingLimits {
  /** Only these, by id: LANs and gateways that lost an election, and only while they still bear a marked name. */
  spares?: string[];
  /** Nothing that was made after this date is deleted. */
  madeBefore?: number;
}

/** What the closing of one datacenter remembers between its readings. Times are monotonic. */
export interface ClosingProgress {
  id: DatacenterId;
  limits: ClosingLimits;
  startedAt: number;
  labelWatch: LabelWatch;
  /** By resource: why not to try it again. */
  refused: Map<string, string>;
  /** Labels and deletes that have failed. */
  failures: number;
  unlinks: number;
  /** A delete of ours may still take effect until then, so our closing labels must stay. */
  inDoubtUntil: number;
  /** Time spent waiting for the datacenter to be idle, since the last delete. A stall of this process does not count. */
  waitedMs: number;
  pauses: number;
}
