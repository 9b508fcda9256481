import { expect, test } from 'vitest';
import { DC, failureOf, type Handler, item, ok, scripted } from '../../helpers/scripted-api.ts';

const namedByTime: Handler = ({ at, signal }, clock) =>
  clock.sleep(40, signal).then(() => ok(item(1, { name: `at ${at}` })));

test('identical reads asked for together share one call, and each gets its own copy', async () => {
  const { cloud, calls, run } = scripted(namedByTime);
  const [first, second] = await run(
    Promise.all([cloud.datacenters.get(DC), cloud.with({ tag: 'b' }).datacenters.get(DC)]),
  );
  expect(calls).toHaveLength(1);
  expect(first).toEqual(second);
  expect(first).not.toBe(second);
});

test('a read never joins one that is already sent', async () => {
  const { cloud, clock, run } = scripted(namedByTime);
  const both = await run(
    Promise.all([cloud.datacenters.get(DC), clock.sleep(1).then(() => cloud.datacenters.get(DC))]),
  );
  expect(both.map((found) => found?.name)).toEqual(['at 0', 'at 1']);
});

test('reads that wait for the budget share the call that goes after the last of them', async () => {
  const headers = { 'x-ratelimit-limit': '60', 'x-ratelimit-burst': '1', 'x-ratelimit-remaining': '0' };
  const { cloud, clock, calls, run } = scripted([ok(item(1), headers)]);
  await run(cloud.datacenters.get(DC));
  await run(Promise.all([100, 500, 900].map((ms) => clock.sleep(ms).then(() => cloud.datacenters.get(DC)))));
  expect(calls.map(({ at }) => at)).toEqual([0, 1000]);
});

test('a shared read is cancelled only when all its callers have given up', async () => {
  const { cloud, clock, calls, run } = scripted(namedByTime);
  const controllers = [new AbortController(), new AbortController()];
  const reads = controllers.map(({ signal }) => failureOf(cloud.with({ signal }).datacenters.get(DC)));
  await run(clock.sleep(10));
  controllers[0].abort('first');
  expect(calls[0].signal?.aborted).toBe(false);
  controllers[1].abort('second');
  expect(calls[0].signal?.aborted).toBe(true);
  expect(await run(Promise.all(reads))).toEqual(['first', 'second']);
});
