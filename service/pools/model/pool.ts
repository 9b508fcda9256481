/** All that the core knows of one pool. It is plain data, and is replaced, never changed. */
import type { MarkedFinding } from '../../../driver/internal.ts';
import type { PlaceState } from './network.ts';
import type { Node } from './node.ts';
import type { ClusterIdentity } from './ports.ts';
import type { PoolRecord } from './record.ts';
import type { Place } from './targets.ts';
import type { Change, Condition, Reading } from './views.ts';

/** Every `at` and `until` below is in monotonic time, which setting the date does not move. */
export interface Now {
  date: number;
  monotonic: number;
}

/** An `observer` changes nothing. A `command` works on the pool until it has settled. */
export type Role = 'service' | 'command' | 'observer';

/** How far the readings can be trusted. */
export interface Freshness {
  cloud: boolean;
  /** `none` when the pool has no cluster, or none of the pool's nodes joins one. */
  cluster: 'none' | 'fresh' | 'stale';
}

/** How the pool's targets stand in the load balancers of one datacenter. */
export interface SyncState {
  place: Place;
  /** All that a sync depends on, as text. */
  inputs: string;
  /** How often the inputs have changed, and how many of those changes a finished sync has seen. */
  changes: number;
  synced: number;
  problems: string[];
  /** The last sync could not look for targets that the record does not know. */
  isUnsearched: boolean;
}

/**
 * After a failed create the pool waits `until`, then tries one node alone, and that one's success ends the back-off.
 * Creates that began together are of one `round`, so a hundred failures at once are one failure.
 */
interface CreateBackOff {
  failures: number;
  round: number;
  until?: number;
  /** The owner id of the node that is tried alone. */
  trial?: string;
}

export interface PoolState {
  role: Role;
  /** `lost`: the record is a blank that stands in for a damaged or missing one. `new`: it is about to be added. */
  origin: 'stored' | 'lost' | 'new' | 'removed';
  record: PoolRecord;
  /** The record as it was loaded or stored, while `record` allows for nodes that were taken back since. */
  beforeTakeBack?: PoolRecord;
  /** What a record from a backup had asked for, and the pool will not do. */
  calledOff?: Change[];
  /** Oldest first. */
  nodes: readonly Node[];
  /** New nodes' names and owner ids are digests of this random text, which changes with each. */
  seed: string;

  cloud: Reading & { freshUntil: number };
  /** The cluster that this process was given. A pool that knows another goes on with that. */
  givenCluster?: ClusterIdentity;
  /** Absent when the pool knows none and none was given. Observed time has been counted up to `confirmedAt`. */
  cluster?: Reading & {
    isFresh: boolean;
    confirmedAt: number;
    /** It answers, but may be the wrong one. */
    isDoubted?: boolean;
  };
  freshness: Freshness;
  /** Time that passed while both could be read. Every deadline on a node's health runs by it. */
  observedMs: number;
  /** How many requests wait for a reading that began after them. */
  awaitedReadings: number;
  /** What bears the pool's mark and is none of its nodes. No node is made until the account has been searched. */
  strays?: MarkedFinding[];
  searchError?: string;
  /** Datacenters that the search could not read, each with the cause. The pool is not known to have anything in them. */
  unsearched?: string[];
  /** A pool's record goes only after a search that began when its last node had gone. */
  lastSearch?: 'running' | 'done';

  place: PlaceState;
  backOff: CreateBackOff;
  /** When each zone last had no capacity. */
  fullZones: Record<string, number>;
  /** By the key of the place. */
  syncs: Record<string, SyncState>;
  /** A change that the pool made to its own record could not be stored, and is due again at `at`. */
  recordRetry?: { failures: number; at: number; message: string };
  /** The highest `min` of the schedules that are open. */
  scheduledMin?: number;
  /** Why the latest text of its pool file could not be applied. */
  sourceError?: string;
  conditions: Condition[];
}

export function timestamp({ date }: Now, laterMs = 0): string {
  return new Date(date + laterMs).toISOString();
}
