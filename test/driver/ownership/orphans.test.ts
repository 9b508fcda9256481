import { describe, expect, test } from 'vitest';
import { collectGarbage, type HostStore, Machine, recoverMachines } from '../../../driver/index.ts';
import { mortal } from '../../helpers/mortal.ts';
import { createWorld, endpoint, memoryLedgers } from '../../helpers/world.ts';

const twoHours = 2 * 3_600_000;

/** A computer whose store is in memory, so that it can run on virtual time. */
function computer(world) {
  const disk = memoryLedgers();
  const runtime = world.process({ ledgers: disk });
  const folders = new Map<string, unknown>();
  const open = (config) => Machine.fromConfig(config, runtime);
  const store = {
    path: '/store',
    runtime,
    list: async () =>
      [...folders].map(([name, config]) =>
        config ? { name, machine: open(config) } : { name, error: new Error('damaged') },
      ),
    has: async (name) => folders.has(name),
    add: async (machine) => void folders.set(machine.name, machine.config()),
  } as unknown as HostStore;
  const access = { token: world.cloud.token, endpoint };
  return {
    disk,
    folders,
    machine: (name) => open(folders.get(name)),
    async create(name, options = {}) {
      const { config } = await world.run(world.create(name, options, runtime));
      folders.set(name, config);
      return config;
    },
    async createNode(name) {
      const machine = Machine.define({ name, storePath: '/store', pool: 'p1', options: access }, runtime);
      await world.run(machine.create());
      return machine.owner;
    },
    gc: (options = {}) => world.run(collectGarbage(store, { access, ...options })),
    recover: (options = {}) => world.run(recoverMachines(store, { access, ...options })),
  };
}

const names = (findings) => findings.map(({ name }) => name).sort();
const later = (world) => world.run(world.clock.sleep(twoHours));

/** What `rm -f` leaves when the removal fails: a ledger that says so, and no folder. */
async function drop(world, here, name) {
  const outage = world.cloud.inject({ when: () => true, kind: 'refused', times: Infinity });
  await expect(world.run(here.machine(name).remove())).rejects.toThrow();
  outage.release();
  here.folders.delete(name);
}

