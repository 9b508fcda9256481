/**
 * Records that come from a backup. What they ask for may have been taken back long since, so no node goes or stops
 * for it. take-back.ts then lets the target and the power give way to the servers.
 */
import { isBuilt, isIn, machineOf, type Node } from '../model/node.ts';
import type { PoolState } from '../model/pool.ts';
import type { PoolRecord } from '../model/record.ts';
import type { PoolRequest } from '../model/requests.ts';
import { type Change, PoolError } from '../model/views.ts';
import { type Draft, noProgress, update } from './draft.ts';
import { resized } from './requests/outcome.ts';

export const pauseForRestore = {
  paused: 'the pool was restored from a backup; pool roll resumes the rollout',
  pausedBy: 'store restore',
};

const pauseChange: Change = { action: 'pause', detail: 'the rollout, until pool roll resumes it' };

function withoutRequests(record: PoolRecord): PoolRecord {
  const { rollout } = record;
  return {
    ...record,
    removing: false,
    removed: [],
    undrained: undefined,
    released: undefined,
    powerAskedOf: undefined,
    rollout: rollout?.paused ? rollout : rollout && { ...rollout, ...pauseForRestore },
    hasOldSize: true,
  };
}

function calledOff({ removing, rollout }: PoolRecord): Change[] {
  return [
    removing && { action: 'keep', detail: "the pool's removal is called off; pool rm begins it again" },
    rollout && !rollout.paused && pauseChange,
  ].filter((change) => typeof change === 'object');
}

/** A reading corrects the power of a node that is on or off, but not of one that is between the two. */
function atRest(node: Node): Node {
  if (!node.restored || !isBuilt(node)) return node;
  const { phase } = node;
  const name = phase.name === 'leaving' ? phase.from : phase.name;
  return { ...node, phase: { name, machine: phase.machine, power: phase.power === 'off' ? 'off' : 'on' } };
}

/** The pool as it was loaded, less what a backup's records had asked for. */
export function withoutOldRequests({
  record,
  nodes,
}: Pick<PoolState, 'record' | 'nodes'>): Pick<PoolState, 'record' | 'nodes' | 'calledOff'> {
  if (!record.restored) return { record, nodes: nodes.map(atRest) };
  return {
    record: withoutRequests(record),
    nodes: nodes.map((node) => atRest({ ...node, restored: true })),
    calledOff: calledOff(record),
  };
}

/** Until the account has been searched, a restored node's phase may be one that it has long left. */
export function awaitsRecall({ strays, nodes }: PoolState): boolean {
  return !strays && nodes.some(({ restored }) => restored);
}

/** What the pool's record becomes, compared with the backup's. Empty until that is known, and once it is stored. */
export function restoreChanges({ beforeTakeBack: backup, record, calledOff = [] }: PoolState): Change[] {
  if (!backup?.restored || record.restored) return [];
  const power = { action: 'power', detail: `power ${record.power}, as its servers are` };
  return [
    { action: 'restore', detail: `target ${backup.target}` },
    ...calledOff,
    ...(record.rollout && !backup.rollout ? [pauseChange] : []),
    ...(record.power === backup.power ? [] : [power]),
    ...resized(backup.target, record.target),
  ];
}

/** A restored node that had failed or was being deleted stays if its server is listed, once its create is looked into. */
export function recallListedNodes(draft: Draft): void {
  for (const node of draft.state.nodes) {
    if (!node.restored || isBuilt(node) || isIn(node, 'interrupted')) continue;
    const machine = machineOf(node);
    // This is no transition: the phase that it was loaded with turns out to be out of date.
    const change: Partial<Node> =
      machine && !node.isUnlisted
        ? { ...noProgress, phase: { name: 'interrupted', machine } }
        : { restored: undefined };
    update(draft, node, { ...change, stored: 'behind' });
  }
}

/** A request would build on the backup's target and power. Protection can only save a node, so it need not wait. */
export function awaitsCloud({ record }: PoolState, request: PoolRequest): boolean {
  return record.restored === true && !(request.type === 'protectNode' && request.protected);
}

export function requireCurrentRecord(pool: PoolState, request: PoolRequest): void {
  if (!awaitsCloud(pool, request)) return;
  throw new PoolError(
    'conflict',
    `${pool.record.template.name} was restored from a backup, and takes no request until the cloud can be read; try again then`,
  );
}
