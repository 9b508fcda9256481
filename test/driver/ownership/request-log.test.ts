/** The driver when the request log says little or nothing, and when a proxy answers in the API's place. */
import { describe, expect, test } from 'vitest';
import { RemovalError } from '../../../driver/index.ts';
import { leftovers } from '../../helpers/judge.ts';
import { mortal } from '../../helpers/mortal.ts';
import { createWorld, usualDelays } from '../../helpers/world.ts';

const serverPost = { method: 'POST', path: /servers$/ };

describe.each([
  { requestTargets: 'no-datacenter-id' },
  { requestTargets: 'when-done' },
  { requestList: 'times-out' },
] as const)('with %j, a server that shows only once it is built', (reading) => {
  const newWorld = () => createWorld({ unknowns: { ...reading, newResourceVisible: 'when-done' } });

  test.each(['lost-after', 'lost-before'] as const)('is made once when its POST is %s', async (kind) => {
    const world = newWorld();
    world.cloud.inject({ when: serverPost, kind });
    const { config } = await world.run(world.create('web1'));
    world.cloud.settle();
    expect(world.cloud.resources('server').map(({ id }) => id)).toEqual([config.ServerId]);
    await world.run(world.remove(config));
    expect(leftovers(world.cloud)).toEqual([]);
  });

  test('is removed by the first config when its maker died at the POST', async () => {
    const world = newWorld();
    const creator = mortal(world, {
      onCall: ({ request, deliver, die }) =>
        request.method === 'POST' && serverPost.path.test(request.url) ? deliver().then(die) : deliver(),
    });
    const machine = world.define('web1', {}, creator.runtime);
    await world.run(machine.check());
    const before = machine.config();
    expect(await world.run(creator.attempt(machine.create()))).toBe('died');
    await world.run(world.remove(before));
    expect(leftovers(world.cloud)).toEqual([]);
  });
});

describe('without the log, a gateway that shows only once it is built', () => {
  const nat = { privateLan: true, createNat: true };
  const gatewayPost = { method: 'POST', path: /natgateways$/ };
  const newWorld = (buildMs: number) =>
    createWorld({
      unknowns: { requestList: 'times-out', newResourceVisible: 'when-done', deleteIpBlockInUse: 'allowed' },
      delays: { ...usualDelays, 'natgateway.create': buildMs },
    });

  test.each(['reserved for it', 'given'])(
    'is removed by the first config when its maker died at the POST, on an address %s',
    async (address) => {
      const world = newWorld(4 * 60_000);
      const block = world.cloud.as().create('/ipblocks', { name: 'egress', location: 'us/las', size: 1 });
      const natPublicIps = address === 'given' ? block.properties.ips : [];
      const creator = mortal(world, {
        onCall: ({ request, deliver, die }) =>
          request.method === 'POST' && gatewayPost.path.test(request.url) ? deliver().then(die) : deliver(),
      });
      const machine = world.define('web1', { ...nat, natPublicIps }, creator.runtime);
      await world.run(machine.check());
      const before = machine.config();
      expect(await world.run(creator.attempt(machine.create()))).toBe('died');
      await world.run(world.remove(before));
      world.cloud.settle();
      expect(leftovers(world.cloud)).toEqual([]);
    },
  );

  test('is not called rolled back while it may still be being built', async () => {
    const world = newWorld(30 * 60_000);
    world.cloud.inject({ when: gatewayPost, kind: 'lost-after' });
    const machine = world.define('web1', nat);
    await expect(world.run(machine.create())).rejects.toMatchObject({ rolledBack: false });
    world.cloud.settle();
    await world.run(machine.remove());
    expect(leftovers(world.cloud)).toEqual([]);
  });
});

test('a log that always times out is left alone for a minute at a time', async () => {
  const world = createWorld({ unknowns: { requestList: 'times-out' } });
  await world.run(world.create('web1'));
  expect(world.cloud.calls.filter(({ path }) => path === '/requests')).toHaveLength(4);
});

test("a proxy's 403 on the lists leaves the removal unfinished, and a later one finds the IP block", async () => {
  const world = createWorld();
  const { before } = await world.run(world.create('web1'));
  const fault = world.cloud.inject({
    when: { method: 'GET', path: /^\/(ipblocks|requests)$/ },
    kind: 'proxy-403',
    times: Number.POSITIVE_INFINITY,
  });
  const failure = await world.run(world.remove(before)).catch((error) => error);
  expect(failure).toBeInstanceOf(RemovalError);
  expect(failure.message).toMatch(/not from the IONOS API/);
  fault.release();
  await world.run(world.remove(before));
  expect(leftovers(world.cloud)).toEqual([]);
});
