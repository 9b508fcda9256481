/** `npm run simulate:ownership -- [FIRST] [COUNT]` runs many schedules. */
import { runSchedules } from '../../helpers/schedules.ts';
import { simulate } from './simulation.ts';

await runSchedules(simulate);
