import { expect, test } from 'vitest';
import { apiError, DC, htmlPage, networkError, ok, SERVER, scripted } from '../../helpers/scripted-api.ts';

const target = { kind: 'server', datacenterId: DC, id: SERVER } as const;
const label = (value: string) => ok({ properties: { key: 'k', value } });
const noLabels = ok({ items: [] });
const lost = networkError('ECONNRESET');

test.each([
  ['a new label', [label('v')], 'POST'],
  ['a label that is already so', [apiError(422), label('v')], 'POST GET'],
  ['a label with another value', [apiError(409), label('old'), label('v')], 'POST GET PUT'],
  ['a label whose reply was lost', [lost, label('v')], 'POST GET'],
  ['a label whose request was lost', [lost, apiError(404), noLabels, label('v')], 'POST GET GET POST'],
])('setting %s succeeds', async (_, replies, methods) => {
  const { cloud, calls, run } = scripted(replies);
  await run(cloud.labels.set(target, 'k', 'v'));
  expect(calls.map(({ method }) => method).join(' ')).toBe(methods);
  expect(calls[0].body).toBe('{"properties":{"key":"k","value":"v"}}');
});

test.each([
  ['refused', apiError(422)],
  ['unknown-outcome', htmlPage(200)],
  ['absent', apiError(404)],
])('a label that never appears ends as %s', async (kind, reply) => {
  const { cloud, failure } = scripted(({ method, path }) => {
    if (method !== 'GET') return reply;
    return path.endsWith('/k') ? apiError(404) : ok({ items: [] });
  });
  expect((await failure(cloud.labels.set(target, 'k', 'v'))).kind).toBe(kind);
});

test.each([
  [[ok({})]],
  [[apiError(404), noLabels]],
  [[lost, apiError(404), noLabels]],
  [[apiError(422), apiError(404), noLabels]],
])('removing succeeds once the label is gone (%#)', async (replies) => {
  const { cloud, calls, run } = scripted(replies);
  await run(cloud.labels.remove(target, 'a/b'));
  expect(calls.map(({ path }) => path)).toEqual(
    replies.map(
      (reply) => `/datacenters/${DC}/servers/${SERVER}/labels${reply === noLabels ? '' : '/a%2Fb'}`,
    ),
  );
});

test('removing fails while the label is still there', async () => {
  const { cloud, failure } = scripted([apiError(422), label('v')]);
  expect((await failure(cloud.labels.remove(target, 'k'))).kind).toBe('refused');
});

test.each(['', '.', '..'])('the key %j cannot turn into a delete of the resource', async (key) => {
  const { cloud, calls } = scripted([ok({})]);
  await expect(cloud.labels.remove(target, key)).rejects.toThrow(/not a valid label key/);
  expect(calls).toEqual([]);
});

test('labels across the contract are filtered by key even if the API does not', async () => {
  const items = ['owner', 'other'].map((key) => ({
    properties: { key, value: 'v', resourceType: 'server', resourceId: SERVER },
  }));
  const { cloud, run } = scripted([ok({ items })]);
  expect(await run(cloud.labels.listAll({ key: 'owner' }))).toEqual([items[0].properties]);
});
