/** Who else is in the account: a second pool in the same store, or a colleague with a pool of the same name in another. */
import { readTemplate } from '../../../service/template/index.ts';
import { unlessAborted } from '../../../support/abort.ts';
import { startPools } from '../../helpers/pools.ts';
import { endpoint } from '../../helpers/world.ts';
import { judgeSecondPool, judgeWriteOfColleague } from './judge/neighbours.ts';
import type { Stage } from './schedule.ts';
import { joinEnv, minute, neighbourName, poolName, second } from './site.ts';
import { createStore } from './store.ts';
import { asAnswer, isAsAsked } from './terminal.ts';

/** What the operator's schedule asks of either. */
export interface Neighbour {
  begin(): Promise<unknown>;
  act(): Promise<unknown>;
  end(): Promise<unknown>;
}

/** Resolves with whether the pool became as asked, or went, within this time. */
async function follow({ sleep, now }: Stage['site'], pools, name: string, patienceMs: number, alive?) {
  for (const deadline = now() + patienceMs; now() < deadline && !alive?.aborted; await sleep(second)) {
    const pool = pools.get(name);
    if (!pool || pool.settled) return !pool || isAsAsked(pool);
  }
  return false;
}

export function createSecondPool({ site, host, judge }: Stage): Neighbour {
  const { neighbour } = judge.facts;
  const { template } = readTemplate({ name: neighbourName, size: 1, max: 1, machine: site.neighbourNetwork });
  let leavesOutCluster = false;

  async function ask(what: string, send: (pools) => Promise<unknown>, patienceMs: number) {
    site.count(`neighbour: ${what}`);
    while (host.keepsServiceUp && !host.writer) await site.sleep(second);
    const flags = leavesOutCluster ? ({ kubeconfig: 'none' } as const) : {};
    const process = host.writer ?? (await host.start('command for the neighbour', flags));
    const { pools, alive } = process;
    try {
      if (process !== host.writer) await unlessAborted(pools.readAll([neighbourName]), alive);
      await unlessAborted(send(pools), alive);
      if (!host.keepsServiceUp) pools.drive(neighbourName);
      const succeeded = await follow(site, pools, neighbourName, patienceMs, alive);
      neighbour.noteStatus(pools.get(neighbourName));
      return succeeded;
    } catch (error) {
      leavesOutCluster ||= /Leave out --cluster/.test(error.message);
      return asAnswer(site, error).kind === 'unknown-pool';
    } finally {
      if (!host.keepsServiceUp) process.kill();
    }
  }

  function scale(size: number) {
    if (size === 0) neighbour.shrunkAt = site.now();
    return ask(
      `scale to ${size}`,
      (pools) => pools.setSize(neighbourName, size),
      site.oneOf([0, 1]) * minute,
    );
  }

  function remove(patienceMs: number) {
    neighbour.shrunkAt = site.now();
    neighbour.isRemoving = true;
    // Without its record, the pool cannot tell that its nodes join no cluster.
    const isLost = (pools) => pools.get(neighbourName)?.revision === 'unknown';
    const send = (pools) =>
      pools.remove(neighbourName, { noDrain: isLost(pools) }).catch((error) => {
        // Nor can it under a service that has another cluster than the one that it was first given.
        if (!/undrained.*is given now/.test(error.message)) throw error;
        return pools.remove(neighbourName, { noDrain: true });
      });
    return ask('rm', send, patienceMs);
  }

  return {
    begin: () => ask('apply', (pools) => pools.apply(template), site.oneOf([0, 1, 1]) * minute),
    act: () => (site.chance(0.3) ? remove(minute) : scale(site.oneOf([0, 0, 1]))),
    async end() {
      for (let tries = 0; tries < 4; tries++) {
        if (await remove(12 * minute)) return;
        await site.sleep(20 * second);
      }
      judge.facts.check('6, pool rm ends', false, "the neighbour's fails although all troubles have ended");
    },
  };
}

/** The colleague's computer has no troubles of its own. `ownTemplate` is what the operator's file says. */
export function createColleague({ site, judge, cluster }: Stage, ownTemplate: () => object): Neighbour {
  const { facts } = judge;
  const store = createStore(site);
  const machine = { location: 'de/fra', datacenterName: 'staging' };
  const { template } = readTemplate({ name: poolName, size: 1, max: 1, machine });

  async function command<Result>(work: (pools) => Promise<Result>, inStore = store) {
    const life = new AbortController();
    async function intercept(request, deliver) {
      await site.sleep(50, request.signal);
      cluster.update();
      if (request.method !== 'GET') judgeWriteOfColleague(facts, request);
      return deliver(request);
    }
    const pools = await startPools({
      backend: inStore.open({ alive: life.signal, step() {} }, true),
      storePath: '/store',
      runtime: site.world.process({ intercept, env: joinEnv, say() {} }),
      access: { token: site.cloud.token, endpoint },
      passive: true,
    });
    try {
      await pools.readAll([poolName]);
      return await work(pools);
    } catch (error) {
      return asAnswer(site, error);
    } finally {
      await pools.stop();
    }
  }

  const andWait = (send: (pools) => Promise<unknown>) =>
    command(async (pools) => {
      await send(pools);
      pools.drive(poolName);
      return follow(site, pools, poolName, 10 * minute);
    });

  return {
    async begin() {
      if (site.chance(0.4)) return;
      site.count('colleague: a pool of the same name in another datacenter');
      await andWait((pools) => pools.apply(template));
    },
    async act() {
      site.count("colleague: applies the operator's file");
      const since = site.now();
      // It is not driven, so a pool that is added builds nothing.
      judgeSecondPool(facts, await command((pools) => pools.apply(ownTemplate()), createStore(site)), since);
    },
    end: () => site.colleagues.size > 0 && andWait((pools) => pools.remove(poolName)),
  };
}
