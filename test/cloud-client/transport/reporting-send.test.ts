import { expect, test } from 'vitest';
import { reportingSend } from '../../../cloud-client/transport/reporting-send.ts';
import { createWorld, endpoint } from '../../helpers/world.ts';

const request = { method: 'GET', url: '', headers: {} } as const;

test('each status has its outcome', async () => {
  const seen = [];
  for (const status of [202, 302, 401, 403, 404, 422, 429, 503]) {
    const send = async () => ({ status, headers: {}, body: '' });
    await reportingSend(send, ({ outcome }) => seen.push(outcome))(request);
  }
  expect(seen.join(' ')).toBe('ok refused unauthorized forbidden absent refused throttled server-error');
});

test('a cancelled call is not reported', async () => {
  const seen = [];
  const send = reportingSend(
    () => Promise.reject(new Error('cancelled')),
    (report) => seen.push(report),
  );
  await expect(send({ ...request, signal: AbortSignal.abort() })).rejects.toThrow('cancelled');
  expect(seen).toEqual([]);
});

test('a retried call is reported for each try, and a listener that throws changes nothing', async () => {
  const world = createWorld();
  const seen = [];
  const onCall = (report) => {
    seen.push(report);
    throw new Error('a faulty listener');
  };
  const intercept = (call, deliver) =>
    seen.length === 0 ? Promise.reject(new Error('reset')) : deliver(call);
  const cloud = world
    .process({ onCall, intercept })
    .connect({ endpoint, credentials: [{ token: world.cloud.token }] });
  expect(await world.run(cloud.datacenters.list())).toEqual([]);
  expect(seen).toEqual([
    { method: 'GET', outcome: 'no-reply' },
    { method: 'GET', outcome: 'ok', status: 200 },
  ]);
});
