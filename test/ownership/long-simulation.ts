/** `npm run simulate:ownership -- [FIRST] [COUNT]` runs many schedules, and names each one that fails as it goes. */
import { simulate } from './simulation.ts';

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
  if ((seed + 1) % 250 === 0)
    console.log(`Reached ${seed} after ${Math.round(process.cpuUsage().user / 1e6)} s of CPU`);
}
console.log(
  `${count - failed.length} of ${count} schedules passed. Failed: ${failed.join(', ') || 'none'}`,
  totals,
);
process.exitCode = failed.length > 0 ? 1 : 0;
