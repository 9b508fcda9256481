import { expect, test } from 'vitest';
import { simulate } from './schedule.ts';

// `npm run simulate:core` runs more of them, or tells the story of one.
const count = 500;

test(`${count} schedules of the core alone keep every promise of a pool`, () => {
  const failures: string[] = [];
  const applied = new Set<string>();
  for (let seed = 0; seed < count; seed++) {
    const { violations, seen } = simulate(seed);
    if (violations.length > 0) failures.push(`schedule ${seed}: ${violations.join('; ')}`);
    for (const what of Object.keys(seen)) applied.add(what.split(',')[0]);
  }
  expect(failures).toEqual([]);
  // A model in which nothing happens would pass too.
  expect([...applied]).toEqual(expect.arrayContaining([...'12345678', 'the pool recovers']));
});

test('a schedule tells the same story each time', () => {
  const [first, second]: string[][] = [[], []];
  simulate(7, (line) => first.push(line));
  simulate(7, (line) => second.push(line));
  expect(first.length).toBeGreaterThan(5);
  expect(second).toEqual(first);
});
