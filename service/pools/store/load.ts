/** Reads the store, and makes what it safely can of damaged records. */
import type { LedgerData } from '../../../driver/internal.ts';
import type { Backend } from '../types.ts';
import { type NodeRecord, type PoolRecord, parseNode, parsePool, stateVersion } from './records.ts';

export interface Stored {
  pools: PoolRecord[];
  /** By pool name. A pool whose own record is damaged still has its nodes here. */
  nodes: Map<string, NodeRecord[]>;
}

/** The ledger is the proof of ownership, so it can stand in for the record. Only the revision is lost. */
function rebuild(pool: string, ledger: LedgerData): NodeRecord {
  const { owner, machine: name, createdAt, account } = ledger;
  const config = { MachineName: name, OwnerId: owner, Endpoint: account.endpoint, Ledger: ledger };
  return {
    version: stateVersion,
    pool,
    name,
    owner,
    revision: 'unknown',
    state: 'creating',
    createdAt,
    config,
  };
}

export async function loadState(
  { documents, ledgers }: Pick<Backend, 'documents' | 'ledgers'>,
  warn: (message: string) => void,
): Promise<Stored> {
  const pools: PoolRecord[] = [];
  for (const [name, document] of await documents.list('pool')) {
    const record = parsePool(name, document);
    if (record) pools.push(record);
    else
      warn(`the record of pool ${name} is damaged; its nodes are left alone until you apply its file again`);
  }

  // Listed first: a node's record is written before its ledger, so a reader without the lock misses none.
  const owners = await ledgers.owners();
  const documented = await documents.list('node');
  const records = new Map<string, NodeRecord>();
  for (const [owner, document] of documented) {
    const record = parseNode(owner, document);
    if (record) records.set(owner, record);
  }
  for (const owner of owners.filter((known) => !records.has(known))) {
    const ledger = await ledgers.load(owner);
    if (typeof ledger !== 'object') continue;
    const pool = pools.find(({ id }) => id === ledger.pool);
    if (!pool) continue;
    warn(`the record of node ${ledger.machine} is damaged or missing; going by its ledger`);
    records.set(owner, rebuild(pool.template.name, ledger));
  }
  for (const owner of [...documented.keys()].filter((key) => !records.has(key))) {
    warn(
      `the record of node ${owner} is damaged and is ignored; ionos-machine gc shows what it left, if anything`,
    );
  }

  const nodes = new Map<string, NodeRecord[]>();
  for (const record of [...records.values()].sort((a, b) => a.createdAt.localeCompare(b.createdAt))) {
    const siblings = nodes.get(record.pool) ?? [];
    siblings.push(record);
    nodes.set(record.pool, siblings);
  }
  return { pools, nodes };
}
