import { getEventListeners } from 'node:events';
import { describe, expect, test } from 'vitest';
import type { Cloud } from '../../../cloud-client/index.ts';
import {
  accepted,
  apiError,
  DC,
  htmlPage,
  item,
  LAN,
  NEW_BLOCK,
  networkError,
  ok,
  REQUEST,
  SERVER,
  scripted,
  uuid,
} from '../../helpers/scripted-api.ts';

describe('a read', () => {
  test.each([
    ["a proxy's 404 page", htmlPage(404)],
    ["a gateway's JSON 404", { ...ok({ message: 'no route' }), status: 404 }],
    ["a proxy's 401 page", htmlPage(401)],
    ["a firewall's 403 page", htmlPage(403)],
    ['a login page', htmlPage(200)],
    ['an empty object', ok({})],
    ['a reset connection', networkError('ECONNRESET')],
    ['maintenance', apiError(503)],
  ])('is neither absent nor empty after 30 s of %s', async (_, reply) => {
    const { cloud, clock, failure } = scripted([reply]);
    expect((await failure(cloud.datacenters.get(DC))).kind).toBe('unavailable');
    expect(clock.now()).toBeCloseTo(30_000);
    expect((await failure(cloud.datacenters.list())).kind).toBe('unavailable');
  });

  test('recovers from passing faults', async () => {
    const { cloud, run } = scripted([htmlPage(502), networkError('EPIPE'), ok(item(1))]);
    expect(await run(cloud.datacenters.get(DC))).toMatchObject({ id: DC });
  });

  test('is not repeated after a 403', async () => {
    const { cloud, calls, failure } = scripted([apiError(403, 'Access Denied')]);
    expect(await failure(cloud.datacenters.get(DC))).toMatchObject({
      kind: 'forbidden',
      apiMessage: 'Access Denied',
    });
    expect(calls).toHaveLength(1);
  });
});

describe('a write', () => {
  test.each([
    ['a lost reply', networkError('ECONNRESET')],
    ['a 500', apiError(500)],
    ['a gateway timeout', htmlPage(504)],
    ["a proxy's 404", htmlPage(404)],
    ["a firewall's 403", htmlPage(403)],
    ['a redirect', htmlPage(307)],
    ['a 202 without Location', { ...accepted(item(5)), headers: {} }],
  ])('by POST or PATCH is sent once after %s', async (_, reply) => {
    const { cloud, calls, failure } = scripted([reply]);
    expect((await failure(cloud.ipBlocks.create(NEW_BLOCK))).kind).toBe('unknown-outcome');
    expect((await failure(cloud.lans.rename(DC, LAN, 'b'))).kind).toBe('unknown-outcome');
    expect(calls.map((call) => call.method)).toEqual(['POST', 'PATCH']);
  });

  test('whose 202 cannot be read still names its request', async () => {
    const { cloud, failure } = scripted([{ ...accepted(), body: '{"id":' }]);
    expect(await failure(cloud.ipBlocks.create(NEW_BLOCK))).toMatchObject({
      kind: 'unknown-outcome',
      requestId: REQUEST,
    });
  });

  test('that never left is tried again, and ends as unavailable', async () => {
    const { cloud, calls, failure } = scripted([networkError('ECONNREFUSED')]);
    expect((await failure(cloud.ipBlocks.create(NEW_BLOCK))).kind).toBe('unavailable');
    expect(calls.length).toBeGreaterThan(3);
  });

  test('that deletes a server is repeated after a lost reply', async () => {
    const { cloud, run } = scripted([networkError('ECONNRESET'), accepted()]);
    expect(await run(cloud.servers.delete(DC, SERVER))).toBe(REQUEST);
  });

  test.each([apiError(422), networkError('ECONNREFUSED')])(
    'stays in doubt when its repeat fails',
    async (reply) => {
      const { cloud, failure } = scripted([networkError('ECONNRESET'), reply]);
      expect((await failure(cloud.servers.delete(DC, SERVER))).kind).toBe('unknown-outcome');
    },
  );

  describe.each([
    ['datacenter', (cloud: Cloud) => cloud.datacenters.delete(DC)],
    ['LAN', (cloud: Cloud) => cloud.lans.delete(DC, LAN)],
    ['NAT gateway', (cloud: Cloud) => cloud.natGateways.delete(DC, uuid(7) as never)],
  ])('that deletes a %s', (_, remove) => {
    test.each([
      [{ kind: 'throttled', retryAfterMs: 7000 }, apiError(429, 'Slow', { 'Retry-After': '7' })],
      [{ kind: 'unknown-outcome' }, apiError(503)],
      [{ kind: 'unavailable' }, networkError('ECONNREFUSED')],
    ])('is never repeated: %j', async (expected, reply) => {
      const { cloud, calls, failure } = scripted([reply, accepted()]);
      expect(await failure(remove(cloud))).toMatchObject(expected);
      expect(calls).toHaveLength(1);
    });
  });
});

