import type { KeyStore, LedgerData, LedgerStore } from '../../driver/internal.ts';
import type { PoolTemplate } from '../template/index.ts';

export type NodeState =
  'creating' | 'joining' | 'running' | 'stopping' | 'stopped' | 'starting' | 'deleting' | 'failed';

export type Power = 'on' | 'off';

export interface NodeError {
  kind: 'quota' | 'capacity' | 'other';
  message: string;
}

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
  rollout?: { batch: number; paused?: string };
  nodes: NodeView[];
  /** Nothing is left to do but wait out a back-off. */
  settled: boolean;
}

/** What a call did or, with `dryRun`, would do. */
export interface Change {
  action: string;
  node?: string;
  detail: string;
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

export interface DryRun {
  dryRun?: boolean;
}

/** Without `node`, the pool itself changed, or lost a node. */
export interface PoolEvent {
  pool: string;
  node?: NodeView;
}

/** Reads answer from memory. A write resolves once it is stored, and the work follows. */
export interface Pools {
  list(): PoolView[];
  get(name: string): PoolView | undefined;
  /** By name, owner id, server id or provider id. */
  findNode(id: string): NodeView | undefined;
  ledger(pool: string, node: string): Promise<LedgerData>;
  apply(template: PoolTemplate, options?: DryRun): Promise<Change[]>;
  setSize(name: string, size: number, options?: DryRun): Promise<Change[]>;
  /** A repeat with the same `key` changes nothing. */
  changeSize(name: string, delta: number, options?: DryRun & { key?: string }): Promise<Change[]>;
  /** Lowers the target by a positive `count`, and never deletes a built node. */
  cancelUnfulfilled(name: string, count: number): Promise<Change[]>;
  /** Marks the nodes and lowers the target in one write, once per node. */
  removeNodes(name: string, ids: string[], options?: DryRun): Promise<Change[]>;
  setPower(name: string, power: Power, options?: DryRun): Promise<Change[]>;
  /** Replaces outdated nodes. Also resumes a paused rollout. */
  roll(name: string, options?: DryRun & { batch?: number }): Promise<Change[]>;
  remove(name: string, options?: DryRun): Promise<Change[]>;
  onChange(listener: (event: PoolEvent) => void): () => void;
}

/** `kind` and `key` are of a-z, 0-9 and `-`. A document may hold user data, so it is stored as a secret. */
export interface Documents {
  /** A document that cannot be read is listed as undefined. */
  list(kind: string): Promise<Map<string, unknown>>;
  put(kind: string, key: string, document: unknown): Promise<void>;
  /** Deleting what is not there succeeds. */
  delete(kind: string, key: string): Promise<void>;
}

export interface Cluster {
  /** Answers from memory. */
  isReady(providerId: string): boolean;
  drain(providerId: string, signal: AbortSignal): Promise<void>;
  /** Deleting a Node that is not there succeeds. */
  deleteNode(providerId: string): Promise<void>;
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
