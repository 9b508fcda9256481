/** Whether an owner's machine is alive, an orphan, or none of this store's business. docs/ownership.md has the table. */
import { datacenterId, serverId } from '../../cloud-client/index.ts';
import { absenceCheck } from '../account/identity.ts';
import type { LedgerData } from '../ledger/format.ts';
import type { Stocktaking } from './account.ts';

type Standing = { is: 'living' } | { is: 'orphan' | 'unknown'; reason: string };

/** A server can lose its mark, and a credential its sight, so the inventory's silence is not enough. */
async function serverIsGone({ cloud }: Stocktaking, { entries, account }: LedgerData): Promise<boolean> {
  try {
    for (const entry of entries.filter(({ kind, state }) => kind === 'server' && state !== 'gone')) {
      const datacenter = datacenterId.parse(entry.datacenterId);
      if (await cloud.servers.get(datacenter, serverId.parse(entry.id))) return false;
      await absenceCheck(cloud, account)(datacenter);
    }
    return true;
  } catch {
    return false;
  }
}

export async function standing(stock: Stocktaking, owner: string): Promise<Standing> {
  const holding = stock.holdings.get(owner);
  const ledger = stock.ledgers.get(owner);
  const stored = stock.known.has(owner) || stock.knownNames.has(ledger?.machine ?? holding?.name ?? '');
  const removing = ledger?.phase === 'removing' || ledger?.phase === 'removed';
  if (holding?.removingSince !== undefined)
    return { is: 'orphan', reason: 'its removal was begun and not finished' };
  if (removing && ledger.outcome === 'failed' && (holding || ledger.phase === 'removing'))
    return { is: 'orphan', reason: 'its rollback was not finished' };
  // An rm that failed before it touched the cloud leaves a machine that its user may well decide to keep.
  if (stored || (ledger?.pool && !removing)) return { is: 'living' };
  if (!ledger)
    return {
      is: 'unknown',
      reason: `this store has no record of it (installation ${holding?.mark.installation})`,
    };
  if (removing && ledger.pool)
    return { is: 'orphan', reason: 'its pool began to remove it, and did not finish' };
  if (removing) return { is: 'orphan', reason: 'it was dropped from the store after a removal failed' };
  if (ledger.phase !== 'ready')
    return { is: 'orphan', reason: 'its create never finished, and it is not in the store' };
  if (!holding?.servers.length && (await serverIsGone(stock, ledger)))
    return { is: 'orphan', reason: 'its server and its folder are both gone' };
  return {
    is: 'unknown',
    reason: 'its folder is missing, but its server may be running; ionos-machine recover restores it',
  };
}
