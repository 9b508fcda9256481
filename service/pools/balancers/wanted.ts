/** Which nodes should be targets, by the pool's record and its readings. Nothing here calls the cloud. */
import { plural, some } from '../../../support/text.ts';
import { healthOf, isWorking, type Situation, tooManyUnhealthy, unchangedForMs } from '../decide/health.ts';
import { configText, isBuilt, type Node } from '../state/node.ts';
import type { Change } from '../types.ts';
import { describeEntry, isSameEntry, isTarget, mayHaveTarget, type Place } from './records.ts';

/** `as is`: it is not added, and a target that it has stays. */
export type Wanted = 'in' | 'out' | 'as is';

/** The balancer's own health check covers a shorter outage, without a write. */
const notReadyForMs = 30_000;

export function wantedOf(situation: Situation): (node: Node) => Wanted {
  const { record, nodes, knowledge } = situation;
  // When many look broken, or all, the fault may be in the pool's view while the nodes still serve.
  const trustsReadings = !tooManyUnhealthy(situation) && nodes.some((node) => isWorking(node, situation));
  return (node) => {
    const { state, retirement } = node.record;
    if (node.leaving || record.removing || record.power === 'off' || state === 'failed') return 'out';
    if (state === 'stopping' || state === 'stopped' || state === 'starting')
      return knowledge.cloudIsFresh ? 'out' : 'as is';
    const health = healthOf(node, situation);
    // A node whose drain was called off returns once its Node is uncordoned.
    if (health === 'healthy') return retirement ? 'as is' : 'in';
    if (health !== 'unhealthy' || !trustsReadings) return 'as is';
    return node.server?.found === false || unchangedForMs(node, knowledge) >= notReadyForMs ? 'out' : 'as is';
  };
}

export function placeOf(node: Node): Place | undefined {
  const datacenter = configText(node, 'DatacenterId');
  if (!datacenter) return undefined;
  return {
    endpoint: configText(node, 'Endpoint') ?? '',
    contractNumber: configText(node, 'ContractNumber') ?? '',
    datacenter,
  };
}

/** A node's addresses come with the reading of its server. */
export function lacksReading(node: Node): boolean {
  return isBuilt(node) && !node.server;
}

/** Undefined also while its server has not been read. */
export function addressOn({ server }: Node, lan: string): string | undefined {
  return server?.found ? server.addresses[lan] : undefined;
}

export function namesOf(nodes: Node[]): string {
  return some(nodes.map(({ record }) => record.name));
}

/** For a plan. `going` are the nodes that it deletes or replaces, and `coming` is how many it makes. */
export function targetChanges(situation: Situation, going: ReadonlySet<Node>, coming: number): Change[] {
  const { record, nodes } = situation;
  const { balancers: recorded = [], template } = record;
  const { loadBalancers: entries = [] } = template;
  if (entries.length + recorded.length === 0) return [];
  const wanted = wantedOf(situation);
  const staying = nodes.filter((node) => !going.has(node) && !node.leaving && isBuilt(node));
  const willWork = (node: Node): boolean =>
    wanted(node) === 'in' ||
    (record.power === 'on' && (node.record.state !== 'running' || node.record.retirement !== undefined));
  const changes: Change[] = [];

  for (const entry of entries) {
    const added = staying.filter((node) => willWork(node) && !isTarget(node.record.owner, entry, recorded));
    const who = [
      added.length > 0 && namesOf(added),
      coming > 0 && `${plural(coming, 'new node')} once ready`,
    ];
    if (who.some(Boolean))
      changes.push({
        action: 'add targets',
        detail: `${describeEntry(entry)}: ${who.filter(Boolean).join(' and ')}`,
      });
  }
  const byOwner = new Map(nodes.map((node) => [node.record.owner, node]));
  for (const membership of recorded) {
    const isNamed = entries.some((entry) => isSameEntry(entry, membership));
    const removed = Object.entries(membership.members).flatMap(([owner, { ip }]) => {
      const node = byOwner.get(owner);
      const stays = isNamed && node && !going.has(node) && wanted(node) !== 'out';
      return stays || !mayHaveTarget(membership, owner) ? [] : [node?.record.name ?? ip];
    });
    if (removed.length > 0)
      changes.push({ action: 'remove targets', detail: `${describeEntry(membership)}: ${some(removed)}` });
  }
  return changes;
}
