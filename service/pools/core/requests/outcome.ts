/** What a request comes to, and what the handlers of several share. */
import { quote } from '../../../../support/text.ts';
import { idsOf, isIn, isProtected, mayStay, type Node } from '../../model/node.ts';
import type { PoolState } from '../../model/pool.ts';
import type { PoolRecord } from '../../model/record.ts';
import { type Change, PoolError } from '../../model/views.ts';

export interface Outcome {
  /** Absent when there is nothing to store. */
  record?: PoolRecord;
  /** What the request itself changes. What follows from that is for core/plan.ts to say. */
  changes: Change[];
  warnings?: string[];
  /** If one of these is kept for diagnosis, its server goes now. */
  released?: Node[];
  /** The user has asked for another attempt, so back-offs end. */
  retry?: boolean;
  /** It repeats a request that is to take effect once, so it reports no change even while that is under way. */
  isRepeat?: boolean;
}

/** How many finished removals and keyed size changes a pool remembers. */
export const remembered = 200;

export function resized(from: number, to: number): Change[] {
  return from === to ? [] : [{ action: 'resize', detail: `target ${from} to ${to}` }];
}

export function requireCount(value: number, least: number, what: string): void {
  if (!Number.isSafeInteger(value) || value < least)
    throw new PoolError('invalid', `${what} must be a whole number of at least ${least}, not ${value}`);
}

export function nodeNamed({ record, nodes }: PoolState, id: string): Node {
  const node = nodes.find((candidate) => idsOf(candidate).includes(id));
  if (!node) throw new PoolError('unknown-node', `${record.template.name} has no node ${quote(id)}`);
  return node;
}

export function isGoingForGood(node: Node, { removed }: PoolRecord): boolean {
  return !mayStay(node) || removed.some(({ owner }) => owner === node.owner);
}

export function requireUnprotected(node: Node, record: PoolRecord): void {
  if (isProtected(node, record))
    throw new PoolError('conflict', `${node.name} is protected; lift that with pool node unprotect`);
}

/** The record's list of removed nodes, with these too. One is forgotten only once its own record says `deleting`. */
export function withRemoved({ record, nodes }: PoolState, removed: Node[]): PoolRecord['removed'] {
  const needed = new Set(nodes.filter((node) => !isIn(node, 'deleting')).map((node) => node.owner));
  const all = [...record.removed, ...removed.map(({ owner, name, serverId }) => ({ owner, name, serverId }))];
  return all.filter(({ owner }, index) => index >= all.length - remembered || needed.has(owner));
}
