/** Clauses of the promises that no sweep or simulated schedule reaches. */
import { describe, expect, test } from 'vitest';
import { Machine } from '../../../driver/index.ts';
import { defects, leftovers, wrongfulDeletions } from '../../helpers/judge.ts';
import { mortal } from '../../helpers/mortal.ts';
import { createWorld } from '../../helpers/world.ts';

const disk = { name: 'pvc', type: 'HDD', size: 1, licenceType: 'OTHER' };
const withGateway = { privateLan: true, createNat: true };
const reasonToKeep = (receipt, kind: string) =>
  receipt.find((line) => line.action === 'keep' && line.kind === kind)?.reason;

async function oneMachine(options = {}) {
  const world = createWorld({ unknowns: { deleteLanInUse: 'allowed' } });
  const { config } = await world.run(world.create('web1', options));
  world.cloud.settle();
  return { world, config, user: world.cloud.outsider(), datacenter: `/datacenters/${config.DatacenterId}` };
}

test('a gateway that was once given by id outlives the machine that made it, with its address', async () => {
  const { world, config } = await oneMachine(withGateway);
  const given = { privateLan: true, datacenterId: config.DatacenterId, natId: config.NatId };
  const sibling = await world.run(world.create('web2', given));
  await world.run(world.remove(sibling.config));
  const receipt = await world.run(world.remove(config));
  expect(world.cloud.resources('natgateway').map(({ id }) => id)).toEqual([config.NatId]);
  expect(world.cloud.resources('ipblock')).toHaveLength(1);
  expect(reasonToKeep(receipt, 'natGateway')).toBe('it bears a keep label');
});

describe('nothing goes by cascade', () => {
  test('a LAN on a cross connect stays', async () => {
    const { world, config, user, datacenter } = await oneMachine(withGateway);
    const { id } = user.create('/pccs', { name: 'backbone' });
    user.call('PATCH', `${datacenter}/lans/${config.LanId}`, { pcc: id });
    const receipt = await world.run(world.remove(config));
    expect(world.inventory()).toContain('lan docker-machine-lan');
    expect(reasonToKeep(receipt, 'lan')).toBe(`cross connect ${id} is on it`);
  });

  test('a datacenter that holds only a security group stays', async () => {
    const { world, config, user, datacenter } = await oneMachine();
    user.create(`${datacenter}/securitygroups`, { name: 'theirs' });
    await world.run(world.remove(config));
    expect(world.inventory()).toEqual(['datacenter docker-machine-data-center', 'security-group theirs']);
  });
});

describe('a leaver and a joiner always see each other', () => {
  const stalling = (world, ms: number, method: string, path: RegExp) =>
    world.process({
      intercept: (request, send) =>
        world.clock
          .sleep(request.method === method && path.test(request.url) ? ms : 0)
          .then(() => send(request)),
    });

  test('the leaver looks again after its label, also when it had to wait before', async () => {
    const { world, config, datacenter } = await oneMachine();
    world.cloud.delays['volume.create'] = 40_000;
    world.cloud.outsider({ instant: false }).create(`${datacenter}/volumes`, disk);
    const leaver = stalling(world, 300_000, 'POST', /datacenters\/[^/]+\/labels$/);
    const joining = world.clock.sleep(120_000).then(() => world.create('web2'));
    const [, joined] = await world.run(Promise.all([world.remove(config, leaver), joining]));
    expect(defects(world.cloud, joined.config)).toEqual([]);
  });

  test('the joiner looks for the label after its server, and gets out of the way of a late delete', async () => {
    const { world, config } = await oneMachine();
    const joining = world.create('web2', {}, stalling(world, 60_000, 'POST', /servers$/));
    const leaving = world.remove(config, stalling(world, 600_000, 'DELETE', /lans\/1$/));
    const [joined] = await world.run(Promise.all([joining, leaving]));
    expect(defects(world.cloud, joined.config)).toEqual([]);
  });
});

test('the first config finds a server that is still being built, and that only the request log shows', async () => {
  const world = createWorld({ unknowns: { newResourceVisible: 'when-done' } });
  const { id } = world.cloud.outsider().create('/datacenters', { name: 'production', location: 'us/las' });
  const creator = mortal(world, {
    onCall: ({ request, deliver, die }) =>
      request.method === 'POST' && /servers$/.test(request.url) ? deliver().then(die) : deliver(),
  });
  const machine = world.define('web1', { datacenterId: id }, creator.runtime);
  await world.run(machine.check());
  const saved = machine.config();
  expect(await world.run(creator.attempt(machine.create()))).toBe('died');
  await world.run(world.remove(saved));
  expect(leftovers(world.cloud)).toEqual([]);
});

test('stops and starts, each from the stored config, leave every machine its identity and options', async () => {
  const { world, config: first } = await oneMachine({ keepDatacenter: true, additionalDisks: ['HDD:5'] });
  const { config: second } = await world.run(world.create('web2', { serverType: 'CUBE', sshUser: 'admin' }));
  let stored = [first, second];
  for (const change of ['stop', 'start', 'stop', 'start'] as const) {
    const machines = stored.map((config) => Machine.fromConfig(config, world.process()));
    await world.run(Promise.all(machines.map((machine) => machine.power(change))));
    stored = machines.map((machine) => JSON.parse(JSON.stringify(machine.config())));
  }
  expect(stored).toEqual([first, second]);
});

describe('doubt costs an empty datacenter or LAN at most', () => {
  test('a gateway that the API fails to delete fails the removal', async () => {
    const { world, config } = await oneMachine(withGateway);
    world.cloud.inject({
      when: { method: 'DELETE', path: /natgateways\/[^/]+$/ },
      kind: 'failed',
      times: Infinity,
    });
    await expect(world.run(world.remove(config))).rejects.toMatchObject({ name: 'RemovalError' });
  });

  test('a datacenter whose volumes the API does not list stays', async () => {
    const { world, config, user, datacenter } = await oneMachine();
    user.create(`${datacenter}/volumes`, disk);
    world.cloud.expireRequests();
    const terse = world.process({
      async intercept(request, send) {
        const reply = await send(request);
        if (!request.url.includes(`${datacenter}?`)) return reply;
        const document = JSON.parse(reply.body);
        delete document.entities?.volumes?.items;
        return { ...reply, body: JSON.stringify(document) };
      },
    });
    await world.run(world.remove(config, terse));
    expect(world.inventory()).toEqual(['datacenter docker-machine-data-center', 'volume pvc']);
    expect(wrongfulDeletions(world.cloud)).toEqual([]);
  });
});
