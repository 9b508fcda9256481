/** `ionos-machine ls` on a store of 500 machines. */

import { Machine } from '../../../driver/index.ts';
import { HostStore } from '../../../driver/store/host-store.ts';
import { createWorld } from '../../helpers/world.ts';
import { type Bench, expectCount, measure, median, times, withSandbox } from '../bench.ts';
import { latencyMs } from '../model.ts';
import { environment, run } from '../processes.ts';

const machines = 500;
const datacenters = 5;

export async function ls(bench: Bench) {
  const world = createWorld();
  const runtime = world.process();
  const create = (index) =>
    world.create(`web${index}`, { datacenterName: `site${index % datacenters}` }, runtime);
  const made = await world.run(Promise.all(times(machines, create)));
  expectCount('datacenters', world.cloud.resources('datacenter').length, datacenters);

  await withSandbox(
    { state: world.cloud.snapshot(), latency: latencyMs, rateLimits: true },
    async (sandbox) => {
      const home = bench.scratch();
      const store = new HostStore(home);
      for (const { config } of made)
        await store.add(Machine.fromConfig({ ...config, Endpoint: sandbox.endpoint, URL: sandbox.endpoint }));
      const runs = [];
      while (runs.length < 5) {
        const { result, ms, calls } = await measure(sandbox.cloud, () =>
          run(bench.cli, ['ls', '--json'], environment(sandbox, home)),
        );
        const running = JSON.parse(result).filter(({ state }) => state === 'Running');
        expectCount('running machines', running.length, machines);
        runs.push({ ms, calls });
      }
      bench.record({
        what: `Calls for ${machines} machines in ${datacenters} datacenters`,
        value: Math.max(...runs.map(({ calls }) => calls)),
        unit: '',
        target: { atMost: datacenters },
      });
      bench.record({
        what: 'Time, median',
        value: median(runs.map(({ ms }) => ms)),
        unit: 'ms',
        detail: runs,
      });
    },
  );
}
