import { describe, expect, test } from 'vitest';
import { createWorld, endpoint, publicKey } from '../support/world.ts';
import { tryAssumptions } from './assumptions.ts';
import { liveSettings } from './settings.ts';

async function trial(world, { intercept = undefined, signal = undefined } = {}) {
  const results = [];
  const cloud = world
    .process({ intercept })
    .connect({ endpoint, credentials: [{ token: world.cloud.token }] });
  const { clock, random } = world;
  const report = (result) => results.push(result);
  const passed = await world.run(
    tryAssumptions({ cloud, clock, random, location: 'de/txl', publicKey, signal, report }),
  );
  return {
    passed,
    broken: results.filter(({ verdict }) => verdict === 'BROKEN').map(({ assumption }) => assumption),
  };
}

describe('the live test', () => {
  test.each([
    {},
    { IONOS_LIVE_TOKEN: 't' },
    { IONOS_LIVE_TEST: '1', IONOS_LIVE_TOKEN: 't' },
    { IONOS_LIVE_TEST: 'create-billed-resources', IONOS_TOKEN: 't', IONOSCLOUD_TOKEN: 't' },
  ])('refuses to run with %j', (env) => {
    expect(() => liveSettings(env)).toThrow('To agree, set');
  });

  test("passes on the sandbox, and touches nothing of anyone else's", async () => {
    const world = createWorld();
    await world.run(world.create('web1', { location: 'de/txl' }));
    world.cloud.settle();
    const before = world.cloud.resources();
    expect(await trial(world)).toEqual({ passed: true, broken: [] });
    expect(world.cloud.resources()).toEqual(before);
  });

  test.each([
    [/"bootServer":"[^"]+"/g, '"bootServer":null', 'bootServer is its server'],
    [/"user-agent":"[^"]+"/g, '"user-agent":"gateway"', 'shows the User-Agent'],
    [/ im1-[\w-]+/g, '', 'keeps its mark'],
    [/"state":"BUSY"/g, '"state":"AVAILABLE"', 'is BUSY'],
    [/"ipConsumers":\[[^\]]*\]/g, '"ipConsumers":[]', 'ipConsumers names'],
  ])(
    'notices an API whose replies lack %s, and still cleans up',
    async (pattern, replacement, assumption) => {
      const world = createWorld();
      const intercept = async (request, deliver) => {
        const reply = await deliver(request);
        return { ...reply, body: reply.body.replace(pattern, replacement) };
      };
      const { passed, broken } = await trial(world, { intercept });
      expect([passed, broken]).toEqual([
        false,
        expect.arrayContaining([expect.stringContaining(assumption)]),
      ]);
      expect(world.cloud.resources()).toEqual([]);
    },
  );

  test('notices lists that lag for longer than the driver waits', async () => {
    const world = createWorld({ unknowns: { listLagMs: 40_000 } });
    expect((await trial(world)).broken).toContainEqual(expect.stringContaining('a built LAN is listed'));
    expect(world.cloud.resources()).toEqual([]);
  });

  test.each(['datacenters', 'ipblocks', 'servers', 'natgateways'])(
    'cleans up after a lost reply from POST %s',
    async (collection) => {
      const world = createWorld({
        unknowns: { newResourceVisible: 'when-done' },
        delays: { create: 90_000 },
      });
      world.cloud.inject({
        when: { method: 'POST', path: new RegExp(`/${collection}$`) },
        kind: 'lost-after',
      });
      expect((await trial(world)).broken).toEqual(['the remaining steps could be tried']);
      expect(world.cloud.resources()).toEqual([]);
    },
  );

  test('cleans up when it is interrupted while the server is being built', async () => {
    const world = createWorld();
    const interruption = new AbortController();
    const intercept = async (request, deliver) => {
      if (world.cloud.resources('server').length > 0) interruption.abort(new Error('interrupted'));
      return deliver(request);
    };
    expect((await trial(world, { intercept, signal: interruption.signal })).passed).toBe(false);
    expect(world.cloud.resources()).toEqual([]);
  });
});
