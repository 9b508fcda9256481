import type { Node, NodeIn } from '../model/node.ts';
import type { Phase, PhaseName } from '../model/phase.ts';
import type { PoolState } from '../model/pool.ts';
import type { NodeError } from '../model/views.ts';
import type { Work, WorkResult } from '../model/work.ts';
import type { Draft } from './draft.ts';

/** One thing that must be true of a node before it goes on. A node stands at the first gate that blocks it. */
export interface Gate<Name extends PhaseName = PhaseName> {
  name: string;
  phases: Name[];
  /** By default it blocks every node of its phases, until its work has succeeded. */
  blocks?(node: NodeIn<NoInfer<Name>>, pool: PoolState): boolean;
  /** Returns the work to start, or a phase to store and then enter, or nothing while the node only waits. */
  act(draft: Draft, node: NodeIn<NoInfer<Name>>): Work | Phase | undefined;
  /** Called at each tick while its work runs. */
  watch?(draft: Draft, node: NodeIn<NoInfer<Name>>): void;
  /** By default the node has passed the gate. */
  done?(draft: Draft, node: NodeIn<NoInfer<Name>>, result: WorkResult, work: Work): void;
  /** By default the work is tried again, for ever. */
  failed?(draft: Draft, node: NodeIn<NoInfer<Name>>, error: NodeError, work: Work): void;
}

/** Gives a gate's functions the type of a node in its phases. */
export function gate<Name extends PhaseName>(definition: Gate<Name>): Gate {
  return definition as unknown as Gate;
}

export function withPassed({ passed }: Node, name: string): Pick<Node, 'passed'> {
  return { passed: [...passed, name] };
}
