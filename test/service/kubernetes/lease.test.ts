import { expect, it } from 'vitest';
import { ApiError } from '../../../service/kubernetes/api.ts';
import { createCluster, leasePath, loseReply, noReply } from './fake-api.ts';

const day = 86_400_000;

it('elects one of several that start together, and keeps it, whatever their clocks read', async () => {
  const { replica, wait } = createCluster();
  const leaders = [];
  for (const offsetMs of [0, day, -day])
    replica(`r${offsetMs}`, { offsetMs })
      .lead()
      .then((won) => leaders.push(won));
  await wait(120_000);
  expect(leaders.map(({ lost }) => lost.aborted)).toEqual([false]);
});

it.each([
  ['fail', (call) => noReply(call)],
  ['hang', () => new Promise(() => {})],
])('stops a leader whose calls %s at least 5 s before another takes over', async (_how, intercept) => {
  const { replica, run, wait, clock } = createCluster();
  const first = replica('first');
  const { lost } = await run(first.lead());
  const next = replica('second').lead();
  await wait(7000);
  const cutAt = clock.now();
  let lostAt: number;
  lost.addEventListener('abort', () => {
    lostAt = clock.now();
  });
  first.intercept = intercept;
  await run(next);
  expect(clock.now() - lostAt).toBeGreaterThanOrEqual(5000);
  expect(clock.now() - cutAt).toBeLessThan(17_100);
});

it('hands over within a round when the leader closes, which is no loss, and refuses its later writes', async () => {
  const { replica, run, clock } = createCluster();
  const backend = await run(replica('first').lead());
  const next = replica('second').lead();
  await run(backend.close());
  const closedAt = clock.now();
  await run(next);
  expect(clock.now() - closedAt).toBeLessThan(2100);
  expect(backend.lost.aborted).toBe(false);
  await expect(run(backend.documents.put('pool', 'web', 1))).rejects.toThrow('no longer the leader');
});

it.each(['POST', 'PUT'])('does not take the lost reply to its own %s for a rival', async (method) => {
  const { replica, run, wait, clock } = createCluster();
  const only = replica('only');
  const fault = loseReply(only, (call) => call.method === method);
  const startedAt = clock.now();
  const { lost } = await run(only.lead());
  expect(clock.now() - startedAt).toBeLessThan(2100);
  await wait(60_000);
  expect([fault.struck, lost.aborted]).toEqual([true, false]);
});

it('has one leader at a time when someone deletes the Lease', async () => {
  const { replica, run, wait, objects } = createCluster();
  const { lost } = await run(replica('first').lead());
  const next = replica('second').lead();
  await wait(6005);
  objects.delete(leasePath);
  await run(next);
  expect(lost.reason.message).toContain('the Lease is gone');
});

it('stops waiting for the Lease when it is stopped or forbidden', async () => {
  const { replica, run } = createCluster();
  await run(replica('first').lead());
  await expect(run(replica('second').lead(AbortSignal.abort(new Error('stop'))))).rejects.toThrow('stop');
  const third = replica('third');
  third.intercept = (call) => Promise.reject(new ApiError(call, 403, 'forbidden'));
  await expect(run(third.lead())).rejects.toThrow('403 forbidden');
});

it('refuses a command the Lease of a living leader within a few seconds, and gives it that of a dead one', async () => {
  const { replica, run, clock } = createCluster();
  const service = replica('service');
  await run(service.lead());
  const command = () => run(replica('command').lead(undefined, { failIfBusy: true }));
  const startedAt = clock.now();
  await expect(command()).rejects.toThrow('service.1 is running the pools');
  expect(clock.now() - startedAt).toBeLessThan(4100);
  service.intercept = noReply;
  await run(clock.sleep(10));
  expect((await command()).lost.aborted).toBe(false);
});
