import fc from 'fast-check';
import { expect, test } from 'vitest';
import { defaultContract, SandboxCloud, unknownChoices } from '../../sandbox/index.ts';
import { setUp } from './setup.ts';

const BLOCK = { properties: { location: 'us/las', size: 1 } };
const bearer = (token) => ({ Authorization: `Bearer ${token}` });

test.each([
  ['refused', 422, 0],
  ['lost-before', 0, 0],
  ['lost-after', 0, 1],
  ['5xx-before', 502, 0],
  ['5xx-after', 502, 1],
  ['404', 404, 0],
  ['429', 429, 0],
  ['failed', 202, 0],
  ['proxy-401', 401, 0],
  ['proxy-403', 403, 0],
  ['proxy-404', 404, 0],
  ['proxy-407', 407, 0],
] as const)('the fault %s answers %i, leaves %i IP blocks, and strikes once', (kind, status, left) => {
  const { cloud, call } = setUp();
  cloud.inject({ when: { method: 'POST', path: '/ipblocks' }, kind });
  expect(call('GET', '/ipblocks').status).toBe(200);
  expect(call('POST', '/ipblocks', BLOCK).status).toBe(status);
  expect(cloud.calls.at(-1)).toMatchObject({ status, fault: kind, user: 'sandbox@example.com' });
  call('POST', '/ipblocks', BLOCK);
  cloud.settle();
  expect(cloud.resources('ipblock')).toHaveLength(left + 1);
});

test('a held request runs until released, and holds up what is queued behind it', () => {
  const { cloud, clock, call, addServer, progress } = setUp();
  const fault = cloud.inject({ when: ({ path }) => path.endsWith('/servers'), kind: 'held' });
  const server = addServer();
  const removal = call('DELETE', server.path);
  const statuses = () => [server, removal].map((reply) => progress(reply).status);
  clock.time += 3_600_000;
  cloud.settle();
  expect(statuses()).toEqual(['RUNNING', 'QUEUED']);
  fault.release();
  expect(statuses()).toEqual(['DONE', 'RUNNING']);
});

test('a DELETE on a collection is refused, and marked in the call log', () => {
  const { cloud, call, dc } = setUp({ callLog: 3 });
  for (const path of [`${dc}/lans/`, '/ipblocks', `${dc}/lans/1`]) call('DELETE', path);
  expect(cloud.calls.map(({ status, onCollection }) => `${status} ${onCollection}`)).toEqual([
    '405 true',
    '405 true',
    '202 false',
  ]);
});

test('reads and writes draw on separate buckets, which refill', () => {
  const { clock, call } = setUp({ rateLimits: { write: { perMinute: 30, burst: 2 } } });
  const write = () => call('POST', '/ipblocks', BLOCK);
  expect([write(), write(), write()]).toMatchObject([
    {
      status: 202,
      headers: { 'x-ratelimit-remaining': '1', 'x-ratelimit-limit': '30', 'x-ratelimit-burst': '2' },
    },
    { status: 202 },
    { status: 429, headers: { 'retry-after': '2' } },
  ]);
  expect(call('GET', '/ipblocks').headers['x-ratelimit-remaining']).toBe('299');
  clock.time += 2000;
  expect([write().status, write().status]).toEqual([202, 429]);
});

test('the request log shows the user agent but no credential, and its text filters need depth', () => {
  const { cloud, get, addServer } = setUp();
  addServer();
  const { items } = get('/requests?depth=2&filter.headers=TESTER&filter.method=post&filter.status=RUNNING');
  expect(items).toMatchObject([{ metadata: { requestStatus: { metadata: { status: 'RUNNING' } } } }]);
  expect(items[0].properties.headers).toEqual({ 'user-agent': 'tester' });
  expect(get('/requests?filter.method=post').items).toEqual([]);
  cloud.expireRequests();
  expect(get('/requests').items).toHaveLength(1);
  cloud.settle();
  cloud.expireRequests();
  expect(get('/requests').items).toEqual([]);
});

test('a token names its user and contract, and stops working when it expires or is revoked', () => {
  const { cloud, clock, call, dc } = setUp();
  const { accounts } = cloud;
  const tokens = [{ ttlSeconds: 60 }, { opaque: true }].map((options) =>
    accounts.issueToken(undefined, options),
  );
  const { identity } = JSON.parse(Buffer.from(tokens[0].split('.')[1], 'base64url').toString());
  expect(identity).toEqual({
    uuid: accounts.defaultUser.id,
    contractNumber: defaultContract,
    role: 'admin',
  });
  const statuses = () => tokens.map((token) => call('GET', dc, undefined, bearer(token)).status);
  expect(statuses()).toEqual([200, 200]);
  clock.time += 60_000;
  accounts.revokeToken(tokens[1]);
  expect(statuses()).toEqual([401, 401]);
});

