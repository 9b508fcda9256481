/** Turns the conditions of settled pools into an exit code. 0 means that the cloud was read and is as asked. */
import { type Condition, isFault, type PoolView } from '../../service/pools/types.ts';
import { CliError, exitCodes } from '../exit.ts';
import { oneLine, summaryOf } from './tables.ts';

const has = ({ conditions }: PoolView, wanted: Condition['type']): boolean =>
  conditions.some(({ type, status }) => type === wanted && status === 'True');

function causesOf({ conditions }: PoolView): string[] {
  const faults = conditions.filter(isFault);
  const shown = faults.length > 0 ? faults : conditions.filter(({ type }) => type === 'Ready');
  return shown.map(({ message }) => `  ${oneLine(message)}`);
}

/** Throws, with each cause once, unless every pool is as asked. */
export function requireAsAsked(pools: PoolView[], continuesInBackground: boolean): void {
  const short = pools.filter((pool) => !has(pool, 'Ready'));
  if (short.length === 0) return;
  const any = (type: Condition['type']): boolean => short.some((pool) => has(pool, type));
  const retry = continuesInBackground ? 'The service keeps trying.' : 'Run the command again to retry.';
  const next = any('RolloutFailed')
    ? 'Once the cause is fixed, pool roll resumes the rollout; pool roll --undo goes back.'
    : retry;
  const lines = [...short.flatMap((pool) => [summaryOf(pool), ...causesOf(pool)]), next];
  throw new CliError(lines.join('\n'), any('Deleting') ? exitCodes.unfinished : exitCodes.failed);
}
