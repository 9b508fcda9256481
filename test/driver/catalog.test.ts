import { describe, expect, it } from 'vitest';
import { createCloud } from '../../cloud-client/index.ts';
import { addressUsage, costOf, priceListOf, readPrices, times } from '../../driver/catalog/index.ts';
import { createVirtualClock } from '../helpers/virtual-clock.ts';

const line = (meterId, unit, quantity, more = {}) => ({
  meterId,
  unit,
  unitCost: { quantity, unit: 'EUR' },
  ...more,
});
const reply = (status, body) => ({ status, headers: {}, body: JSON.stringify(body) });

function account(answer, options = {}) {
  const clock = createVirtualClock(0);
  const sent = [];
  const reports = [];
  const cloud = createCloud({
    endpoint: 'http://127.0.0.1:1',
    credentials: [{ token: 'first' }, { token: 'second' }],
    clock,
    onCall: (report) => reports.push(report),
    async send(request) {
      sent.push(request);
      return answer(request, clock);
    },
    ...options,
  });
  return {
    cloud,
    clock,
    sent,
    reports,
    read: () => clock.run(readPrices(cloud, { clock, contract: '31000001' })),
  };
}

const listOf = (...products) => account(() => reply(200, { products })).read();
const memory = [{ oneOf: ['memory'], quantity: 2 }];

describe('reading the price list', () => {
  it.each([
    ['http://127.0.0.1:8080/cloudapi/v6/', 'http://127.0.0.1:8080/billing/31000001/products'],
    ['https://127.0.0.1/ionos', 'https://127.0.0.1/ionos/billing/31000001/products'],
  ])('stays on the host of %s', async (endpoint, url) => {
    const { read, sent } = account(() => reply(200, { products: [] }), { endpoint });
    await read();
    expect(sent.map((request) => request.url)).toEqual([url]);
  });

  it.each([
    [401, { httpStatus: 401, messages: [{ message: 'Unauthorized' }] }],
    [403, { message: 'Forbidden' }],
  ])('leaves the credential and the metrics alone after a %i', async (status, body) => {
    const { read, cloud, sent, reports } = account(() => reply(status, body));
    expect(await read()).toMatchObject({
      isDenied: true,
      unavailable: expect.stringContaining('may not read'),
    });
    expect([cloud.credential(), sent.length, reports]).toEqual([{ token: 'first' }, 1, []]);
  });

  it.each([
    ['silence', ({ signal }, clock) => clock.sleep(3_600_000, signal)],
    ['429s', () => reply(429, {})],
    ['another shape', () => reply(200, { items: [] })],
  ])('gives up on %s within five seconds', async (_what, answer) => {
    const { read, clock } = account(answer);
    expect((await read()).unavailable).toContain('cannot read the price list');
    expect(clock.now()).toBeLessThanOrEqual(5000);
  });
});

describe('a cost', () => {
  it.each(['1G*1hour', '1G * 1 hour', '1 GB * 1 hour'])('reads the unit %s', async (unit) => {
    const cost = costOf(await listOf(line('R01000', unit, '0.0045')), memory);
    expect(cost).toEqual({ monthly: 6.48, atLeast: 6.48, atMost: 6.48, currency: 'EUR', unknown: [] });
  });

  it.each([
    ['no such meter', line('R09000', '1G*1hour', '1')],
    ['another unit', line('R01000', '1M*1hour', '1')],
    ['a decimal comma', line('R01000', '1G*1hour', '0,5')],
    ['an empty price', line('R01000', '1G*1hour', '')],
    ['no price', line('R01000', '1G*1hour', '1', { unitCost: null })],
    ['another currency', line('R01000', '1G*1hour', '1', { unitCost: { quantity: '1', unit: 'USD' } })],
    ['only a commitment', line('R01000', '1G*1hour', '1', { term: 12 })],
  ])('is only a lower bound with %s', async (_what, product) => {
    const cost = costOf(await listOf(line('A01000', '30Days', '5'), product), [...memory, addressUsage(1)]);
    expect(cost).toEqual({ atLeast: 5, currency: 'EUR', unknown: [expect.stringContaining('R01000')] });
  });

  it('spans the meters that may apply, passing over deprecated ones', async () => {
    const prices = await listOf(
      line('R01000', '30Days', '1'),
      line('R010US', '30Days', '2'),
      line('R010EU', '30Days', '9', { deprecated: true }),
    );
    expect(costOf(prices, memory)).toEqual({ atLeast: 2, atMost: 4, currency: 'EUR', unknown: [] });
  });

  it('of a change is exact when what has no price stays, and has no lower bound when that goes', async () => {
    const prices = await listOf(line('A01000', '30Days', '5'));
    expect(costOf(prices, [...memory, addressUsage(1), ...times(-1, memory)]).monthly).toBe(5);
    expect(costOf(prices, times(-1, [...memory, addressUsage(1)]))).toMatchObject({
      atLeast: undefined,
      atMost: -5,
    });
  });

  it('has no figure without a list', () => {
    expect(Object.keys(costOf(priceListOf([]), memory))).toEqual(['unknown']);
  });
});
