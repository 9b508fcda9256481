import { expect, test } from 'vitest';
import { DISK, START, serverBody, setUp } from './setup.ts';

test('each queued request takes effect at its own time, however late the cloud is looked at', () => {
  const { cloud, clock, call, get, dc, addServer, progress } = setUp({
    delays: { 'lan.create': 6000, create: 45_000 },
  });
  call('POST', `${dc}/lans`, { properties: { public: true } });
  const server = addServer({ lan: 2 });
  expect(server.json.properties).toMatchObject({ vmState: null, bootVolume: null });
  expect(progress(server).status).toBe('QUEUED');
  expect(get(dc).metadata).toMatchObject({ state: 'BUSY', createdDate: '2027-01-15T10:00:00Z' });
  clock.time += 100_000;
  expect(cloud.resources('server')[0].builtAt).toBe(START + 51_000);
  expect(get(dc).metadata.state).toBe('AVAILABLE');
});

test('each level of depth opens one more level of a list', () => {
  const { get, dc, addServer } = setUp();
  addServer();
  const [bare, one, two, three] = [0, 1, 2, 3].map((depth) => get(`${dc}/lans?depth=${depth}`).items[0]);
  expect(Object.keys(bare)).toEqual(['id', 'type', 'href']);
  expect([one.properties.public, one.entities.nics.items]).toEqual([true, undefined]);
  expect(Object.keys(two.entities.nics.items[0])).toEqual(['id', 'type', 'href']);
  expect(three.entities.nics.items[0].properties.lan).toBe(1);
});

test('IP blocks come 100 to a page, and maxResults cuts before a filter where limit cuts after', () => {
  const { owner, get } = setUp();
  for (let n = 0; n <= 100; n++)
    owner.create('/ipblocks', { name: `Block${n}`, location: 'us/las', size: 1 });
  const first = get('/ipblocks');
  const second = get(first._links.next.split('/v6')[1]);
  expect([first.items.length, second.items.length, second._links.next]).toEqual([100, 1, undefined]);
  expect(get('/ipblocks?filter.name=block100&filter.name=k99&limit=5').items).toHaveLength(2);
  expect(get('/ipblocks?filter.name=block100&maxResults=5').items).toHaveLength(0);
});

test('a deleted server leaves its volumes, unless deleteVolumes takes even a foreign one', () => {
  const { cloud, call, dc, addServer } = setUp();
  const [first, second] = [addServer(), addServer()];
  cloud.settle();
  const foreign = cloud.outsider().create(`${dc}/volumes`, { size: 1, licenceType: 'OTHER' });
  cloud.outsider().call('POST', `${second.path}/volumes`, { id: foreign.id });
  call('DELETE', first.path);
  call('DELETE', `${second.path}?deleteVolumes=true`);
  cloud.settle();
  expect(cloud.resources('volume')).toMatchObject([{ name: 'boot', properties: { bootServer: null } }]);
  expect(cloud.history.find(({ id }) => id === foreign.id)).toMatchObject({
    made: { user: 'outsider@example.com' },
    deleted: { userAgent: 'tester', cause: 'cascade', cascadeFrom: second.json.id },
  });
});

test('deleting a datacenter destroys its contents, and a create queued behind that fails', () => {
  const { cloud, owner, call, dc, addServer, progress, kinds } = setUp();
  owner.create('/ipblocks', { location: 'us/las', size: 1 });
  addServer();
  call('DELETE', dc);
  const late = addServer();
  cloud.settle();
  expect([progress(late).status, kinds()]).toEqual(['FAILED', ['ipblock']]);
});

test('a server queued behind the deletion of its LAN lands on a new private one', () => {
  const { cloud, call, dc, addServer } = setUp();
  call('DELETE', `${dc}/lans/1`);
  addServer();
  cloud.settle();
  expect(cloud.resources('lan')).toMatchObject([
    { id: '1', made: { implicit: true }, properties: { public: false } },
  ]);
});

