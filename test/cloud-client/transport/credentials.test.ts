import { inspect } from 'node:util';
import { expect, test } from 'vitest';
import {
  accepted,
  apiError,
  DC,
  htmlPage,
  item,
  ok,
  REQUEST,
  scripted,
  TOKEN,
} from '../../helpers/scripted-api.ts';

const TWO = { credentials: [{ token: TOKEN }, { token: 'second-secret-token' }] };

test.each(['tok\n', 'tok\r\n', '\uFEFFtok', ' tok\t'])('the token %j is trimmed', async (token) => {
  const { cloud, calls, run } = scripted([ok({ items: [] })], { credentials: [{ token }] });
  await run(cloud.images.list());
  expect(calls[0].headers.authorization).toBe('Bearer tok');
});

test.each(['hunter\n2', 'hunter\u200b2', 'Bearer hunter2', '"hunter2"'])(
  'the token %j is refused unquoted',
  (token) => {
    const create = () => scripted([], { credentials: [{ token }] });
    expect(create).toThrow(/token has .* at position/);
    expect(create).not.toThrow('hunter');
  },
);

test('a password is sent untrimmed, in UTF-8', async () => {
  const { cloud, calls, run } = scripted([ok({ items: [] })], {
    credentials: [{ username: ' me\n', password: ' pä:ss ' }],
  });
  await run(cloud.images.list());
  expect(Buffer.from(calls[0].headers.authorization.slice(6), 'base64').toString()).toBe('me: pä:ss ');
});

test('missing credentials and a bad contract number are named before any call', () => {
  expect(() => scripted([], { credentials: [] })).toThrow(/No IONOS credentials/);
  expect(() => scripted([], { credentials: [{ token: ' ' }] })).toThrow(/empty/);
  expect(() => scripted([], { contractNumber: '12a' })).toThrow(/digits/);
});

test('calls refused together all move on to the next credential, and no further', async () => {
  const { cloud, run } = scripted(
    ({ headers }) => (headers.authorization.includes('second') ? ok({ items: [] }) : apiError(401)),
    { credentials: [...TWO.credentials, { token: 'third' }] },
  );
  expect(await run(Promise.all([cloud.images.list(), cloud.templates.list()]))).toEqual([[], []]);
  expect(cloud.with({}).credential()).toEqual({ token: 'second-secret-token' });
});

test('a 401 for every credential is an error, never "absent"', async () => {
  const { cloud, calls, failure } = scripted([apiError(401)], TWO);
  expect(await failure(cloud.datacenters.get(DC))).toMatchObject({ kind: 'unauthorized', status: 401 });
  expect(calls).toHaveLength(2);
});

test("a proxy's 401 is repeated under the same credential", async () => {
  const { cloud, calls, run } = scripted([htmlPage(401), ok({ items: [] })], TWO);
  await run(cloud.images.list());
  expect(calls.map(({ headers }) => headers.authorization)).toEqual(Array(2).fill(`Bearer ${TOKEN}`));
});

test('a credential that was refused once is tried again when the next one is refused too', async () => {
  const { cloud, run } = scripted([apiError(401), ok({ items: [] }), apiError(401), ok({ items: [] })], TWO);
  await run(cloud.images.list());
  expect(await run(cloud.images.list())).toEqual([]);
  expect(cloud.credential()).toEqual({ token: TOKEN });
});

test('a shared delete is not repeated under a credential that did not make its proof', async () => {
  const { cloud, calls, failure } = scripted([apiError(401), accepted()], TWO);
  expect(await failure(cloud.datacenters.delete(DC))).toMatchObject({ kind: 'throttled', retryAfterMs: 0 });
  expect(calls).toHaveLength(1);
  expect(cloud.credential()).toEqual({ token: 'second-secret-token' });
});

const script = '#!/bin/sh\njoin --key "k3y-material"';
const volume = { name: 'v', type: 'SSD', imagePassword: 'Imagepass1', userData: btoa(script) };
const server = { name: 's', type: 'VCPU', volumes: [volume], nics: [] };
const echo = `Bad ${TOKEN} Imagepass1 ${volume.userData} ${script} ${JSON.stringify(script)} end`;
const SCRUBBED = 'Bad [redacted] [redacted] [redacted] [redacted] "[redacted]" end';

test('secrets that a refusal echoes reach neither the error nor the log', async () => {
  const logged: unknown[] = [];
  const { cloud, failure } = scripted([apiError(422, echo)], {
    logger: { debug: (...line) => logged.push(line) },
  });
  const error = await failure(cloud.servers.create(DC, server));
  expect(error.message).toBe(`POST /datacenters/${DC}/servers: refused: ${SCRUBBED} (HTTP 422)`);
  expect(logged).toHaveLength(1);
  expect(inspect([error, logged], { depth: 9, showHidden: true })).not.toMatch(/secret-token|Imagepass|k3y/);
});

test('secrets are also taken out of a request that fails later', async () => {
  const { cloud, run, failure } = scripted([
    accepted(item(2)),
    ok({ metadata: { status: 'FAILED', message: echo } }),
  ]);
  await run(cloud.servers.create(DC, server));
  expect(await failure(cloud.requests.wait(REQUEST))).toMatchObject({
    kind: 'request-failed',
    requestId: REQUEST,
    apiMessage: SCRUBBED,
  });
});
