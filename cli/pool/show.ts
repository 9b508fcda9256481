/** The pool commands that only read. */

import { createLogUpdate } from 'log-update';
import { PoolError, type PoolView } from '../../service/pools/types.ts';
import { withUserDataHidden } from '../../service/template/hidden.ts';
import { systemClock } from '../../support/clock.ts';
import { abbreviateList, quote, suggest } from '../../support/text.ts';
import { CliError } from '../exit.ts';
import { printableLines } from '../output.ts';
import type { Session } from '../session.ts';
import type { ClusterFlags } from './cluster.ts';
import type { PoolControl } from './control.ts';
import type { Purpose } from './local.ts';
import { isLive, nowOf } from './progress.ts';
import { findService, type ServiceFlags } from './remote.ts';
import { countRunning, describeStatus, oneLine } from './tables.ts';
import { exitCodeWhenShort, isAsAsked } from './verdict.ts';

export type ShowFlags = ServiceFlags & ClusterFlags & { watch?: boolean; exitCode?: boolean };

/** Without a service each look reads the cloud. */
const watchEveryMs = { service: 2000, alone: 15_000 };

async function reading<Value>(
  session: Session,
  flags: ShowFlags,
  purpose: Purpose,
  read: (control: PoolControl) => Promise<Value>,
  name?: string,
): Promise<Value> {
  const control =
    (await findService(session, flags)) ??
    (await (await import('./local.ts')).localControl(session, flags, purpose, { shown: name }));
  return read(control).finally(() => control.close());
}

export async function listPools(session: Session, flags: ShowFlags): Promise<void> {
  const pools = await reading(session, flags, 'show', (control) => control.list());
  const rows = pools.map((pool) => {
    const { name, min, max, target, nodes, power, removing, recordLost, revision } = pool;
    const failing = nodes.filter(({ error, health }) => error || health === 'unhealthy').length;
    const outdated = nodes.filter((node) => node.outdated).length;
    const state = removing ? 'removing' : recordLost ? 'record lost' : power;
    return [name, min, max, target, countRunning(pool), failing, outdated, state, revision];
  });
  const headings = ['NAME', 'MIN', 'MAX', 'TARGET', 'RUNNING', 'FAILING', 'OUTDATED', 'POWER', 'REVISION'];
  session.result(pools.map(withUserDataHidden), () => session.table(headings, rows));
  // No column shows it, since the nodes themselves are as they should be.
  for (const { name, conditions } of pools)
    for (const { type, message } of conditions)
      if (type === 'NetworkMissing') session.say(`warning: ${name}: ${oneLine(message)}`);
  const unchecked = pools.filter(({ cloud }) => cloud && (cloud.error || !cloud.checkedAt));
  const which =
    unchecked.length < pools.length ? ` of ${abbreviateList(unchecked.map(({ name }) => name))}` : '';
  if (unchecked[0])
    session.say(
      `warning: this is the stored state${which}, as the cloud cannot be read: ${oneLine(unchecked[0].cloud?.error ?? 'no answer yet')}`,
    );
}

function poolNamed(pools: PoolView[], name: string): PoolView {
  const pool = pools.find((candidate) => candidate.name === name);
  if (pool) return pool;
  throw new PoolError(
    'unknown-pool',
    `there is no pool ${quote(name)}; ${suggest(
      name,
      pools.map((other) => other.name),
    )}`,
  );
}

/** Until Ctrl-C, or until the pool is gone. Off a terminal it prints only when the pool has changed. */
async function watchPool(session: Session, flags: ShowFlags, name: string): Promise<void> {
  const { stdout, pollMs } = session.surroundings;
  const { signal } = session.interruptions();
  const redraw =
    isLive(session, stdout) && !session.json ? createLogUpdate(stdout, { showCursor: true }) : undefined;
  let shown: string | undefined;
  while (!signal.aborted) {
    const [pools, continuesInBackground] = await reading(
      session,
      flags,
      'show',
      async (control) => [await control.list(), control.continuesInBackground] as const,
      name,
    );
    if (shown && !pools.some((pool) => pool.name === name)) return session.say(`${name}: removed`);
    const pool = poolNamed(pools, name);
    const facts = JSON.stringify(pool, (key, value) => (key === 'checkedAt' ? undefined : value));
    if (redraw) redraw(printableLines(describeStatus(pool, nowOf(session))));
    else if (facts !== shown)
      session.print(
        session.json ? JSON.stringify(withUserDataHidden(pool)) : `${describeStatus(pool, nowOf(session))}\n`,
      );
    shown = facts;
    await systemClock
      .sleep(pollMs ?? watchEveryMs[continuesInBackground ? 'service' : 'alone'], signal)
      .catch(() => {});
  }
}

export async function showPool(session: Session, flags: ShowFlags, name: string): Promise<void> {
  if (flags.watch) return watchPool(session, flags, name);
  const pool = poolNamed(await reading(session, flags, 'show', (control) => control.list(), name), name);
  session.result(withUserDataHidden(pool), () => session.print(describeStatus(pool, nowOf(session))));
  if (flags.exitCode && !isAsAsked(pool)) throw new CliError('', exitCodeWhenShort([pool]));
}

export async function showEvents(session: Session, flags: ShowFlags, name: string): Promise<void> {
  const events = await reading(session, flags, 'recall', (control) => control.events(name));
  const rows = events.map(({ at, action, node, detail, by = 'the pool' }) => [
    at.replace(/\.\d+Z$/, 'Z'),
    by,
    action,
    node,
    oneLine(detail),
  ]);
  session.result(events, () => session.table(['TIME', 'BY', 'ACTION', 'NODE', 'DETAIL'], rows));
}
