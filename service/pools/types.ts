/** What the commands and the two APIs see of the pools. */
import type { Cost, KeyStore, LedgerData, LedgerStore } from '../../driver/internal.ts';
import type { PoolTemplate } from '../template/index.ts';

export type { Cluster, NodeStatus } from './cluster.ts';

export const nodeStates = [
  'creating',
  'joining',
  'running',
  'stopping',
  'stopped',
  'starting',
  'deleting',
  'failed',
] as const;

export type NodeState = (typeof nodeStates)[number];

export type Power = 'on' | 'off';

export interface NodeError {
  kind: 'quota' | 'capacity' | 'other';
  message: string;
}

export type Health = 'healthy' | 'unhealthy' | 'unknown';

export interface NodeView {
  pool: string;
  name: string;
  owner: string;
  state: NodeState;
  serverId?: string;
  /** `ionos://<server id>`, once the server is built. */
  providerId?: string;
  address?: string;
  revision: string;
  outdated: boolean;
  progress?: string;
  /** Why the node failed, or why the last attempt to stop, start or delete it did. */
  error?: NodeError;
  createdAt: string;
  /** When its unfinished removal began. A failed node has it until nothing of it is left in the cloud. */
  deletingSince?: string;
  /** Absent while the node is not expected to work, such as before it has joined or while it is stopped. */
  health?: Health;
  /** What is wrong with an unhealthy node. */
  problem?: string;
  /** Why it is being deleted. */
  reason?: string;
  zone?: string;
  location?: string;
  image?: string;
  /** The size that the server has, when someone changed it by hand. */
  resized?: { cores: number; ramMb: number };
  protected?: boolean;
  /** A failed node's server is kept for diagnosis until then. */
  keptUntil?: string;
}

/** How well the pool knows the cloud, or the cluster. */
export interface Reading {
  /** When it was last read successfully. */
  checkedAt?: string;
  /** Why the last attempt failed. */
  error?: string;
}

export interface PoolCost {
  /** Of the nodes that it has now. */
  nodes: Cost;
  /** Of one more node from its template. */
  newNode?: Cost;
  /** Its nodes use a NAT gateway, which other machines may share and which is in no figure here. */
  sharesGateway?: boolean;
}

/** What the pool's nodes cost before and after the changes of a reply. */
export interface CostChange extends Pick<PoolCost, 'sharesGateway'> {
  before: Cost;
  after: Cost;
  change: Cost;
  /** Once its outdated nodes have been replaced too, if the changes leave any. */
  afterRoll?: Cost;
}

/** The lowest monthly prices of a core and of a GB of memory. */
export interface UnitPrices {
  core: number;
  memoryGb: number;
}

/** Views are shared between callers and replaced, never changed, when the pool moves on. */
export interface PoolView {
  name: string;
  min: number;
  max: number;
  target: number;
  power: Power;
  removing: boolean;
  revision: string;
  template: PoolTemplate;
  shape: { cores: number; ramMb: number; diskGb: number };
  /** `pausedBy` is absent when the pool paused it, for a failure. */
  rollout?: { batch: number; paused?: string; pausedBy?: string };
  nodes: NodeView[];
  /** Nothing is left to do but wait, for a back-off or for what `holds` names. */
  settled: boolean;
  cloud?: Reading;
  /** Absent when no cluster was given, or the pool joins none. */
  cluster?: Reading;
  /** Why the pool is not doing something that it otherwise would. */
  holds?: string[];
  /** What else an operator should know, such as machines of the pool's name that it does not run. */
  warnings?: string[];
  /** Only its nodes are known. They are left alone until its file is applied again, or it is removed. */
  recordLost?: boolean;
  cost?: PoolCost;
}

/** What a call did or, with `dryRun`, would do. */
export interface Change {
  action: string;
  node?: string;
  detail: string;
  /** For a changed key of the template: its path, its values, and whether the change outdates nodes. */
  field?: string;
  from?: unknown;
  to?: unknown;
  outdates?: boolean;
}

export interface Reply {
  /** Includes the work that earlier requests left unfinished. */
  changes: Change[];
  warnings: string[];
  cost?: CostChange;
}

export type PoolErrorKind = 'unknown-pool' | 'unknown-node' | 'invalid' | 'conflict';

