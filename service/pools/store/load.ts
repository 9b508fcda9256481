/** Reads the store, and makes what it safely can of damaged records. */
import { type LedgerData, poolNameOf } from '../../../driver/internal.ts';
import type { Backend } from '../types.ts';
import {
  type NodeRecord,
  type PoolRecord,
  parseNode,
  parsePool,
  stateVersion,
  unknownRevision,
} from './records.ts';

export interface StoredPool {
  /** Undefined when it is damaged or missing, and only the pool's nodes are known. */
  record?: PoolRecord;
  nodes: NodeRecord[];
  /** Nodes whose own record is lost, as their ledgers describe them. */
  rebuilt: NodeRecord[];
}

export interface Stored {
  pools: Map<string, StoredPool>;
  warnings: string[];
}

/** The ledger is the proof of ownership, so it can stand in for the record. Only the revision is lost. */
export function recordFromLedger(pool: string, ledger: LedgerData, more: object = {}): NodeRecord {
  const { owner, machine: name, createdAt, account, phase, built } = ledger;
  const config = {
    MachineName: name,
    Endpoint: account.endpoint,
    ...more,
    ...built,
    OwnerId: owner,
    Ledger: ledger,
  };
  const text = (value: unknown): string | undefined => (typeof value === 'string' && value) || undefined;
  const isLeaving = phase === 'removing' || phase === 'removed';
  return {
    version: stateVersion,
    pool,
    name,
    owner,
    revision: unknownRevision,
    state: isLeaving ? 'deleting' : phase === 'ready' && built ? 'running' : 'creating',
    createdAt,
    config,
    serverId: text(built?.ServerId),
    address: text(built?.IPAddress),
  };
}

/**
 * Whether a machine of the pool's name is the pool's to take back. A record that says `removing` may be an old
 * backup, so it takes nothing from a later pool of the same name.
 */
export function mayTakeBack(record: PoolRecord | undefined, mark: { owner: string; pool?: string }): boolean {
  return !record?.removing || record.id === mark.pool || record.adopted.includes(mark.owner);
}

export async function loadState({
  documents,
  ledgers,
}: Pick<Backend, 'documents' | 'ledgers'>): Promise<Stored> {
  const pools = new Map<string, StoredPool>();
  const warnings: string[] = [];
  const poolNamed = (name: string): StoredPool => {
    const pool = pools.get(name) ?? { nodes: [], rebuilt: [] };
    pools.set(name, pool);
    return pool;
  };
  for (const [name, document] of await documents.list('pool'))
    poolNamed(name).record = parsePool(name, document);

  // Listed first: a node's record is written before its ledger, so a reader without the lock misses none.
  const owners = await ledgers.owners();
  const documented = await documents.list('node');
  const known = new Set<string>();
  for (const [owner, document] of documented) {
    const record = parseNode(owner, document);
    if (!record) continue;
    poolNamed(record.pool).nodes.push(record);
    known.add(owner);
  }
  for (const owner of owners.filter((other) => !known.has(other))) {
    const ledger = await ledgers.load(owner);
    if (typeof ledger !== 'object' || !ledger.pool) continue;
    const name = poolNameOf(ledger.machine);
    if (!name || !mayTakeBack(pools.get(name)?.record, ledger)) continue;
    warnings.push(`the record of node ${ledger.machine} is damaged or missing; going by its ledger`);
    poolNamed(name).rebuilt.push(recordFromLedger(name, ledger));
    known.add(owner);
  }
  for (const owner of [...documented.keys()].filter((key) => !known.has(key)))
    warnings.push(
      `the record of node ${owner} is damaged and it has no ledger; going by its marks in the cloud`,
    );

  for (const { nodes } of pools.values())
    nodes.sort((one, other) => one.createdAt.localeCompare(other.createdAt));
  return { pools, warnings };
}
