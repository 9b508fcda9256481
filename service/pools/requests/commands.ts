/** What each request on a pool's size, power and nodes means for its record. Nothing here stores or starts anything. */
import { plural, quote } from '../../../support/text.ts';
import type { Situation } from '../decide/health.ts';
import { dueForReplacement } from '../decide/rollout.ts';
import { idsOf, isBuilt, isEstablished, isFailed, isProtected, type Node } from '../state/node.ts';
import type { Stray } from '../state/view.ts';
import type { PoolRecord } from '../store/records.ts';
import { digest } from '../store/revision.ts';
import { type Change, PoolError, type Power } from '../types.ts';

export interface Outcome {
  /** Absent when there is nothing to store. */
  record?: PoolRecord;
  /** What the request itself changes. What follows from that is for `decide` to say. */
  changes: Change[];
  warnings?: string[];
  /** Nodes that the pool gains once the record is stored. */
  adopted?: Node[];
  /** The user has asked for another attempt, so back-offs end. */
  retry?: boolean;
  /** It repeats a request that is to take effect once, so it reports no change even while that is under way. */
  isRepeat?: boolean;
}

/** How many finished removals and keyed size changes a pool remembers. */
const remembered = 200;

export function resized(from: number, to: number): Change[] {
  return from === to ? [] : [{ action: 'resize', detail: `target ${from} to ${to}` }];
}

export function requireCount(value: number, least: number, what: string): void {
  if (!Number.isSafeInteger(value) || value < least)
    throw new PoolError('invalid', `${what} must be a whole number of at least ${least}, not ${value}`);
}

export function nodeNamed({ record, nodes }: Situation, id: string): Node {
  const node = nodes.find((candidate) => idsOf(candidate.record).includes(id));
  if (!node) throw new PoolError('unknown-node', `${record.template.name} has no node ${quote(id)}`);
  return node;
}

export function requireUnprotected(node: Node, record: PoolRecord): void {
  if (isProtected(node, record))
    throw new PoolError('conflict', `${node.record.name} is protected; lift that with pool node unprotect`);
}

export function setSize({ record }: Situation, target: number): Outcome {
  const { name, min, max } = record.template;
  // Nodes that were taken back can put a pool above its maximum, and it may come down from there step by step.
  if (!Number.isInteger(target) || target < min || target > Math.max(max, record.target))
    throw new PoolError(
      'invalid',
      `the size of ${name} must be a whole number from ${min} to ${max}, not ${target}`,
    );
  if (target === record.target) return { changes: [] };
  return { record: { ...record, target }, changes: resized(record.target, target) };
}

export function changeSize(situation: Situation, delta: number, typedKey: string | undefined): Outcome {
  const { target, sizeChanges } = situation.record;
  if (typedKey === undefined) return setSize(situation, target + delta);
  const key = digest(typedKey, 24);
  const earlier = sizeChanges.find((change) => change.key === key);
  if (earlier && earlier.delta !== delta)
    throw new PoolError('conflict', `the key ${quote(typedKey)} was used for a change of ${earlier.delta}`);
  if (earlier) return { changes: [], isRepeat: true };
  const { record = situation.record, changes } = setSize(situation, target + delta);
  return { record: { ...record, sizeChanges: [...sizeChanges, { key, delta }].slice(-remembered) }, changes };
}

export function cancelUnfulfilled(situation: Situation, count: number): Outcome {
  requireCount(count, 1, 'the number of nodes to cancel');
  const { target, template } = situation.record;
  const built = situation.nodes.filter((node) => isBuilt(node) && !node.leaving);
  const unfulfilled = Math.max(0, target - built.length);
  if (count > unfulfilled)
    throw new PoolError(
      'conflict',
      `cannot cancel ${count}: ${template.name} has ${plural(unfulfilled, 'unbuilt node')}`,
    );
  return setSize(situation, target - count);
}

/** The record's list of removed nodes, with these too. One is forgotten only once its own record says `deleting`. */
export function withRemoved({ record, nodes }: Situation, removed: Node[]): PoolRecord['removed'] {
  const needed = new Set(
    nodes.filter((node) => node.record.state !== 'deleting').map((node) => node.record.owner),
  );
  const all = [
    ...record.removed,
    ...removed.map(({ record: { owner, name, serverId } }) => ({ owner, name, serverId })),
  ];
  return all.filter(({ owner }, index) => index >= all.length - remembered || needed.has(owner));
}