export class PoolError extends Error {
  override readonly name = 'PoolError';
  readonly kind: PoolErrorKind;

  constructor(kind: PoolErrorKind, message: string) {
    super(message);
    this.kind = kind;
  }
}

export interface RequestOptions {
  /** Reads the cloud and makes every check, and changes nothing. */
  dryRun?: boolean;
  /** Who asks, for the pool's events. */
  by?: string;
}

export interface ApplyOptions extends RequestOptions {
  /** Also take over the machines of this pool's name that another installation made. */
  adopt?: boolean;
  /**
   * Nobody asked for this just now: the service applies its pool files at each start. A template that changes
   * nothing is then not checked, and a removed pool stays removed unless its file has changed since `noteFiles`.
   */
  unattended?: boolean;
}

export interface RollOptions extends RequestOptions {
  /** Extra nodes at a time, in place of the template's `rollout.surge`. */
  batch?: number;
  /** Begin no further replacement. */
  pause?: boolean;
  /** Go back to the revision before this one. */
  undo?: boolean;
  /** Replace every node, on the image that the template's alias stands for today. */
  all?: boolean;
}

export interface RemoveNodesOptions extends RequestOptions {
  /** A failed node that is kept for diagnosis keeps its server until its time is up. */
  keepFailed?: boolean;
}

/** One decision or request in a pool's history. */
export interface PoolEvent {
  at: string;
  action: string;
  node?: string;
  detail: string;
  /** Who asked. Absent when the pool decided by itself. */
  by?: string;
}

/** Reads answer from memory. A write resolves once it is stored, and the work follows. */
export interface Pools {
  list(): PoolView[];
  get(name: string): PoolView | undefined;
  /** By name, owner id, server id or provider id. */
  findNode(id: string): NodeView | undefined;
  /** Oldest first. A removed pool keeps its events. */
  events(name: string): PoolEvent[];
  /** Or why they are not known. */
  unitPrices?(): UnitPrices | string;
  ledger(pool: string, node: string): Promise<LedgerData>;
  apply(template: PoolTemplate, options?: ApplyOptions): Promise<Reply>;
  setSize(name: string, size: number, options?: RequestOptions): Promise<Reply>;
  /** A repeat with the same `key` changes nothing. */
  changeSize(name: string, delta: number, options?: RequestOptions & { key?: string }): Promise<Reply>;
  /** Lowers the target by a positive `count`, and never deletes a built node. */
  cancelUnfulfilled(name: string, count: number, options?: RequestOptions): Promise<Reply>;
  /** Marks the nodes and lowers the target in one write, once per node. */
  removeNodes(name: string, ids: string[], options?: RemoveNodesOptions): Promise<Reply>;
  /** Keeps the target. A working node goes once its replacement is proven, and any other at once. */
  replaceNode(name: string, id: string, options?: RequestOptions): Promise<Reply>;
  protectNode(name: string, id: string, protect: boolean, options?: RequestOptions): Promise<Reply>;
  setPower(name: string, power: Power, options?: RequestOptions): Promise<Reply>;
  /** Replaces outdated nodes. Also resumes a paused rollout. */
  roll(name: string, options?: RollOptions): Promise<Reply>;
  remove(name: string, options?: RequestOptions): Promise<Reply>;
  /** The removed pools that `noteFiles` has yet to be called for. No pool file brings them back. */
  newlyRemoved(): string[];
  /** Records what the pool files say of these pools. The reading must have begun after `newlyRemoved` named them. */
  noteFiles(names: string[], templates: PoolTemplate[]): Promise<void>;
}

/** `kind` and `key` are of a-z, 0-9 and `-`. A document may hold user data, so it is stored as a secret. */
export interface Documents {
  /** A document that cannot be read is listed as undefined. */
  list(kind: string): Promise<Map<string, unknown>>;
  put(kind: string, key: string, document: unknown): Promise<void>;
  /** Deleting what is not there succeeds. */
  delete(kind: string, key: string): Promise<void>;
}

export interface Backend {
  documents: Documents;
  ledgers: LedgerStore;
  /** `discard` is given the path that `provide` was, once the node is gone. */
  keys: KeyStore & { discard?(path: string): Promise<void> };
  /** Fires when this process is no longer the one writer. */
  lost: AbortSignal;
  close(): Promise<void>;
}
