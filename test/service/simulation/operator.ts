/** The person who runs the pool: gives commands, loses and restores the store, and removes the pool in the end. */
import { PoolError } from '../../../service/pools/types.ts';
import { createAutoscaler } from './autoscaler.ts';
import {
  apply,
  choicesFor,
  protect,
  remove,
  replace,
  roll,
  scale,
  setPower,
  withoutDrain,
} from './commands.ts';
import { judgeAtRest, judgeRemoved } from './judge/answers.ts';
import { knowsCluster } from './judge/cluster.ts';
import { hasServerInSight } from './judge/neighbours.ts';
import { hasIdleAddress } from './judge/place.ts';
import { followMs, judgeEditWasTaken } from './judge/source.ts';
import { refusedForWantOfDrain } from './kubeconfigs.ts';
import { createColleague, createSecondPool } from './neighbours.ts';
import { createPoolFile } from './pool-file.ts';
import type { Stage } from './schedule.ts';
import type { Server } from './servers.ts';
import { minute, poolFilePath, second } from './site.ts';
import { type Command, createTerminal } from './terminal.ts';
import type { planTroubles } from './troubles.ts';

const firstCommands = { rollout: 'apply and roll', size: 'scale up and down' };
const takingNodes = ['scale', 'delete', 'replace', 'roll', 'power', 'remove'];

