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

/** A failed node that is kept for diagnosis no longer counts once the pool has given it up. */
function isFaulty(node: NodeView): boolean {
  if (node.keptUntil && node.state === 'deleting') return false;
  return node.error !== undefined || mayStillBeBilled(node);
}

function isShort({ removing, recordLost, power, target, nodes, rollout }: PoolView): boolean {
  if (removing || recordLost) return true;
  const running = nodes.filter(({ state }) => state === 'running').length;
  return power === 'on' && (running < target || (rollout !== undefined && !rollout.paused));
}

/** Nodes that share a cause share a line. */
function nodeFaults(nodes: NodeView[]): string[] {
  const names = new Map<string, string[]>();
  for (const node of nodes.filter(isFaulty)) {
    const note = noteOn(node).replace(/^not attempted, since \S+ failed: /, '');
    names.set(note, [...(names.get(note) ?? []), node.name]);
  }
  return [...names].map(([note, those]) => `${some(those)}: ${note}`);
}

function faultsOf(pool: PoolView): string[] {
  const { nodes, rollout, cloud, cluster, holds = [] } = pool;
  const paused = hasFailedRollout(pool) ? oneLine(rollout?.paused ?? '') : undefined;
  const isPauseExplained = nodes.some(({ name, error }) => error && paused?.startsWith(`${name} failed`));
  const faults = [
    ...nodeFaults(nodes),
    !isPauseExplained && paused,
    cloud?.error && `the cloud cannot be read: ${oneLine(cloud.error)}`,
    cluster?.error && `the cluster cannot be read: ${oneLine(cluster.error)}`,
    ...holds,
  ].filter((fault) => typeof fault === 'string');
  return faults.length === 0 && isShort(pool) ? ['it is not as asked yet'] : faults;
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
