/** What `ionos-machine inventory` asks of an account with 500 machines. */
import { readOverview } from '../../../driver/internal.ts';
import { createWorld, endpoint } from '../../helpers/world.ts';
import { type Bench, expectCount, times } from '../bench.ts';
import { measureIn } from '../virtual.ts';

const machines = 500;
const datacenters = 5;

export async function inventory(bench: Bench) {
  for (const [where, options] of [
    ['', {}],
    [', behind gateways', { privateLan: true, createNat: true }],
  ] as const) {
    const world = createWorld();
    const runtime = world.process();
    const create = (index) =>
      world.create(`web${index}`, { ...options, datacenterName: `site${index % datacenters}` }, runtime);
    await world.run(Promise.all(times(datacenters, create)));
    await world.run(Promise.all(times(machines - datacenters, (index) => create(index + datacenters))));
    const { result, calls } = await measureIn(world, () =>
      readOverview(world.process(), { token: world.cloud.token, endpoint }),
    );
    expectCount('machines', result.machines.length, machines);
    expectCount('networks', result.networks.length, datacenters);
    bench.record({
      what: `Calls for ${machines} machines in ${datacenters} datacenters${where}`,
      value: calls,
      unit: '',
      target: { atMost: 20 },
      clock: 'virtual',
    });
  }
}
