/** One seeded schedule: several machines and an outside user at work together, under one setting of the API's unknowns. */
import { collectGarbage, type HostStore, Machine } from '../../../driver/index.ts';
import { faultKinds, unknownChoices } from '../../../sandbox/index.ts';
import { defects, describeEntry, leftovers, wrongfulDeletions } from '../../helpers/judge.ts';
import { mortal } from '../../helpers/mortal.ts';
import { type Dice, dice } from '../../helpers/schedules.ts';
import { createWorld, endpoint, memoryLedgers } from '../../helpers/world.ts';
import { actAsOutsider, withdrawOutsider } from './outsider.ts';

const passingFaults = faultKinds.filter((kind) => kind !== 'held');

function drawUnknowns({ oneOf }: Dice) {
  // Without the log, half of the other unknowns have no effect, so that reading is drawn less often.
  const choices = { ...unknownChoices, requestList: ['served', 'served', ...unknownChoices.requestList] };
  return Object.fromEntries(Object.entries(choices).map(([key, values]) => [key, oneOf<unknown>(values)]));
}

export async function simulate(seed: number) {
  const roll = dice(seed);
  const { chance, between, oneOf } = roll;
  const unknowns = drawUnknowns(roll);
  const delays = { default: () => between(200, 4000), 'server.create': () => between(2000, 15_000) };
  const world = createWorld({ seed, unknowns, delays, latencyMs: 0 });
  const { cloud, clock } = world;
  const trouble = { faults: oneOf([0, 0, 0.02]), deaths: oneOf([0, 0, 0.01]), stalls: oneOf([0, 0, 0.01]) };
  const tokens = [cloud.token, cloud.accounts.addUser({ email: 'colleague@example.com' }).token];
  const violations: string[] = [];
  const seen = { created: 0, failed: 0, deaths: 0, stalls: 0, faults: 0 };

  function process(disk, { calm = false } = {}) {
    const started = mortal(world, {
      disk,
      async onCall({ request, deliver, die }) {
        const stalls = !calm && chance(trouble.stalls);
        seen.stalls += Number(stalls);
        await clock.sleep(stalls ? between(5000, 90_000) : between(5, 150));
        if (calm) return deliver();
        if (chance(trouble.deaths)) {
          seen.deaths++;
          return chance(0.5) ? die() : deliver().then(die);
        }
        if (!chance(trouble.faults)) return deliver();
        seen.faults++;
        const fault = cloud.inject({ when: { method: request.method }, kind: oneOf(passingFaults) });
        return deliver().finally(() => fault.release());
      },
    });
    const attempt = async (work) => {
      const ended = await started.attempt(work);
      violations.push(...started.unannounced.map((write) => `no intent before ${write}`));
      return ended;
    };
    return { ...started, attempt };
  }

  async function removeUntilDone(name, config, firstDisk) {
    let disk = firstDisk;
    for (let tries = 0; ; tries++) {
      const remover = process(disk, { calm: tries >= 3 });
      const ended = await remover.attempt(Machine.fromConfig(config, remover.runtime).remove());
      if (ended === 'done') return;
      if (/not found/i.test(ended.message ?? ''))
        violations.push(`Rancher would forget ${name}: ${ended.message}`);
      if (tries === 4) return violations.push(`${name} cannot be removed: ${ended.stack}`);
      if (chance(0.5)) disk = memoryLedgers();
    }
  }

  const network = oneOf([{}, {}, { privateLan: true }, { privateLan: true, createNat: true }]);
  const lanNames = oneOf([['a'], ['a'], ['a', 'b']]);
  const outsider = { active: chance(0.4), meddled: new Set<string>() };

  async function life(name: string, startsAfter: number) {
    await clock.sleep(startsAfter);
    const disk = memoryLedgers();
    const creator = process(disk);
    const machine = world.define(
      name,
      { ...network, lanName: oneOf(lanNames), token: oneOf(tokens) },
      creator.runtime,
    );
    if ((await creator.attempt(machine.check())) !== 'done') return;
    const before = machine.config();
    const creating = creator.attempt(machine.create());
    if (chance(0.1)) {
      await clock.sleep(between(0, 15_000));
      await Promise.all([creating, removeUntilDone(name, before, disk)]);
      // A create that died after its removal was over leaves the host nothing to remove it by.
      if ((await creating) === 'died' || (await creating).rolledBack === false)
        await removeUntilDone(name, before, disk);
      return;
    }
    const ended = await creating;
    const undisturbed = !outsider.active && !trouble.faults && !trouble.deaths;
    if (ended !== 'done') {
      seen.failed++;
      if (undisturbed) violations.push(`${name} failed for no outside reason: ${ended.stack}`);
      return removeUntilDone(name, before, chance(0.5) ? disk : memoryLedgers());
    }
    seen.created++;
    const after = machine.config();
    await clock.sleep(oneOf([0, between(0, 30_000)]));
    if (!outsider.meddled.has(after.ServerId))
      violations.push(...defects(cloud, after).map((defect) => `${name}: ${defect}`));
    await removeUntilDone(
      name,
      ...oneOf([
        [after, disk],
        [after, memoryLedgers()],
        [before, memoryLedgers()],
      ] as const),
    );
  }

  // A collector on a computer that knows no machine.
  const store = { runtime: world.process(), list: async () => [] } as unknown as HostStore;
  const gc = (options) =>
    collectGarbage(store, {
      access: { token: cloud.token, endpoint },
      delete: true,
      minAgeMs: 0,
      ...options,
    });

  const spreadMs = oneOf([0, 2000, 60_000, 90_000]);
  const lives = Array.from({ length: between(2, 4) }, (_, index) =>
    life(`node${index}`, between(0, spreadMs)),
  );
  const meddling = outsider.active && actAsOutsider(world, roll, outsider.meddled, spreadMs + 60_000);
  const collecting =
    chance(0.3) && clock.sleep(between(0, spreadMs + 30_000)).then(() => gc({ minAgeMs: 10_000 }));
  await world.run(Promise.all([...lives, meddling, collecting]));

  // With nobody else about, the last machine out must have taken everything with it.
  const left = leftovers(cloud);
  // The one excuse: a NIC on a LAN that was just deleted made a nameless one, and its maker could not record that.
  const doubtful = left.some(({ made }) => made.implicit) && seen.deaths + seen.faults > 0;
  const billed = (entry) => ['server', 'volume', 'ipblock', 'natgateway'].includes(entry.kind);
  const unexcused = outsider.active
    ? left.filter(({ kind }) => kind === 'server')
    : left.filter((entry) => !doubtful || billed(entry));
  violations.push(...unexcused.map((entry) => `left behind: ${describeEntry(entry)}`));

  if (outsider.active && violations.length === 0) {
    withdrawOutsider(cloud);
    const { unknown } = await world.run(gc({}));
    if (unknown.length > 0)
      await world.run(gc({ owners: unknown.map(({ owner }) => owner) }).then(() => gc({})));
    const stillThere = leftovers(cloud).filter((entry) => !doubtful || billed(entry));
    violations.push(...stillThere.map((entry) => `left after gc: ${describeEntry(entry)}`));
  }
  // Several stalls, or the retries after a fault, can come between a look and its delete.
  const longestStallMs = trouble.stalls || trouble.faults ? 300_000 : 0;
  violations.push(...wrongfulDeletions(cloud, { longestStallMs }));
  const restarts = world.said.filter((line) => line.startsWith('Starting again')).length;
  return {
    violations,
    unknowns,
    trouble,
    network,
    seen: { ...seen, restarts, doubtful: Number(doubtful) },
    world,
  };
}
