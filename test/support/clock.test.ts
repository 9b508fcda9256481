import { getEventListeners } from 'node:events';
import { afterEach, expect, test, vi } from 'vitest';
import { systemClock } from '../../cloud-client/index.ts';
import { seeded } from '../helpers/scripted-api.ts';
import { createVirtualClock } from '../helpers/virtual-clock.ts';

afterEach(() => vi.useRealTimers());

test('system sleeps share one abort listener and leave none behind', async () => {
  vi.useFakeTimers();
  const { signal } = new AbortController();
  const sleeps = Array.from({ length: 50 }, () => systemClock.sleep(100, signal));
  expect(getEventListeners(signal, 'abort')).toHaveLength(1);
  vi.advanceTimersByTime(100);
  await Promise.all(sleeps);
  expect(getEventListeners(signal, 'abort')).toHaveLength(0);
});

test('an aborted system sleep rejects with the reason and clears its timer', async () => {
  vi.useFakeTimers();
  const controller = new AbortController();
  const sleep = systemClock.sleep(1000, controller.signal);
  controller.abort('stop');
  await expect(sleep).rejects.toBe('stop');
  await expect(systemClock.sleep(1, controller.signal)).rejects.toBe('stop');
  expect(vi.getTimerCount()).toBe(0);
});

test('virtual timers fire at their time, and in the order they were set when tied', async () => {
  const clock = createVirtualClock(0);
  const random = seeded(7);
  const timers = Array.from({ length: 2000 }, (_, index) => [Math.floor(random() * 300), index]);
  const fired: number[][] = [];
  await clock.run(
    Promise.all(timers.map(([ms, index]) => clock.sleep(ms).then(() => fired.push([clock.now(), index])))),
  );
  expect(fired).toEqual(timers.toSorted((a, b) => a[0] - b[0]));
});

test('virtual time stands still while promises run, and stops when the work ends', async () => {
  const clock = createVirtualClock(0);
  void clock.sleep(5000);
  const work = async () => {
    await clock.sleep(10);
    for (let i = 0; i < 1000; i++) await undefined;
    return clock.now();
  };
  expect(await Promise.all([clock.run(work()), clock.run(clock.sleep(20).then(clock.now))])).toEqual([
    10, 20,
  ]);
  expect(clock.now()).toBe(20);
});

test('work that nothing can wake is reported as a deadlock', async () => {
  await expect(createVirtualClock().run(new Promise(() => {}))).rejects.toThrow(/Deadlock/);
});
