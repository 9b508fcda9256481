/** The person who keeps the pool as an object in Git, and the tools that edit, prune and restore it. */
import { createAutoscaler } from '../autoscaler.ts';
import { choicesFor, remove, withoutDrain } from '../commands.ts';
import { followMs } from '../judge/source.ts';
import { createOperator } from '../operator.ts';
import { createPoolFile } from '../pool-file.ts';
import type { Stage } from '../schedule.ts';
import { minute, poolName, second } from '../site.ts';
import { createTerminal } from '../terminal.ts';
import type { planTroubles } from '../troubles.ts';
import { readyOf } from './judge.ts';

/** A schedule begins at 10:00 UTC. */
const hours = [
  { schedule: '0 10 * * *', duration: '2m' },
  { schedule: '1 10 * * *', duration: '30m' },
  { schedule: '2 11 * * *', duration: '30m', timeZone: 'Europe/Berlin' },
];

export function createAuthor(stage: Stage, troubles: ReturnType<typeof planTroubles>) {
  const { site, host, store, folder, objects, judge } = stage;
  const { chance, between, oneOf, sleep, now, count } = site;
  const { server, judge: rules } = objects;
  const { facts } = judge;
  const operator = createOperator(stage, troubles);
  const terminal = createTerminal(stage);
  const autoscaler = site.joins ? createAutoscaler(stage) : undefined;
  const file = createPoolFile(site);
  const object = () => server.get(poolName);
  const pause = () => sleep(oneOf([0, 1, between(2, 15), between(2, 60)]) * second);
  /** What Git has beside the file's keys. */
  const extras = {
    deletionPolicy: oneOf([undefined, 'Retain', 'Delete', 'Delete']),
    adoptInstallation: undefined as string | undefined,
  };
  let opening = chance(0.3) ? oneOf(hours) : undefined;
  let cores: number | undefined;

  function manifest(machine = {}) {
    const { max } = file.read();
    const schedules = opening && [{ ...opening, min: max }];
    const { name: _, ...spec } = file.read({ ...(cores && { cores }), ...machine }, { schedules });
    return JSON.parse(JSON.stringify({ ...spec, ...extras }));
  }

  /** As a server-side apply, which leaves `replicas` alone unless the manifest has it. */
  function commit(more = {}, machine = {}) {
    const [before, spec] = [object(), { ...manifest(machine), ...more }];
    site.tell?.(`> the object now says ${JSON.stringify(spec)}`);
    rules.edition++;
    const { replicas: _, ...old } = before?.spec ?? {};
    const cleared = Object.fromEntries(Object.keys(old).map((key) => [key, undefined]));
    if (before) server.edit(poolName, { ...cleared, ...spec });
    else server.create(poolName, spec);
    rules.written(before);
  }

  function kubectlScale(replicas: number) {
    site.tell?.(`> kubectl scale ${replicas}`);
    const before = object();
    server.edit(poolName, { replicas });
    rules.written(before);
  }

  const someSize = () => between(file.read().min, file.read().max);

  async function until(isDone: () => unknown, patienceMs = 5 * minute) {
    for (const deadline = now() + patienceMs; !isDone() && now() < deadline; ) await sleep(second);
    return Boolean(isDone());
  }

  const isTaken = () =>
    ![undefined, 'Retrying', 'Refused', 'Removing', 'PoolFile'].includes(readyOf(object())?.reason);

  const untilAtRest = () =>
    until(() => ['AsAsked', 'Outdated'].includes(readyOf(object())?.reason), 90 * second);

  /** A removal may wait for a trouble to end. */
  async function awaitDeletion() {
    if (await until(() => !object(), 8 * minute)) return;
    troubles.endAll();
    troubles.endElsewhere();
    // A pool that has lost its cluster with its store cannot tell a server that never joined from one in another.
    const hasNoNode = stage.servers.live().every((one) => facts.nodeOf(one).value === 'missing');
    if (facts.storeLostAt > 0 && hasNoNode && /has no Node of .*--no-drain/.test(readyOf(object())?.message))
      await terminal.run(withoutDrain(remove), 0);
    await until(() => !object(), 15 * minute);
    rules.judgeGone();
  }

  function deleteObject({ isAlone = true } = {}) {
    const { spec, metadata } = object();
    site.tell?.('> the object is deleted');
    rules.deleted = isAlone && spec.deletionPolicy === 'Delete' ? metadata.uid : undefined;
    rules.replaced();
    server.delete(poolName);
  }

  async function deleteWithHolder() {
    deleteObject({ isAlone: false });
    await sleep(oneOf([0, between(1, 8)]) * second);
    server.isTerminating = true;
    await awaitDeletion();
    server.isTerminating = false;
  }

  async function withStoreClosed(change: () => unknown) {
    await host.shutDown();
    // Nobody can find a resource that the API does not show yet.
    do await sleep(3 * second);
    while (site.cloud.pendingRequests().length > 0);
    await sleep(3 * second);
    stage.cluster.update();
    await change();
    host.keepsServiceUp = true;
  }

  async function scaleInSomeWay() {
    if (autoscaler && chance(0.5)) return autoscaler.loop();
    const pool = await terminal.status();
    if (!pool || pool.recordLost) return;
    const choices = Object.entries(choicesFor(stage, file, pool)).filter(
      ([name]) => !/^(apply|rm$|roll --undo)/.test(name),
    );
    const name = site.weighted(Object.fromEntries(choices.map(([key, [weight]]) => [key, weight])));
    count(`command: ${name}`);
    for (const command of Object.fromEntries(choices)[name][1]())
      await terminal.run(command, oneOf([0, 5, 20]) * second);
  }

  const edits = {
    'another machine'() {
      const before = manifest().machine.cores;
      cores = oneOf([3, 4, 5].filter((other) => other !== before));
      commit();
    },
    'another size'() {
      file.changeSize();
      commit(chance(0.3) ? { replicas: someSize() } : {});
    },
    'other policies'() {
      file.changePolicies();
      commit();
    },
    'another schedule'() {
      opening = oneOf([undefined, ...hours]);
      commit();
    },
    'another deletionPolicy'() {
      extras.deletionPolicy = extras.deletionPolicy === 'Delete' ? 'Retain' : 'Delete';
      commit();
    },
    'kubectl scale': () => kubectlScale(chance(0.1) ? file.read().max + 50 : someSize()),
  };

  /** The pool goes on for a while, and then an earlier state of the object is put back. */
  async function restoreAfterChanges(restore: (copy, backup) => unknown) {
    if (!(await until(isTaken))) return;
    if (chance(0.4)) kubectlScale(file.read().min);
    const [copy, edition] = [object(), rules.edition];
    const backup = { files: store.backUp(), wishes: facts.wishes.value, at: now(), asks: [...rules.asks] };
    await sleep(3 * second);
    if (chance(0.5)) edits['another size']();
    if (chance(0.5)) {
      edits['another machine']();
      await untilAtRest();
    }
    for (let changes = between(0, 2); changes > 0; changes--) {
      await oneOf([
        edits['another machine'],
        edits['another size'],
        () => kubectlScale(file.read().max),
        scaleInSomeWay,
      ])();
      await pause();
    }
    if (chance(0.5)) kubectlScale(file.read().max);
    await until(isTaken);
    await restore(() => {
      site.tell?.(`> the copy is put back: ${JSON.stringify([copy.metadata, copy.spec])}`);
      rules.replaced();
      const latest = rules.edition;
      rules.edition = edition;
      return { copy: { ...copy, status: { observedGeneration: -1 } }, latest };
    }, backup);
  }

  /** An edit that comes before the service has seen the copy cannot be told from one of the object itself. */
  async function thenReapply(latest: number) {
    await until(isTaken);
    await (chance(0.6) ? untilAtRest() : pause());
    rules.edition = latest;
    commit();
  }

  const activities: Record<string, [weight: number, () => unknown]> = {
    'is edited': [10, () => oneOf([edits['another machine'], ...Object.values(edits)])()],
    'is scaled, and so is its pool': [
      6,
      async () => {
        for (let rounds = between(1, 4); rounds > 0; rounds--) {
          await oneOf([edits['kubectl scale'], scaleInSomeWay])();
          await sleep(between(0, 3000));
        }
      },
    ],
    'is changed and reverted': [
      4,
      async () => {
        const before = manifest().machine.cores;
        if (chance(0.25)) commit({}, { image: 'plan9:latest' });
        else edits['another machine']();
        await sleep(between(1, 60) * second);
        cores = before;
        commit();
      },
    ],
    'is deleted, and comes back': [
      4,
      async () => {
        deleteObject();
        await awaitDeletion();
        await pause();
        if (chance(0.3)) await scaleInSomeWay();
        commit(chance(0.2) ? { replicas: someSize() } : {});
      },
    ],
    'vanishes, and comes back': [
      2,
      async () => {
        rules.replaced();
        server.restore(poolName, undefined);
        await pause();
        commit();
      },
    ],
    'goes with its CRD': [
      3,
      async () => {
        await deleteWithHolder();
        server.lack = 'the cluster lacks the CRD';
        await pause();
        server.lack = undefined;
        commit();
      },
    ],
    'goes with its namespace and the store': [
      2,
      async () => {
        if (facts.storeLostAt > 0) return;
        await deleteWithHolder();
        await withStoreClosed(async () => {
          extras.adoptInstallation = await store.installation();
          store.losses.everything();
          judge.poolRecordLost({ withInstallation: true });
          commit();
        });
      },
    ],
    'is restored': [
      5,
      () =>
        restoreAfterChanges((putBack) => {
          const { copy, latest } = putBack();
          if (chance(0.5)) server.restore(poolName, copy);
          else server.create(poolName, copy.spec, copy.metadata.annotations);
          return thenReapply(latest);
        }),
    ],
    'is restored with the store': [
      2,
      () =>
        facts.storeLostAt < 0 &&
        restoreAfterChanges(async (putBack, backup) => {
          let latest: number;
          await withStoreClosed(() => {
            const restored = putBack();
            latest = restored.latest;
            server.restore(poolName, restored.copy);
            rules.asks = backup.asks;
            store.rollBack(backup.files);
            judge.storeRolledBack(backup.wishes, backup.at);
          });
          await thenReapply(latest);
        }),
    ],
  };

  async function moveFromFile() {
    count('object: takes over from a file');
    await folder.save(file.read());
    await sleep(between(20, 60) * second);
    // This leaves nodes that were outdated before.
    if (chance(0.5)) {
      file.changeMachine();
      await folder.save(file.read());
      await sleep(followMs);
    }
    if (chance(0.3)) file.changeMachine();
    const [first, last] = chance(0.5) ? [commit, folder.remove] : [folder.remove, commit];
    first();
    await pause();
    last();
  }

  return {
    ...operator,

    async begin() {
      if (site.hasFiles) await moveFromFile();
      else commit(chance(0.3) ? { replicas: someSize() } : {});
      await until(() => readyOf(object())?.status === 'True', oneOf([3, 60, 60, 60]) * second);
    },

    async act() {
      const what = site.weighted(
        Object.fromEntries(Object.entries(activities).map(([key, [weight]]) => [key, weight])),
      );
      count(`object: ${what}`);
      await activities[what][1]();
    },

    /** With no trouble left, the object and the pool must come to agree with no command. */
    async mend() {
      objects.faultOdds = 0;
      const owed = () => rules.owed(host.writer?.pools.get(poolName));
      await until(() => {
        if (readyOf(object())?.reason === 'InvalidReplicas') kubectlScale(file.read().max);
        return owed().every(([, holds]) => holds);
      }, 20 * minute);
      for (const finding of owed()) facts.check(...finding);
    },

    async removePool() {
      objects.faultOdds = 0;
      troubles.endElsewhere();
      deleteObject();
      await awaitDeletion();
      await operator.removePool();
    },
  };
}
