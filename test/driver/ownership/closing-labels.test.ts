import { describe, expect, test } from 'vitest';
import { Machine } from '../../../driver/index.ts';
import { leftovers, wrongfulDeletions } from '../../helpers/judge.ts';
import { mortal } from '../../helpers/mortal.ts';
import { createWorld } from '../../helpers/world.ts';
import { arrangements } from './arrangements.ts';

const deletesLan = ({ method, url }) => method === 'DELETE' && /lans\/\d+$/.test(url);
const closingKeys = ({ cloud }) =>
  cloud.resources('label').flatMap(({ id }) => (id.startsWith('im1close') ? [id] : []));

/** The datacenter is the user's, so it stays, and with it any label that is not withdrawn. */
async function machineOnItsOwnLan(unknowns = {}) {
  const world = createWorld({ unknowns });
  const options = await arrangements["a new LAN in the user's datacenter, found by name"](world);
  const { config } = await world.run(world.create('web1', options));
  async function crashBeforeDelete() {
    const remover = mortal(world, {
      onCall: ({ request, deliver, die }) => (deletesLan(request) ? die() : deliver()),
    });
    expect(await world.run(remover.attempt(Machine.fromConfig(config, remover.runtime).remove()))).toBe(
      'died',
    );
  }
  async function removeAll() {
    const startedAt = world.clock.now();
    await world.run(world.remove(config));
    expect(leftovers(world.cloud)).toEqual([]);
    expect(wrongfulDeletions(world.cloud)).toEqual([]);
    return world.clock.now() - startedAt;
  }
  return { world, config, crashBeforeDelete, removeAll };
}

test("a second removal leaves a stalled one's label, so that its late delete cannot hit a new LAN of that id", async () => {
  const { world, config } = await machineOnItsOwnLan({ deleteLanInUse: 'allowed' });
  const stalled = world.process({
    intercept: (request, send) =>
      world.clock.sleep(deletesLan(request) ? 110_000 : 0).then(() => send(request)),
  });
  const later = (ms, work) => world.clock.sleep(ms).then(work);
  const [, , newcomer] = await world.run(
    Promise.all([
      world.remove(config, stalled),
      later(20_000, () => world.remove(config)),
      later(40_000, () => world.create('web2', { datacenterName: 'production' })),
    ]),
  );
  world.cloud.settle();
  expect(world.cloud.resources('lan').map(({ id }) => id)).toContain(newcomer.config.LanId);
  expect(wrongfulDeletions(world.cloud)).toEqual([]);
  expect(closingKeys(world)).toEqual([]);
});

test('a removal that was paused while it last read the network looks again before it deletes', async () => {
  const { world, config } = await machineOnItsOwnLan({ deleteLanInUse: 'allowed' });
  const datacenter = `/datacenters/${config.DatacenterId}`;
  let wasPaused = false;
  const paused = world.process({
    async intercept(request, send) {
      const reply = await send(request);
      if (wasPaused || closingKeys(world).length === 0 || !request.url.includes(`/lans/${config.LanId}?`))
        return reply;
      wasPaused = true;
      await world.clock.sleep(180_000);
      const nics = [{ properties: { name: 'theirs', lan: Number(config.LanId) } }];
      world.cloud
        .outsider()
        .create(`${datacenter}/servers`, { name: 'theirs', cores: 1, ram: 1024 }, { nics });
      return reply;
    },
  });
  await world.run(world.remove(config, paused));
  expect(wasPaused).toBe(true);
  expect(world.cloud.resources('lan').map(({ id }) => id)).toContain(config.LanId);
});

test("a removal reads the network again after it has released a gateway's IP block", async () => {
  const world = createWorld({ unknowns: { deleteLanInUse: 'allowed' } });
  const { config } = await world.run(world.create('web1', { privateLan: true, createNat: true }));
  const nics = [{ properties: { name: 'theirs', lan: Number(config.LanId) } }];
  const remover = world.process({
    intercept(request, send) {
      if (request.method === 'DELETE' && request.url.includes('/ipblocks/')) {
        const server = { name: 'theirs', cores: 1, ram: 1024 };
        world.cloud.outsider().create(`/datacenters/${config.DatacenterId}/servers`, server, { nics });
      }
      return send(request);
    },
  });
  await world.run(world.remove(config, remover));
  expect(world.cloud.resources('lan')).toHaveLength(1);
  expect(world.cloud.resources('ipblock')).toEqual([]);
});

