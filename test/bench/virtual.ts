/** Our driver and pool engine in this process, on virtual time. */
import { createSite, template } from '../service/pools/harness.ts';
import { type Bench, expectCount, measure } from './bench.ts';
import { latencyMs } from './model.ts';

export const worldOptions = (bench: Bench, model, more = {}) => ({
  ...model,
  latencyMs,
  seed: Math.floor(bench.random() * 2 ** 31),
  ...more,
});

export const measureIn = ({ cloud, clock }, work) => measure(cloud, () => clock.run(work()), clock.now);

const dayMs = 24 * 3_600_000;

/** Takes a pool from nothing to `size` nodes and back. */
export async function poolUpAndDown(options, size: number) {
  const site = createSite(options);
  const pools = await site.start();
  const until = (request) =>
    measure(
      site.cloud,
      async () => {
        await site.clock.run(request());
        await site.until(() => site.view().settled, dayMs);
      },
      site.clock.now,
    );
  const up = await until(() => pools.apply(template({ max: size, size })));
  expectCount('servers', site.servers().length, size);
  const down = await until(() => pools.setSize('web', 0));
  expectCount('resources', site.cloud.resources().length, 0);
  await site.clock.run(pools.stop());
  return { up, down, failed: site.troubled.size };
}