describe('gc', () => {
  test('reports a machine dropped by rm -f, and deletes it only when told and when it is old enough', async () => {
    const world = createWorld();
    const here = computer(world);
    await here.create('dropped');
    await drop(world, here, 'dropped');
    const asItWas = world.inventory();

    expect(await here.gc({ delete: true })).toMatchObject({ orphans: [], deferred: [{ name: 'dropped' }] });
    await later(world);
    const [finding, ...others] = (await here.gc()).orphans;
    expect([finding.lines.map(({ action }) => action), others]).toEqual([Array(5).fill('delete'), []]);
    expect(world.inventory()).toEqual(asItWas);

    await here.gc({ delete: true });
    expect(world.cloud.resources()).toEqual([]);
    expect(here.disk.files.size).toBe(0);
  });

  test('takes on no more than its limit in one run', async () => {
    const world = createWorld();
    const here = computer(world);
    for (const name of ['a', 'b', 'c']) await here.create(name);
    for (const name of ['a', 'b', 'c']) await drop(world, here, name);
    await later(world);
    const { orphans, deferred } = await here.gc({ delete: true, limit: 2 });
    expect([orphans.length, deferred.length, world.cloud.resources('server').length]).toEqual([2, 1, 1]);
  });

  test('never deletes a machine that is stored, known only elsewhere, without a folder, or a look-alike', async () => {
    const world = createWorld();
    const here = computer(world);
    const { DatacenterId } = await here.create('stored');
    await here.create('damaged');
    here.folders.set('damaged', undefined);
    await here.create('folderless');
    here.folders.delete('folderless');
    await here.create('second-thoughts');
    const config = here.folders.get('second-thoughts');
    await drop(world, here, 'second-thoughts');
    here.folders.set('second-thoughts', config);
    await computer(world).create('ranchers');
    world.cloud
      .outsider()
      .create(`/datacenters/${DatacenterId}/servers`, { name: 'stored', cores: 1, ram: 1024 });
    await later(world);
    const asItWas = world.inventory();

    const report = await here.gc({ delete: true, minAgeMs: 0 });
    expect([report.orphans, names(report.unknown)]).toEqual([[], ['folderless', 'ranchers']]);
    expect(world.inventory()).toEqual(asItWas);

    const { owner } = report.unknown.find(({ name }) => name === 'ranchers');
    await here.gc({ delete: true, owners: [owner] });
    expect(world.inventory()).toEqual(asItWas.filter((line) => !line.endsWith('ranchers')));
    await expect(here.gc({ delete: true, owners: [here.machine('stored').owner] })).rejects.toThrow(
      /ionos-machine rm stored/,
    );
  });

  test.each([
    ['its server', /servers\/[^/]+$/],
    ['its volume', /volumes\/[^/]+$/],
  ])("finishes, from any computer, another host's removal that failed at %s", async (_, path) => {
    const world = createWorld();
    const rancher = computer(world);
    await rancher.create('node');
    const fault = world.cloud.inject({ when: { method: 'DELETE', path }, kind: 'failed', times: Infinity });
    await expect(world.run(rancher.machine('node').remove())).rejects.toThrow();
    fault.release();
    await later(world);
    await computer(world).gc({ delete: true });
    expect(world.cloud.resources()).toEqual([]);
  });

  test('finishes a rollback that was cut short, though the host still lists the machine', async () => {
    const world = createWorld();
    const here = computer(world);
    world.cloud.exhaustCapacity();
    const dying = mortal(world, {
      disk: here.disk,
      onCall: ({ request, deliver, die }) => (request.method === 'DELETE' ? die() : deliver()),
    });
    const machine = world.define('web1', {}, dying.runtime);
    await world.run(machine.check());
    here.folders.set('web1', machine.config());
    expect(await world.run(dying.attempt(machine.create()))).toBe('died');
    await later(world);
    expect((await here.gc({ delete: true })).orphans).toMatchObject([
      { reason: 'its rollback was not finished' },
    ]);
    expect(world.cloud.resources()).toEqual([]);
  });

  test.each([
    [{}, []],
    [{ keepDatacenters: true }, ['datacenter docker-machine-data-center']],
  ])('deletes a network once what kept it has gone (%o)', async (options, staying) => {
    const world = createWorld();
    const here = computer(world);
    const { DatacenterId } = await here.create('web1', { privateLan: true, createNat: true });
    const user = world.cloud.outsider();
    world.cloud.settle();
    const theirs = user.create(
      `/datacenters/${DatacenterId}/servers`,
      { name: 'theirs', cores: 1, ram: 1024 },
      { nics: [{ properties: { lan: 1 } }] },
    );
    await world.run(here.machine('web1').remove());
    await later(world);
    expect(await computer(world).gc({ delete: true })).toEqual({ orphans: [], deferred: [], unknown: [] });
    user.delete(theirs.path);
    await computer(world).gc({ delete: true, ...options });
    expect(world.inventory()).toEqual(staying);
  });
});

