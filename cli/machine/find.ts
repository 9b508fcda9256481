/** From the names on a command line to machines and pools' nodes. */
import { type HostStore, Machine, nameProblem, poolNameOf } from '../../driver/internal.ts';
import type { StoredNode } from '../../service/pools/stored.ts';
import { quote, suggest } from '../../support/text.ts';
import { CliError, exitCodes } from '../exit.ts';

/** What a command acts on. */
export interface Target {
  machine: Machine;
  /** Set when it is a pool's node. */
  node?: StoredNode;
}

/** For a command that takes no nodes: the pool command that does its work. */
export type PoolCommand = (node: StoredNode) => string;

const kubernetesStoreHelp = `A service with --store kubernetes keeps its nodes in the cluster. To log in to one, take its address and
owner id from ionos-machine inventory, and its key from a Secret in the service's namespace:
  (umask 077; kubectl -n ionos-machine get secret ionos-machine.machine.OWNER -o jsonpath='{.data.id_rsa}' | base64 -d > node.key)
  ssh -i node.key root@ADDRESS`;

async function unknownName(store: HostStore, name: string, nodes: StoredNode[]): Promise<string> {
  const names = [...(await store.list()), ...nodes].map((each) => each.name);
  const hint = names.length > 0 ? suggest(name, names) : `${store.path} holds none`;
  return `there is no machine named ${quote(name)}; ${hint}`;
}

/** A single machine wins over a node of the same name. With `poolCommand`, a node is refused. */
export async function findTarget(store: HostStore, name: string, poolCommand?: PoolCommand): Promise<Target> {
  const machine = nameProblem(name) ? undefined : await store.load(name);
  if (machine) return { machine };

  const { machineOf, readStoredPools } = await import('./nodes.ts');
  const pools = await readStoredPools(store.path);
  const nodes = pools.flatMap((pool) => pool.nodes);
  const node = nodes.find((each) => each.name === name);
  if (node && !poolCommand) return { machine: machineOf(store, node), node };

  const refusal = (message: string): CliError => new CliError(message, exitCodes.unknownName);
  if (node && poolCommand)
    throw refusal(`${name} is a node of pool ${node.pool}; use ionos-machine ${poolCommand(node)}`);
  if (pools.some((pool) => pool.name === name))
    throw refusal(`${name} is a pool, not a machine; ionos-machine pool status ${name} lists its nodes`);
  const itsPool = poolNameOf(name);
  const mayBeInCluster = !poolCommand && itsPool && !pools.some((pool) => pool.name === itsPool);
  const message = await unknownName(store, name, nodes);
  throw refusal(mayBeInCluster ? `${message}\n${kubernetesStoreHelp}` : message);
}

/** All or none, so that a command with one wrong name changes nothing. */
export async function findTargets(
  store: HostStore,
  names: string[],
  poolCommand?: PoolCommand,
): Promise<Target[]> {
  const targets: Target[] = [];
  for (const name of new Set(names)) targets.push(await findTarget(store, name, poolCommand));
  if (targets.length === 1) return targets;
  // They work at the same time, so each progress line says whose it is.
  return targets.map(({ machine, node }) => ({
    node,
    machine: Machine.fromConfig(machine.config(), {
      ...store.runtime,
      say: (line) => store.runtime.say(`(${machine.name}) ${line}`),
    }),
  }));
}
