/** Which nodes go first, and which zone a new one goes to. */
import { isFailed, isOutdated, isPending, isQueued, type Node } from '../state/node.ts';
import { problemOf, type Situation, tooManyUnhealthy } from './health.ts';

/** Lower goes first: the index of the first description that fits the node. */
function usefulness(node: Node, situation: Situation, isMassFailure: boolean): number {
  const outdated = isOutdated(node, situation.record);
  // It has lost some of its pods already.
  const isDrained = node.leaving ?? node.record.retirement;
  const isDown =
    situation.record.power === 'on' && ['stopping', 'stopped', 'starting'].includes(node.record.state);
  const firstToGo = [
    isFailed(node),
    isQueued(node),
    // A ready Node contradicts the API, so its server may well be there.
    node.server?.found === false && node.kubernetes?.state !== 'ready',
    node.record.state === 'creating',
    // When many look broken they may all be well, so a node that has yet to join goes before them.
    isMassFailure && isPending(node) && node.kubernetes?.state !== 'ready',
    problemOf(node, situation),
    isDown,
    isPending(node),
    outdated && isDrained,
    outdated,
    isDrained,
    true,
  ];
  return firstToGo.findIndex(Boolean);
}

/**
 * The candidates, least useful first. Among equals, one from the fullest zone goes first, and then the earlier
 * in `staying`, which holds every node that counts toward a zone.
 */
export function leastUsefulFirst(
  candidates: ReadonlySet<Node>,
  staying: Iterable<Node>,
  situation: Situation,
): Node[] {
  const zoneOf = ({ record }: Node): string => (situation.record.template.zones && record.zone) || '';
  const isMassFailure = candidates.size > 0 && tooManyUnhealthy(situation) !== undefined;
  const left = new Map<string, number>();
  const ranked: { node: Node; rank: number; zoneSize: number }[] = [];
  for (const node of staying) {
    left.set(zoneOf(node), (left.get(zoneOf(node)) ?? 0) + 1);
    if (candidates.has(node))
      ranked.push({ node, rank: usefulness(node, situation, isMassFailure), zoneSize: 0 });
  }
  ranked.sort((one, other) => one.rank - other.rank);
  // The size that each one's zone will have when its turn comes.
  for (const entry of ranked) {
    entry.zoneSize = left.get(zoneOf(entry.node)) ?? 0;
    left.set(zoneOf(entry.node), entry.zoneSize - 1);
  }
  return ranked
    .sort((one, other) => one.rank - other.rank || other.zoneSize - one.zoneSize)
    .map(({ node }) => node);
}

/** The zone with the fewest nodes that will stay, and among those the one with the fewest nodes for now. */
export function emptiestZone(
  zones: string[],
  nodes: readonly Node[],
  willGo: (node: Node) => boolean,
): string | undefined {
  const counted = zones.map((zone) => {
    const there = nodes.filter((node) => node.record.zone === zone && !node.leaving && !isFailed(node));
    return { zone, now: there.length, staying: there.filter((node) => !willGo(node)).length };
  });
  return counted.sort((one, other) => one.staying - other.staying || one.now - other.now)[0]?.zone;
}
