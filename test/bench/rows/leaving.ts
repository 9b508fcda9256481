/** What it costs when all the machines of a datacenter leave at once, and one of them must close the network. */
import { createWorld } from '../../helpers/world.ts';
import { type Bench, expectCount, times } from '../bench.ts';
import { drawModel } from '../model.ts';
import { measureIn, poolUpAndDown, worldOptions } from '../virtual.ts';

const poolSize = 10;
const processCount = 20;

async function processesBehindGateway(options) {
  const world = createWorld(options);
  const create = (index: number) => world.create(`web${index}`, { privateLan: true, createNat: true });
  const made = await world.run(Promise.all(times(processCount, create)));
  expectCount('gateways', world.cloud.resources('natgateway').length, 1);
  const down = await measureIn(world, () => Promise.all(made.map(({ config }) => world.remove(config))));
  expectCount('resources', world.cloud.resources().length, 0);
  return down;
}

export async function leaving(bench: Bench) {
  const options = worldOptions(bench, drawModel(bench.random));
  const record = (what: string, { calls, ms }, count: number, atMost: number) =>
    bench.record({
      what,
      value: calls / count,
      unit: '',
      target: { atMost },
      clock: 'virtual',
      detail: { calls, ms },
    });
  const { down } = await poolUpAndDown(options, poolSize);
  record(`Emptying a pool of ${poolSize}: calls a node`, down, poolSize, 30);
  const separate = await processesBehindGateway(options);
  record(`${processCount} removals behind a gateway: calls each`, separate, processCount, 80);
}
