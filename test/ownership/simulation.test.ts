import { expect, test } from 'vitest';
import { unknownChoices } from '../../sandbox/index.ts';
import { simulate } from './simulation.ts';

// SCHEDULES=10000 runs the long version; FIRST_SCHEDULE=N SCHEDULES=1 repeats one.
const first = Number(process.env.FIRST_SCHEDULE ?? 0);
const count = Number(process.env.SCHEDULES ?? 60);

test(`${count} schedules of machines and an outside user keep every promise`, {
  timeout: 60_000 + count * 1000,
}, async () => {
  const failures: string[] = [];
  const totals: Record<string, number> = {};
  const settings = new Set<string>();
  for (let seed = first; seed < first + count; seed++) {
    const { violations, seen, unknowns } = await simulate(seed);
    if (violations.length > 0) failures.push(`schedule ${seed}: ${violations.join('; ')}`);
    for (const [what, times] of Object.entries(seen)) totals[what] = (totals[what] ?? 0) + times;
    for (const setting of Object.entries(unknowns)) settings.add(String(setting));
  }
  if (process.env.SCHEDULES) console.log(totals);
  expect(failures).toEqual([]);
  if (count < 60) return;
  // A simulation in which nothing happens would pass too.
  expect(settings.size).toBe(Object.values(unknownChoices).flat().length);
  for (const what of ['created', 'failed', 'deaths', 'stalls', 'faults'])
    expect(totals[what], what).toBeGreaterThan(5);
});