test('contracts are apart, and a plain user sees only what is shared', () => {
  const { cloud, call, dc, dcId } = setUp();
  const { token } = cloud.accounts.addUser({ contracts: [defaultContract, 2] });
  const under = (contract) =>
    call('GET', dc, undefined, { ...bearer(token), 'X-Contract-Number': contract }).status;
  expect([undefined, defaultContract, 2, 3].map(under)).toEqual([400, 200, 404, 403]);

  const plain = cloud.as(cloud.accounts.addUser({ administrator: false }));
  expect(plain.get('/datacenters').items).toEqual([]);
  cloud.share(dcId, plain.user);
  expect(plain.get(`${dc}/lans`).items).toHaveLength(1);
  expect(() => plain.get('/um/users')).toThrow(/403/);
  expect(call('GET', '/um/users').status).toBe(200);
});

test('a restored snapshot goes on exactly as the original does, pending requests included', () => {
  const { cloud, clock, call, dc, addServer } = setUp();
  call('DELETE', addServer({ lan: 2 }).path);
  clock.time += 500;
  const copy = new SandboxCloud({
    now: () => clock.time,
    state: JSON.parse(JSON.stringify(cloud.snapshot())),
  });
  clock.time += 5000;
  for (const each of [cloud, copy]) each.as().create(`${dc}/lans`, {});
  expect(copy.snapshot()).toEqual(cloud.snapshot());
  expect(copy.resources().map(({ kind }) => kind)).toEqual(['datacenter', 'lan', 'volume', 'lan', 'lan']);
});

test('the seed decides ids and addresses', () => {
  const [a, b, c] = [1, 1, 2].map((seed) => setUp({ seed }).call('POST', '/ipblocks', BLOCK).json);
  expect(a).toEqual(b);
  expect(a.id).toMatch(/^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-a[0-9a-f]{3}-[0-9a-f]{12}$/);
  expect(a.properties.ips).not.toEqual(c.properties.ips);
});

test('any run of calls, with any value in any field, gets API answers and leaves no orphan', () => {
  const value = fc.oneof(fc.jsonValue({ maxDepth: 2 }), fc.integer({ min: 1, max: 3 }));
  const field = fc.constantFrom(
    'name',
    'lan',
    'ips',
    'lans',
    'public',
    'bootVolume',
    'size',
    'pcc',
    'publicIps',
  );
  const step = fc.record({
    method: fc.constantFrom('GET', 'POST', 'PATCH', 'DELETE', 'server'),
    pick: fc.nat(),
    suffix: fc.constantFrom(
      '',
      '',
      '?depth=5',
      '/nics',
      '/lans',
      '/volumes',
      '/stop',
      '/natgateways',
      '/labels',
    ),
    fields: fc.dictionary(field, value, { maxKeys: 1 }),
    wait: fc.nat(1500),
  });
  const unknowns = fc.record(
    Object.fromEntries(
      Object.entries(unknownChoices).map(([name, values]) => [name, fc.constantFrom(...values)]),
    ),
  );
  const run = fc.property(unknowns, fc.array(step, { minLength: 25, maxLength: 40 }), (chosen, steps) => {
    const { cloud, clock, call, addServer } = setUp({ unknowns: chosen });
    for (const { method, pick, suffix, fields, wait } of steps) {
      const { path } = cloud.history[pick % cloud.history.length];
      const body = method === 'POST' ? { properties: fields } : fields;
      expect(
        (method === 'server' ? addServer(fields) : call(method, path + suffix, body)).status,
      ).toBeLessThan(500);
      clock.time += wait;
    }
    cloud.settle();
    const live = cloud.resources();
    const isGone = (key) => key && !live.some((resource) => resource.key === key);
    expect(cloud.pendingRequests()).toEqual([]);
    expect(
      live.filter(
        ({ busy, builtAt, parent, properties }) =>
          busy || !builtAt || isGone(parent) || isGone(properties.bootServer),
      ),
    ).toEqual([]);
  });
  fc.assert(run, { seed: 1, numRuns: 60 });
});
