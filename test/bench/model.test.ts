import { expect, test } from 'vitest';
import { usualDelays } from '../helpers/world.ts';
import { createLimitMs, drawModel, queuedLimitsMs, removeLimitMs } from './model.ts';

test('one machine is bound by the delays alone', () => {
  expect([createLimitMs(usualDelays), removeLimitMs(usualDelays)]).toEqual([52_000, 24_000]);
});

test('many machines are bound by the write limit', () => {
  expect([50, 100].map((count) => createLimitMs(usualDelays, count))).toEqual([70_000, 120_000]);
  expect(removeLimitMs(usualDelays, 100)).toBe(187_000);
});

test('a datacenter that queues all work adds the delays up', () => {
  expect(queuedLimitsMs(usualDelays, 1)).toEqual({ create: 52_000, remove: 24_000 });
  expect(queuedLimitsMs(usualDelays, 10)).toEqual({ create: 457_000, remove: 168_000 });
});

test('the limit follows the server time that was drawn', () => {
  expect([0, 1].map((draw) => createLimitMs(drawModel(() => draw).delays))).toEqual([47_000, 57_000]);
});
