/** `npm run simulate:ownership -- [FIRST] [COUNT]` runs many schedules. */
import { runSchedules } from '../support/schedules.ts';
import { simulate } from './simulation.ts';

await runSchedules(simulate);
