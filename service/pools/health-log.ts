/** Logs when nodes become unhealthy or recover, and when the pool holds something back for their health. */
import { some } from '../../support/text.ts';
import { healthOf, problemOf, type Situation } from './decide/health.ts';
import type { Node } from './state/node.ts';
import type { Pool } from './state/pool.ts';

/** Call the result after each decision. It logs only what is new, in one line for all nodes that share it. */
export function createHealthLog({ name, context }: Pool): (situation: Situation, holds: string[]) => void {
  const loggedProblems = new WeakMap<Node, string>();
  let loggedHolds: string[] = [];

  return (situation, holds) => {
    const { logger } = context;
    const newProblems = new Map<string, string[]>();
    const recovered: string[] = [];
    for (const node of situation.nodes) {
      const problem = problemOf(node, situation);
      if (problem && problem !== loggedProblems.get(node)) {
        loggedProblems.set(node, problem);
        newProblems.set(problem, [...(newProblems.get(problem) ?? []), node.record.name]);
      } else if (loggedProblems.has(node) && healthOf(node, situation) === 'healthy') {
        loggedProblems.delete(node);
        recovered.push(node.record.name);
      }
    }
    for (const [problem, names] of newProblems)
      logger.warn({ pool: name, nodes: some(names), problem }, 'nodes are unhealthy');
    if (recovered.length > 0) logger.info({ pool: name, nodes: some(recovered) }, 'nodes are healthy again');
    for (const reason of holds.filter((hold) => !loggedHolds.includes(hold)))
      logger.warn({ pool: name, reason }, 'the pool is held up');
    loggedHolds = holds;
  };
}
