import * as ionos from '@ionos-cloud/sdk-nodejs';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { type Sandbox, startSandbox } from '../../sandbox/index.ts';

let sandbox: Sandbox;
let config: ionos.Configuration;

function configWith(credential) {
  const made = new ionos.Configuration({
    ...credential,
    basePath: sandbox.endpoint,
    baseOptions: { proxy: false },
  });
  // Otherwise the SDK sleeps a second before every call.
  return made.setMaxWaitTime(0);
}

beforeEach(async () => {
  // The clock stands still, so a request ends only when `finished` settles it.
  sandbox = await startSandbox({ guests: false, now: () => 1_800_000_000_000 });
  config = configWith({ apiKey: sandbox.token });
});
afterEach(() => sandbox.close());

async function finished(call) {
  const { status, headers, data } = await call;
  expect(status).toBe(202);
  const requestId = headers.location.split('/').at(-2);
  const statusNow = async () =>
    (await new ionos.RequestsApi(config).requestsStatusGet({ requestId })).data.metadata.status;
  expect(await statusNow()).toBe('RUNNING');
  sandbox.cloud.settle();
  expect(await statusNow()).toBe('DONE');
  return data;
}

test("IONOS's own SDK builds, inspects, labels, stops and removes a server", async () => {
  const datacenters = new ionos.DataCentersApi(config);
  const servers = new ionos.ServersApi(config);
  const blocks = new ionos.IPBlocksApi(config);
  const labels = new ionos.LabelsApi(config);

  const { id: datacenterId } = await finished(
    datacenters.datacentersPost({ datacenter: { properties: { name: 'dc', location: 'de/txl' } } }),
  );
  const lan = await finished(
    new ionos.LANsApi(config).datacentersLansPost({ datacenterId, lan: { properties: { public: true } } }),
  );
  const block = await finished(
    blocks.ipblocksPost({ ipblock: { properties: { location: 'de/txl', size: 1 } } }),
  );
  const volume = {
    properties: { size: 10, type: 'SSD', imageAlias: 'ubuntu:latest', sshKeys: ['ssh-ed25519 AAAA'] },
  };
  const nic = { properties: { lan: Number(lan.id), ips: block.properties.ips } };
  const { id: serverId, metadata } = await finished(
    servers.datacentersServersPost({
      datacenterId,
      server: {
        properties: { name: 'web1', cores: 2, ram: 2048 },
        entities: { volumes: { items: [volume] }, nics: { items: [nic] } },
      },
    }),
  );
  expect(metadata.state).toBe('BUSY');

  const { data: server } = await servers.datacentersServersFindById({ datacenterId, serverId, depth: 2 });
  expect(server.properties.vmState).toBe('RUNNING');
  expect(server.properties.bootVolume.id).toBe(server.entities.volumes.items[0].id);
  expect(server.entities.nics.items[0].properties.ips).toEqual(block.properties.ips);
  const { data: reserved } = await blocks.ipblocksFindById({ ipblockId: block.id });
  expect(reserved.properties.ipConsumers).toMatchObject([{ serverId, serverName: 'web1' }]);

  await labels.datacentersServersLabelsPost({
    datacenterId,
    serverId,
    label: { properties: { key: 'role', value: 'web' } },
  });
  const { data: label } = await labels.labelsFindByUrn({ labelurn: `urn:label:server:${serverId}:role` });
  expect(label.properties).toMatchObject({ value: 'web', resourceId: serverId });

  await finished(servers.datacentersServersStopPost({ datacenterId, serverId }));
  const { data: stopped } = await servers.datacentersServersFindById({ datacenterId, serverId });
  expect([stopped.metadata.state, stopped.properties.vmState]).toEqual(['INACTIVE', 'SHUTOFF']);

  await finished(servers.datacentersServersDelete({ datacenterId, serverId }));
  expect(sandbox.cloud.resources().map(({ kind }) => kind)).toEqual([
    'datacenter',
    'lan',
    'ipblock',
    'volume',
  ]);
  await finished(datacenters.datacentersDelete({ datacenterId }));
  await finished(blocks.ipblocksDelete({ ipblockId: block.id }));
  expect(sandbox.cloud.resources()).toEqual([]);
});

test('the SDK reads locations, contracts and errors, with a password too', async () => {
  const { email: username, password } = sandbox.cloud.accounts.defaultUser;
  const basic = configWith({ username, password });
  const { data: location } = await new ionos.LocationsApi(basic).locationsFindByRegionIdAndId({
    regionId: 'de',
    locationId: 'fra/2',
  });
  expect(location.properties).toMatchObject({
    metroRegion: 'de/fra',
    imageAliases: expect.arrayContaining(['ubuntu:latest']),
  });
  const { data: contracts } = await new ionos.ContractResourcesApi(basic).contractsGet({});
  expect(contracts.items[0].properties.resourceLimits.coresProvisioned).toBe(0);
  await expect(
    new ionos.DataCentersApi(basic).datacentersFindById({ datacenterId: 'absent' }),
  ).rejects.toMatchObject({
    response: {
      data: { httpStatus: 404, messages: [{ errorCode: '309', message: 'Resource does not exist' }] },
    },
  });
});
