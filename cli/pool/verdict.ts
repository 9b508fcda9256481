/** Whether a settled pool is as asked. Exit code 0 means that the cloud was looked at and agrees. */
import type { NodeView, PoolView } from '../../service/pools/types.ts';
import { some } from '../../support/text.ts';
import { CliError, exitCodes } from '../exit.ts';
import { mayStillBeBilled, noteOn, oneLine, summaryOf } from './tables.ts';

function isUnfinished({ removing, nodes }: PoolView): boolean {
  return removing || nodes.some(mayStillBeBilled);
}

function hasFailedRollout({ rollout }: PoolView): boolean {
  return rollout?.paused !== undefined && rollout.pausedBy === undefined;
}

/** Nodes that share a cause share a line. */
function nodeFaults(nodes: NodeView[]): string[] {
  const names = new Map<string, string[]>();
  for (const node of nodes.filter((one) => one.error || mayStillBeBilled(one))) {
    const note = noteOn(node).replace(/^not attempted, since \S+ failed: /, '');
    names.set(note, [...(names.get(note) ?? []), node.name]);
  }
  return [...names].map(([note, those]) => `${some(those)}: ${note}`);
}

function faultsOf(pool: PoolView): string[] {
  const { nodes, rollout, cloud, cluster, holds = [], power, target } = pool;
  const paused = hasFailedRollout(pool) ? oneLine(rollout?.paused ?? '') : undefined;
  const isPauseExplained = nodes.some(({ name, error }) => error && paused?.startsWith(`${name} failed`));
  const faults = [
    ...nodeFaults(nodes),
    !isPauseExplained && paused,
    cloud?.error && `the cloud cannot be read: ${oneLine(cloud.error)}`,
    cluster?.error && `the cluster cannot be read: ${oneLine(cluster.error)}`,
    ...holds,
  ].filter((fault) => typeof fault === 'string');
  const isShort = pool.removing || pool.recordLost || (power === 'on' && nodes.length < target);
  return faults.length === 0 && isShort ? ['it is not as asked yet'] : faults;
}

/** Throws, with each cause once, unless every pool is as asked. */
export function requireAsAsked(pools: PoolView[], carriesOn: boolean): void {
  const short = pools.filter((pool) => faultsOf(pool).length > 0);
  if (short.length === 0) return;
  const lines = short.flatMap((pool) => [summaryOf(pool), ...faultsOf(pool).map((fault) => `  ${fault}`)]);
  const retry = carriesOn ? 'The service keeps trying.' : 'Run the command again to retry.';
  lines.push(
    short.some(hasFailedRollout)
      ? 'Once the cause is fixed, pool roll resumes the rollout; pool roll --undo goes back.'
      : retry,
  );
  throw new CliError(lines.join('\n'), short.some(isUnfinished) ? exitCodes.unfinished : exitCodes.failed);
}
