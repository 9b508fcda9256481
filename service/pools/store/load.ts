/** Reads the store, and makes what it safely can of damaged records. */
import { machineFromLedger, poolNameOf } from '../../../driver/internal.ts';
import { type Node, nodeTakenBack } from '../model/node.ts';
import type { Backend } from '../model/ports.ts';
import { mayTakeBack, type PoolRecord } from '../model/record.ts';
import { parseNode, parsePool } from './records.ts';

export interface StoredPool {
  /** Undefined when it is damaged or missing, and only the pool's nodes are known. */
  record?: PoolRecord;
  /** Oldest first. Those whose own record is lost are as their ledgers describe them. */
  nodes: Node[];
}

export interface Stored {
  pools: Map<string, StoredPool>;
  warnings: string[];
}

export async function loadState({
  documents,
  ledgers,
}: Pick<Backend, 'documents' | 'ledgers'>): Promise<Stored> {
  const pools = new Map<string, StoredPool>();
  const warnings: string[] = [];
  const poolNamed = (name: string): StoredPool => {
    const pool = pools.get(name) ?? { nodes: [] };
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
    const node = parseNode(owner, document);
    if (!node) continue;
    poolNamed(node.pool).nodes.push(node);
    known.add(owner);
  }
  for (const owner of owners.filter((other) => !known.has(other))) {
    const ledger = await ledgers.load(owner);
    if (typeof ledger !== 'object' || !ledger.pool) continue;
    const name = poolNameOf(ledger.machine);
    if (!name || !mayTakeBack(pools.get(name)?.record, ledger)) continue;
    warnings.push(`the record of node ${ledger.machine} is damaged or missing; going by its ledger`);
    poolNamed(name).nodes.push(nodeTakenBack(name, machineFromLedger(ledger)));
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
