/** The one path of every command that changes a pool: ask, follow the work, judge the outcome. */
import { hostname } from 'node:os';
import type { Line } from '../../driver/internal.ts';
import type { NodeView, PoolRequest, PoolView, Reply, RequestOptions } from '../../service/pools/types.ts';
import { withUserDataHidden } from '../../service/template/hidden.ts';
import { unlessAborted } from '../../support/abort.ts';
import { systemClock } from '../../support/clock.ts';
import { CliError, exitCodes } from '../exit.ts';
import { printLines } from '../machine/tables.ts';
import { printable } from '../output.ts';
import type { Session } from '../session.ts';
import { type ClusterFlags, givenClusterId } from './cluster.ts';
import type { PoolControl } from './control.ts';
import { startProgress } from './progress.ts';
import { findService, type ServiceFlags } from './remote.ts';
import { describeCostChange, describePlace, summaryOf } from './tables.ts';
import { requireAsAsked, whyOverridden } from './verdict.ts';

export interface ChangeFlags extends ServiceFlags, ClusterFlags {
  dryRun?: boolean;
  exitCode?: boolean;
  wait: boolean;
  drain?: boolean;
}

export interface Request {
  name: string;
  request: PoolRequest;
  /** Asked after the plan has been shown. */
  question?: string;
  /** It is done once it is stored, so the command neither waits for the pool nor judges it. */
  isImmediate?: boolean;
}

/** A command's requests, given the pools that there are. */
export type Requests = (pools: PoolView[]) => Request[];

interface Outcome extends Reply {
  name: string;
  /** As the command leaves it. Null when there is no such pool. */
  pool: PoolView | null;
  /** Once the pool has been removed. */
  receipt?: Line[];
}

const usualPollMs = 200;

export function describe(name: string, { changes, place = [], cost }: Reply, dryRun?: boolean): string {
  const lines = changes.map(
    ({ action, node, detail }) =>
      `${name}: ${dryRun ? 'would ' : ''}${action}${node ? ` ${node}` : ''}: ${detail}`,
  );
  if (lines.length === 0) return `${name}: no change`;
  // A real run does not wait for the price list, so it speaks of the cost only if it has one.
  const costLines = cost && (dryRun || cost.after.currency) ? describeCostChange(cost) : [];
  return [...lines, ...[...place.map(describePlace), ...costLines].map((line) => `${name}: ${line}`)]
    .map(printable)
    .join('\n');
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

function whoAsks({ env }: Session): string {
  return printable(`${env.USER || env.LOGNAME || 'someone'}@${hostname()}`).slice(0, 100);
}

async function perform(
  session: Session,
  control: PoolControl,
  flags: ChangeFlags,
  requestsFor: Requests,
): Promise<void> {
  const { dryRun = false } = flags;
  const { signal } = session.interruptions();
  const by = whoAsks(session);
  const before = await control.list();
  const requests = requestsFor(before);
  const cluster = control.continuesInBackground ? await givenClusterId(session, flags) : undefined;

  const warned = new Set<string>();
  async function send({ name, request }: Request, options: RequestOptions): Promise<Reply> {
    signal.throwIfAborted();
    const asked = flags.drain === false ? { ...request, noDrain: true } : request;
    const reply = await unlessAborted(control.request(name, asked, { ...options, by, cluster }), signal);
    for (const warning of reply.warnings.map((text) => `warning: ${name}: ${printable(text)}`)) {
      if (!warned.has(warning)) session.say(warning);
      warned.add(warning);
    }
    return reply;
  }

  // Several requests are all rehearsed first, so that one bad pool leaves the others as they were.
  const rehearsed = dryRun ? [] : requests.filter(({ question }) => question || requests.length > 1);
  const plans = new Map<Request, Reply>();
  for (const request of rehearsed) plans.set(request, await send(request, { dryRun: true }));
  for (const [{ name, question }, plan] of plans) {
    if (!question) continue;
    session.say(describe(name, plan, true));
    await session.confirm(question);
  }

  const outcomes: Outcome[] = [];
  const awaited = new Map<Outcome, PoolRequest>();
  const overridden: string[] = [];
  try {
    for (const request of requests) {
      const { name } = request;
      const reply = await send(request, { dryRun });
      // The cost has just been shown with the question.
      const shown = request.question && !dryRun ? { ...reply, cost: undefined } : reply;
      if (!session.json) session.print(describe(name, shown, dryRun));
      if (request.isImmediate && !dryRun && !control.continuesInBackground && reply.changes.length > 1)
        session.say(`${name}: the work that follows waits for a service, or the next pool apply`);
      const outcome = { name, ...reply, pool: (await control.get(name)) ?? null };
      outcomes.push(outcome);
      if (!dryRun && flags.wait && !request.isImmediate) awaited.set(outcome, request.request);
    }
    for (const [outcome, request] of awaited) {
      const accepted = { ...outcome };
      const { name } = outcome;
      outcome.pool = await follow(
        session,
        control,
        name,
        before.find((pool) => pool.name === name)?.nodes ?? [],
      );
      const why = whyOverridden(request, accepted, outcome.pool);
      if (why) overridden.push(`${name}: ${why} meanwhile; ionos-machine pool events ${name} shows by whom`);
      if (!session.json) session.print(outcome.pool ? summaryOf(outcome.pool) : `${name}: removed`);
      if (outcome.pool) continue;
      outcome.receipt = (await control.events(name)).findLast(({ action }) => action === 'removed')?.receipt;
      if (outcome.receipt && !session.json) printLines(session, outcome.receipt);
    }
  } catch (error) {
    if (!signal.aborted || outcomes.length === 0 || dryRun) throw error;
    const next = control.continuesInBackground
      ? `the service carries on; see it with: ionos-machine pool status ${outcomes[0]?.name}`
      : 'servers may be half made or half removed; run the same command again, or ionos-machine serve, to resume';
    throw new CliError(`interrupted: ${next}`, exitCodes.interrupted);
  }
  const pools = outcomes.map((outcome) => ({
    ...outcome,
    pool: outcome.pool && withUserDataHidden(outcome.pool),
  }));
  session.result({ dryRun, pools }, () => {});
  requireAsAsked(
    [...awaited.keys()].flatMap(({ pool }) => pool ?? []),
    control.continuesInBackground,
  );
  if (overridden.length > 0) throw new CliError(overridden.join('\n'), exitCodes.failed);
  if (flags.exitCode && outcomes.some(({ changes }) => changes.length > 0))
    throw new CliError('', exitCodes.changesPending);
}

export async function changePools(session: Session, flags: ChangeFlags, requests: Requests): Promise<void> {
  if (flags.exitCode && !flags.dryRun) throw new CliError('--exit-code needs --dry-run', exitCodes.usage);
  const service = await findService(session, flags, session.interruptions().signal);
  if (!service && !flags.wait && !flags.dryRun)
    throw new CliError(
      '--no-wait needs a running service to carry on; start ionos-machine serve',
      exitCodes.usage,
    );
  const control =
    service ??
    (await (await import('./local.ts')).localControl(session, flags, flags.dryRun ? 'dry run' : 'change'));
  await perform(session, control, flags, requests).finally(() => control.close());
}
