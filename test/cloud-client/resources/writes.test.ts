import { expect, test } from 'vitest';
import type { Cloud } from '../../../cloud-client/index.ts';
import { accepted, DC, item, LAN, ok, SERVER, scripted, uuid } from '../../helpers/scripted-api.ts';

const ID = uuid(9) as never;
const IN_DC = `/datacenters/${DC}`;
const items = (...all: object[]) => ({ items: all.map((properties) => ({ properties })) });
const rule = { name: 'r', type: 'SNAT', protocol: 'TCP', publicIp: '192.0.2.1', sourceSubnet: '10.0.0.0/24' };
const flowLog = { name: 'f', action: 'ALL', direction: 'INGRESS', bucket: 'b' };

const WRITES: [string, (cloud: Cloud) => Promise<unknown>, object?][] = [
  [
    'POST /datacenters',
    (c) => c.datacenters.create({ name: 'a', description: '', location: 'de/fra' }),
    { properties: { name: 'a', location: 'de/fra' } },
  ],
  [`DELETE ${IN_DC}`, (c) => c.datacenters.delete(DC)],
  [`DELETE /ipblocks/${ID}`, (c) => c.ipBlocks.delete(ID)],
  [
    `POST ${IN_DC}/lans`,
    (c) => c.lans.create(DC, { name: 'a', public: false, ipv6: true }),
    { properties: { name: 'a', public: false, ipv6CidrBlock: 'AUTO' } },
  ],
  [`PATCH ${IN_DC}/lans/1`, (c) => c.lans.rename(DC, LAN, 'b'), { name: 'b' }],
  [`DELETE ${IN_DC}/servers/${SERVER}`, (c) => c.servers.delete(DC, SERVER)],
  [`POST ${IN_DC}/servers/${SERVER}/suspend`, (c) => c.servers.power(DC, SERVER, 'suspend')],
  [
    `PUT ${IN_DC}/servers/${SERVER}/securitygroups`,
    (c) => c.servers.setSecurityGroups(DC, SERVER, [ID]),
    { ids: [ID] },
  ],
  [`DELETE ${IN_DC}/volumes/${ID}`, (c) => c.volumes.delete(DC, ID)],
  [`PATCH ${IN_DC}/natgateways/${ID}`, (c) => c.natGateways.update(DC, ID, { lans: [] }), { lans: [] }],
  [
    `POST ${IN_DC}/natgateways`,
    (c) =>
      c.natGateways.create(DC, {
        name: 'n',
        publicIps: ['192.0.2.1'],
        lans: [{ id: LAN, gatewayIps: [] }],
        rules: [{ ...rule, ports: { start: 1, end: 2 } }],
        flowLogs: [flowLog],
      }),
    {
      properties: { name: 'n', publicIps: ['192.0.2.1'], lans: [{ id: 1 }] },
      entities: {
        rules: items({ ...rule, targetPortRange: { start: 1, end: 2 } }),
        flowlogs: items(flowLog),
      },
    },
  ],
  [
    `POST ${IN_DC}/servers`,
    (c) =>
      c.servers.create(DC, {
        name: 's',
        type: 'VCPU',
        cpuFamily: '',
        volumes: [{ name: 'v', type: 'SSD', sshKeys: [], imagePassword: '' }],
        nics: [
          { name: 'a', lan: LAN, dhcp: false, ips: [] },
          { name: 'b', lan: LAN, dhcp: true, firewallRules: [{ name: 'r', protocol: 'TCP', sourceIp: '' }] },
        ],
      }),
    {
      properties: { name: 's', type: 'VCPU' },
      entities: {
        volumes: items({ name: 'v', type: 'SSD' }),
        nics: {
          items: [
            { properties: { name: 'a', lan: 1, dhcp: false } },
            {
              properties: { name: 'b', lan: 1, dhcp: true, firewallActive: true },
              entities: { firewallrules: items({ name: 'r', protocol: 'TCP' }) },
            },
          ],
        },
      },
    },
  ],
];

test.each(WRITES)('%s is sent with no query and no empty field', async (line, write, body) => {
  const { cloud, calls, run } = scripted(({ path }) =>
    accepted(path.endsWith('/lans') ? { id: '1', properties: {} } : item(9)),
  );
  await run(write(cloud));
  expect(
    calls.map((call) => [`${call.method} ${call.path}`, call.query, call.body && JSON.parse(call.body)]),
  ).toEqual([[line, {}, body]]);
});

test.each(['', undefined, '..', `${uuid(1)}/`, `${uuid(1)}?deleteVolumes=true`, `${uuid(1)}\n`])(
  'no delete can be built from the id %j',
  async (text) => {
    const { cloud, calls } = scripted([accepted()]);
    const bad = text as never;
    const deletes = [
      cloud.datacenters.delete(bad),
      cloud.ipBlocks.delete(bad),
      cloud.lans.delete(DC, bad),
      cloud.servers.delete(DC, bad),
      cloud.servers.delete(bad, SERVER),
      cloud.volumes.delete(DC, bad),
      cloud.natGateways.delete(DC, bad),
    ];
    await Promise.all(deletes.map((attempt) => expect(attempt).rejects.toThrow(/is not a valid .* id/)));
    expect(calls).toEqual([]);
  },
);

test('setting security groups needs no Location', async () => {
  const { cloud, run } = scripted([ok({ items: [] })]);
  expect(await run(cloud.servers.setSecurityGroups(DC, SERVER, []))).toBeUndefined();
});

test("a new server's reply may hold its children's ids alone", async () => {
  const { cloud, run } = scripted([
    accepted({ ...item(2, { vmState: null }), entities: { volumes: { items: [{ id: ID }] }, nics: {} } }),
  ]);
  const { resource } = await run(
    cloud.servers.create(DC, { name: 's', type: 'VCPU', volumes: [], nics: [] }),
  );
  expect(resource).toMatchObject({ vmState: '', volumes: [{ id: ID, name: '' }], nics: [] });
});
