/** All that will happen to a pool's nodes under a record, whether this request or an earlier one asked for it. */
import { plural, some } from '../../../support/text.ts';
import { targetChanges } from '../balancers/wanted.ts';
import { decide } from '../decide/decide.ts';
import { problemOf, type Situation } from '../decide/health.ts';
import { leastUsefulFirst } from '../decide/order.ts';
import { policyOf } from '../decide/policy.ts';
import { dueForReplacement } from '../decide/rollout.ts';
import { isBuilt, isFailed, joinsCluster, type Node } from '../state/node.ts';
import type { Change } from '../types.ts';

export interface Plan {
  changes: Change[];
  makesNodes: boolean;
  /** The nodes that are in a cluster and will be deleted. */
  joined: Node[];
  /** The nodes whose drain was begun and is called off. */
  cordoned: Node[];
  /** Why the pool will not get as far as its record asks. */
  holds: string[];
}

/** The nodes that the rollout will replace. A paused one still finishes the replacements that it has begun. */
function toReplace(situation: Situation, staying: Node[]): Map<Node, string> {
  const { record } = situation;
  if (record.power === 'off') return new Map();
  const due = dueForReplacement(record, staying);
  if (!record.rollout?.paused) return due;
  const begun = staying.filter((node) => !due.has(node) && !isFailed(node) && !problemOf(node, situation));
  const spare = Math.max(0, begun.length + due.size - record.target);
  const first = leastUsefulFirst(new Set(due.keys()), staying, situation).slice(0, spare);
  return new Map([...due].filter(([node]) => first.includes(node)));
}

export function planFor(situation: Situation): Plan {
  const { record, nodes } = situation;
  const { retire, callOff, holds } = decide(situation);
  const changes: Change[] = [];
  const going = new Set<Node>();
  const add = (action: string, node: Node, detail: string): void => {
    changes.push({ action, node: node.record.name, detail });
    if (action === 'delete' || action === 'replace') going.add(node);
  };
  const kept = record.removing ? undefined : nodes.find((node) => node.record.keptUntil);
  const others = nodes.filter((node) => node !== kept);

  for (const node of nodes.filter(({ takenBack }) => takenBack))
    add('take back', node, "it bears the pool's mark");
  for (const [node, { reason }] of retire) if (node !== kept) add('delete', node, reason);
  for (const node of callOff) add('keep', node, 'its drain is called off');
  for (const node of others.filter((other) => !going.has(other) && !callOff.includes(other))) {
    if (node.leaving) add('delete', node, node.leaving.reason);
    else if (isFailed(node) && node.record.config) add('delete', node, 'it failed');
  }
  const staying = others.filter((node) => !going.has(node));
  const built = staying.filter(isBuilt);
  const due = toReplace(situation, staying);
  for (const node of built) {
    const { state, revision } = node.record;
    const reason =
      revision === record.revision
        ? due.get(node)
        : due.has(node) && `revision ${revision} to ${record.revision}`;
    const isOn = state === 'running' || state === 'joining';
    if (node.server?.found === false)
      add('replace', node, 'its server is missing, if further readings confirm that');
    else if (reason) add('replace', node, reason);
    else if (record.power === 'on' ? !isOn : state !== 'stopped')
      add(record.power === 'on' ? 'start' : 'stop', node, `it is ${state}`);
  }
  const lacking = record.power === 'on' ? Math.max(0, record.target - built.length) : 0;
  const replaced = record.power === 'on' ? built.filter((node) => going.has(node)).length : 0;
  const mostAtOnce = built.length + lacking + Math.min(replaced, policyOf(record).surge);
  if (kept && lacking + replaced > 0 && mostAtOnce >= policyOf(record).mostServers)
    add('delete', kept, 'it failed, and a new node needs its place');
  if (lacking > 0) changes.push({ action: 'create', detail: plural(lacking, 'node') });
  changes.push(...targetChanges(situation, going, lacking + due.size));
  return {
    changes,
    makesNodes: lacking + replaced > 0,
    joined: [...going].filter(
      (node) => isBuilt(node) && node.server?.found !== false && joinsCluster(node, record),
    ),
    cordoned: callOff.filter((node) => node.record.retirement),
    holds,
  };
}

const namesOf = (nodes: Node[]): string => some(nodes.map(({ record }) => record.name));

/** What the plan will leave undone for lack of a cluster. */
export function withoutClusterWarnings({ joined, cordoned }: Plan): string[] {
  const remedy = 'pass --cluster or --kubeconfig';
  return [
    joined.length > 0 &&
      `no cluster is given, so ${namesOf(joined)} will be deleted without a drain, and nothing checks that other nodes are ready; ${remedy}`,
    cordoned.length > 0 &&
      `no cluster is given, so ${namesOf(cordoned)} will stay cordoned until you run kubectl uncordon; ${remedy}`,
  ].filter((warning) => warning !== false);
}
