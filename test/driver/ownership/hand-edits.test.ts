/** The account is not ours alone: people rename, copy, reuse and restrict things. */
import { once } from 'node:events';
import { describe, expect, test } from 'vitest';
import { collectGarbage, Machine, RemovalError } from '../../../driver/index.ts';
import { wrongfulDeletions } from '../../helpers/judge.ts';
import { createWorld, endpoint } from '../../helpers/world.ts';

const withGateway = { privateLan: true, createNat: true };
const later = (world) => world.run(world.clock.sleep(2 * 3_600_000));
const reasonFor = (receipt, wanted) =>
  receipt.find(({ kind, action }) => kind === wanted && action === 'keep')?.reason;

async function oneMachine(options = {}) {
  const world = createWorld({ unknowns: { deleteIpBlockInUse: 'allowed' } });
  const made = await world.run(world.create('web1', options));
  world.cloud.settle();
  const datacenter = `/datacenters/${made.config.DatacenterId}`;
  return {
    ...made,
    world,
    user: world.cloud.outsider(),
    datacenter,
    server: `${datacenter}/servers/${made.config.ServerId}`,
  };
}

function gc(world, runtime, { configs = [], token = world.cloud.token } = {}) {
  const list = async () =>
    configs.map((config) => ({ name: config.MachineName, machine: Machine.fromConfig(config, runtime) }));
  return collectGarbage({ runtime, list } as never, { access: { token, endpoint }, delete: true });
}

/** A process to which the API gives this answer for the matching calls. */
const answering = (world, status: number, matches) =>
  world.process({
    intercept: async (request, send) =>
      matches(request)
        ? {
            status,
            headers: {},
            body: JSON.stringify({ httpStatus: status, messages: [{ errorCode: '1', message: 'No' }] }),
          }
        : send(request),
  });

