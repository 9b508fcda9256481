/** `npm run simulate:core -- [FIRST] [COUNT]` runs many schedules. With a count of 1 it also prints the story. */
import { runSchedules } from '../../../../helpers/schedules.ts';
import { simulate } from './schedule.ts';

await runSchedules(async (seed) => simulate(seed, process.argv[3] === '1' ? console.log : undefined));
