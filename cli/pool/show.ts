import { PoolError, type PoolView } from '../../service/pools/types.ts';
import { quote, suggest } from '../../support/text.ts';
import type { Session } from '../session.ts';
import { nodeTable, summaryOf } from './progress.ts';
import { findService, type ServiceFlags } from './remote.ts';

async function allPools(session: Session, flags: ServiceFlags): Promise<PoolView[]> {
  return ((await findService(session, flags)) ?? (await import('./local.ts')).localReader(session)).list();
}

export async function listPools(session: Session, flags: ServiceFlags): Promise<void> {
  const pools = await allPools(session, flags);
  const rows = pools.map(({ name, min, max, target, nodes, power, removing, revision }) => [
    name,
    min,
    max,
    target,
    nodes.filter(({ state }) => state === 'running').length,
    nodes.filter(({ error }) => error).length,
    nodes.filter(({ outdated }) => outdated).length,
    removing ? 'removing' : power,
    revision,
  ]);
  const headings = ['NAME', 'MIN', 'MAX', 'TARGET', 'RUNNING', 'FAILING', 'OUTDATED', 'POWER', 'REVISION'];
  session.result(pools, () => session.table(headings, rows));
}

export async function showPool(session: Session, flags: ServiceFlags, name: string): Promise<void> {
  const pools = await allPools(session, flags);
  const pool = pools.find((candidate) => candidate.name === name);
  if (!pool) {
    throw new PoolError(
      'unknown-pool',
      `there is no pool ${quote(name)}; ${suggest(
        name,
        pools.map((other) => other.name),
      )}`,
    );
  }
  session.result(pool, () => session.print(`${summaryOf(pool)}\n${nodeTable(pool.nodes)}`));
}