describe('rm', () => {
  test('finds a machine on a private LAN from the first config after its datacenter was renamed', async () => {
    const { world, user, datacenter, before } = await oneMachine(withGateway);
    user.call('PATCH', datacenter, { name: 'renamed' });
    world.cloud.expireRequests();
    await world.run(world.remove(before));
    expect(world.cloud.resources()).toEqual([]);
  });

  test('finds a machine from the first config after its NIC was renamed', async () => {
    const { world, user, server, config, before } = await oneMachine({ privateLan: true });
    user.call('PATCH', `${server}/nics/${config.NicId}`, { name: 'eth0' });
    world.cloud.expireRequests();
    await world.run(world.remove(before));
    expect(world.cloud.resources()).toEqual([]);
  });

  test("leaves a later server of the machine's name that was given our volume", async () => {
    const { world, user, server, datacenter, config, before } = await oneMachine({ privateLan: true });
    user.delete(server);
    const { path } = user.create(`${datacenter}/servers`, { name: 'web1', cores: 1, ram: 1024 });
    user.call('POST', `${path}/volumes`, { id: config.VolumeId });
    world.cloud.expireRequests();
    const receipt = await world.run(world.remove(before));
    expect(reasonFor(receipt, 'server')).toMatch(/nothing proves/);
    expect(reasonFor(receipt, 'volume')).toMatch(/server web1 .* uses it/);
  });

  describe("after the gateway's maker has gone and someone has deleted the datacenter", () => {
    async function stranded() {
      const { world, user, datacenter, config } = await oneMachine(withGateway);
      const second = await world.run(world.create('web2', withGateway));
      await world.run(world.create('other', { ...withGateway, datacenterName: 'other' }));
      await world.run(world.remove(config));
      user.delete(datacenter);
      return { world, config: second.config };
    }

    test.each([
      ['its id', ({ built }) => Object.assign(built, { IPAddress: '10.0.0.2' })],
      [
        'its address, as release 0.2.0 did',
        (ledger) => {
          ledger.entries = ledger.entries.filter(({ kind }) => kind !== 'gatewayIpBlock');
        },
      ],
    ])("deletes the gateway's IP block, and no other, when the ledger records only %s", async (_, edit) => {
      const { world, config } = await stranded();
      edit(config.Ledger);
      await world.run(world.remove(config));
      const [gateway] = world.cloud.resources('natgateway');
      expect(world.cloud.resources('ipblock').map(({ properties }) => properties.ips)).toEqual([
        gateway.properties.publicIps,
      ]);
    });

    test('names that block in a dry run', async () => {
      const { world, config } = await stranded();
      const lines = await world.run(Machine.fromConfig(config, world.process()).remove({ dryRun: true }));
      expect(lines).toMatchObject([{ action: 'delete', kind: 'gatewayIpBlock' }]);
    });
  });

  test.each([
    ['the last machine deletes the gateway', 'first'],
    ['its maker has gone, and someone has deleted the gateway', 'by hand'],
  ])("deletes a gateway's IP block that a lagging list kept out of its label, when %s", async (_, how) => {
    const { world, user, datacenter, config } = await oneMachine(withGateway);
    const [{ key, value }] = world.cloud
      .resources('label')
      .map(({ properties }) => properties)
      .filter(({ key }) => key.startsWith('im1madeg'));
    const dropBlock = () =>
      user.call('PUT', `${datacenter}/labels/${key}`, { properties: { key, value: value.slice(0, -33) } });
    dropBlock();
    const second = await world.run(world.create('web2', withGateway));
    await world.run(world.remove(config));
    if (how === 'by hand') user.delete(`${datacenter}/natgateways/${config.NatId}`);
    // As when the maker was of an earlier release, which left the label as it was.
    else dropBlock();
    await world.run(world.remove(second.config));
    expect(world.cloud.resources()).toEqual([]);
  });

  test("deletes a gateway's IP block when no create got as far as its label, its maker has gone, and someone has deleted it", async () => {
    const world = createWorld();
    /** Resolves with the first config of a machine whose process dies once it has posted to this collection. */
    async function killedAfter(collection: string, name: string) {
      const life = new AbortController();
      async function intercept(request, send) {
        const reply = await send(request);
        if (request.method !== 'POST' || !new URL(request.url).pathname.endsWith(collection)) return reply;
        life.abort();
        return new Promise(() => {});
      }
      const machine = world.define(name, withGateway, world.process({ intercept }));
      await machine.check();
      const config = structuredClone(machine.config());
      await Promise.race([machine.create(), once(life.signal, 'abort')]);
      return config;
    }
    const maker = await world.run(killedAfter('/natgateways', 'web1'));
    const neighbour = await world.run(killedAfter('/servers', 'web2'));
    world.cloud.settle();
    await world.run(world.remove(maker));
    world.cloud.outsider().delete(world.cloud.resources('natgateway')[0].path);
    await world.run(world.remove(neighbour));
    expect(world.inventory()).toEqual([]);
  });

  test('is unfinished when it may not list IP blocks, and the reply to reserving one was lost', async () => {
    const world = createWorld({ unknowns: { requestList: 'times-out' } });
    world.cloud.inject({ when: { method: 'POST', path: '/ipblocks' }, kind: 'lost-after' });
    const restricted = answering(world, 403, ({ url }) => url.includes('/ipblocks?'));
    await expect(world.run(world.create('web1', {}, restricted))).rejects.toMatchObject({
      rolledBack: false,
    });
  });

  test.each(['', ' backup'])(
    "leaves a later volume that was named after ours (plus '%s')",
    async (suffix) => {
      const { world, user, server, before } = await oneMachine();
      await later(world);
      user.create(`${server}/volumes`, {
        name: world.cloud.resources('volume')[0].name + suffix,
        type: 'HDD',
        size: 1,
        licenceType: 'OTHER',
      });
      await world.run(world.remove(before));
      expect([world.cloud.resources('volume').length, wrongfulDeletions(world.cloud)]).toEqual([1, []]);
    },
  );

  test('keeps our address once a gateway in another datacenter has it', async () => {
    const { world, user, server, config } = await oneMachine();
    await later(world);
    user.delete(server);
    const elsewhere = user.create('/datacenters', { name: 'other', location: 'us/las' });
    user.create(`${elsewhere.path}/natgateways`, { name: 'egress', publicIps: [config.IPAddress] });
    expect(reasonFor(await world.run(world.remove(config)), 'ipBlock')).toBe('NAT gateway egress uses it');
  });

  test('keeps our gateway once someone has joined a LAN of theirs to it', async () => {
    const { world, user, datacenter, config } = await oneMachine(withGateway);
    const { id } = user.create(`${datacenter}/lans`, { name: 'theirs', public: false });
    user.call('PATCH', `${datacenter}/natgateways/${config.NatId}`, {
      lans: [{ id: 1 }, { id: Number(id) }],
    });
    expect(reasonFor(await world.run(world.remove(config)), 'natGateway')).toMatch(/someone has added/);
  });

  test('is unfinished, not done, while a busy datacenter keeps it from a billed gateway', async () => {
    const { world, datacenter, config } = await oneMachine(withGateway);
    world.cloud.delays['volume.create'] = 600_000;
    world.cloud
      .outsider({ instant: false })
      .create(`${datacenter}/volumes`, { name: 'big', type: 'HDD', size: 1, licenceType: 'OTHER' });
    await expect(world.run(world.remove(config))).rejects.toThrow(/NAT gateway .* must wait/);
    await later(world);
    await world.run(world.remove(config));
    expect(world.inventory()).toEqual(['datacenter docker-machine-data-center', 'volume big']);
  });

  test('does not take a server for gone when its maker has lost sight of the datacenter', async () => {
    const world = createWorld({ unknowns: { deleteIpBlockInUse: 'allowed' } });
    const { id } = world.cloud.as().create('/datacenters', { name: 'production', location: 'us/las' });
    const maker = world.cloud.accounts.addUser();
    const { config, runtime } = await world.run(
      world.create('web1', { token: maker.token, datacenterId: id }),
    );
    maker.administrator = false;
    await expect(world.run(world.remove(config, runtime))).rejects.toThrow(/still holds the address/);
    maker.administrator = true;
    await world.run(world.remove(config, runtime));
    expect(world.inventory()).toEqual(['datacenter production']);
  });

  test.each([
    ['the request log', /\/requests\?/, {}],
    ['load balancers', /loadbalancers/, {}],
    ['IP blocks', /\/ipblocks\?/, { privateLan: true }],
  ])('works for an account that may not read %s', async (_, path, options) => {
    const world = createWorld();
    const restricted = () => answering(world, 403, ({ url }) => path.test(url));
    const { before } = await world.run(world.create('web1', options, restricted()));
    await world.run(world.remove(before, restricted()));
    expect(world.cloud.resources()).toEqual([]);
  });

  test("works from the first config when the maker's password has been traded for a token", async () => {
    const world = createWorld();
    const maker = world.cloud.accounts.addUser({ administrator: false });
    const { before } = await world.run(
      world.create('web1', { token: '', username: maker.email, password: maker.password }),
    );
    maker.password = 'changed';
    await world.run(
      world.remove(
        before,
        world.process({ env: { IONOSCLOUD_TOKEN: world.cloud.accounts.issueToken(maker) } }),
      ),
    );
    expect(world.cloud.resources()).toEqual([]);
  });

  test('is unfinished while a LAN is there to read and absent to delete', async () => {
    const { world, config } = await oneMachine();
    let deletes = 0;
    const runtime = answering(
      world,
      404,
      ({ method, url }) => method === 'DELETE' && /lans\/1$/.test(url) && ++deletes,
    );
    await expect(world.run(world.remove(config, runtime))).rejects.toThrow(/answers 404, yet lists/);
    expect(deletes).toBe(3);
  });

  test('gives up on a gateway that accepts the removal of our LAN and ignores it', async () => {
    const { world, config } = await oneMachine(withGateway);
    const second = await world.run(
      world.create('web2', { privateLan: true, lanName: 'second', natId: config.NatId }),
    );
    const deaf = world.process({
      intercept: (request, send) => send(request.method === 'PATCH' ? { ...request, body: '{}' } : request),
    });
    await expect(world.run(world.remove(second.config, deaf))).rejects.toThrow(RemovalError);
    expect(world.cloud.calls.filter(({ method }) => method === 'PATCH').length).toBeLessThan(30);
  });

  test('of a machine that never passed its check needs no credential and makes no call', async () => {
    const world = createWorld();
    expect(await world.run(world.remove(world.define('web1', { token: 'wrong' }).config()))).toEqual([]);
    expect(world.cloud.calls).toEqual([]);
  });

  test.each([200, 3000, 30_000])(
    'on another computer, %i ms into a slow create, leaves no server running',
    async (afterMs) => {
      const world = createWorld({ delays: { default: 4000, 'lan.create': 20_000, 'server.create': 45_000 } });
      const machine = world.define('web1', { privateLan: true });
      await world.run(machine.check());
      const saved = machine.config();
      await world.run(
        Promise.all([
          machine.create().catch(() => {}),
          world.clock.sleep(afterMs).then(() => world.remove(saved)),
        ]),
      );
      world.cloud.settle();
      expect(world.cloud.resources()).toEqual([]);
    },
  );
});

