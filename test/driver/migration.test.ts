import { readdirSync, readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { Machine } from '../../driver/index.ts';
import { optionTable } from '../../driver/options/table.ts';
import { optionsOf, parseConfig } from '../../driver/store/config.ts';
import { createStage, type Stage } from '../helpers/features.ts';
import { createWorld, endpoint, publicKey } from '../helpers/world.ts';

const fixture = (path) => JSON.parse(readFileSync(`fixtures/${path}.json`, 'utf8'));
const goConfig = (version) => fixture(`go-driver/config-${version}`);
const latest = '7.1.0-rc.1';
const versions = readdirSync('fixtures/go-driver').flatMap(
  (file) => /^config-(.*)\.json$/.exec(file)?.[1] ?? [],
);
const nat = { privateLan: true, createNat: true };
const hour = 3_600_000;
const emptyDisk = (name) => ({ name, size: 10, type: 'HDD', licenceType: 'OTHER' });

/** What Go's JSON decoder and encoder leave of a config: the version's own keys, with zero values for missing ones. */
function resave(config, version = latest) {
  const zero = (value) => ({ string: '', number: 0, boolean: false })[typeof value] ?? null;
  return Object.fromEntries(
    Object.entries(goConfig(version)).map(([key, value]) => [key, config[key] ?? zero(value)]),
  );
}

/** Leaves in the cloud and in the config what that version's Create does. `joins` is a machine whose network it uses. */
function goMachine(
  stage: Stage,
  version,
  { name = 'web1', gateway = false, joins = undefined, disks = 0 } = {},
) {
  const user = stage.cloud.as();
  const named = (usual) => ('DatacenterName' in goConfig(version) ? usual : name);
  const DatacenterId =
    joins?.DatacenterId ??
    user.create('/datacenters', { name: named('docker-machine-data-center'), location: 'us/las' }).id;
  const path = `/datacenters/${DatacenterId}`;
  const LanId =
    joins?.LanId ?? user.create(`${path}/lans`, { name: named('docker-machine-lan'), public: !gateway }).id;
  const block = joins?.NatId ? undefined : user.create('/ipblocks', { location: 'us/las', size: 1 });
  const ips = block?.properties.ips;
  const server = user.create(
    `${path}/servers`,
    { name, cores: 2, ram: 2048 },
    {
      volumes: [
        { properties: { name, size: 50, imageAlias: 'ubuntu:latest', sshKeys: [publicKey] } },
        ...Array.from({ length: disks }, (_, index) => ({
          properties: emptyDisk(`${name}-vol-${index + 1}`),
        })),
      ],
      nics: [{ properties: { name, lan: Number(LanId), ips: gateway || !ips ? undefined : ips } }],
    },
  );
  const made =
    gateway &&
    user.create(`${path}/natgateways`, {
      name: 'docker-machine-nat',
      publicIps: ips,
      lans: [{ id: Number(LanId) }],
    });
  const facts = {
    MachineName: name,
    IPAddress: ips?.[0] ?? joins.IPAddress,
    DatacenterId,
    LanId,
    NatId: made ? made.id : (joins?.NatId ?? ''),
    ServerId: server.id,
    VolumeId: server.entities.volumes.items[0].id,
    NicId: server.entities.nics.items[0].id,
    IpBlockId: block?.id ?? '',
    CreateNat: gateway,
    DCExists: Boolean(joins),
    LanExists: Boolean(joins),
    NatExists: Boolean(joins?.NatId),
  };
  return resave({ ...goConfig(version), ...facts }, version);
}

const kinds = (stage: Stage) => stage.inventory().map((line) => line.split(' ')[0]);
const remove = (stage: Stage, config) => stage.run(stage.remove(config));
const kept = (receipt) =>
  receipt
    .filter(({ action }) => action === 'keep')
    .map(({ kind }) => kind)
    .sort();

describe("a Go driver's machine", () => {
  test('has a verified ledger that says created of exactly what its removal deletes', async () => {
    const stage = createStage();
    const first = goMachine(stage, latest, { gateway: true });
    const second = goMachine(stage, latest, { name: 'web2', joins: first });
    for (const config of [second, first]) {
      const { entries } = await stage.run(Machine.fromConfig(config, stage.process()).verifiedLedger());
      const created = entries.filter(({ origin }) => origin === 'created').map(({ id }) => id);
      const deleted = (await remove(stage, config)).filter(({ action }) => action === 'delete');
      expect(created.sort()).toEqual(deleted.map(({ id }) => id).sort());
    }
    expect(stage.cloud.resources()).toEqual([]);
  });

  test.each([
    ...versions.map((version) => [version, false]),
    ...versions.filter((version) => 'CreateNat' in goConfig(version)).map((version) => [version, true]),
  ])('of %s (gateway: %s) is listed, powered and removed', async (version, gateway) => {
    const stage = createStage();
    const config = goMachine(stage, version, { gateway });
    const hosts = new Set();
    const runtime = stage.process({
      intercept(request, deliver) {
        hosts.add(new URL(request.url).host);
        return deliver(request);
      },
    });
    const machine = Machine.fromConfig(config, runtime);
    await stage.run(machine.power('stop'));
    expect(await stage.run(machine.state())).toBe('Stopped');
    await stage.run(machine.power('start'));
    expect(await stage.run(Machine.states([machine]))).toEqual(['Running']);
    expect(machine.config(), 'the Go driver finds its keys unchanged').toMatchObject(config);
    await stage.run(machine.remove());
    expect(stage.cloud.resources()).toEqual([]);
    expect(await remove(stage, config)).toEqual([]);
    expect([...hosts]).toEqual([new URL(endpoint).host]);
  });

  test('leaves the network that it made to the machine that shares it', async () => {
    const stage = createStage();
    const first = goMachine(stage, latest, { gateway: true });
    const second = goMachine(stage, latest, { name: 'web2', joins: first });
    expect(kept(await remove(stage, first))).toEqual(['datacenter', 'gatewayIpBlock', 'lan', 'natGateway']);
    expect(await stage.run(Machine.fromConfig(second, stage.process()).state())).toBe('Running');
    // Its config cannot tell found by name from given by id.
    expect(kept(await remove(stage, second))).toEqual(['datacenter', 'lan', 'natGateway']);
    expect(kinds(stage)).toEqual(['datacenter', 'ipblock', 'lan', 'natgateway']);
  });

  test("spares a volume that was attached later, and that volume's datacenter", async () => {
    const stage = createStage();
    const config = goMachine(stage, latest);
    const server = `/datacenters/${config.DatacenterId}/servers/${config.ServerId}`;
    stage.cloud.as().create(`${server}/volumes`, { name: 'pvc-1', size: 5, licenceType: 'OTHER' });
    await remove(stage, config);
    expect(stage.inventory()).toEqual(['datacenter docker-machine-data-center', 'volume pvc-1']);
  });

  test.each([
    ['another user made them', (stage) => stage.person, 0],
    ['they are much older than the server', (stage) => stage.cloud.as(), 2 * hour],
  ])('keeps the datacenter and LAN that its config claims when %s', async (_, maker, age) => {
    const stage = createStage();
    const { id, path } = maker(stage).create('/datacenters', { name: 'theirs', location: 'us/las' });
    const joins = { DatacenterId: id, LanId: maker(stage).create(`${path}/lans`, { public: true }).id };
    await stage.run(stage.clock.sleep(age));
    await remove(stage, { ...goMachine(stage, latest, { joins }), DCExists: false, LanExists: false });
    expect(kinds(stage)).toEqual(['datacenter', 'lan']);
  });

  test('keeps a later LAN that has the id of the one it made', async () => {
    const stage = createStage();
    const config = goMachine(stage, latest);
    const [user, path] = [stage.cloud.as(), `/datacenters/${config.DatacenterId}`];
    await stage.run(stage.clock.sleep(60_000));
    user.delete(`${path}/servers/${config.ServerId}/nics/${config.NicId}`);
    user.delete(`${path}/lans/1`);
    expect(user.create(`${path}/lans`, { name: 'later' }).id).toBe('1');
    await remove(stage, config);
    expect(stage.inventory()).toEqual(['datacenter docker-machine-data-center', 'lan later']);
  });

  test('keeps a gateway that 6.x borrowed, though 7.x has since saved NatExists as false', async () => {
    const stage = createStage();
    const config = resave({
      ...goMachine(stage, '6.1.4', { gateway: true }),
      CreateNat: false,
      IpBlockId: '',
      Endpoint: endpoint,
    });
    expect(config.NatExists).toBe(false);
    await remove(stage, config);
    expect(kinds(stage)).toEqual(['datacenter', 'ipblock', 'lan', 'natgateway']);
  });

  test('whose create died before it had a server loses nothing', async () => {
    const stage = createStage();
    const other = goMachine(stage, latest, { name: 'other' });
    const before = stage.inventory();
    await remove(stage, {
      ...other,
      MachineName: 'web1',
      ServerId: '',
      VolumeId: '',
      NicId: '',
      IpBlockId: '',
    });
    expect(stage.inventory()).toEqual(before);
  });
});

describe('a machine of the Go driver after 7.1.0-rc.1', () => {
  const withDisks = (stage: Stage, more = {}) => ({
    ...goMachine(stage, latest, { disks: 2, ...more }),
    AdditionalDisks: [
      { Type: 'HDD', Size: 10 },
      { Type: 'HDD', Size: 10 },
    ],
    AdditionalLansIds: [5, 7],
    AdditionalNicsDhcp: { 5: false },
  });
  const volumes = (stage: Stage) => stage.inventory().filter((line) => line.startsWith('volume'));

  test('has its disks read, in whatever order a tool has saved their keys', () => {
    const config = parseConfig({
      AdditionalDisks: [
        { Type: 'HDD', Size: 10 },
        { Size: 20, Type: 'SSD Premium' },
      ],
    });
    expect(optionsOf(config).additionalDisks).toEqual(['HDD:10', 'SSD Premium:20']);
  });

  test.each(['is there', 'was deleted by hand'])(
    'goes with its further disks when its server %s',
    async (server) => {
      const stage = createStage();
      const config = withDisks(stage);
      expect(await stage.run(Machine.fromConfig(config, stage.process()).state())).toBe('Running');
      if (server !== 'is there')
        stage.cloud.as().delete(`/datacenters/${config.DatacenterId}/servers/${config.ServerId}`);
      await remove(stage, config);
      expect(stage.cloud.resources()).toEqual([]);
    },
  );

  test.each([
    ['its config does not list', 'web1-vol-3', (stage) => stage.cloud.as(), 0],
    ['another user made', 'web1-vol-2', (stage) => stage.person, 0],
    ['was made later', 'web1-vol-2', (stage) => stage.cloud.as(), hour],
  ])('spares a disk of such a name that %s', async (_, name, maker, laterMs) => {
    const stage = createStage();
    const config = withDisks(stage, { disks: 1 });
    await stage.run(stage.clock.sleep(laterMs));
    maker(stage).create(
      `/datacenters/${config.DatacenterId}/servers/${config.ServerId}/volumes`,
      emptyDisk(name),
    );
    await remove(stage, config);
    expect(volumes(stage)).toEqual([`volume ${name}`]);
  });

  test('spares the disk that an earlier machine of its name has just left', async () => {
    const stage = createStage();
    const joins = goMachine(stage, latest, { name: 'other' });
    const left = stage.cloud
      .as()
      .create(`/datacenters/${joins.DatacenterId}/volumes`, emptyDisk('web1-vol-1'));
    await remove(stage, withDisks(stage, { joins }));
    expect(stage.cloud.resources('volume').map(({ id }) => id)).toEqual([joins.VolumeId, left.id]);
  });
});

describe('a key in a form that we do not know', () => {
  const ids = ['DatacenterId', 'LanId', 'NatId', 'ServerId', 'VolumeId', 'IpBlockId'];
  const account = ['Endpoint', 'Token', 'Username', 'Password', 'ContractNumber'];
  const needed = ['MachineName', 'StorePath', 'KeepDatacenter', ...ids, ...account];
  const claims = ['DCExists', 'LanExists'];

  test.each([[{ new: [1] }], [[{ new: 1 }]], [1.5], ['text']])('stops no removal, as %j', async (value) => {
    const stage = createStage();
    const config = goMachine(stage, latest);
    const keys = [
      ...Object.keys(config),
      ...optionTable.map(({ configKey }) => configKey),
      'IPv6Address',
      'Later',
    ];
    for (const key of keys) if (![...needed, ...claims].includes(key)) config[key] = value;
    expect(await stage.run(Machine.fromConfig(config, stage.process()).state())).toBe('Running');
    await remove(stage, config);
    expect(stage.cloud.resources()).toEqual([]);
  });

  test.each(needed)('is an error for %s, where a guess could do harm', (key) => {
    expect(() => Machine.fromConfig({ ...goConfig(latest), [key]: { new: 1 } })).toThrow(
      `damaged: ${key} has`,
    );
  });
});

describe('our machine', () => {
  test.each([[{}], [nat]])(
    'with %j shows the Go driver its own parts, and nothing shared to delete',
    async (options) => {
      const stage = createStage();
      const { before, config } = await stage.run(stage.create('web1', options));
      const only = (kind) => stage.cloud.resources(kind)[0].id;
      for (const saved of [before, config])
        expect(saved).toMatchObject({
          DCExists: true,
          LanExists: true,
          NatExists: true,
          Endpoint: endpoint,
          URL: endpoint,
        });
      expect(config).toMatchObject({
        DatacenterId: only('datacenter'),
        ServerId: only('server'),
        VolumeId: only('volume'),
        NicId: only('nic'),
        IpBlockId: options === nat ? '' : only('ipblock'),
      });
    },
  );

  test.each(versions)('stores each key in the type that %s decodes', async (version) => {
    const stage = createStage();
    const { config } = await stage.run(stage.create('web1', { ...nat, natLansToGateways: '1=10.0.0.9' }));
    for (const [key, value] of Object.entries(goConfig(version))) {
      if (key in config) expect(typeof config[key], key).toBe(typeof value);
    }
    expect(config.NatLansToGateways).toEqual({ 1: ['10.0.0.9'] });
    // Later ones decode numbers and a map.
    expect(config.AdditionalLansIds).toEqual([]);
    expect(config).not.toHaveProperty('AdditionalNicsDhcp');
  });

  test.each(['6.1.4', latest])(
    'is removed whole after %s has saved its config without our keys',
    async (version) => {
      const stage = createStage();
      const { config } = await stage.run(stage.create('web1', { ...nat, additionalDisks: ['SSD:10'] }));
      const saved = resave(config, version);
      expect(saved).not.toHaveProperty('OwnerId');
      await remove(stage, saved);
      expect(stage.cloud.resources()).toEqual([]);
    },
  );

  test('is finished from such a config when its server has been deleted by hand', async () => {
    const stage = createStage();
    const { config } = await stage.run(stage.create('web1', { additionalDisks: ['SSD:10'] }));
    stage.cloud.as().delete(`/datacenters/${config.DatacenterId}/servers/${config.ServerId}`);
    await remove(stage, resave(config));
    expect(stage.cloud.resources()).toEqual([]);
  });

  test.each(['keepDatacenter', 'datacenterId'])(
    'still spares the datacenter after such a save, with %s',
    async (option) => {
      const stage = createStage();
      const first = await stage.run(stage.create('web1'));
      const value = option === 'datacenterId' ? first.config.DatacenterId : true;
      const { config } = await stage.run(stage.create('web2', { [option]: value }));
      await remove(stage, first.config);
      await remove(stage, resave(config));
      expect(kinds(stage)).toEqual(['datacenter']);
    },
  );

  test("joins a Go driver's network, and leaves it standing", async () => {
    const stage = createStage();
    const theirs = goMachine(stage, latest, { gateway: true });
    const before = stage.inventory();
    const { config } = await stage.run(stage.create('web2', nat));
    expect(config).toMatchObject({
      DatacenterId: theirs.DatacenterId,
      LanId: theirs.LanId,
      NatId: theirs.NatId,
    });
    await remove(stage, config);
    expect(stage.inventory()).toEqual(before);
  });
});

describe('format 1', () => {
  test.each(['config', 'ledger'])('opens and removes from its frozen %s', async (source) => {
    const stage = createWorld({ state: fixture('config/sandbox-1') });
    await stage.run(stage.clock.sleep(hour));
    stage.cloud.expireRequests();
    const runtime = stage.process();
    const [config, ledger] = [fixture('config/config-1'), fixture('config/ledger-1')];
    if (source === 'ledger') await runtime.ledgers.save(ledger);
    // With the ledger on disk, the config's copy is made the older of the two.
    const stale = { ...config, Ledger: { ...config.Ledger, revision: 0, entries: [] } };
    const machine = Machine.fromConfig(source === 'ledger' ? stale : config, runtime);
    expect(await machine.ledger()).toEqual(ledger);
    expect(await stage.run(machine.state())).toBe('Running');
    await stage.run(machine.remove());
    expect(stage.cloud.resources()).toEqual([]);
  });

  test('a later format is refused, not misread', () => {
    expect(() => Machine.fromConfig({ ...fixture('config/config-1'), ConfigFormat: 2 })).toThrow('upgrade');
  });
});
