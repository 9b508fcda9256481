import { expect, test } from 'vitest';
import { leftovers } from '../../helpers/judge.ts';
import { steppable } from '../../helpers/virtual-clock.ts';
import { createWorld } from '../../helpers/world.ts';

const steps = [20 * 60_000, -3_600_000];

/** Four machines in one process, so that the rate budget and the shared poll are at work. One reply is lost. */
async function upAndDown(step?: { afterMs: number; byMs: number }) {
  const world = createWorld({
    rateLimits: true,
    unknowns: { newResourceVisible: 3000, requestStatusLagMs: 1500 },
  });
  const clock = steppable(world.clock);
  const runtime = world.process({ clock });
  world.cloud.inject({ when: { method: 'POST', path: '/datacenters' }, kind: 'lost-after' });
  if (step) void clock.sleep(step.afterMs).then(() => clock.step(step.byMs));
  const life = async (name) => world.remove((await world.create(name, {}, runtime)).config, runtime);
  await world.run(Promise.all(['a', 'b', 'c', 'd'].map(life)));
  const tookMs = clock.monotonic();
  return { tookMs, calls: world.cloud.callCount, left: leftovers(world.cloud) };
}

test.each(steps)('setting the date by %i ms changes nothing in creates and removals', async (byMs) => {
  const undisturbed = await upAndDown();
  expect(undisturbed.left).toEqual([]);
  for (const share of [0.01, 0.4, 0.85]) {
    expect(await upAndDown({ afterMs: share * undisturbed.tookMs, byMs })).toEqual(undisturbed);
  }
});

test.each(steps)('a rollback waits for a hidden IP block although the date is set by %i ms', async (byMs) => {
  const world = createWorld({ unknowns: { newResourceVisible: 3000 } });
  const clock = steppable(world.clock);
  const intercept = (request, send) => {
    if (request.method === 'POST' && request.url.endsWith('/datacenters')) clock.step(byMs);
    return send(request);
  };
  world.cloud.inject({ when: { method: 'POST', path: '/datacenters' }, kind: 'refused' });
  const creating = world.create('web1', {}, world.process({ clock, intercept }));
  await expect(world.run(creating)).rejects.toMatchObject({ rolledBack: true });
  expect(leftovers(world.cloud)).toEqual([]);
  expect(clock.monotonic()).toBeLessThan(30_000);
});
