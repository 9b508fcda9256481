/** What goes into the core, and what comes out. All of it is plain data. */
import type { MarkedFinding } from '../../../driver/internal.ts';
import type { PlaceInput, PlaceWork } from './network.ts';
import type { FoundServer, Node } from './node.ts';
import type { ServerPower } from './phase.ts';
import type { PoolState } from './pool.ts';
import type { NodeStatus } from './ports.ts';
import type { PoolRecord } from './record.ts';
import type { CheckedRequest } from './requests.ts';
import type { Membership, Place } from './targets.ts';
import type { NodeError, PoolEvent, Reply } from './views.ts';
import type { Work, WorkResult } from './work.ts';

/** What a reading showed of one node's server. */
export interface ServerSeen {
  server: FoundServer | 'missing' | 'unreadable';
  /** Absent while the server is between the two. */
  power?: 'on' | 'off';
  /** The node's power when the reading began. */
  powerBefore?: ServerPower;
}

/** A `tick` decides for the pool as a whole. The others record a fact and what follows for its node, and ask for a tick. */
export type Input =
  | { type: 'tick' }
  | PlaceInput
  | { type: 'request'; request: CheckedRequest; by?: string }
  | { type: 'take charge' }
  | { type: 'source gone'; source?: string }
  | { type: 'source refused'; error: string }
  /** By owner id. */
  | { type: 'servers seen'; servers: Map<string, ServerSeen> }
  | { type: 'cloud read'; checkedAt: string; freshUntil: number }
  | { type: 'cloud unreadable'; error: string }
  | {
      type: 'cluster read';
      clusterId?: string;
      confirmedAt: number;
      error?: string;
      nodes: Map<string, NodeStatus | undefined>;
    }
  | { type: 'Node seen'; clusterId?: string; owner: string; status: NodeStatus | undefined }
  | {
      type: 'marks found';
      strays: MarkedFinding[];
      unsearched?: string[];
      /** The nodes for which it showed no server, or one whose removal has begun. By owner id, as `labelled`. */
      unlisted?: string[];
      /** The nodes whose servers are labelled as protected. */
      labelled?: string[];
      /** By owner id, the cluster that a server's label names. */
      clusterLabels?: ReadonlyMap<string, string | undefined>;
    }
  | { type: 'marks unreadable'; error: string }
  | { type: 'reading ended' }
  | { type: 'last search ended' }
  /** The step that changed the record, or the last search, has failed and counts for nothing. */
  | { type: 'record not stored'; error: string }
  | { type: 'work began'; owner: string }
  | { type: 'work progressed'; owner: string; line: string }
  /** The network that other creates will share exists. */
  | { type: 'network ready'; owner: string }
  | { type: 'work done'; owner: string; result: WorkResult }
  | { type: 'work failed'; owner: string; error: NodeError }
  | { type: 'targets recorded'; ruleId: string; memberships: Membership[] }
  | { type: 'targets synced'; place: Place; changes: number; problems: string[]; isUnsearched: boolean };

export type Effect =
  /** Answered by `work done` or `work failed`, also when it is cancelled. */
  | { type: 'work'; work: Work; node: Node; record: PoolRecord }
  | { type: 'cancel'; owner: string; reason: string }
  /** Answered by `reading ended`. */
  | { type: 'read' }
  | { type: 'last search' }
  /** Answered by `place work done` or `place work failed`. */
  | { type: 'place work'; work: PlaceWork }
  | { type: 'sync targets'; place: Place }
  | { type: 'annotate'; node: Node; keep: boolean }
  | { type: 'log'; level: 'info' | 'warn'; message: string; fields?: object };

export interface NewEvent extends Omit<PoolEvent, 'at'> {
  isWarning?: boolean;
}

export interface Step {
  state: PoolState;
  /** Nothing else in the step counts until this is done. */
  store?: 'write record' | 'delete record';
  effects: Effect[];
  events: NewEvent[];
  /** The nodes that are new, changed or gone, by owner id. */
  changedNodes: Map<string, Node | undefined>;
  /** When the next tick is due, unless another input asks for one sooner. */
  tickAt?: number;
  /** What a request itself changed. core/plan.ts says what follows from that. */
  reply?: Pick<Reply, 'changes' | 'warnings'> & { isRepeat?: boolean };
}
