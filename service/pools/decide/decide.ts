/** Which nodes go and how many come. It changes nothing, so a dry run asks it too. */

import type { Roster } from '../roster.ts';
import type { Node } from '../state/node.ts';
import type { PoolRecord } from '../store/records.ts';

export interface Retirement {
  node: Node;
  reason: string;
  drain?: boolean;
}

export interface Decision {
  retire: Retirement[];
  add: number;
}

/** The least valuable first: failed, unbuilt, outdated, then the newest. */
function* expendable(roster: Roster): Generator<Node> {
  for (const group of ['failed', 'queued', 'building', 'joining', 'outdated'] as const)
    yield* roster.in(group);
  yield* [...roster.in('member')].reverse();
}

function* outdatedFirstToGo(roster: Roster): Generator<Node> {
  const outdated = roster.in('outdated');
  for (const group of ['failed', 'building', 'joining'] as const)
    for (const node of roster.in(group)) if (outdated.has(node)) yield node;
  yield* outdated;
}

/** `retries` is how many failed nodes may make way for a new attempt; `removed` are about to leave anyway. */
export function decide(
  { target, rollout, power }: PoolRecord,
  roster: Roster,
  { retries, removed = [] }: { retries: number; removed?: Node[] },
): Decision {
  const retire: Retirement[] = [];
  const going = new Set(removed);
  const staying = (...groups: Parameters<Roster['count']>): number =>
    roster.count(...groups) -
    [...going].filter((node) => groups.some((group) => roster.in(group).has(node))).length;
  const take = (count: number, from: Iterable<Node>, reason?: string, drain?: boolean): void => {
    const enough = going.size + count;
    if (count <= 0) return;
    for (const node of from) {
      if (!going.has(node)) retire.push({ node, reason: reason ?? node.lost ?? '', drain });
      if (going.add(node).size === enough) return;
    }
  };

  take(roster.count('lost'), roster.in('lost'));
  let wanted = target;
  let allowed = target;
  if (rollout) {
    const unproven = staying('fresh-pending', 'fresh-failed');
    const replaced = Math.min(staying('member') - unproven - target, staying('outdated'));
    take(replaced, outdatedFirstToGo(roster), 'it is outdated, and its replacement is ready', true);
    // A node that will not drain holds its place in the batch, or replacements would pile up behind it.
    const room = rollout.batch - roster.count('draining') - Math.max(0, replaced);
    const extra = Math.max(0, Math.min(room, staying('outdated'), target));
    // While paused, the node that failed stays to be seen.
    allowed += rollout.paused ? Math.min(extra, unproven) : extra;
    if (!rollout.paused) wanted = allowed;
  }
  take(staying('member') - allowed, expendable(roster), 'the pool has more nodes than its target');
  if (power === 'off') return { retire, add: 0 };

  const lacking = wanted - (staying('member') - staying('failed'));
  take(Math.min(retries, lacking), roster.in('failed'), 'it failed, and makes way for another attempt');
  return { retire, add: Math.max(0, wanted - staying('member')) };
}
