/** All that will happen to a pool's nodes under a record, whether this request or an earlier one asked for it. */
import { plural, some } from '../../../support/text.ts';
import { targetChanges } from '../balancers/wanted.ts';
import { decide } from '../decide/decide.ts';
import type { Situation } from '../decide/health.ts';
import { dueForReplacement } from '../decide/rollout.ts';
import { isBuilt, isFailed, joinsCluster, type Node } from '../state/node.ts';
import type { Change } from '../types.ts';

export interface Plan {
  changes: Change[];
  makesNodes: boolean;
  /** The nodes that are in a cluster and will be deleted. */
  joined: Node[];
}

export function planFor(situation: Situation): Plan {
  const { record, nodes } = situation;
  const { retire, callOff } = decide(situation);
  const changes: Change[] = [];
  const going = new Set<Node>();
  const add = (action: string, node: Node, detail: string): void => {
    changes.push({ action, node: node.record.name, detail });
    if (action === 'delete' || action === 'replace') going.add(node);
  };

  for (const node of nodes.filter(({ takenBack }) => takenBack))
    add('take back', node, "it bears the pool's mark");
  for (const [node, { reason }] of retire) add('delete', node, reason);
  for (const node of callOff) add('keep', node, 'its drain is called off');
  for (const node of nodes.filter((other) => !going.has(other) && !callOff.includes(other))) {
    if (node.leaving) add('delete', node, node.leaving.reason);
    else if (isFailed(node) && node.record.config) add('delete', node, 'it failed');
  }
  const replacing = [...going].filter(
    (node) => (retire.get(node) ?? node.leaving)?.cause === 'replaced',
  ).length;
  const staying = nodes.filter((node) => !going.has(node));
  const due = record.rollout?.paused ? new Map<Node, string>() : dueForReplacement(record, staying);
  for (const node of staying.filter(isBuilt)) {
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
  const lacking = record.power === 'on' ? record.target - staying.filter(isBuilt).length : 0;
  if (lacking > 0) changes.push({ action: 'create', detail: plural(lacking, 'node') });
  changes.push(...targetChanges(situation, going, Math.max(0, lacking) + due.size));
  return {
    changes,
    makesNodes: lacking + due.size + replacing > 0,
    joined: [...going].filter(
      (node) => isBuilt(node) && node.server?.found !== false && joinsCluster(node, record),
    ),
  };
}

export function withoutClusterWarning({ joined }: Plan): string[] {
  if (joined.length === 0) return [];
  const names = some(joined.map(({ record }) => record.name));
  return [
    `no cluster is given, so ${names} will be deleted without a drain, and nothing checks that other nodes are ready; pass --cluster or --kubeconfig`,
  ];
}