test('stop releases an unreserved address and keeps a reserved one', () => {
  const { cloud, owner, addServer } = setUp();
  const { ips } = owner.create('/ipblocks', { location: 'us/las', size: 1 }).properties;
  const servers = [addServer(), addServer({ ips })];
  const after = (action) => {
    cloud.settle();
    for (const { path } of servers) owner.call('POST', `${path}/${action}`);
    return cloud.guests().map(({ addresses }) => addresses);
  };
  const [[before]] = after('reboot');
  expect(after('stop')).toEqual([[], ips]);
  const [[again], kept] = after('start');
  expect([again.startsWith('127.'), again === before, kept]).toEqual([true, false, ips]);
});

test('a public address must be reserved in the location, and free', () => {
  const { owner, addServer } = setUp();
  const reserve = (location) => owner.create('/ipblocks', { location, size: 1 }).properties.ips;
  expect(addServer({ ips: reserve('de/txl') }).message).toMatch(/not reserved/);
  const ips = reserve('us/las');
  expect(addServer({ ips }).status).toBe(202);
  expect(addServer({ ips }).message).toMatch(/already in use/);
});

test('with a single address, everyone has 127.0.0.1 and nobody conflicts', () => {
  const { cloud, owner, addServer } = setUp({ addresses: 'single' });
  const { ips } = owner.create('/ipblocks', { location: 'us/las', size: 1 }).properties;
  for (const nic of [{ ips }, { ips }, { lan: 2 }]) addServer(nic);
  cloud.settle();
  expect(cloud.guests().flatMap(({ addresses }) => addresses)).toEqual(Array(3).fill('127.0.0.1'));
});

test('a NIC on a private IPv6 LAN gets addresses of that LAN, and DHCP can change one', () => {
  const { cloud, owner, dc, addServer } = setUp();
  const lan = owner.create(`${dc}/lans`, { ipv6CidrBlock: 'AUTO' }).properties;
  addServer({ lan: 2 });
  const [{ id, properties }] = cloud.resources('nic');
  expect(properties.ips).toEqual([lan.ipv4CidrBlock.replace('0/23', '11')]);
  expect(properties.ipv6Ips[0]).toContain(lan.ipv6CidrBlock.replace('::/64', ':'));
  cloud.changeAddress(id);
  expect(cloud.resources('nic')[0].properties.ips).toEqual([lan.ipv4CidrBlock.replace('0/23', '12')]);
});

test('a CUBE suspends instead of stopping, and takes its disk with it', () => {
  const { cloud, call, get, addCube, kinds } = setUp();
  const cube = addCube();
  expect(call('POST', `${cube.path}/stop`).status).toBe(422);
  call('POST', `${cube.path}/suspend`);
  cloud.settle();
  expect(get(cube.path).properties).toMatchObject({ vmState: 'SUSPENDED', ram: 2048 });
  call('DELETE', cube.path);
  cloud.settle();
  expect(kinds()).toEqual(['datacenter', 'lan']);
});

test('a NAT gateway holds its LANs and its address, though ipConsumers does not show it', () => {
  const { owner, call, get, dc } = setUp();
  const block = owner.create('/ipblocks', { location: 'us/las', size: 1 });
  const [publicIp] = block.properties.ips;
  owner.create(`${dc}/lans`, {});
  const rule = { name: 'out', sourceSubnet: '10.0.0.0/24', publicIp };
  const gateway = owner.create(
    `${dc}/natgateways`,
    { name: 'marked', publicIps: [publicIp] },
    { rules: [{ properties: rule }] },
  );
  owner.call('PATCH', gateway.path, { name: 'nat', lans: [{ id: 2 }] });
  expect(get(gateway.path).properties).toMatchObject({
    name: 'nat',
    lans: [{ id: 2, gatewayIps: [expect.stringMatching(/\/24$/)] }],
  });
  expect(get(block.path).properties.ipConsumers).toEqual([]);
  expect([call('DELETE', block.path).status, call('DELETE', `${dc}/lans/2`).status]).toEqual([422, 422]);
  expect(
    call('POST', `${gateway.path}/rules`, { properties: { ...rule, publicIp: '127.0.0.9' } }).status,
  ).toBe(422);
});