describe('the label of a removal that crashed', () => {
  test('is withdrawn by the next one after two minutes', async () => {
    const { world, crashBeforeDelete, removeAll } = await machineOnItsOwnLan();
    await crashBeforeDelete();
    expect(closingKeys(world)).toHaveLength(1);
    expect(await removeAll()).toBeLessThan(130_000);
  });

  test('is withdrawn at once when it is hours old', async () => {
    const { world, crashBeforeDelete, removeAll } = await machineOnItsOwnLan();
    await crashBeforeDelete();
    await world.run(world.clock.sleep(2 * 3_600_000));
    expect(await removeAll()).toBeLessThan(15_000);
  });

  test('makes room when the datacenter can take no more labels', async () => {
    const { crashBeforeDelete, removeAll } = await machineOnItsOwnLan({ labelLimit: 2 });
    await crashBeforeDelete();
    await removeAll();
  });

  test('is withdrawn when release 0.1.0 wrote it', async () => {
    const { world, config, removeAll } = await machineOnItsOwnLan();
    const key = `im1close${config.OwnerId}l${config.LanId}`;
    world.cloud.handle({
      method: 'POST',
      url: `/cloudapi/v6/datacenters/${config.DatacenterId}/labels`,
      headers: {
        authorization: `Bearer ${world.cloud.token}`,
        'user-agent': `ionos-machine/0.1.0 ${config.OwnerId}`,
      },
      body: JSON.stringify({ properties: { key, value: String(Math.floor(world.clock.now() / 1000)) } }),
    });
    expect(closingKeys(world)).toEqual([key]);
    await removeAll();
  });

  test('has the form that release 0.1.0 reads', async () => {
    const { world, config, crashBeforeDelete } = await machineOnItsOwnLan();
    await crashBeforeDelete();
    expect(closingKeys(world)).toEqual([expect.stringMatching(`^im1close[a-z0-9]{16}l${config.LanId}$`)]);
  });
});

test('a removal that follows a crashed one adds one label, however much is left to close', async () => {
  const world = createWorld();
  const { config } = await world.run(world.create('web1', { privateLan: true, createNat: true }));
  async function crashBeforeDelete() {
    const isDelete = ({ method, url }) => method === 'DELETE' && /natgateways\/[^/]+$/.test(url);
    const doomed = mortal(world, {
      onCall: ({ request, deliver, die }) => (isDelete(request) ? die() : deliver()),
    });
    expect(await world.run(doomed.attempt(world.remove(config, doomed.runtime)))).toBe('died');
    return closingKeys(world).length;
  }
  expect([await crashBeforeDelete(), await crashBeforeDelete()]).toEqual([3, 4]);
  await world.run(world.remove(config));
  expect([leftovers(world.cloud), wrongfulDeletions(world.cloud)]).toEqual([[], []]);
});

test('a network is closed although its datacenter has room for only one closing label', async () => {
  const world = createWorld({ unknowns: { labelLimit: 3 } });
  const { config } = await world.run(world.create('web1', { privateLan: true, createNat: true }));
  expect(world.cloud.resources('label')).toHaveLength(2);
  await world.run(world.remove(config));
  expect(leftovers(world.cloud)).toEqual([]);
  expect(wrongfulDeletions(world.cloud)).toEqual([]);
});

test.each([
  ['in one process', true, {}, 30],
  ['in separate processes, behind a gateway', false, { privateLan: true, createNat: true }, 80],
])('of machines that leave together %s, one closes the network', async (_, shared, options, callsEach) => {
  const world = createWorld();
  const runtime = world.process();
  const names = ['a', 'b', 'c', 'd', 'e', 'f'];
  const made = await world.run(Promise.all(names.map((name) => world.create(name, options, runtime))));
  const before = world.cloud.callCount;
  await world.run(Promise.all(made.map(({ config }) => world.remove(config, shared ? runtime : undefined))));
  expect(leftovers(world.cloud)).toEqual([]);
  const calls = world.cloud.calls.slice(before);
  expect(calls.filter(({ method, path }) => deletesLan({ method, url: path }))).toHaveLength(1);
  expect(calls.length / names.length).toBeLessThanOrEqual(callsEach);
});
