/** The person who runs the pool: gives commands, loses and restores the store, and removes the pool in the end. */
import { createAutoscaler } from './autoscaler.ts';
import { apply, choicesFor, remove, replace, roll, scale, setPower } from './commands.ts';
import { judgeAtRest, judgeRemoved } from './judge/answers.ts';
import { createPoolFile } from './pool-file.ts';
import type { Stage } from './schedule.ts';
import { minute, second } from './site.ts';
import { createTerminal } from './terminal.ts';
import type { planTroubles } from './troubles.ts';

const firstCommands = { rollout: 'apply and roll', size: 'scale up and down' };

export function createOperator(stage: Stage, troubles: ReturnType<typeof planTroubles>) {
  const { site, host, store, judge, cluster } = stage;
  const { chance, between, oneOf, sleep, now, count } = site;
  const { facts } = judge;
  const file = createPoolFile(site);
  const terminal = createTerminal(stage);
  const autoscaler = site.joins && site.hasService ? createAutoscaler(stage) : undefined;
  let backup: { files: object; wishes: typeof facts.wishes.value; at: number } | undefined;
  let hasLostEverything = false;
  /** Since when the pool has been as asked. */
  let restingSince: number | undefined;

  async function give(command, patienceMs = oneOf([0, 5, 20, 120, 120]) * second) {
    site.tell?.(`> ${JSON.stringify(command.request)}`);
    const wasResting = restingSince;
    const isQuiet = () => wasResting !== undefined && troubles.noneSince(wasResting - minute);
    const outcome = await (command.isMistake || chance(isQuiet() || site.focus === 'size' ? 0.3 : 0.05)
      ? terminal.runAfterDryRun(command, patienceMs, isQuiet)
      : terminal.run(command, patienceMs, isQuiet));
    restingSince = outcome.succeeded ? now() : undefined;
    return outcome;
  }

  async function giveSomeCommand() {
    const pool = await terminal.status();
    if (!pool || pool.recordLost) return give(apply(file.read(), hasLostEverything && chance(0.7)));
    const choices = choicesFor(stage, file, pool);
    const first = firstCommands[site.focus];
    const name =
      first && !site.seen[`command: ${first}`]
        ? first
        : site.weighted(Object.fromEntries(Object.entries(choices).map(([key, [weight]]) => [key, weight])));
    count(`command: ${name}`);
    for (const command of choices[name][1]()) {
      await give(command, site.focus === 'size' && chance(0.7) ? 2 * minute : undefined);
      await sleep(second);
    }
  }

  async function withStoreClosed(change: () => void) {
    const { keepsServiceUp } = host;
    await host.shutDown();
    // Nobody can find a resource that the API does not show yet.
    if (site.unknowns.newResourceVisible !== 'at-once' || site.unknowns.listLagMs > 0)
      do await sleep(3 * second);
      while (site.cloud.pendingRequests().length > 0);
    await sleep(3 * second);
    cluster.update();
    change();
    restingSince = undefined;
    host.keepsServiceUp = keepsServiceUp;
  }

  function restore() {
    const way = oneOf(['rollBack', 'restoreOver']);
    count('store: restored from a backup', way);
    store[way](backup.files);
    judge.storeRestored(backup.wishes, backup.at, way === 'restoreOver');
  }

  function lose() {
    const what = oneOf(Object.keys(store.losses));
    count(`store: lost ${what}`);
    store.losses[what]();
    hasLostEverything = what === 'everything';
    if (what === "a node's record" || what === 'the ledgers') judge.nodeRecordsLost();
    else judge.poolRecordLost({ withInstallation: hasLostEverything });
  }

  async function removeForGood() {
    count('command: the last rm');
    for (let tries = 0; tries < 4; tries++) {
      const outcome = await terminal.run(remove, 12 * minute);
      if (outcome.succeeded) return;
      if (outcome.kind === 'unknown-pool' && !(await terminal.status())) return judgeRemoved(facts);
      await sleep(20 * second);
    }
    facts.check('6, pool rm ends', false, 'it fails although all troubles have ended');
  }

  return {
    begin: () => give(apply(file.read()), oneOf([3, 60, 60, 60]) * second),

    async act() {
      autoscaler?.look();
      if (!backup && !hasLostEverything && chance(0.3))
        backup = { files: store.backUp(), wishes: facts.wishes.value, at: now() };
      const mayLose = !hasLostEverything && facts.storeLostAt < 0;
      const what = site.weighted({
        command: 12,
        autoscaler: autoscaler ? 4 : 0,
        lose: mayLose ? 2 : 0,
        restore: backup?.at < now() && !hasLostEverything ? 8 : 0,
      });
      if (what === 'command') return giveSomeCommand();
      if (what !== 'autoscaler') return withStoreClosed(what === 'lose' ? lose : restore);
      restingSince = undefined;
      for (let loops = between(1, 3); loops > 0; loops--) {
        await autoscaler.loop();
        await sleep(10 * second);
      }
    },

    watch: () => host.writer && terminal.status(),

    /** With no trouble left, applying the file and resuming a rollout must bring the pool to what is asked. */
    async mend() {
      for (const deadline = now() + 30 * minute; now() < deadline; await sleep(30 * second)) {
        const shown = await terminal.status();
        if (shown?.removing) return;
        if (shown?.target > shown?.max && !shown.recordLost) await terminal.run(scale(shown.max), 0);
        // A command does not wait for the five minutes that a service gives many missing servers.
        const missing = shown?.nodes.find(
          ({ problem, protected: isProtected }) => !isProtected && /server is missing/.test(problem),
        );
        if (missing && !site.hasService) await terminal.run(replace(missing.name), 0);
        const hasFailures =
          shown?.nodes.some(({ error }) => error) || (shown?.rollout?.paused && !shown.rollout.pausedBy);
        if (shown?.power === 'off' && hasFailures) await terminal.run(setPower('on'), 0);
        const protectedNode = shown?.nodes.some((node) => node.protected);
        const command = shown?.rollout?.paused && shown.power === 'on' ? roll() : apply(file.read());
        const { succeeded, pool } = await terminal.run(command, 5 * minute);
        if (succeeded && pool) return judgeAtRest(facts, pool);
        if (protectedNode && /protected/.test(`${pool?.holds}`)) return;
      }
      facts.check('the pool recovers', false, 'it is not as asked 30 minutes after all troubles have ended');
    },

    async removePool() {
      await removeForGood();
      if (!facts.wishes.value.some(({ foreign }) => foreign.length > 0)) return;
      count('command: apply --adopt');
      await terminal.run(apply(file.read({}, { size: 0, min: 0 }), true), 0);
      await removeForGood();
    },
  };
}
