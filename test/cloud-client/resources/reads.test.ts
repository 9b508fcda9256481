import { expect, test } from 'vitest';
import type { Cloud } from '../../../cloud-client/index.ts';
import {
  apiError,
  DC,
  ENDPOINT,
  item,
  LAN,
  ok,
  REQUEST,
  SERVER,
  scripted,
  uuid,
} from '../../helpers/scripted-api.ts';

const nic = item(4, { lan: 2, ips: ['192.0.2.1'], ipv6Ips: null });
const having = (resource: object, entities: Record<string, object[]>) => ({
  ...resource,
  entities: Object.fromEntries(Object.entries(entities).map(([name, items]) => [name, { items }])),
});

const LISTS: [string, (cloud: Cloud) => Promise<unknown>, object, object][] = [
  [
    'datacenter',
    (c) => c.datacenters.list({ depth: 2 }),
    having(item(1, { cpuArchitecture: [{ cpuFamily: 'X' }] }), {
      lans: [{ id: '1' }],
      novelties: [{ id: 'n' }],
      servers: [],
    }),
    { cpuFamilies: ['X'], contents: { lans: ['1'], novelties: ['n'], servers: [] } },
  ],
  [
    'IP block',
    (c) => c.ipBlocks.list(),
    item(1, { ipConsumers: [{ ip: 'a', serverId: SERVER, nicId: '' }] }),
    { ips: [], consumers: [{ ip: 'a', serverId: SERVER, nicId: undefined }] },
  ],
  [
    'LAN',
    (c) => c.lans.list(DC),
    having(
      { id: '2', properties: { pcc: 'p' } },
      { nics: [{ id: uuid(4), href: `${ENDPOINT}/datacenters/${DC}/servers/${SERVER}/nics/${uuid(4)}` }] },
    ),
    { id: '2', public: false, crossConnect: 'p', nics: [{ id: uuid(4), serverId: SERVER }] },
  ],
  [
    'server',
    (c) => c.servers.list(DC),
    having(item(2, { vmState: 'NOVEL' }), {
      nics: [nic],
      volumes: [item(5, { size: 10, bootServer: SERVER })],
    }),
    { vmState: 'NOVEL', nics: [{ lan: '2', ipv6Ips: [] }], volumes: [{ size: 10, bootServer: SERVER }] },
  ],
  [
    'NAT gateway',
    (c) => c.natGateways.list(DC),
    having(item(1, { lans: [{ id: 2 }] }), { rules: [item(2, { name: 'a' }), item(3, {})], flowlogs: [] }),
    { lans: [{ id: '2', gatewayIps: [] }], ruleCount: 2, flowLogCount: 0 },
  ],
  [
    'classic balancer',
    (c) => c.loadBalancers.list(DC, 'loadbalancers'),
    having(item(1, { ip: 'a' }), { balancednics: [nic] }),
    { lans: ['2'], ips: ['a'] },
  ],
  [
    'network balancer',
    (c) => c.loadBalancers.list(DC, 'networkloadbalancers'),
    item(1, { listenerLan: 1, targetLan: 2 }),
    { lans: ['1', '2'], ips: [] },
  ],
  [
    'security group',
    (c) => c.securityGroups.list(DC),
    having(item(1), { rules: [item(2, { protocol: 'TCP', portRangeEnd: null })] }),
    { rules: [{ protocol: 'TCP', type: 'INGRESS', portRangeEnd: undefined }] },
  ],
  [
    'image',
    (c) => c.images.list(),
    item(1, { imageAliases: ['ubuntu:latest'], public: true }),
    { aliases: ['ubuntu:latest'], public: true },
  ],
  [
    'template',
    (c) => c.templates.list(),
    item(1, { cores: 1, storageSize: 30 }),
    { cores: 1, storageSize: 30 },
  ],
  [
    'location',
    (c) => c.locations.list(),
    { id: 'de/fra/2', properties: { metroRegion: 'de/fra' } },
    { id: 'de/fra/2', metroRegion: 'de/fra', features: [] },
  ],
  [
    'contract',
    (c) => c.contracts.list(),
    { properties: { contractNumber: 31700, resourceLimits: { reservableIps: 5, note: 'x' } } },
    { contractNumber: '31700', limits: { reservableIps: 5 } },
  ],
];

