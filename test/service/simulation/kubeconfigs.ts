/** The clusters that a process can be pointed at: the one that the nodes join, and another that has none of them. */
import type { Cluster, ClusterRoute } from '../../../service/pools/types.ts';
import type { Life } from './host.ts';
import { knowsCluster } from './judge/cluster.ts';
import type { Stage } from './schedule.ts';

/** What a command or a service is started with. */
export type Kubeconfig = 'the right one' | 'none' | 'the wrong one';

const identityOf = (name: string) => ({
  id: `uid-of-${name}`,
  route: { server: `https://${name}.test:6443`, kubeconfig: `/home/operator/${name}.yaml`, context: name },
});

export const refusedForWantOfDrain = 'outcome: a request is refused for want of a drain';

const [home, other] = [identityOf('production'), identityOf('staging')];

export function createKubeconfigs({ site, cluster, judge }: Pick<Stage, 'site' | 'cluster' | 'judge'>) {
  const forgetsAtFirst = site.chance(0.3);

  function connectToOther(): Cluster {
    // The second pool joins no cluster, so it looks for its Nodes in whichever is given.
    const isNeighbours = (providerId: string) =>
      judge.facts.neighbour.servers.all.some(({ id }) => providerId === `ionos://${id}`);
    const change = async (id: string) =>
      judge.facts.check('9, another cluster is left alone', isNeighbours(id), `${id} is changed there`);
    return {
      identity: other,
      version: async () => cluster.version,
      contact: () => ({ ageMs: 0 }),
      refresh: (signal) => site.sleep(20, signal),
      node: () => undefined,
      onChange: () => () => {},
      drain: change,
      undrain: change,
      keepFromAutoscaler: change,
      relabel: (...given) => change(...given).then(() => undefined),
      deleteNode: change,
      joinEndpoint: async () => 'staging.test:6443',
      caHashes: async () => ['d'.repeat(64)],
      createToken: async ({ owner }, { dryRun } = {}) => void (dryRun || (await change(owner))),
      deleteToken: async (owner) => void (await change(owner)),
    };
  }

  return {
    /** A pool that has seen no Node cannot tell that a cluster is the wrong one. Nor can it reach one that nobody names. */
    draw(isTakingCare: boolean): Kubeconfig {
      if (!site.isCareless) return 'the right one';
      const knows = knowsCluster(judge.facts);
      const hasYetToLearn = forgetsAtFirst && !isTakingCare && !site.seen[refusedForWantOfDrain];
      if (cluster.isRouteTaken || hasYetToLearn) return 'none';
      const given = site.weighted({
        'the right one': 4,
        none: knows ? 4 : isTakingCare ? 0 : 1,
        'the wrong one': knows && !isTakingCare ? 2 : 0,
      });
      if (given !== 'the right one') site.count(`kubeconfig: ${given}`);
      return given;
    },

    /** The engine's options for one process, and whether it has connected to the nodes' cluster. */
    connect(given: Kubeconfig, life: Life) {
      let hasCluster = false;
      let seeksCluster = false;
      function connectToHome() {
        hasCluster = true;
        return cluster.connect(life, home);
      }
      const connections = {
        'the right one': connectToHome,
        none: () => undefined,
        'the wrong one': connectToOther,
      };
      async function reachCluster({ kubeconfig }: ClusterRoute) {
        seeksCluster = true;
        await cluster.call(life.alive);
        site.count('outcome: a pool reaches its cluster by itself');
        const client =
          kubeconfig === home.route.kubeconfig && !cluster.isRouteTaken ? connectToHome() : connectToOther();
        return { ...client, close() {} };
      }
      const options = { cluster: site.joins ? connections[given]() : undefined, reachCluster };
      return { options, hasCluster: () => hasCluster, seeksCluster: () => seeksCluster };
    },
  };
}
