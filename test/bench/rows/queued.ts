/** A datacenter that does one thing at a time, as the real API may. Nothing must time out. */
import { createWorld } from '../../helpers/world.ts';
import { type Bench, expectCount, times } from '../bench.ts';
import { drawModel, queuedLimitsMs } from '../model.ts';
import { measureIn, poolUpAndDown, worldOptions } from '../virtual.ts';

async function processesUpAndDown(options, size: number) {
  const world = createWorld(options);
  const all = (works) => measureIn(world, () => Promise.allSettled(works));
  const up = await all(times(size, (index) => world.create(`web${index}`)));
  const made = up.result.flatMap(({ value }) => value ?? []);
  const down = await all(made.map(({ config, runtime }) => world.remove(config, runtime)));
  const failed = [...up.result, ...down.result].filter(({ status }) => status === 'rejected').length;
  if (failed === 0) expectCount('resources', world.cloud.resources().length, 0);
  return { up, down, failed };
}

export async function queued(bench: Bench) {
  const model = drawModel(bench.random);
  const options = worldOptions(bench, model, { unknowns: { serialisation: 'datacenter' } });
  for (const [who, size, upAndDown] of [
    ['50 processes', 50, processesUpAndDown],
    ['Pool of 100', 100, poolUpAndDown],
  ]) {
    const { up, down, failed } = await upAndDown(options, size);
    const limits = queuedLimitsMs(model.delays, size);
    const record = (what, value, unit, more) =>
      bench.record({ what: `${who}: ${what}`, value, unit, clock: 'virtual', ...more });
    record('failures', failed, '', { target: { atMost: 0 } });
    record('time to create', up.ms / limits.create, '× limit', { detail: { ms: up.ms, calls: up.calls } });
    record('time to remove', down.ms / limits.remove, '× limit', {
      detail: { ms: down.ms, calls: down.calls },
    });
  }
}