describe("gc with a host's list", () => {
  const [a, b, c] = ['prod-w-x7k2p', 'prod-w-m4d9s', 'prod-w-q8z5v'];

  /** Each of Rancher's machines is made from a store of its own. */
  async function underRancher(...machines) {
    const world = createWorld();
    const configs = [];
    for (const name of machines) configs.push(await computer(world).create(name));
    await later(world);
    const here = computer(world);
    const gc = (listed, { list = {}, ...options } = {}) => {
      const hostList = { prefix: 'prod-', names: listed, listedAt: world.clock.now(), ...list };
      return here.gc({ delete: true, minAgeMs: 0, hostList, ...options });
    };
    return { world, here, configs, gc, servers: () => names(world.cloud.resources('server')) };
  }

  test('removes all of what the list lacks, only when told, and nothing that it does not speak for', async () => {
    const { world, here, gc, servers, configs } = await underRancher(a, b, c, 'test-w-b6n3t');
    await here.create('prod-stored');
    await here.create('prod-folderless');
    here.folders.delete('prod-folderless');
    await computer(world).createNode('prod-abc123');
    await later(world);
    const asItWas = world.inventory();

    const report = await gc([a, b], { delete: false });
    expect([names(report.orphans), names(report.unknown)]).toEqual([
      [c],
      ['prod-abc123', 'prod-folderless', 'test-w-b6n3t'],
    ]);
    await expect(gc([a, b], { owners: [configs[0].OwnerId] })).rejects.toThrow("is on the host's list");
    await expect(gc([a, b], { list: { prefix: ' ' } })).rejects.toThrow('the prefix is empty');
    expect(servers()).toHaveLength(7);
    await gc([a, b]);
    expect(world.inventory()).toEqual(asItWas.filter((line) => !line.endsWith(c)));
  });

  test.each([
    ['is empty', [], 'only 0 of the 3'],
    ["is another Rancher's", ['prod-w-j2h6f', 'test-w-b6n3t'], 'only 0 of the 3'],
    ['lacks most machines', [a], 'only 1 of the 3'],
    ['has a typo', [a, b, 'prod-w-q85zv'], '"prod-w-q85zv" on the list may mean it'],
    ['ends within a name', [a, b, 'prod-w-q'], 'may mean it'],
    ['has a name with a domain', [a, b, `${c}.example.com`], 'may mean it'],
  ])('removes nothing when the list %s', async (_, listed, reason) => {
    const { gc, servers } = await underRancher(a, b, c);
    const { unknown } = await gc(listed);
    expect(unknown.at(-1)).toMatchObject({ name: c, reason: expect.stringContaining(reason) });
    expect(servers()).toHaveLength(3);
  });

  test('keeps a machine that is newer than the list, or is being made, whatever the minimum age', async () => {
    const { world, gc, servers } = await underRancher(a, b);
    const listedAt = world.clock.now();
    const making = world.create(c);
    await world.run(world.clock.sleep(20_000));
    expect((await gc([a, b])).orphans).toEqual([]);
    await world.run(making);
    await later(world);
    expect((await gc([a, b], { list: { listedAt } })).unknown).toMatchObject([
      { name: c, reason: expect.stringContaining('newer than the list') },
    ]);
    expect(servers()).toHaveLength(3);
  });

  test('knows a machine whose name Rancher rewrote, or whose server someone renamed', async () => {
    const long = `prod-${'w'.repeat(60)}-x7k2p`;
    const { world, gc, configs } = await underRancher(a, 'prod-eu-1-m4d9s', `${long.slice(0, 57)}-3fa91`, c);
    const { DatacenterId, ServerId } = configs[0];
    world.cloud
      .outsider()
      .call('PATCH', `/datacenters/${DatacenterId}/servers/${ServerId}`, { name: 'prod-db' });
    const report = await gc([a.toUpperCase(), 'prod-eu.1-m4d9s', long]);
    expect([names(report.orphans), report.unknown]).toEqual([[c], []]);
  });
});