export function removeNodes(situation: Situation, ids: string[]): Outcome {
  const { record, nodes } = situation;
  const marked = new Set(record.removed.flatMap(idsOf));
  const byId = new Map(nodes.flatMap((node) => idsOf(node.record).map((id) => [id, node] as const)));
  const named = ids.filter((id) => !marked.has(id)).map((id) => byId.get(id) ?? nodeNamed(situation, id));
  const asked = [...new Set(named)].filter((node) => !marked.has(node.record.owner));
  if (asked.length === 0) return { changes: [], isRepeat: true };
  for (const node of asked) requireUnprotected(node, record);

  const members = nodes.filter(({ leaving }) => !leaving);
  const counted = asked.filter(({ leaving }) => !leaving);
  // A rollout's extra nodes are no part of the target. Lowering it for one that never worked would cost one that does.
  const due = dueForReplacement(record, members);
  const unproven = record.rollout ? counted.filter((node) => !isEstablished(node) && !due.has(node)) : [];
  const extra = Math.min(unproven.length, Math.max(0, members.length - record.target));
  const target = Math.max(
    record.target - counted.length + extra,
    Math.min(record.template.min, record.target),
  );
  const changes = resized(record.target, target);
  let { rollout } = record;
  // The autoscaler may give up on a replacement before the pool does. The next would be deleted too, so the rollout pauses.
  const [givenUp] = unproven;
  if (rollout && !rollout.paused && givenUp && due.size > 0) {
    const { name, error } = givenUp.record;
    const paused = isFailed(givenUp)
      ? `${name} failed: ${error?.message}`
      : `${name} was deleted before it was ready`;
    rollout = { ...rollout, paused };
    changes.push({ action: 'pause', detail: paused });
  }
  return { record: { ...record, target, rollout, removed: withRemoved(situation, asked) }, changes };
}

export function protectNode(situation: Situation, id: string, protect: boolean): Outcome {
  const { record, nodes } = situation;
  const node = nodeNamed(situation, id);
  const { name, owner } = node.record;
  if (isProtected(node, record) === protect) return { changes: [] };
  if (protect && (node.leaving?.revocable === false || record.removed.some((mark) => mark.owner === owner)))
    throw new PoolError('conflict', `${name} is being deleted already`);
  if (protect && !isEstablished(node))
    throw new PoolError(
      'conflict',
      `${name} is ${node.record.state}; only a node that has been ready can be protected`,
    );
  const protectedNodes = nodes
    .filter((other) => (other === node ? protect : isProtected(other, record)))
    .map((other) => other.record.owner);
  const detail = `scale-down, rollouts, repair and the autoscaler ${protect ? 'pass it over' : 'may take it again'}`;
  return {
    record: { ...record, protectedNodes },
    changes: [{ action: protect ? 'protect' : 'unprotect', node: name, detail }],
  };
}

export function setPower({ record }: Situation, power: Power): Outcome {
  if (power === record.power) return { changes: [] };
  return { record: { ...record, power }, changes: [{ action: 'power', detail: `power ${power}` }] };
}

/** `strays` are what bears the pool's mark and is none of its nodes. */
export function removePool({ record, nodes }: Situation, strays: Stray[]): Outcome {
  if (record.removing) return { changes: [], retry: true };
  const own = strays.filter(({ isOwn, mark }) => isOwn || record.adopted.includes(mark.owner));
  const unrecorded = [...nodes.filter(({ takenBack }) => takenBack), ...own].map((one) => one.record.owner);
  const leftovers = own.map(({ record: { name } }) => ({
    action: 'delete',
    node: name,
    detail: 'its disks and address, which have no server',
  }));
  return {
    record: { ...record, removing: true, target: 0, rollout: undefined, adopted: unrecorded },
    changes: [{ action: 'remove', detail: `pool ${record.template.name}` }, ...leftovers],
    retry: true,
  };
}