test.each(LISTS)('a %s is read into flat data', async (_, list, raw, expected) => {
  const { cloud, run } = scripted([ok({ items: [raw] })]);
  expect(await run(list(cloud))).toMatchObject([expected]);
});

test('unknown fields and states pass, null is empty, and an unexpanded datacenter has no contents', async () => {
  const metadata = { state: 'NOVEL', createdDate: '2026-01-01T00:00:00Z', createdBy: 'me' };
  const { cloud, run } = scripted([
    ok({ ...item(1, { name: null, novel: 1 }), metadata, entities: { servers: { id: 's' } } }),
  ]);
  expect(await run(cloud.datacenters.get(DC))).toEqual({
    id: DC,
    ...metadata,
    name: '',
    description: '',
    location: '',
    cpuFamilies: [],
  });
});

test.each<[string, (cloud: Cloud) => Promise<unknown>, object]>([
  ['a LAN without entities', (c) => c.lans.get(DC, LAN), { id: '1', properties: {} }],
  [
    "a LAN's unexpanded NICs",
    (c) => c.lans.get(DC, LAN),
    { id: '1', properties: {}, entities: { nics: {} } },
  ],
  [
    "a server's unexpanded volumes",
    (c) => c.servers.get(DC, SERVER),
    { ...item(2), entities: { volumes: {} } },
  ],
  [
    "a server's NICs without properties",
    (c) => c.servers.get(DC, SERVER),
    having(item(2), { nics: [{ id: uuid(4) }] }),
  ],
])('%s cannot pass for empty', async (_, get, raw) => {
  const { cloud, failure } = scripted([ok(raw)]);
  expect((await failure(get(cloud))).message).toMatch(/unexpected reply \(entities/);
});

test('only a user who may list users administers, and a 401 is no answer', async () => {
  const { cloud, run, failure } = scripted([ok({ items: [] }), apiError(403), apiError(401)]);
  expect([await run(cloud.users.canAdminister()), await run(cloud.users.canAdminister())]).toEqual([
    true,
    false,
  ]);
  expect((await failure(cloud.users.canAdminister())).kind).toBe('unauthorized');
});

test('the request log is filtered again locally, and its secrets are blanked', async () => {
  const entry = (
    id: string,
    { status = 'RUNNING', createdDate = '2026-01-02T00:00:00Z', ...properties },
  ) => ({
    id,
    metadata: {
      createdDate,
      requestStatus: {
        metadata: {
          status,
          targets: [
            {
              target: { id: SERVER, type: 'server', href: `${ENDPOINT}/datacenters/${DC}/servers/${SERVER}` },
            },
          ],
        },
      },
    },
    properties: {
      method: 'POST',
      url: `${ENDPOINT}/datacenters/${DC}/servers?depth=1`,
      headers: { 'user-agent': 'tool owner1' },
      body: '{"name":"web","imagePassword":"a\\"b"}',
      ...properties,
    },
  });
  const others = [
    { status: 'DONE' },
    { method: 'PUT' },
    { url: '/ipblocks' },
    { body: null },
    { headers: null },
    { createdDate: '2026-01-01T00:00:00Z' },
  ];
  const { cloud, calls, run } = scripted([
    ok({ items: [entry(REQUEST, {}), ...others.map((other, n) => entry(uuid(10 + n), other))] }),
  ]);
  const filter = {
    status: 'RUNNING',
    method: 'post',
    url: DC,
    body: 'WEB',
    headers: 'owner1',
    createdAfter: Date.UTC(2026, 0, 2),
  };
  expect(await run(cloud.requests.list(filter))).toMatchObject([
    {
      id: REQUEST,
      path: `/datacenters/${DC}/servers`,
      userAgent: 'tool owner1',
      body: '{"name":"web","imagePassword":"[redacted]"}',
      targets: [{ id: SERVER, path: `/datacenters/${DC}/servers/${SERVER}` }],
    },
  ]);
  expect(calls[0].query).toMatchObject({ depth: '2', 'filter.createdAfter': '2026-01-01 10:00:00' });
});
