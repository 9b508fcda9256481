/** What each of the autoscaler's calls means for the pools. Requests and replies are as in externalgrpc.proto. */
import { quote } from '../../support/text.ts';
import { type NodeState, type NodeView, PoolError, type Pools, type PoolView } from '../pools/types.ts';
import { templateNode } from './template-node.ts';

interface NodeRef {
  providerId: string;
  name: string;
}

interface Resize {
  id: string;
  delta: number;
}

export class NotLeaderError extends Error {
  override readonly name: string = 'NotLeaderError';
}

const by = 'autoscaler';

const [running, creating, deleting] = [1, 2, 3];

/** The autoscaler acts on an error only in an instance that is being created: it deletes it and backs off. */
const instanceStates: Record<NodeState, number> = {
  creating,
  joining: creating,
  failed: creating,
  running,
  stopping: running,
  stopped: running,
  starting: running,
  deleting,
};

const [outOfResources, otherError] = [1, 99];

const failures = {
  quota: { code: 'QUOTA_EXCEEDED', errorClass: outOfResources },
  capacity: { code: 'OUT_OF_CAPACITY', errorClass: outOfResources },
  other: { code: 'CREATE_FAILED', errorClass: otherError },
};

function instanceOf({ providerId, owner, state, error }: NodeView): object {
  const failure =
    state === 'failed' ? { ...failures[error?.kind ?? 'other'], message: error?.message } : null;
  return { id: providerId ?? owner, status: { state: instanceStates[state], failure } };
}

/** A stopped pool's Nodes are unready, and the autoscaler would delete them for it. */
function whyHeld({ removing, power, recordLost }: PoolView): string | undefined {
  if (recordLost) return 'without its record';
  if (removing) return 'being removed';
  return power === 'off' ? 'stopped' : undefined;
}

function groupOf(pool: PoolView): object {
  const { name, min, max, target, shape } = pool;
  const held = whyHeld(pool);
  return {
    id: name,
    minSize: held ? target : min,
    maxSize: held ? target : max,
    debug: `${name} (${held ?? `${min} to ${max} nodes`}; ${shape.cores} cores, ${shape.ramMb} MB each)`,
  };
}

/** The pools also find a node by its name or bare server id, which someone else's Node may bear. */
function isReportedAs(node: NodeView, id: string): boolean {
  return id === node.owner || id === node.providerId;
}

export function createProvider(
  current: () => Pools | undefined,
): Record<string, (request: never) => unknown> {
  function pools(): Pools {
    const leading = current();
    if (!leading) throw new NotLeaderError('this replica is not the leader');
    return leading;
  }

  function poolNamed(id: string): PoolView {
    const pool = pools().get(id);
    if (!pool) throw new PoolError('unknown-pool', `there is no pool ${quote(id)}`);
    return pool;
  }

  function checkScalable(id: string): void {
    const held = whyHeld(poolNamed(id));
    if (held) throw new PoolError('conflict', `${id} is ${held}`);
  }

  return {
    // Its failure makes the autoscaler skip the loop, where a failed NodeGroups would read as "no groups".
    Refresh: () => void pools(),
    // The autoscaler asks for these once, or on its way out, so every replica answers.
    Cleanup() {},
    GPULabel() {},
    GetAvailableGPUTypes() {},

    NodeGroups: () => ({ groups: pools().list().map(groupOf) }),

    NodeGroupForNode({ node }: { node: NodeRef | null }) {
      const id = node?.providerId ?? '';
      const found = pools().findNode(id);
      return { group: found && isReportedAs(found, id) ? groupOf(poolNamed(found.pool)) : { id: '' } };
    },

    NodeGroupTargetSize: ({ id }: { id: string }) => ({ size: poolNamed(id).target }),

    NodeGroupNodes: ({ id }: { id: string }) => ({ instances: poolNamed(id).nodes.map(instanceOf) }),

    NodeGroupTemplateNodeInfo({ id }: { id: string }) {
      const node = templateNode(poolNamed(id));
      return { nodeInfo: node, nodeBytes: node };
    },

    async NodeGroupIncreaseSize({ id, delta }: Resize) {
      checkScalable(id);
      if (delta <= 0) throw new PoolError('invalid', `an increase must be positive, not ${delta}`);
      await pools().changeSize(id, delta, { by });
    },

    async NodeGroupDecreaseTargetSize({ id, delta }: Resize) {
      checkScalable(id);
      if (delta >= 0) throw new PoolError('invalid', `a decrease must be negative, not ${delta}`);
      await pools().cancelUnfulfilled(id, -delta, { by });
    },

    async NodeGroupDeleteNodes({ id, nodes }: { id: string; nodes: NodeRef[] }) {
      if (!poolNamed(id).removing) checkScalable(id);
      for (const { providerId, name } of nodes) {
        // One that is not found may have been deleted already, which only the pool remembers.
        const found = pools().findNode(providerId);
        if (!providerId || (found && !isReportedAs(found, providerId)))
          throw new PoolError('unknown-node', `the Node ${quote(name)} has no provider id of ${id}`);
      }
      await pools().removeNodes(
        id,
        nodes.map(({ providerId }) => providerId),
        { by, keepFailed: true },
      );
    },
  };
}
