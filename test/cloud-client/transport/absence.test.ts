import { expect, test } from 'vitest';
import {
  accepted,
  apiError,
  DC,
  item,
  LAN,
  NEW_BLOCK,
  ok,
  SERVER,
  scripted,
} from '../../helpers/scripted-api.ts';

const missing = apiError(404, 'Resource does not exist');
const listOf = (...ids) => ok({ items: ids.map((id) => ({ id })) });
const servers = `/datacenters/${DC}/servers`;

/** An API that answers 404 for every path but these. */
const knowing = (replies) => scripted(({ path }) => replies[path] ?? missing);

test.each([
  ['the list of its kind lacks it', { [servers]: listOf('another') }, 2],
  ['that list is 404 too, and the list of datacenters lacks its datacenter', { '/datacenters': listOf() }, 3],
])('a server is absent when %s', async (_, replies, count) => {
  const { cloud, run, calls } = knowing(replies);
  expect(await run(cloud.servers.get(DC, SERVER))).toBeUndefined();
  expect(calls).toHaveLength(count);
});

test.each([
  ['it is listed', { [servers]: listOf(SERVER) }, /yet lists .* among the servers/],
  ['its list is 404 in a listed datacenter', { '/datacenters': listOf(DC) }, /among the datacenters/],
  ['every list is 404', {}, /check the endpoint and the contract number/],
  ['its list fails', { [servers]: apiError(500) }, /HTTP 500/],
])('a 404 for a server is no answer when %s', async (_, replies, message) => {
  const { cloud, failure } = knowing(replies);
  const error = await failure(cloud.servers.get(DC, SERVER));
  expect(error.kind).toBe('unavailable');
  expect(error.message).toMatch(message);
  expect(error.message).not.toMatch(/not found/i);
});

test('a list that may not be read confirms nothing', async () => {
  const { cloud, failure } = knowing({ [servers]: apiError(403) });
  expect((await failure(cloud.servers.get(DC, SERVER))).kind).toBe('forbidden');
});

test.each([{ _links: { next: 'more' } }, { limit: 2 }])('a page after one with %j counts', async (paging) => {
  const { cloud, failure } = scripted(({ path, query }) => {
    if (path !== servers) return missing;
    if (Number(query.offset) > 0) return listOf('b', SERVER);
    return ok({ items: [{ id: 'a' }, { id: 'b' }], ...paging });
  });
  expect((await failure(cloud.servers.get(DC, SERVER))).message).toMatch(/yet lists/);
});

test.each([
  ['a LAN id that is a number', (cloud) => cloud.lans.get(DC, LAN), 'lans', 1],
  [
    'a key that the path escapes',
    (cloud) => cloud.labels.remove({ kind: 'datacenter', id: DC }, 'a/b'),
    'labels',
    'a/b',
  ],
])('the list is searched for %s', async (_, call, collection, id) => {
  const { cloud, failure } = knowing({ [`/datacenters/${DC}/${collection}`]: listOf(id) });
  expect((await failure(call(cloud))).message).toMatch(/yet lists/);
});

test('a list is absent only with its datacenter', async () => {
  for (const [datacenters, kind] of [
    [listOf(), 'absent'],
    [listOf(DC), 'unavailable'],
  ]) {
    const { cloud, failure } = knowing({ '/datacenters': datacenters });
    expect((await failure(cloud.servers.list(DC))).kind).toBe(kind);
  }
});

test.each([
  ['a read', (cloud) => cloud.servers.get(DC, SERVER), ok(item(2))],
  ['a delete', (cloud) => cloud.servers.delete(DC, SERVER), accepted()],
  ['a reboot', (cloud) => cloud.servers.power(DC, SERVER, 'reboot'), accepted()],
])('%s is repeated after a 404 that the list contradicts', async (_, call, reply) => {
  const { cloud, run } = scripted([missing, listOf(SERVER), reply]);
  expect(await run(call(cloud))).toBeDefined();
});

test.each([
  ['the delete of something shared', (cloud) => cloud.lans.delete(DC, LAN), 'unavailable'],
  ['a write with a body', (cloud) => cloud.lans.rename(DC, LAN, 'a'), 'refused'],
  ['a create outside any datacenter', (cloud) => cloud.ipBlocks.create(NEW_BLOCK), 'refused'],
])('%s is sent once, and its false 404 is not absence', async (_, call, kind) => {
  const { cloud, calls, failure } = scripted([missing, listOf(LAN)]);
  expect((await failure(call(cloud))).kind).toBe(kind);
  expect(calls.filter(({ method }) => method !== 'GET')).toHaveLength(1);
});
