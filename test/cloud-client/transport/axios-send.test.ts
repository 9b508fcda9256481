import { inspect } from 'node:util';
import nock from 'nock';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { createCloud } from '../../../cloud-client/index.ts';
import { createAxiosSend } from '../../../cloud-client/transport/axios-send.ts';
import {
  DC,
  ENDPOINT,
  failureOf,
  item,
  NEW_BLOCK,
  REQUEST,
  SERVER,
  TOKEN,
} from '../../helpers/scripted-api.ts';

const cloud = createCloud({
  endpoint: ENDPOINT,
  credentials: [{ token: TOKEN }],
  contractNumber: ' 31700 ',
  userAgent: 'tool/1',
  env: {},
});
const location = { Location: `http://127.0.0.1:2/cloudapi/v6/requests/${REQUEST}/status` };

beforeAll(() => nock.disableNetConnect());
afterEach(() => {
  nock.abortPendingRequests();
  nock.cleanAll();
});
afterAll(() => nock.restore());

test('a create sends its JSON and headers, and polls the endpoint rather than the host in Location', async () => {
  const reqheaders = {
    authorization: `Bearer ${TOKEN}`,
    'x-contract-number': '31700',
    'user-agent': 'tool/1 w%c3%a9b%0d%0a',
  };
  const api = nock(ENDPOINT, { reqheaders })
    .post(
      '/ipblocks',
      { properties: { ...NEW_BLOCK, name: 'wéb' } },
      { reqheaders: { 'content-type': 'application/json' } },
    )
    .reply(202, item(5, { name: 'wéb' }), location)
    .get(`/requests/${REQUEST}/status`)
    .query(true)
    .reply(200, { metadata: { status: 'DONE' } });
  const tagged = cloud.with({ tag: 'wéb\r\n' });
  const { resource, requestId } = await tagged.ipBlocks.create({ ...NEW_BLOCK, name: 'wéb' });
  await tagged.requests.wait(requestId);
  expect(resource.name).toBe('wéb');
  expect(api.isDone()).toBe(true);
});

test('a delete is accepted with an empty body', async () => {
  nock(ENDPOINT).delete(`/datacenters/${DC}/servers/${SERVER}`).reply(202, '', location);
  expect(await cloud.servers.delete(DC, SERVER)).toBe(REQUEST);
});

test('a redirect is not followed', async () => {
  nock(ENDPOINT)
    .post('/ipblocks')
    .reply(307, '', { Location: `${ENDPOINT}/other` });
  const other = nock(ENDPOINT).post('/other').reply(202, item(5), location);
  expect((await failureOf(cloud.ipBlocks.create(NEW_BLOCK))).message).toMatch(/redirects are not followed/);
  expect(other.isDone()).toBe(false);
});

test('a broken connection gives an error that holds nothing of the request', async () => {
  nock(ENDPOINT)
    .post('/ipblocks')
    .replyWithError(Object.assign(new Error('socket hang up'), { code: 'ECONNRESET' }));
  const error = await failureOf(cloud.ipBlocks.create(NEW_BLOCK));
  expect(error).toMatchObject({ kind: 'unknown-outcome', detail: 'socket hang up' });
  expect(inspect(error, { depth: 9, showHidden: true })).not.toMatch(/secret-token|de\/fra|AxiosError/);
});

test('an abort ends a call in flight with its reason', async () => {
  const controller = new AbortController();
  nock(ENDPOINT)
    .post('/ipblocks')
    .reply(() => new Promise(() => controller.abort('stop')));
  await expect(cloud.with({ signal: controller.signal }).ipBlocks.create(NEW_BLOCK)).rejects.toBe('stop');
});

test('a reply that is too large or too late is cut off', async () => {
  const get = async (path: string, timeoutMs: number) =>
    (await createAxiosSend(ENDPOINT, {}, { timeoutMs, replyBytes: 100 }))({
      method: 'GET',
      url: ENDPOINT + path,
      headers: {},
    });
  nock(ENDPOINT)
    .get('/large')
    .reply(200, 'x'.repeat(101))
    .get('/late')
    .reply(() => new Promise(() => {}));
  await expect(get('/large', 60_000)).rejects.toThrow(/100 exceeded/);
  await expect(get('/late', 10)).rejects.toThrow(/no whole reply within/);
});

test.each([
  [ENDPOINT, 'http://127.0.0.1:1', ''],
  ['https://localhost:1', 'https://localhost:1', ''],
  ['cloud.example.test/ionos/cloudapi/v6/', 'https://cloud.example.test', '/ionos'],
])(
  "the prices of %s are never asked of IONOS's host, whatever it answers",
  async (endpoint, origin, prefix) => {
    const path = '/billing/31700/products';
    const ionos = nock('https://api.ionos.com').get(path).reply(200, { products: [] });
    const pricesAt = (at) => createCloud({ endpoint: at, credentials: [{ token: TOKEN }], env: {} }).prices;
    for (const status of [200, 302, 401, 404, 503]) {
      const own = nock(origin)
        .get(prefix + path)
        .reply(status, { products: [] }, { Location: `https://api.ionos.com${path}` });
      const [outcome] = await Promise.allSettled([pricesAt(endpoint).list('31700')]);
      expect([outcome.status === 'fulfilled', own.isDone(), ionos.isDone()]).toEqual([
        status === 200,
        true,
        false,
      ]);
    }
    // Only the default endpoint leads to that mock.
    await pricesAt('').list('31700');
    expect(ionos.isDone()).toBe(true);
  },
);
