/** What the driver's and the pools' seeded simulations share. */
import { seededRandom } from './world.ts';

export function dice(seed: number) {
  const random = seededRandom(seed);
  return {
    chance: (odds: number) => random() < odds,
    between: (least: number, most: number) => Math.round(least + random() * (most - least)),
    oneOf: <Item>(items: readonly Item[]) => items[Math.floor(random() * items.length)],
  };
}

export type Dice = ReturnType<typeof dice>;

type Simulate = (seed: number) => Promise<{ violations: string[]; seen: Record<string, number> }>;

/** Runs the schedules that the command line's `[FIRST] [COUNT]` name, and prints each one that fails as it goes. */
export async function runSchedules(simulate: Simulate) {
  const [first = 0, count = 10_000] = process.argv.slice(2).map(Number);
  if (![first, count].every(Number.isSafeInteger)) throw new Error('FIRST and COUNT must be whole numbers');
  // Schedules throw many errors, and capturing their stacks is slow.
  if (count > 1) Error.stackTraceLimit = 0;

  const failed: number[] = [];
  const totals: Record<string, number> = {};
  for (let seed = first; seed < first + count; seed++) {
    const { violations, seen } = await simulate(seed).catch((error) => ({
      violations: [error.stack],
      seen: {},
    }));
    for (const [what, times] of Object.entries(seen)) totals[what] = (totals[what] ?? 0) + times;
    if (violations.length > 0) {
      failed.push(seed);
      console.log(`Schedule ${seed}: ${violations.join('; ')}`);
    }
    if ((seed + 1) % (count > 10_000 ? 10_000 : 250) === 0)
      console.log(`Reached ${seed} after ${Math.round(process.cpuUsage().user / 1e6)} s of CPU`);
  }
  console.log(
    `${count - failed.length} of ${count} schedules passed. Failed: ${failed.join(', ') || 'none'}`,
    Object.fromEntries(Object.entries(totals).sort()),
  );
  process.exitCode = failed.length > 0 ? 1 : 0;
}