test('a security group answers 200 with a Location, and lists its members', () => {
  const { cloud, owner, call, get, dc, addServer, progress } = setUp();
  const group = owner.create(`${dc}/securitygroups`, { name: 'web' });
  const server = addServer();
  const replies = [
    call('POST', `${group.path}/rules`, { properties: { protocol: 'TCP' } }),
    call('PUT', `${server.path}/securitygroups`, { ids: [group.id] }),
  ];
  cloud.settle();
  expect(replies.map((reply) => `${reply.status} ${progress(reply).status}`)).toEqual([
    '200 DONE',
    '200 DONE',
  ]);
  expect(get(`${group.path}?depth=1`).entities.servers.items).toMatchObject([{ id: server.json.id }]);
});

test('labels are synchronous, plain, and not for LANs', () => {
  const { cloud, call, get, dc, dcId } = setUp();
  const label = (path, key) => call('POST', `${path}/labels`, { properties: { key, value: 'v' } }).status;
  expect([label(dc, 'constructor'), label(dc, 'a-b'), label(`${dc}/lans/1`, 'k')]).toEqual([201, 422, 404]);
  expect(get('/labels?depth=1').items).toMatchObject([{ id: `urn:label:datacenter:${dcId}:constructor` }]);
  call('PUT', `${dc}/labels/constructor`, { properties: { value: 'w' } });
  expect(cloud.resources('datacenter')[0].labels).toEqual({ constructor: 'w' });
  call('DELETE', `${dc}/labels/constructor`);
  expect(get('/labels').items).toEqual([]);
});

test.each([
  [{ ram: 1000 }, {}, '[(root).properties.ram] RAM of requested server is not a multiple of 256'],
  [{ type: 'CUBE' }, {}, "[VDC-5-1921] The attribute 'cores' must not be provided for Cube servers."],
  [{ type: 'VCPU', cpuFamily: 'AMD_EPYC' }, {}, "'cpuFamily' must not be provided"],
  [{ cpuFamily: '' }, {}, "Attribute value '' not allowed"],
  [{ cores: 63 }, {}, 'coresPerServer'],
  [{}, { bus: '' }, "Attribute value '' not allowed. Expected one of [IDE, VIRTIO]"],
  [{}, { imagePassword: 'short' }, 'Password syntax error'],
  [{}, { sshKeys: undefined }, 'A public image needs'],
  [
    {},
    { imageAlias: 'absent' },
    '[(root).entities.volumes.items.[0].properties.sshKeys] An image template not found',
  ],
])('a server with %j and a disk with %j is refused, and nothing is made', (server, disk, message) => {
  const { addServer, kinds } = setUp();
  expect(addServer({}, server, disk)).toMatchObject({
    status: 422,
    message: expect.stringContaining(message),
  });
  expect(kinds()).toEqual(['datacenter', 'lan']);
});

test('a private image takes no key, and an alias can move to a new image', () => {
  const { cloud, owner, call, dc } = setUp();
  const image = cloud.addImage({ name: 'own', public: false });
  expect(call('POST', `${dc}/servers`, serverBody({}, {}, { image, imageAlias: undefined })).message).toMatch(
    /only allowed with public/,
  );
  const newest = cloud.addImage({ name: 'next', imageAliases: ['ubuntu:latest'] });
  expect(owner.create(`${dc}/volumes`, DISK).properties).toMatchObject({ image: newest, sshKeys: null });
});

test('quotas count what is provisioned, and an exhausted zone fails the request', () => {
  const { cloud, get, addServer, progress } = setUp({ quotas: { coresPerContract: 2 } });
  cloud.exhaustCapacity({ zone: 'ZONE_1' });
  const [short, fine] = ['ZONE_1', 'ZONE_2'].map((availabilityZone) => addServer({}, { availabilityZone }));
  expect(addServer().message).toMatch(/coresPerContract/);
  cloud.settle();
  expect([progress(short).message, progress(fine).status]).toEqual([
    expect.stringContaining('VDC-5-601'),
    'DONE',
  ]);
  expect(get('/contracts').items[0].properties.resourceLimits).toMatchObject({
    coresProvisioned: 1,
    hddVolumeProvisioned: 10_240,
  });
});
