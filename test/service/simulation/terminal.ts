/** Runs a command as the command line does, through the service or in a process of its own, and shows the judge its answers. */
import { requireAsAsked } from '../../../cli/pool/verdict.ts';
import type { Pools, PoolView, Reply } from '../../../service/pools/types.ts';
import { unlessAborted } from '../../../support/abort.ts';
import type { Process } from './host.ts';
import {
  judgePlan,
  judgePlanWithoutToken,
  judgeRefusal,
  judgeRemoved,
  judgeSight,
  judgeStatus,
  judgeSuccess,
} from './judge/answers.ts';
import type { Request } from './judge/wishes.ts';
import { judgePlanExactly } from './plans.ts';
import type { Stage } from './schedule.ts';
import { poolName, second } from './site.ts';

export interface Command {
  request: Request;
  /** It is wrong whatever state the pool is in. */
  isMistake?: boolean;
  send(pools: Pools, options: { dryRun?: boolean }): Promise<Reply>;
}

function isAsAsked(pool: PoolView) {
  try {
    requireAsAsked([pool], true);
    return true;
  } catch {
    return false;
  }
}

export function createTerminal({ site, host, judge }: Stage) {
  const { facts } = judge;
  const { now, sleep, count } = site;

  /** The engine's own mistakes are no answer to a request. */
  function asAnswer(error: Error) {
    if (error instanceof TypeError || error instanceof RangeError) throw error;
    site.tell?.(`  error: ${error.message}`);
    return error;
  }

  /** Resolves with what `work` does, or with the error that ended it. */
  async function inOwnProcess<Result>(
    role: 'command' | 'reader',
    work: (process: Process) => Promise<Result>,
    options = {},
  ) {
    const process = await host.start(role, options);
    try {
      await unlessAborted(process.pools.readAll(), process.alive);
      return await work(process);
    } catch (error) {
      return asAnswer(error);
    } finally {
      process.kill();
    }
  }

  async function follow({ pools, alive }: Process, askedAt: number, patienceMs: number) {
    for (const deadline = now() + patienceMs; !alive.aborted && now() < deadline; await sleep(second / 2)) {
      const pool = pools.get(poolName);
      if (pool && !pool.settled) continue;
      if (pool) judgeStatus(facts, pool);
      const succeeded = !pool || isAsAsked(pool);
      count(succeeded ? 'outcome: exit code 0' : 'outcome: the pool is not as asked', pool?.holds?.join());
      if (!pool) judgeRemoved(facts);
      else if (succeeded) judgeSuccess(facts, pool, askedAt);
      return { succeeded, pool };
    }
    return { succeeded: false };
  }

  /** Waits for the pool to settle for `patienceMs`, and then presses Ctrl-C. The reply is a plan too. */
  async function run({ request, send }: Command, patienceMs: number, isQuiet = () => false) {
    async function perform(process: Process) {
      const askedAt = now();
      let reply: Reply;
      await judge.hear(request, async () => {
        reply = await unlessAborted(send(process.pools, {}), process.alive);
        return reply;
      });
      if (request.kind === 'power') process.alive.addEventListener('abort', judge.takeBackMayFollow);
      if (!host.keepsServiceUp) process.pools.drive(poolName);
      const outcome = await follow(process, askedAt, patienceMs);
      if (outcome.succeeded && isQuiet()) judgePlanExactly(facts, reply.changes, askedAt);
      return outcome;
    }
    if (!host.keepsServiceUp) return inOwnProcess('command', perform);
    while (!host.writer) await sleep(second);
    return perform(host.writer).catch(asAnswer);
  }

  return {
    run,

    /** The dry run is compared with the real one unless something else has happened meanwhile. */
    async runAfterDryRun(command: Command, patienceMs: number, isQuiet: () => boolean) {
      count('command: dry run');
      const since = now();
      const dryRun = ({ pools }: Process) => command.send(pools, { dryRun: true });
      const plan = await inOwnProcess('reader', dryRun);
      if (site.joins && plan.changes?.some(({ action }) => action === 'create'))
        judgePlanWithoutToken(facts, await inOwnProcess('reader', dryRun, { hasToken: false }));
      const outcome = await run(command, patienceMs);
      if (command.isMistake || isQuiet()) judgeRefusal(facts, plan, outcome);
      if (isQuiet() && !(plan instanceof Error) && outcome.succeeded) {
        judgePlan(facts, plan.changes, since);
        judgePlanExactly(facts, plan.changes, since);
      }
      return outcome;
    },

    /** What `pool status` shows. */
    async status(): Promise<PoolView | undefined> {
      const since = now();
      const shown = host.writer
        ? host.writer.pools.get(poolName)
        : await inOwnProcess('reader', async ({ pools }) => {
            const pool = pools.get(poolName);
            judgeSight(facts, pool, since);
            if (pool) facts.statuses.push({ at: since, pool });
            return pool;
          });
      if (!shown || shown instanceof Error) return undefined;
      if (host.writer) judgeStatus(facts, shown);
      return shown;
    },
  };
}
