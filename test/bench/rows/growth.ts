/** Ten times the nodes, and ten times the resources that belong to others. */
import { createWorld } from '../../helpers/world.ts';
import { type Bench, expectCount, withSandbox } from '../bench.ts';
import { drawModel } from '../model.ts';
import { hostOf } from '../processes.ts';
import { measureIn, poolUpAndDown, worldOptions } from '../virtual.ts';

/** `small` and `large` hold the same quantities, for a job and for one ten times its size. */
export function recordGrowth(bench: Bench, job: string, small, large, clock = 'real') {
  for (const what of Object.keys(small)) {
    const detail = { small: small[what], large: large[what] };
    const value = detail.large / detail.small;
    bench.record({ what: `${job}: ${what}`, value, unit: '×', target: { atMost: 10 }, clock, detail });
  }
}

/** Every ten are an IP block, a datacenter with its LAN, two servers with a disk and a NIC, and a volume in the first datacenter. */
function addForeign(cloud, count: number) {
  const user = cloud.outsider();
  const disk = { name: 'theirs', size: 10, type: 'HDD', licenceType: 'LINUX' };
  let first: string;
  for (let index = 0; index < count / 10; index++) {
    user.create('/ipblocks', { name: `theirs-${index}`, size: 1, location: 'us/las' });
    const { path } = user.create('/datacenters', { name: `theirs-${index}`, location: 'us/las' });
    user.call('POST', `${path}/labels`, { properties: { key: 'team', value: 'theirs' } });
    const lan = Number(user.create(`${path}/lans`, { name: 'theirs', public: true }).id);
    first ??= path;
    user.create(`${first}/volumes`, disk);
    const parts = { volumes: [{ properties: disk }], nics: [{ properties: { lan } }] };
    for (const name of ['a', 'b']) user.create(`${path}/servers`, { name, cores: 1, ram: 1024 }, parts);
  }
  cloud.settle();
  expectCount('resources', cloud.resources().length, count);
}

async function virtualLife(options, foreign: number) {
  const world = createWorld(options);
  addForeign(world.cloud, foreign);
  const { ms, calls } = await measureIn(world, async () => {
    const { before } = await world.create('web1', { datacenterName: 'theirs-0' });
    // The dearest removal: on another computer, from the first config, which has to search.
    await world.remove(before);
  });
  expectCount('resources', world.cloud.resources().length, foreign);
  return { time: ms, calls };
}

const realLife = (bench: Bench, foreign: number) =>
  withSandbox({}, async (sandbox) => {
    addForeign(sandbox.cloud, foreign);
    const host = hostOf(bench.drivers[0], sandbox, bench.scratch());
    const created = await host.create('web1');
    const removed = await host.remove(created.config);
    expectCount('resources', sandbox.cloud.resources().length, foreign);
    return {
      'processor time': created.cpuMs + removed.cpuMs,
      'peak memory': Math.max(created.peakMib, removed.peakMib),
    };
  });

export async function foreign(bench: Bench) {
  const job = '1,000 to 10,000';
  const options = worldOptions(bench, drawModel(bench.random));
  recordGrowth(bench, job, await virtualLife(options, 1000), await virtualLife(options, 10_000), 'virtual');
  recordGrowth(bench, job, await realLife(bench, 1000), await realLife(bench, 10_000));
}

export async function nodes(bench: Bench) {
  const options = worldOptions(bench, drawModel(bench.random));
  const cost = async (size: number) => {
    const { up, down } = await poolUpAndDown(options, size);
    return { 'time up': up.ms, 'time down': down.ms, 'calls up': up.calls, 'calls down': down.calls };
  };
  recordGrowth(bench, '100 to 1,000', await cost(100), await cost(1000), 'virtual');
}
