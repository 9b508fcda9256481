/** The gates of a node on its way out, in order. A failed node's machine passes them too, and the node then stays. */
import { isDrainWaived, mayHaveJoined, needsDrain } from '../model/cluster.ts';
import { isFresh, reliedOn } from '../model/health.ts';
import { departureOf, isIn, machineOf, mayBeCalledOff, type Node } from '../model/node.ts';
import type { PoolState } from '../model/pool.ts';
import { describeEntry, keyOf, mayHaveTarget } from '../model/targets.ts';
import { addEffect, awaitReading, type Draft, drop, enter, update } from './draft.ts';
import { beginDrain, limitDrain } from './drain.ts';
import { retryLater } from './failures.ts';
import { type Gate, gate, withPassed } from './gate.ts';
import { awaitsLabel } from './place.ts';
import { addToReceipt } from './receipt.ts';
import { wantedOf } from './targets.ts';
import { tokenGone } from './tokens.ts';

/** The others wait undrained, so that each last check comes shortly before its delete, and they can still be called back. */
const mostGoingAtOnce = 200;
const turn = 'its turn';

/** A node that waits to try again gives up its place. */
export function freeTurns({ nodes }: PoolState): number {
  return (
    mostGoingAtOnce -
    nodes.filter(({ passed, retry, task }) => passed.includes(turn) && (task || !retry)).length
  );
}

const hasMachine = (node: Node): boolean => machineOf(node) !== undefined;

/** Whoever does without the drain may have no cluster left, so its Node is not waited for then. */
function mayHaveNode(node: Node, { cluster, record }: PoolState): boolean {
  if (!cluster || !node.serverId || !hasMachine(node)) return false;
  return !cluster.error || cluster.isDoubted || !isDrainWaived(node, record);
}

function syncOf(node: Node, { syncs }: PoolState): PoolState['syncs'][string] | undefined {
  const place = machineOf(node)?.place;
  return place && syncs[keyOf(place)];
}

/** IONOS gives a server's address to another one later, so the node waits while a rule may still hold it. */
export const outOfBalancers = {
  blocks: (node: Node, pool: PoolState): boolean => syncOf(node, pool) !== undefined,
  act: () => 'sync targets' as const,
  done(draft: Draft, node: Node): void {
    const { state } = draft;
    const { gate: name = '' } = node.task ?? {};
    if (wantedOf(state)(node) !== 'out') return;
    const { problems = [], isUnsearched = false } = syncOf(node, state) ?? {};
    const holding = state.record.balancers?.find((one) => mayHaveTarget(one, node.owner));
    const what = holding ? describeEntry(holding) : 'a load balancer';
    const message = [`it may still be a target of ${what}`, ...problems].join('; ');
    if (holding || isUnsearched) retryLater(draft, node, name, { kind: 'other', message });
    else update(draft, node, withPassed(node, name));
  },
};

export const going: Gate[] = [
  gate({
    name: 'judged on fresh readings',
    phases: ['leaving'],
    blocks: (node, pool) => mayBeCalledOff(node) && !(isFresh(pool) && pool.strays),
    act(draft, node) {
      if (node.passed.length > 0) update(draft, node, { passed: [] });
      return undefined;
    },
  }),
  // A node that was called back counts as a replacement at once, or the pool would keep choosing between two.
  gate({
    name: 'others uncordoned',
    phases: ['leaving'],
    blocks: ({ phase }, { nodes }) =>
      phase.departure.cause === 'replaced' &&
      nodes.some(
        (other) => other.cordoned && isIn(other, 'joining', 'serving') && other.phase.power === 'on',
      ),
    act: () => undefined,
  }),
  gate({
    name: turn,
    phases: ['leaving'],
    act(draft, node) {
      if (draft.freeTurns-- > 0) update(draft, node, withPassed(node, turn));
      return undefined;
    },
  }),
  gate({
    name: 'server known',
    phases: ['failed', 'discarded', 'deleting'],
    blocks: (node, { cluster, record }) =>
      Boolean(cluster) && hasMachine(node) && !node.serverId && mayHaveJoined(node, record),
    act: () => 'find server',
    done: (draft, node, { serverId }) =>
      update(draft, node, { serverId, ...withPassed(node, 'server known') }),
  }),
  gate({
    name: 'out of its balancers',
    phases: ['leaving', 'failed', 'discarded', 'deleting'],
    ...outOfBalancers,
  }),
  gate({
    name: 'drained',
    phases: ['leaving', 'failed', 'discarded'],
    blocks: (node, pool) => needsDrain(node, pool) && departureOf(node)?.cause !== 'vanished',
    act: beginDrain,
    watch: limitDrain,
    failed(draft, node, error, work) {
      if (draft.state.record.removing && work === 'drain') update(draft, node, withPassed(node, 'drained'));
      else retryLater(draft, node, 'drained', error);
    },
  }),
  gate({
    name: 'others confirmed',
    phases: ['leaving'],
    blocks: (node, pool) =>
      ['replaced', 'surplus'].includes(node.phase.departure.cause) && reliedOn(pool).length > 0,
    act: () => 'confirm others',
  }),
  // Each tick decides on a leaving node anew, before it comes to its gates. So new readings are all that the last
  // check needs. A scale-down was asked for, and readings only choose its nodes, so it may use a recent one.
  gate({
    name: 'read again',
    phases: ['leaving'],
    blocks: mayBeCalledOff,
    act: (_, { phase }) => (phase.departure.cause === 'surplus' ? 'read unless recent' : 'read'),
  }),
  gate({
    name: 'server confirmed gone',
    phases: ['leaving'],
    blocks: ({ phase }) => phase.departure.cause === 'vanished',
    act: () => 'confirm gone',
  }),
  gate({
    name: 'final',
    phases: ['leaving', 'discarded'],
    blocks: hasMachine,
    act: (_, { phase: { machine, departure } }) => ({ name: 'deleting', machine, departure }),
  }),
  gate({
    name: 'place held',
    phases: ['failed', 'deleting'],
    blocks: awaitsLabel,
    act: () => undefined,
  }),
  gate({
    name: 'machine deleted',
    phases: ['failed', 'deleting'],
    blocks: hasMachine,
    act: () => 'delete machine',
    done(draft, node, { receipt }) {
      addToReceipt(draft, receipt);
      // The gateway may have gone with it, and plans say whether there is one.
      if (machineOf(node)?.usesGateway) awaitReading(draft);
      update(draft, node, withPassed(node, 'machine deleted'));
    },
  }),
  // After the server, or its kubelet would register the Node again.
  gate({
    name: 'Node deleted',
    phases: ['failed', 'deleting'],
    blocks: mayHaveNode,
    act: () => 'delete Node',
  }),
  gate({
    name: 'only its error left',
    phases: ['failed'],
    blocks: hasMachine,
    act(draft, node) {
      enter(draft, node, { name: 'failed', error: node.phase.error });
      return undefined;
    },
  }),
  tokenGone,
  gate({
    name: 'record deleted',
    phases: ['discarded', 'deleting'],
    blocks: ({ stored }) => stored !== 'never',
    act: () => 'delete record',
  }),
  gate({
    name: 'gone',
    phases: ['discarded', 'deleting'],
    act(draft, node) {
      drop(draft, node);
      addEffect(draft, {
        type: 'log',
        level: 'info',
        message: 'a node is gone',
        fields: { node: node.name },
      });
      return undefined;
    },
  }),
];