describe('recover', () => {
  test('rebuilds a lost store, whose machines can then be listed, powered and removed', async () => {
    const world = createWorld();
    const lost = computer(world);
    const configs = [
      await lost.create('a', { additionalDisks: ['SSD:5'] }),
      await lost.create('b', { serverType: 'CUBE', lanName: 'inner', privateLan: true, createNat: true }),
    ];
    world.cloud.settle();
    world.cloud.outsider().create('/datacenters', { name: 'a', location: 'de/fra' });

    const here = computer(world);
    const { installation } = configs[0].Ledger;
    expect(names(await here.recover({ installation, dryRun: true }))).toEqual(['a', 'b']);
    expect(here.folders.size).toBe(0);
    await here.recover({ installation });
    expect(await here.recover()).toEqual([]);

    for (const { MachineName, OwnerId, IPAddress, ServerId, VolumeId, IpBlockId } of configs) {
      const machine = here.machine(MachineName);
      expect(machine.config()).toMatchObject({ OwnerId, IPAddress, ServerId, VolumeId, IpBlockId });
      await world.run(machine.power('stop'));
      expect(await world.run(Machine.states([machine]))).toEqual(['Stopped']);
      await world.run(machine.remove());
    }
    expect(world.inventory()).toEqual(['datacenter a']);
  });

  test('names the other installations, and takes the machines of one only when told', async () => {
    const world = createWorld();
    const here = computer(world);
    await here.create('ours');
    here.folders.delete('ours');
    const lost = (await computer(world).create('lost')).Ledger.installation;
    const living = (await computer(world).create('living')).Ledger.installation;
    expect(await here.recover()).toMatchObject([
      { name: 'ours', skipped: undefined, otherInstallation: undefined },
      { name: 'lost', skipped: expect.stringContaining(`--installation ${lost}`), otherInstallation: lost },
      { name: 'living', skipped: expect.stringContaining(`--installation ${living}`) },
    ]);
    expect([[...here.folders.keys()], here.disk.files.size]).toEqual([['ours'], 1]);

    for (const installation of ['', lost.slice(1)])
      await expect(here.recover({ installation })).rejects.toThrow(`choices: `);
    expect(names(await here.recover({ installation: lost }))).toEqual(['lost']);
    expect([...here.folders.keys()]).toEqual(['ours', 'lost']);
  });

  test('overwrites no machine of the same name', async () => {
    const world = createWorld();
    const { installation } = (await computer(world).create('web1')).Ledger;
    const here = computer(world);
    const ours = await here.create('web1');
    expect(await here.recover({ installation })).toMatchObject([
      { skipped: expect.stringMatching(/another machine of this name/) },
    ]);
    expect(here.folders.get('web1')).toEqual(ours);
  });
});

describe("a pool's node", () => {
  test('of a lost store is never made a single machine: recover and gc name the pool command', async () => {
    const world = createWorld();
    const owner = await computer(world).createNode('my-web-abc123');
    const here = computer(world);
    const advice = expect.stringMatching(/pool my-web; .*pool apply FILE --adopt/);
    for (const owners of [[], [owner]])
      expect(await here.recover({ owners })).toMatchObject([{ pool: 'my-web', skipped: advice }]);
    expect([here.folders.size, here.disk.files.size]).toEqual([0, 0]);
    expect((await here.gc({ delete: true })).unknown).toMatchObject([{ owner, reason: advice }]);
    await expect(here.gc({ delete: true, owners: [owner] })).rejects.toThrow(/pool node rm .*--no-drain/);
    await here.gc({ delete: true, owners: [owner], noDrain: true });
    expect(world.cloud.resources()).toEqual([]);
  });

  test('that has its ledger is refused by owner id, with the command to use', async () => {
    const world = createWorld();
    const here = computer(world);
    const owners = [await here.createNode('web-abc123')];
    expect(await here.recover()).toEqual([]);
    expect(await here.recover({ owners })).toMatchObject([
      { skipped: expect.stringContaining('pool status web') },
    ]);
    await expect(here.gc({ delete: true, owners })).rejects.toThrow(
      /pool node rm web-abc123 .* pool rm web /,
    );
  });

  test('whose name tells no pool is recovered, since nothing else could take it back', async () => {
    const world = createWorld();
    const owners = [await computer(world).createNode('renamed')];
    const here = computer(world);
    await here.recover({ owners });
    expect([...here.folders.keys()]).toEqual(['renamed']);
  });
});
