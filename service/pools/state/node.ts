import type { NodeRecord } from '../store/records.ts';
import type { NodeView } from '../types.ts';

export type JobKind = 'create' | 'recover' | 'join' | 'power' | 'remove';

export interface RunningJob {
  kind: JobKind;
  /** The node is no longer wanted: a create rolls back. */
  cancel: AbortController;
}

/** A node's record, and what is known of it in this process alone. */
export interface Node {
  record: NodeRecord;
  /** The store may hold a record of it. A node that waits for its turn has none. */
  stored: boolean;
  /** It is to be deleted. Its record follows before anything is. */
  leaving?: { since: string; drain: boolean };
  /** Why it must be replaced. */
  lost?: string;
  job?: RunningJob;
  /** Its last job failed, and is not due again yet. */
  resting?: boolean;
  /** How many jobs have failed in a row. */
  setbacks: number;
  /** The round of the pool's back-off in which its create began. */
  round?: number;
  progress?: string;
  view?: NodeView;
}

export function nodeFrom(record: NodeRecord, { stored }: { stored: boolean }): Node {
  const { deletingSince, drain = false } = record;
  return {
    record,
    stored,
    setbacks: 0,
    leaving: deletingSince ? { since: deletingSince, drain } : undefined,
  };
}

export function providerIdOf(serverId: string): string {
  return `ionos://${serverId}`;
}

/** Every id that a node is known by. */
export function idsOf({ name, owner, serverId }: Pick<NodeRecord, 'name' | 'owner' | 'serverId'>): string[] {
  return serverId ? [name, owner, serverId, providerIdOf(serverId)] : [name, owner];
}

export function viewOf(node: Node, currentRevision: string): NodeView {
  const { pool, name, owner, state, serverId, address, revision, error, createdAt, config, failedAt } =
    node.record;
  node.view ??= {
    pool,
    name,
    owner,
    state: node.leaving ? 'deleting' : state,
    serverId,
    providerId: serverId && providerIdOf(serverId),
    address,
    revision,
    outdated: revision !== currentRevision,
    progress: node.progress,
    error,
    createdAt,
    deletingSince: (config && failedAt) ?? node.leaving?.since,
  };
  return node.view;
}
