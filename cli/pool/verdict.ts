/** Turns the conditions of settled pools into an exit code. 0 means that the cloud was read and is as asked. */
import {
  type Condition,
  isFault,
  type PoolRequest,
  type PoolView,
  type Reply,
} from '../../service/pools/types.ts';
import { CliError, exitCodes } from '../exit.ts';
import { oneLine, summaryOf } from './tables.ts';

const has = ({ conditions }: PoolView, wanted: Condition['type']): boolean =>
  conditions.some(({ type, status }) => type === wanted && status === 'True');

function causesOf({ conditions }: PoolView): string[] {
  const faults = conditions.filter(isFault);
  const shown = faults.length > 0 ? faults : conditions.filter(({ type }) => type === 'Ready');
  return shown.map(({ message }) => `  ${oneLine(message)}`);
}

/** A pool that is as it was last asked may not be as this command asked. `accepted` has it just after the request. */
export function whyOverridden(
  request: PoolRequest,
  { pool: accepted, changes }: Reply & { pool: PoolView | null },
  pool: PoolView | null,
): string | undefined {
  const { type } = request;
  if (!pool) return type === 'remove' ? undefined : 'the pool was removed';
  const setsTarget =
    type === 'apply' && changes.some(({ action }) => action === 'add' || action === 'resize');
  const target = type === 'scale' ? request.size : setsTarget ? accepted?.target : pool.target;
  if (pool.target !== target) return `the target was changed from ${target} to ${pool.target}`;
  if (pool.power !== (type === 'power' ? request.power : accepted?.power))
    return `the power was turned ${pool.power}`;
  const isRollout = type === 'roll' || type === 'replaceNode';
  if ((isRollout || type === 'apply') && pool.revision !== accepted?.revision)
    return 'the template was changed';
  return isRollout && pool.rollout?.paused && !accepted?.rollout?.paused
    ? 'the rollout was paused'
    : undefined;
}

export const isAsAsked = (pool: PoolView): boolean => has(pool, 'Ready');

/** For pools that are not as asked. */
export function exitCodeWhenShort(short: PoolView[]): number {
  return short.some((pool) => has(pool, 'Deleting')) ? exitCodes.unfinished : exitCodes.failed;
}

/** Trying again does not help, since someone has to act first. A drain that waits out an outage comes with `Unreadable`. */
function awaitsSomeone({ type, reason }: Condition): boolean {
  return (
    type === 'NetworkMissing' ||
    ['CannotDrain', 'TaintWaits', 'TraitTaken', 'NoCluster', 'Protected'].includes(reason)
  );
}

function nextSteps(short: PoolView[], continuesInBackground: boolean): string[] {
  if (short.some((pool) => has(pool, 'RolloutFailed')))
    return ['Once the cause is fixed, pool roll resumes the rollout; pool roll --undo goes back.'];
  const faults = short.flatMap(({ conditions }) => conditions.filter(isFault));
  if (faults.length > 0 && faults.every(awaitsSomeone)) return [];
  return [continuesInBackground ? 'The service keeps trying.' : 'Run the command again to retry.'];
}

/** Throws, with each cause once, unless every pool is as asked. */
export function requireAsAsked(pools: PoolView[], continuesInBackground: boolean): void {
  const short = pools.filter((pool) => !isAsAsked(pool));
  if (short.length === 0) return;
  const lines = short.flatMap((pool) => [summaryOf(pool), ...causesOf(pool)]);
  throw new CliError(
    [...lines, ...nextSteps(short, continuesInBackground)].join('\n'),
    exitCodeWhenShort(short),
  );
}
