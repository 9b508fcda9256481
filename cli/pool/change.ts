/** The one path of every command that changes a pool: ask, follow the work, judge the outcome. */

import type { Change, DryRun, NodeView, PoolView } from '../../service/pools/types.ts';
import { systemClock } from '../../support/clock.ts';
import { CliError, exitCodes } from '../exit.ts';
import { printable } from '../output.ts';
import type { Session } from '../session.ts';
import type { PoolControl } from './control.ts';
import { noteOn, startProgress, summaryOf } from './progress.ts';
import { findService, type ServiceFlags } from './remote.ts';

export interface ChangeFlags extends ServiceFlags, DryRun {
  wait: boolean;
}

export interface Request {
  name: string;
  send(control: PoolControl, options: DryRun): Promise<Change[]>;
  /** Asked after the plan has been shown. */
  question?: string;
}

interface Outcome {
  name: string;
  changes: Change[];
  /** As the command leaves it. Null when there is no such pool. */
  pool: PoolView | null;
}

const usualPollMs = 200;

function describe(name: string, changes: Change[], dryRun?: boolean): string {
  const lines = changes.map(
    ({ action, node, detail }) =>
      `${name}: ${dryRun ? 'would ' : ''}${action}${node ? ` ${node}` : ''}: ${detail}`,
  );
  return lines.map(printable).join('\n') || `${name}: no change`;
}

async function follow(
  session: Session,
  control: PoolControl,
  name: string,
  before: NodeView[],
): Promise<PoolView | null> {
  const { pollMs = usualPollMs } = session.surroundings;
  const progress = startProgress(session, before);
  try {
    await control.drive(name);
    for (;;) {
      const pool = await control.get(name);
      progress.show(pool);
      if (!pool || pool.settled) return pool ?? null;
      await systemClock.sleep(pollMs, session.interruptions().signal);
    }
  } finally {
    progress.end();
  }
}

function judge(pools: PoolView[], carriesOn: boolean): void {
  const leaves = (pool: PoolView): boolean =>
    pool.removing || pool.nodes.some(({ state }) => state === 'deleting');
  const fallsShort = (pool: PoolView): boolean =>
    leaves(pool) ||
    pool.rollout?.paused !== undefined ||
    pool.nodes.some(({ error }) => error) ||
    (pool.power === 'on' && pool.nodes.length < pool.target);
  const short = pools.filter(fallsShort);
  if (short.length === 0) return;
  const lines = short.flatMap((pool) => [
    summaryOf(pool),
    ...pool.nodes.filter(({ error }) => error).map((node) => `  ${node.name}: ${noteOn(node)}`),
  ]);
  const paused = short.some(({ rollout }) => rollout?.paused);
  const retry = carriesOn ? 'The service keeps trying.' : 'Run the command again to retry.';
  lines.push(paused ? 'Once the cause is fixed, pool roll resumes the rollout.' : retry);
  throw new CliError(lines.join('\n'), short.some(leaves) ? exitCodes.unfinished : exitCodes.failed);
}

async function perform(
  session: Session,
  control: PoolControl,
  flags: ChangeFlags,
  requests: Request[],
): Promise<void> {
  const { dryRun = false } = flags;
  const { signal } = session.interruptions();
  const before = await control.list();
  const outcomes: Outcome[] = [];
  // Every request is rehearsed first, so that one bad pool in a file leaves the others as they were.
  for (const { name, send, question } of dryRun ? [] : requests) {
    const plan = await send(control, { dryRun: true });
    if (!question) continue;
    session.say(describe(name, plan, true));
    await session.confirm(question);
  }
  try {
    for (const { name, send } of requests) {
      signal.throwIfAborted();
      const changes = await send(control, { dryRun });
      if (!session.json) session.print(describe(name, changes, dryRun));
      outcomes.push({ name, changes, pool: (await control.get(name)) ?? null });
    }
    for (const outcome of dryRun || !flags.wait ? [] : outcomes) {
      const { name } = outcome;
      outcome.pool = await follow(
        session,
        control,
        name,
        before.find((pool) => pool.name === name)?.nodes ?? [],
      );
      if (!session.json) session.print(outcome.pool ? summaryOf(outcome.pool) : `${name}: removed`);
    }
  } catch (error) {
    if (!signal.aborted || outcomes.length === 0 || dryRun) throw error;
    const next = control.carriesOn
      ? `the service carries on; see it with: ionos-machine pool status ${outcomes[0]?.name}`
      : 'servers may be half made or half removed; run the same command again, or ionos-machine serve, to resume';
    throw new CliError(`interrupted: ${next}`, exitCodes.interrupted);
  }
  session.result({ dryRun, pools: outcomes }, () => {});
  if (!dryRun && flags.wait)
    judge(
      outcomes.flatMap(({ pool }) => pool ?? []),
      control.carriesOn,
    );
}

export async function changePools(session: Session, flags: ChangeFlags, requests: Request[]): Promise<void> {
  const service = await findService(session, flags, session.interruptions().signal);
  if (!service && !flags.wait && !flags.dryRun) {
    throw new CliError(
      '--no-wait needs a running service to carry on; start ionos-machine serve',
      exitCodes.usage,
    );
  }
  const control =
    service ?? (await (await import('./local.ts')).localControl(session, flags.dryRun === true));
  await perform(session, control, flags, requests).finally(() => control.close());
}