test('machines whose clocks are a quarter of an hour fast still agree on one datacenter', async () => {
  const world = createWorld({ unknowns: { listLagMs: 2000, newResourceVisible: 'when-done' } });
  const clock = { now: () => world.clock.now() + 900_000, sleep: world.clock.sleep };
  const start = (index) =>
    world.clock.sleep(index * 400).then(() => world.create(`node${index}`, {}, world.process({ clock })));
  const made = await world.run(Promise.all([0, 1, 2, 3].map(start)));
  expect(new Set(made.map(({ config }) => config.DatacenterId)).size).toBe(1);
});

describe('gc leaves a running server alone', () => {
  test('when its create could not delete a spare address', async () => {
    const world = createWorld();
    const fault = world.cloud.inject({
      when: { method: 'DELETE', path: /ipblocks\/[^/]+$/ },
      kind: 'failed',
      times: Infinity,
    });
    const made = await world.run(Promise.all(['a', 'b', 'c'].map((name) => world.create(name, withGateway))));
    expect(fault.hits).toBeGreaterThan(0);
    fault.release();
    await later(world);
    await world.run(gc(world, made[0].runtime, { configs: made.map(({ config }) => config) }));
    expect(world.cloud.resources('server')).toHaveLength(3);
  });

  test('when its folder is missing and its NIC has been renamed', async () => {
    const { world, user, server, config, runtime } = await oneMachine();
    user.call('PATCH', `${server}/nics/${config.NicId}`, { name: 'eth0' });
    await later(world);
    expect(await world.run(gc(world, runtime))).toMatchObject({ orphans: [], unknown: [{ name: 'web1' }] });
  });

  test('when its folder is missing and the credential cannot see it', async () => {
    const { world, runtime } = await oneMachine();
    await later(world);
    await world.run(
      gc(world, runtime, { token: world.cloud.accounts.addUser({ administrator: false }).token }),
    );
    await later(world);
    await world.run(gc(world, runtime));
    expect(world.cloud.resources('server')).toHaveLength(1);
  });

  test('while a removal that has just begun is at work on it', async () => {
    const { world, config } = await oneMachine();
    await later(world);
    const [, report] = await world.run(
      Promise.all([world.remove(config), world.clock.sleep(2000).then(() => gc(world, world.process()))]),
    );
    expect(report).toMatchObject({ orphans: [], deferred: [{ name: 'web1' }] });
  });
});