describe('a 429', () => {
  test.each([
    { 'retry-after': '7' },
    { 'retry-after': new Date(7000).toUTCString() },
    { 'retry-after': 'Mon, 01 Jun 2026 00:00:07 GMT', date: 'Mon, 01 Jun 2026 00:00:00 GMT' },
  ])('is repeated after %j', async (headers) => {
    const { cloud, calls, run } = scripted([apiError(429, 'Slow', headers), accepted(item(5))]);
    await run(cloud.ipBlocks.create(NEW_BLOCK));
    expect(calls[1].at).toBeGreaterThanOrEqual(7000);
    expect(calls[1].at).toBeLessThan(7500);
  });

  test('is given up within five minutes when there is no signal', async () => {
    const { cloud, clock, failure } = scripted([apiError(429)]);
    expect((await failure(cloud.images.list())).kind).toBe('throttled');
    expect(clock.now()).toBeLessThanOrEqual(300_000);
  });

  test('is repeated until the signal aborts, whatever its reason is', async () => {
    const { cloud, clock, failure } = scripted([apiError(429)]);
    const controller = new AbortController();
    void clock.sleep(3_600_000).then(() => controller.abort('enough'));
    expect(await failure(cloud.with({ signal: controller.signal }).images.list())).toBe('enough');
  });
});

test('the reply to a write is kept when the signal aborts as it arrives', async () => {
  const controller = new AbortController();
  const { cloud, run } = scripted(() => {
    controller.abort('stop');
    return accepted(item(5));
  });
  const made = await run(cloud.with({ signal: controller.signal }).ipBlocks.create(NEW_BLOCK));
  expect(made.requestId).toBe(REQUEST);
});

test('a request log that fails is asked four times, however many 429s come between', async () => {
  const { cloud, calls, failure } = scripted([htmlPage(504), apiError(429), apiError(429), htmlPage(504)]);
  expect((await failure(cloud.requests.list({}))).kind).toBe('unavailable');
  expect(calls).toHaveLength(6);
});

test.each([
  [407, /proxy wants other credentials/, 1000],
  [403, /not from the IONOS API/, 31_000],
])('a wait ends with the cause when a proxy answers %i', async (status, cause, withinMs) => {
  const { cloud, clock, failure } = scripted([htmlPage(status)]);
  const { signal } = new AbortController();
  expect((await failure(cloud.with({ signal }).requests.wait(REQUEST))).message).toMatch(cause);
  expect(clock.now()).toBeLessThan(withinMs);
});

test('an aborted scope sends nothing', async () => {
  const { cloud, calls, failure } = scripted([accepted()]);
  const aborted = cloud.with({ signal: AbortSignal.abort('stop') });
  expect(await failure(aborted.datacenters.delete(DC))).toBe('stop');
  expect(await failure(aborted.with({ urgent: true }).images.list())).toBe('stop');
  expect(calls).toEqual([]);
});

test('calls leave no listener on their signal', async () => {
  const { cloud, run } = scripted([apiError(429), ok({ metadata: { status: 'DONE' } })]);
  const { signal } = new AbortController();
  await run(cloud.with({ signal }).requests.wait(REQUEST));
  expect(getEventListeners(signal, 'abort')).toEqual([]);
});
