/** A pool's nodes, sorted into groups as they change, so that no decision has to look at them all. */
import type { JobKind, Node } from './state/node.ts';
import type { PoolRecord } from './store/records.ts';

/** Every member is in exactly one of these. A `queued` node has sent nothing to the cloud. */
type Standing = 'lost' | 'failed' | 'queued' | 'building' | 'joining' | 'ready';

export type Group =
  | Standing
  /** Counts toward the target: it is not leaving. */
  | 'member'
  | 'outdated'
  /** Of the current revision, and queued, building or joining. */
  | 'fresh-pending'
  | 'fresh-failed'
  /** Leaving as part of a rollout. */
  | 'draining'
  | `due-${JobKind}`
  | `busy-${JobKind}`
  | 'busy';

type Wish = Pick<PoolRecord, 'revision' | 'power'>;

function standingOf({ record, job, lost }: Node): Standing {
  if (lost) return 'lost';
  if (record.state === 'failed') return 'failed';
  if (record.state === 'creating') return job || record.config ? 'building' : 'queued';
  return record.awaitsJoin ? 'joining' : 'ready';
}

function neededJob({ record: { state, config }, leaving, lost }: Node, { power }: Wish): JobKind | undefined {
  if (leaving) return 'remove';
  if (lost) return undefined;
  if (state === 'failed') return config && 'remove';
  if (state === 'creating') return config ? 'recover' : 'create';
  if (power === 'off') return state === 'stopped' ? undefined : 'power';
  if (state === 'joining') return 'join';
  return state === 'running' ? undefined : 'power';
}

function groupsOf(node: Node, wish: Wish): Group[] {
  const groups: Group[] = [];
  const needed = neededJob(node, wish);
  if (node.job) groups.push('busy');
  // A create that is rolling back gives up its place at once.
  if (node.job && (!node.leaving || node.job.kind === 'remove')) groups.push(`busy-${node.job.kind}`);
  if (needed && !node.job && !node.resting) groups.push(`due-${needed}`);
  if (node.leaving) return node.leaving.drain ? [...groups, 'draining'] : groups;

  const standing = standingOf(node);
  groups.push('member', standing);
  if (node.record.revision !== wish.revision) groups.push('outdated');
  else if (standing === 'failed') groups.push('fresh-failed');
  else if (standing !== 'ready' && standing !== 'lost') groups.push('fresh-pending');
  return groups;
}

export class Roster {
  readonly #groups = new Map<Group, Set<Node>>();
  readonly #filed = new Map<Node, Group[]>();

  get size(): number {
    return this.#filed.size;
  }

  /** Oldest first. */
  all(): Node[] {
    return [...this.#filed.keys()];
  }

  in(group: Group): ReadonlySet<Node> {
    return this.#group(group);
  }

  count(...groups: Group[]): number {
    return groups.reduce((sum, group) => sum + this.#group(group).size, 0);
  }

  first(group: Group): Node | undefined {
    return this.#group(group).values().next().value;
  }

  /** Adds the node, or moves it to the groups where it now belongs. */
  file(node: Node, wish: Wish): void {
    const groups = groupsOf(node, wish);
    for (const group of this.#filed.get(node) ?? [])
      if (!groups.includes(group)) this.#group(group).delete(node);
    for (const group of groups) this.#group(group).add(node);
    this.#filed.set(node, groups);
  }

  drop(node: Node): void {
    for (const group of this.#filed.get(node) ?? []) this.#group(group).delete(node);
    this.#filed.delete(node);
  }

  #group(name: Group): Set<Node> {
    const group = this.#groups.get(name) ?? new Set();
    this.#groups.set(name, group);
    return group;
  }
}
