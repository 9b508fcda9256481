import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { formatAge } from '../../cli/output.ts';
import { Machine, readOverview } from '../../driver/internal.ts';
import { createCli } from '../helpers/cli.ts';
import { createWorld, endpoint } from '../helpers/world.ts';

const overviewOf = (world) =>
  world.run(readOverview(world.process(), { token: world.cloud.token, endpoint }));

test('inventory groups by installation, from a store that it does not even create', async () => {
  const { run, json, home, cloud, clock } = createCli();
  expect(await run('inventory')).toMatchObject({
    code: 0,
    stdout: '',
    stderr: expect.stringContaining('Nothing'),
  });
  await run('create web1 --ram 1536 --additional-disks SSD:5');
  await run('create web2 --storage-path ~/other');
  clock.time += 3 * 86_400_000;
  const callsBefore = cloud.calls.length;

  expect((await run('inventory')).stdout.split('\n\n')).toEqual([
    expect.stringMatching(
      /^Installation \w{8} \(this store\): 1 machine\n.*\nweb1 +- +Running +127\S+ +us\/las +3d +\w{16} +yes +at least 14.40 XTS +2 cores, 1.5 GB RAM, 50 GB HDD, 5 GB SSD.*, 1 IP block$/,
    ),
    expect.stringMatching(/^Installation \w{8}: 1 machine\n.*\nweb2 .* no /),
    expect.stringMatching(/^Networks.*\n.*\ndocker-machine-data-center .* 1 datacenter, 1 LAN$/),
    expect.stringMatching(
      /^Total cost: at least 29.60 XTS a month.*no meter is known for INTEL_XEON.*made-up/,
    ),
  ]);
  const { installation, machines } = await json('inventory --storage-path ~/empty');
  expect([installation, machines.length, existsSync(join(home, 'empty'))]).toEqual([undefined, 2, false]);
  expect(cloud.calls.slice(callsBefore).filter(({ method }) => method !== 'GET')).toEqual([]);
});

test("it lists each resource that the driver made once, and nobody else's", async () => {
  const world = createWorld();
  const { config } = await world.run(world.create('a'));
  await world.run(world.create('b', { lanName: 'inner', privateLan: true, createNat: true }));
  const options = { token: world.cloud.token, endpoint };
  await world.run(
    Machine.define({ name: 'web-abc123', storePath: '/', pool: 'p1', options }, world.process()).create(),
  );
  const fault = { when: { method: 'DELETE', path: /volumes/ }, kind: 'failed', times: Infinity } as const;
  world.cloud.inject(fault);
  await expect(world.run(world.remove(config))).rejects.toThrow();
  world.cloud.settle();
  const kinds = ['datacenter', 'lan', 'natgateway', 'ipblock', 'server', 'volume'];
  const ours = world.cloud.resources().filter(({ kind }) => kinds.includes(kind));
  const user = world.cloud.outsider();
  user.create(`/datacenters/${config.DatacenterId}/servers`, { name: 'a', cores: 1, ram: 1024 });
  user.create(`/datacenters/${config.DatacenterId}/lans`, { name: 'theirs' });
  user.create('/datacenters', { name: 'theirs', location: 'de/fra' });
  user.create('/ipblocks', { name: 'theirs', size: 1, location: 'us/las' });

  const { machines, networks } = await overviewOf(world);
  const listed = [...machines, ...networks].flatMap(({ resources }) => resources.map(({ id }) => id));
  expect(listed.sort()).toEqual(ours.map(({ id }) => id).sort());
  expect(machines.map(({ name, state, pool }) => [name, state, pool]).sort()).toEqual([
    ['a', 'Removing', undefined],
    ['b', 'Running', undefined],
    ['web-abc123', 'Running', 'web'],
  ]);
});

test('it costs five calls, and two for each datacenter with machines', async () => {
  const world = createWorld();
  for (const name of ['a1', 'a2', 'b1']) await world.run(world.create(name, { datacenterName: name[0] }));
  world.cloud.outsider().create('/datacenters', { name: 'empty', location: 'de/fra' });
  const before = world.cloud.callCount;
  expect((await overviewOf(world)).machines).toHaveLength(3);
  expect(world.cloud.callCount - before).toBe(9);
});

test('five datacenters with gateways take 20 calls, the prices included', async () => {
  const world = createWorld();
  const create = (site) => world.create(site, { datacenterName: site, privateLan: true, createNat: true });
  await world.run(Promise.all([...'abcde'].map(create)));
  const before = world.cloud.callCount;
  expect((await overviewOf(world)).cost.atLeast).toBeGreaterThan(0);
  expect(world.cloud.callCount - before).toBe(20);
});

test('an age is given in its largest unit, and is never negative', () => {
  expect([-5000, 59_999, 60_000, 7_199_000, 7_200_000, 172_800_000].map(formatAge)).toEqual(
    '0s 59s 1m 119m 2h 2d'.split(' '),
  );
});
