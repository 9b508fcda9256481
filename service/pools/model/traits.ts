/**
 * Which labels and taints a Node is to gain and lose. An annotation on the Node lists those that the pool set, and
 * changes in the same write as they do, so neither a crash nor a lost store confuses them with someone else's.
 */
import { isTaint, slotOf, traitsOf } from '../../join/traits.ts';
import type { Join } from '../../template/index.ts';
import { hasNode } from './cluster.ts';
import { isPresent, type Node, powerOf } from './node.ts';
import type { PoolState } from './pool.ts';
import type { NodeTraits } from './ports.ts';
import { type PoolRecord, unknownRevision } from './record.ts';

export interface TraitChange {
  /** Undefined when there is nothing to write. */
  next?: NodeTraits;
  added: string[];
  removed: string[];
  /** `NoExecute` taints that wait for a drain. */
  deferred: string[];
  /** The pool set them, and someone has removed or changed them since. Putting them back could start a fight. */
  overruled: string[];
  /** Someone else's, in the place of one that is wanted. */
  obstacles: string[];
}

const none: string[] = [];
const noChange: TraitChange = {
  next: undefined,
  added: none,
  removed: none,
  deferred: none,
  overruled: none,
  obstacles: none,
};

export function evicts(trait: string): boolean {
  return trait.endsWith(':NoExecute');
}

/** What its user data has it register with, each time. Undefined when that is not known. */
export function firstTraitsOf({ firstTraits, revision }: Node, record: PoolRecord): string[] | undefined {
  if (firstTraits || revision === unknownRevision) return firstTraits;
  // The release that made it counted them as part of the revision.
  const known = [record, ...record.earlier].find((other) => other.revision === revision);
  return record.firstTraits?.[revision] ?? (known && traitsOf(known.template.join));
}

function compare(seen: NodeTraits, join: Join, first: string[], mayEvict: boolean): TraitChange {
  const { present, own = first } = seen;
  const wanted = traitsOf(join);
  // K3s and RKE2 set a Node's first labels again whenever they start.
  const recurring = join.type === 'kubeadm' ? none : first.filter((trait) => !isTaint(trait));
  const isOwn = (trait: string): boolean => own.includes(trait) || recurring.includes(trait);
  const bySlot = new Map(present.map((trait) => [slotOf(trait), trait]));
  const [lacking, overruled, obstacles]: [string[], string[], string[]] = [[], [], []];
  for (const trait of wanted.filter((one) => !present.includes(one))) {
    const rival = bySlot.get(slotOf(trait));
    if (rival ? isOwn(rival) : !own.includes(trait)) lacking.push(trait);
    else if (rival && !own.includes(trait)) obstacles.push(rival);
    else overruled.push(trait);
  }
  const deferred = mayEvict ? [] : lacking.filter(evicts);
  const added = lacking.filter((trait) => !deferred.includes(trait));
  const isReplaced = (trait: string): boolean => added.some((other) => slotOf(other) === slotOf(trait));
  // An old taint stays until the new one is on, or pods could come in between.
  const mayGo = (trait: string): boolean => deferred.length === 0 || !isTaint(trait) || isReplaced(trait);
  const removed = present.filter((trait) => isOwn(trait) && !wanted.includes(trait) && mayGo(trait));
  const kept = present.filter((trait) => !removed.includes(trait));
  const next = {
    present: [...kept, ...added].sort(),
    own: [...kept.filter(isOwn), ...added, ...overruled].sort(),
  };
  const isListed = seen.own ? seen.own.join() === next.own.join() : first.length === 0;
  const isDone = isListed && added.length + removed.length === 0;
  if (isDone && deferred.length + overruled.length + obstacles.length === 0) return noChange;
  return { next: isDone ? undefined : next, added, removed, deferred, overruled, obstacles };
}

/** A template without `join`, such as the blank of a lost record, says nothing about Nodes. */
export function traitChange(
  seen: NodeTraits,
  node: Node,
  record: PoolRecord,
  mayEvict: boolean,
): TraitChange {
  const { join } = record.template;
  return join ? compare(seen, join, firstTraitsOf(node, record) ?? none, mayEvict) : noChange;
}

/** No pod runs on a stopped server. */
export function isEmpty(node: Node): boolean {
  return powerOf(node) === 'off' || node.taintTurn === 'drained';
}

const changes = new WeakMap<Node, { record: PoolRecord; change: TraitChange }>();

/** By the latest reading. It is asked for each node in each decision, so it is worked out once. */
export function dueTraitChange(node: Node, record: PoolRecord): TraitChange {
  if (!node.traits) return noChange;
  const known = changes.get(node);
  if (known?.record === record) return known.change;
  const change = traitChange(node.traits, node, record, isEmpty(node));
  changes.set(node, { record, change });
  return change;
}

/** It is to be drained for a `NoExecute` taint, at least once it is unprotected, or its Node has yet to show whether it is. */
export function mayAwaitTaint(node: Node, record: PoolRecord): boolean {
  if (!isPresent(node)) return false;
  if (hasNode(node)) return dueTraitChange(node, record).deferred.length > 0;
  return !isEmpty(node) && traitsOf(record.template.join).some(evicts);
}

/** The nodes whose labels and taints are not as asked. */
export function differingNodes({ nodes, record }: PoolState): Node[] {
  return nodes.filter((node) => dueTraitChange(node, record) !== noChange);
}
