/** A node as this process knows it, and the plain questions that can be asked of one. */
import type { NodeRecord, PoolRecord, Retirement } from '../store/records.ts';
import type { NodeView } from '../types.ts';

export type JobKind = 'create' | 'recover' | 'join' | 'power' | 'remove' | 'undrain';

export interface RunningJob {
  kind: JobKind;
  /** The work is no longer wanted: a create rolls back, and a drain stops. */
  cancel: AbortController;
}

export interface Leaving extends Retirement {
  /** Its departure can still be called off. That ends just before its server is deleted. */
  revocable: boolean;
}

/** What the latest reading of the cloud showed of a node's server. */
export type ServerReading =
  /** `addresses` has one for each LAN, by the LAN's id. */
  | {
      found: true;
      cores: number;
      ramMb: number;
      cpuFamily?: string;
      zone: string;
      addresses: Record<string, string>;
    }
  /** Missing in this many readings in a row, the first of them `forMs` before the last. */
  | { found: false; readings: number; firstAt: number; forMs: number };

/** What the cluster shows of a node, and since when by the pool's observed time. */
export interface NodeReading {
  state: 'ready' | 'not ready' | 'missing';
  sinceMs: number;
}

export interface Node {
  record: NodeRecord;
  /** The store may hold a record of it. A node that waits for its turn has none. */
  stored: boolean;
  /** It was rebuilt from its ledger or its marks, and its record is yet to be written. */
  takenBack?: boolean;
  leaving?: Leaving;
  /** The pool's observed time when its drain began. */
  drainingSinceMs?: number;
  /** When it stopped being kept for diagnosis, which is when its removal began. */
  releasedAt?: string;
  /** Why its create cannot be finished, although the pool need not back off for it. */
  abandoned?: string;
  /** It has not joined in time, and is spared only because too many nodes look broken. */
  joinIsOverdue?: boolean;
  server?: ServerReading;
  kubernetes?: NodeReading;
  /** An earlier process left its Node cordoned, which a lost or restored record would not say. Unset until that is read. */
  foundCordoned?: boolean;
  job?: RunningJob;
  /** Its last job failed, and is not due again yet. */
  waitsToRetry?: boolean;
  /** How many jobs have failed in a row. */
  failedJobs: number;
  /** The round of the pool's back-off in which its create began. */
  round?: number;
  progress?: string;
  view?: NodeView;
}

/** Whether the cause rests on readings or on the pool's size, either of which may change before the delete. */
export function isRevocable(node: Pick<Node, 'record' | 'round'>, cause: Retirement['cause']): boolean {
  return (isBuilt(node) || isInterrupted(node)) && cause !== 'asked' && cause !== 'failed';
}

function storedRetirement({
  retirement,
  state,
  drain,
  deletingSince,
  createdAt,
}: NodeRecord): Retirement | undefined {
  if (retirement || state !== 'deleting') return retirement;
  return {
    cause: drain ? 'replaced' : 'asked',
    reason: 'its removal had begun',
    since: deletingSince ?? createdAt,
  };
}

export function nodeFrom(record: NodeRecord, origin: Pick<Node, 'stored' | 'takenBack'>): Node {
  const retirement = storedRetirement(record);
  const leaving = retirement && { ...retirement, revocable: isRevocable({ record }, retirement.cause) };
  return { record, ...origin, failedJobs: 0, leaving };
}

export function providerIdOf(serverId: string): string {
  return `ionos://${serverId}`;
}

/** Every id that a node is known by. */
export function idsOf({ name, owner, serverId }: Pick<NodeRecord, 'name' | 'owner' | 'serverId'>): string[] {
  return serverId ? [name, owner, serverId, providerIdOf(serverId)] : [name, owner];
}

/** Its create succeeded, and it has neither failed since nor begun to be deleted. */
export function isBuilt({ record: { state } }: Pick<Node, 'record'>): boolean {
  return state !== 'creating' && state !== 'failed' && state !== 'deleting';
}

/** An earlier process began its create, and nobody has looked yet whether its server has been working since. */
export function isInterrupted({
  record,
  round,
  abandoned,
}: Pick<Node, 'record' | 'round' | 'abandoned'>): boolean {
  return record.state === 'creating' && record.config !== undefined && round === undefined && !abandoned;
}

/** It has sent nothing to the cloud. */
export function isQueued({ record, job }: Node): boolean {
  return record.state === 'creating' && !job && !record.config;
}

export function isFailed({ record }: Node): boolean {
  return record.state === 'failed';
}

/** It is built and, where it joins a cluster, has been ready there. */
export function isEstablished(node: Node): boolean {
  return isBuilt(node) && !node.record.awaitsJoin;
}

/** It is on its way to being established. */
export function isPending(node: Node): boolean {
  return node.record.state === 'creating' || (isBuilt(node) && !isEstablished(node));
}

/** Whether it may be billed for a server, whatever its state. */
export function mayHaveServer({ record, job }: Node): boolean {
  return Boolean(record.config) || job?.kind === 'create';
}

export function joinsCluster({ record }: Node, pool: PoolRecord): boolean {
  return record.joins ?? Boolean(pool.template.join);
}

export function isOutdated({ record }: Node, { revision, template: { zones } }: PoolRecord): boolean {
  if (record.revision !== revision) return true;
  return Boolean(zones && record.config && !zones.includes(record.zone ?? ''));
}

export function isProtected({ record }: Node, pool: PoolRecord): boolean {
  return pool.protectedNodes.includes(record.owner);
}

/** A text field of the driver's config. */
export function configText({ record }: Node, key: string): string | undefined {
  const value = record.config?.[key];
  return typeof value === 'string' && value !== '' ? value : undefined;
}
