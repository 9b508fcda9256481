import { expect, onTestFinished, test } from 'vitest';
import { type Accepted, createCloud } from '../../cloud-client/index.ts';
import { startSandbox } from '../../sandbox/index.ts';

async function connect() {
  const sandbox = await startSandbox({ guests: false });
  onTestFinished(() => sandbox.close());
  return createCloud({ endpoint: sandbox.endpoint, credentials: [{ token: sandbox.token }], env: {} });
}

test("the sandbox's catalogue is readable", async () => {
  const cloud = await connect();
  expect(await cloud.images.list()).toContainEqual(
    expect.objectContaining({ public: true, imageType: 'HDD' }),
  );
  expect(await cloud.snapshots.list()).toContainEqual(expect.objectContaining({ name: 'golden-snapshot' }));
  expect(await cloud.locations.list()).toContainEqual(
    expect.objectContaining({ id: 'de/fra/2', metroRegion: 'de/fra' }),
  );
  expect((await cloud.templates.list())[0].cores).toBeGreaterThan(0);
  expect((await cloud.contracts.list())[0].limits.reservableIps).toBeGreaterThan(0);
  expect(await cloud.users.canAdminister()).toBe(true);
});

test('a network and a server are made, read back and deleted in the sandbox', async () => {
  const cloud = (await connect()).with({ tag: 'owner1' });
  const made = async <T>(creating: Promise<Accepted<T>>) => {
    const { resource, requestId } = await creating;
    await cloud.requests.wait(requestId);
    return resource;
  };
  const { id: dc } = await made(
    cloud.datacenters.create({ name: 'dc', description: '', location: 'de/fra' }),
  );
  const block = await made(cloud.ipBlocks.create({ name: 'ip', location: 'de/fra', size: 1 }));
  const lan = await made(cloud.lans.create(dc, { name: 'lan', public: false, ipv6: false }));
  const rules = [
    { name: 'r', type: 'SNAT', protocol: 'ALL', publicIp: block.ips[0], sourceSubnet: '10.0.0.0/24' },
  ];
  const gateway = await made(
    cloud.natGateways.create(dc, {
      name: 'nat',
      publicIps: block.ips,
      lans: [{ id: lan.id, gatewayIps: [] }],
      rules,
      flowLogs: [],
    }),
  );
  const volumes = [
    { name: 'disk', type: 'SSD', size: 10, imageAlias: 'ubuntu:latest', imagePassword: 'Imagepass1' },
  ];
  const { id } = await made(
    cloud.servers.create(dc, {
      name: 'web',
      type: 'VCPU',
      cores: 1,
      ram: 1024,
      volumes,
      nics: [{ name: 'eth', lan: lan.id, dhcp: true }],
    }),
  );

  const [server] = await cloud.servers.list(dc);
  expect(server).toMatchObject({
    id,
    vmState: 'RUNNING',
    volumes: [{ name: 'disk', bootServer: id }],
    nics: [{ lan: lan.id }],
  });
  expect(await cloud.servers.get(dc, id)).toEqual(server);
  expect(await cloud.nics.get(dc, id, server.nics[0].id)).toEqual(server.nics[0]);
  expect(await cloud.volumes.list(dc)).toEqual(server.volumes);
  expect(await cloud.lans.list(dc)).toEqual([await cloud.lans.get(dc, lan.id)]);
  expect((await cloud.lans.list(dc))[0].nics).toEqual([{ id: server.nics[0].id, serverId: id }]);
  expect((await cloud.lans.get(dc, lan.id)).nics[0]).toBe((await cloud.lans.list(dc))[0].nics[0]);
  expect(await cloud.natGateways.list(dc)).toMatchObject([{ ruleCount: 1, lans: [{ id: lan.id }] }]);
  expect((await cloud.datacenters.list({ depth: 2 }))[0].contents).toMatchObject({
    servers: [id],
    lans: [lan.id],
  });
  expect((await cloud.datacenters.get(dc, { depth: 1 }))?.contents?.natgateways).toEqual([gateway.id]);
  expect(
    await cloud.requests.list({ headers: 'owner1', url: '/servers', createdAfter: Date.now() }),
  ).toMatchObject([{ status: 'DONE', path: `/datacenters/${dc}/servers` }]);

  const target = { kind: 'server', datacenterId: dc, id } as const;
  for (const value of ['a', 'a', 'b']) await cloud.labels.set(target, 'key', value);
  expect(await cloud.labels.listAll({ key: 'key' })).toMatchObject([{ value: 'b', resourceId: id }]);
  await cloud.labels.remove(target, 'key');
  await cloud.labels.remove(target, 'key');
  expect(await cloud.labels.list(target)).toEqual([]);

  await cloud.requests.wait(await cloud.servers.power(dc, id, 'stop'));
  await cloud.requests.wait(await cloud.natGateways.update(dc, gateway.id, { name: 'renamed' }));
  expect((await cloud.natGateways.get(dc, gateway.id))?.name).toBe('renamed');
  await cloud.requests.wait(await cloud.datacenters.delete(dc));
  await cloud.requests.wait(await cloud.ipBlocks.delete(block.id));
  expect([await cloud.datacenters.get(dc), await cloud.ipBlocks.list()]).toEqual([undefined, []]);
});
