import { describe, expect, test } from 'vitest';
import type { Cloud } from '../../../cloud-client/index.ts';
import {
  accepted,
  apiError,
  type Handler,
  item,
  NEW_BLOCK,
  ok,
  REQUEST,
  rateLimited,
  scripted,
  seeded,
  uuid,
} from '../../helpers/scripted-api.ts';
import { createVirtualClock } from '../../helpers/virtual-clock.ts';

const status = (value: string) => ok({ metadata: { status: value } });
const mean = (values: number[]) => values.reduce((sum, value) => sum + value) / values.length;

/** An API in which every POST starts a request that takes `duration()`. */
function workingApi(duration: () => number, log: 'honest' | 'empty' | 'stale' | 'forbidden' = 'honest') {
  const endsAt = new Map<string, number>();
  const handler: Handler = ({ method, path, query }, clock) => {
    const statusOf = (id: string) => (clock.now() >= (endsAt.get(id) ?? 0) ? 'DONE' : 'RUNNING');
    if (method === 'POST') {
      const id = uuid(endsAt.size);
      endsAt.set(id, clock.now() + duration());
      return accepted(item(1), id);
    }
    if (path.endsWith('/status')) return status(statusOf(path.split('/')[2]));
    if (path !== '/requests' || log === 'empty') return ok({ items: [] });
    if (log === 'forbidden') return apiError(403);
    const entries = [...endsAt.keys()].map((id) => ({
      id,
      status: log === 'stale' ? 'RUNNING' : statusOf(id),
    }));
    const listed = entries.filter((entry) => entry.status === query['filter.status']);
    return ok({
      items: listed.map(({ id, status }) => ({
        id,
        metadata: { requestStatus: { metadata: { status } } },
        properties: {},
      })),
    });
  };
  /** Resolves how long after its end the request was seen to be done. */
  async function lagOfCreate(cloud: Cloud, now: () => number, expectedMs?: number) {
    const { requestId } = await cloud.ipBlocks.create(NEW_BLOCK);
    await cloud.requests.wait(requestId, { expectedMs });
    return now() - (endsAt.get(requestId) ?? Number.NaN);
  }
  return { ...rateLimited(handler), lagOfCreate };
}

async function waitAlone(actualMs: number, expectedMs?: number) {
  const api = workingApi(() => actualMs);
  const { cloud, clock, calls, run } = scripted(api.serve);
  const lag = await run(api.lagOfCreate(cloud, clock.now, expectedMs));
  return { lag, polls: calls.length - 1 };
}

describe('one request', () => {
  test('of 30 to 60 s takes about 25 polls and is seen within about a second', async () => {
    const runs = await Promise.all(Array.from({ length: 60 }, (_, n) => waitAlone(30_000 + n * 503, 45_000)));
    expect(mean(runs.map(({ polls }) => polls))).toBeLessThanOrEqual(25);
    expect(Math.max(...runs.map(({ lag }) => lag))).toBeLessThan(1250);
  });

  test.each([
    [1000, 150],
    [4000, 200],
    [6000, 250],
    [12_000, 400],
  ])('of %i ms takes at most 6 polls and is seen within %i ms', async (ms, mostLag) => {
    expect((await waitAlone(ms, ms)).polls).toBeLessThanOrEqual(6);
    for (const actual of [ms, ms * 1.01, ms * 1.02])
      expect((await waitAlone(actual, ms)).lag).toBeLessThanOrEqual(mostLag + 50);
  });

  test.each([undefined, 1000, 45_000])(
    'that ends at once is seen at once (expected: %s)',
    async (expectedMs) => {
      expect(await waitAlone(0, expectedMs)).toEqual({ polls: 1, lag: 90 });
    },
  );

  test('of two hours is polled about twice a minute', async () => {
    expect((await waitAlone(7_200_000, 45_000)).polls).toBeLessThan(320);
  });

  test('may be 404 at first, or in a state that is new to us', async () => {
    const { cloud, calls, run } = scripted([apiError(404), apiError(404), status('PARKED'), status('DONE')]);
    await run(cloud.requests.wait(REQUEST));
    expect(calls).toHaveLength(4);
  });

  test('has vanished when it stays 404 for 30 s', async () => {
    const { cloud, clock, failure } = scripted([apiError(404)]);
    expect(await failure(cloud.requests.wait(REQUEST))).toMatchObject({
      kind: 'request-vanished',
      requestId: REQUEST,
    });
    expect(clock.now()).toBeGreaterThanOrEqual(30_000);
  });

  test('outlasts an outage of an hour when a signal bounds the wait, and not otherwise', async () => {
    const { cloud, run, failure } = scripted(({ at }) => (at < 3_600_000 ? apiError(503) : status('DONE')));
    expect((await failure(cloud.requests.wait(REQUEST))).kind).toBe('unavailable');
    await expect(
      run(cloud.with({ signal: new AbortController().signal }).requests.wait(REQUEST)),
    ).resolves.toBeUndefined();
  });
});

describe('100 requests on one Cloud', () => {
  async function waitTogether(log: Parameters<typeof workingApi>[1]) {
    const random = seeded(2);
    const api = workingApi(() => 30_000 + random() * 30_000, log);
    const { cloud, clock, run } = scripted(api.serve);
    const lags = await run(
      Promise.all(Array.from({ length: 100 }, () => api.lagOfCreate(cloud, clock.now, 45_000))),
    );
    return { lags, ...api.counts };
  }

  test('are served by polls of the request log', async () => {
    const { lags, calls, throttled } = await waitTogether('honest');
    expect(calls - 100).toBeLessThan(250);
    expect(throttled).toBe(0);
    expect(mean(lags)).toBeLessThan(1500);
  });

  test.each(['empty', 'stale', 'forbidden'] as const)(
    'end neither early nor never when the log is %s',
    async (log) => {
      const { lags, throttled } = await waitTogether(log);
      expect(Math.min(...lags)).toBeGreaterThanOrEqual(0);
      expect(Math.max(...lags)).toBeLessThan(40_000);
      expect(throttled).toBeLessThan(5);
    },
  );
});

test.each([1, 2, 3])(
  '50 processes on one contract meet few 429s and keep the limit busy (seed %i)',
  async (seed) => {
    const random = seeded(seed);
    const clock = createVirtualClock(0);
    const api = workingApi(() => 30_000 + random() * 30_000);
    async function create() {
      const { cloud } = scripted(api.serve, { clock, random });
      await clock.sleep(random() * 2000);
      for (let write = 0; write < 2; write++) {
        for (let read = 0; read < 5; read++) await cloud.images.list();
        await (write === 0 ? cloud.ipBlocks.create(NEW_BLOCK) : api.lagOfCreate(cloud, clock.now, 45_000));
      }
    }
    await clock.run(Promise.all(Array.from({ length: 50 }, create)));
    expect(api.counts.throttled / api.counts.calls).toBeLessThan(0.05);
    // The last of 100 writes cannot go before 25 s, and its work may take 60 s.
    expect(clock.now()).toBeLessThan(85_000 * 1.4);
  },
);