export function createOperator(stage: Stage, troubles: ReturnType<typeof planTroubles>) {
  const { site, host, store, folder, servers, judge, cluster } = stage;
  const { chance, between, oneOf, sleep, now, count } = site;
  const { facts } = judge;
  const file = createPoolFile(site);
  const terminal = createTerminal(stage);
  const autoscaler = site.joins && site.hasService ? createAutoscaler(stage) : undefined;
  const neighbour =
    site.company && (site.hasSecondPool ? createSecondPool(stage) : createColleague(stage, file.read));
  let backup: { files: object; wishes: typeof facts.wishes.value; at: number } | undefined;
  /** The id of a store that was lost whole. */
  let lostInstallation: string | undefined;
  /** Since when the pool has been as asked. */
  let restingSince: number | undefined;
  /** The servers whose records the store has lost. */
  const forgotten = new Set<Server>();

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

  const applyFile = (flags = {}) =>
    apply(file.read(), { ...(facts.file.value && { file: poolFilePath }), ...flags });
  const adopting = () => ({ adopt: true, installation: site.company && lostInstallation });

  async function edit(command: Command) {
    site.tell?.(`> the file now says ${JSON.stringify(command.request.template)}`);
    await folder.save(command.request.template);
    restingSince = undefined;
    if (chance(0.2)) return give(command);
    const savedAt = now();
    while (facts.fileAskedAt < savedAt && now() < savedAt + followMs) await sleep(second);
    judgeEditWasTaken(facts, savedAt);
  }

  /** A refusal is often answered with `--no-drain`, and a command is sometimes given twice. */
  async function giveInSomeWay(plain: Command, patienceMs?: number) {
    if (plain.isEdit) return edit(plain);
    const mayWaive = site.joins && !plain.isMistake && takingNodes.includes(plain.request.kind);
    let command = mayWaive && chance(0.1) ? withoutDrain(plain) : plain;
    const outcome = await give(command, patienceMs);
    if (outcome instanceof PoolError && /--no-drain/.test(outcome.message)) {
      count(refusedForWantOfDrain);
      if (!mayWaive || chance(0.4)) return;
      command = withoutDrain(plain);
      await give(command, patienceMs);
    }
    if (chance(command.request.undo ? 0.6 : 0.08)) {
      count('command: the same again');
      await give(command);
    }
  }

  /** Where only the colleague's machines show, a plain `--adopt` is a request to take those. */
  function drawAdoption() {
    if (site.colleagues.size === 0) return oneOf([{}, { adopt: true }, adopting()]);
    return hasServerInSight(facts, now()) && chance(0.7) ? { adopt: true } : oneOf([{}, adopting()]);
  }

  async function giveSomeCommand() {
    const pool = await terminal.status();
    if (!pool || pool.recordLost) return give(applyFile(lostInstallation ? drawAdoption() : {}));
    const choices = choicesFor(stage, file, pool);
    const first = firstCommands[site.focus];
    const name =
      first && !site.seen[`command: ${first}`]
        ? first
        : site.weighted(Object.fromEntries(Object.entries(choices).map(([key, [weight]]) => [key, weight])));
    count(`command: ${name}`);
    for (const command of choices[name][1]()) {
      await giveInSomeWay(command, site.focus === 'size' && chance(0.7) ? 2 * minute : undefined);
      await sleep(second);
    }
  }

  async function withStoreClosed(change: () => unknown) {
    const { keepsServiceUp } = host;
    await host.shutDown();
    // Nobody can find a resource that the API does not show yet.
    if (site.unknowns.newResourceVisible !== 'at-once' || site.unknowns.listLagMs > 0)
      do await sleep(3 * second);
      while (site.cloud.pendingRequests().length > 0);
    await sleep(3 * second);
    cluster.update();
    await change();
    for (const server of servers.live()) if (!store.hasRecordOf(server.owner)) forgotten.add(server);
    restingSince = undefined;
    host.keepsServiceUp = keepsServiceUp;
  }

  function restore() {
    const isSnapshot = chance(0.4);
    count(isSnapshot ? 'store: rolled back to a snapshot' : 'store: restored from a backup');
    store[isSnapshot ? 'rollBack' : 'restoreOver'](backup.files);
    judge[isSnapshot ? 'storeRolledBack' : 'storeRestored'](backup.wishes, backup.at);
  }

  function drawLoss() {
    const losses = Object.keys(store.losses).filter((loss) => loss !== 'everything' || !site.hasSecondPool);
    return site.company === 'a colleague' && chance(0.7) ? 'everything' : oneOf(losses);
  }

  async function lose(what = drawLoss()) {
    if (what === 'everything') lostInstallation = await store.installation();
    count(`store: lost ${what}`);
    store.losses[what]();
    if (what === "a node's record" || what === 'the ledgers') judge.nodeRecordsLost();
    else
      judge.poolRecordLost({
        withInstallation: what === 'everything',
        isAlone: what === "the pool's record",
      });
  }

  /** A pool that knows no cluster cannot tell a server that never joined from one in another cluster. */
  function withoutDrainIfNeeded(command: Command) {
    const lacksNode = (server) =>
      (server.postedAt < facts.storeLostAt || facts.isBlind.was(true, server.postedAt)) &&
      facts.nodeOf(server).value === 'missing';
    // A backup brings back nodes whose servers are gone.
    const shown = facts.statuses.at(-1)?.pool.nodes.map(({ name }) => name) ?? [];
    const known = servers.all.filter(({ name, state }) => state.value !== 'absent' || shown.includes(name));
    // Nor, once its record is lost, can it tell that its nodes join none.
    const isNeeded = site.joins ? known.some(lacksNode) : facts.storeLostAt > 0;
    return isNeeded ? withoutDrain(command) : command;
  }

  /** An idle address is deleted only once no gateway or balancer of its location is seen to use it. */
  function waitOutUnreadableDatacenter() {
    if (facts.isStrangerUnreadable && hasIdleAddress(facts)) troubles.endElsewhere();
  }

  /** Once its record is lost, only the annotation can say that a Node's label is the pool's. */
  function removeUnclaimedLabels() {
    for (const kubelet of [...forgotten].map(cluster.kubeletOf)) {
      const { present, own } = kubelet.traits;
      if (!own) kubelet.traits = { present: present.filter((trait) => !trait.startsWith('cores=')) };
    }
  }

  async function removeForGood() {
    count('command: the last rm');
    for (let tries = 0; tries < 4; tries++) {
      const outcome = await terminal.run(tries > 0 ? withoutDrainIfNeeded(remove) : remove, 12 * minute);
      if (outcome.succeeded) return;
      const shown = await terminal.status();
      if (outcome.kind === 'unknown-pool' && !shown) return judgeRemoved(facts);
      waitOutUnreadableDatacenter();
      await sleep(20 * second);
    }
    facts.check('6, pool rm ends', false, 'it fails although all troubles have ended');
  }

  async function restart() {
    count('service: restarted');
    await withStoreClosed(() => {});
    await sleep(10 * second);
  }

  const activities = {
    command: giveSomeCommand,
    async lose() {
      await withStoreClosed(lose);
      if (lostInstallation) await giveSomeCommand();
    },
    async 'lose a protection'() {
      const newest = (await terminal.status())?.nodes.at(-1);
      if (!newest) return;
      count('store: lost with a protection');
      await give(protect(newest.name, true), 0);
      await withStoreClosed(() => lose("the pool's record"));
      await give(applyFile());
      await give(scale(file.read().min));
    },
    async 'overwrite the kubeconfig'() {
      troubles.begin('the kubeconfig is overwritten');
      await giveSomeCommand();
    },
    restore: () => withStoreClosed(restore),
    neighbour: () => neighbour.act(),
    restart,
    async autoscaler() {
      for (let loops = between(1, 3); loops > 0; loops--) {
        await autoscaler.loop();
        await sleep(10 * second);
      }
    },
    async 'take the file away'() {
      count('service: its file is taken away');
      folder.remove();
      await sleep(followMs + second);
      file.changeSize();
      await give(applyFile());
    },
  };

  return {
    async begin() {
      if (site.hasFiles) await folder.save(file.read());
      const isNeighbourFirst = !site.hasSecondPool || chance(0.5);
      if (isNeighbourFirst) await neighbour?.begin();
      await give(applyFile(), oneOf([3, 60, 60, 60]) * second);
      if (!isNeighbourFirst) await neighbour.begin();
    },

    async act() {
      autoscaler?.look();
      if (!backup && !lostInstallation && chance(0.3))
        backup = { files: store.backUp(), wishes: facts.wishes.value, at: now() };
      const mayLose = facts.storeLostAt < 0;
      const what = site.weighted({
        command: 12,
        autoscaler: autoscaler ? 4 : 0,
        lose: mayLose ? (site.company === 'a colleague' ? 8 : 2) : 0,
        'lose a protection': mayLose && chance(0.4) ? 1 : 0,
        'overwrite the kubeconfig': site.isCareless && !site.hasService && knowsCluster(facts) ? 5 : 0,
        restore: backup?.at < now() && !lostInstallation ? 8 : 0,
        neighbour: neighbour ? 8 : 0,
        restart: site.hasFiles ? 4 : 0,
        'take the file away': facts.file.value ? 1 : 0,
      });
      if (what !== 'command') restingSince = undefined;
      await activities[what]();
      if (site.hasFiles && what === 'command' && chance(0.4)) await restart();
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
        if (missing && !site.hasService) await terminal.run(withoutDrainIfNeeded(replace(missing.name)), 0);
        // The next new node makes another gateway.
        if (shown?.conditions.some(({ reason }) => reason === 'Gateway')) {
          const spare = shown.nodes.find((node) => !node.protected);
          if (!spare) return;
          if (shown.power === 'off') await terminal.run(setPower('on'), minute);
          await terminal.run(replace(spare.name), 0);
        }
        const hasFailures =
          shown?.nodes.some(({ error }) => error) || (shown?.rollout?.paused && !shown.rollout.pausedBy);
        if (shown?.power === 'off' && hasFailures) await terminal.run(setPower('on'), 0);
        const protectedNode = shown?.nodes.some((node) => node.protected);
        if (/has no Node of this pool/.test(shown?.cluster?.error))
          await terminal.run(applyFile({ takeOver: true, newCluster: true }), 0);
        const isResumed = shown?.rollout?.paused && shown.power === 'on';
        const outcome = await terminal.run(
          isResumed ? withoutDrainIfNeeded(roll()) : applyFile({ takeOver: true }),
          5 * minute,
        );
        if (/--adopt/.test(outcome.message)) await terminal.run(applyFile(adopting()), 0);
        const { succeeded, pool } = outcome;
        if (succeeded && pool) return judgeAtRest(facts, pool);
        if (/kubectl label node NAME cores-/.test(`${pool?.holds}`)) removeUnclaimedLabels();
        if (protectedNode && /protected/.test(`${pool?.holds}`)) return;
        waitOutUnreadableDatacenter();
      }
      facts.check(
        facts.hasTroubleElsewhere ? '12, trouble stays where it is' : 'the pool recovers',
        false,
        'it is not as asked 30 minutes after all troubles have ended',
      );
    },

    async removePool() {
      await removeForGood();
      if (!facts.wishes.value.some(({ foreign }) => foreign.length > 0)) return;
      count('command: apply --adopt');
      await terminal.run(apply(file.read({}, { size: 0, min: 0 }), { ...adopting(), takeOver: true }), 0);
      await removeForGood();
    },

    seeNeighbourOff: () => neighbour?.end(),
  };
}
