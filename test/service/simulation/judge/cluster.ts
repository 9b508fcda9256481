/** Promise 9: which cluster a process works with. `writes.ts` judges drains, and `reasons.ts` usable nodes. */
import { PoolError, type PoolView } from '../../../../service/pools/types.ts';
import type { Process } from '../host.ts';
import type { Server } from '../servers.ts';
import type { Facts } from './facts.ts';

export const knowsCluster = ({ wishes }: Facts) => wishes.value.every((one) => one.knowsCluster);

const someHealthyNode = ({ nodes }: PoolView) => nodes.find(({ health }) => health === 'healthy');

/** A server from before `--new-cluster` that has had no Node since may be in another cluster. The status must warn of it. */
export function isShownAsLeftBehind(
  { site, newClusterAt, nodeOf }: Facts,
  { conditions }: PoolView,
  server: Server,
) {
  const isShown = conditions.some(
    ({ reason, message }) => reason === 'FormerCluster' && message.includes(server.name),
  );
  const node = nodeOf(server);
  const hasStayedAway = node.value === 'missing' && node.since(site.now()) <= newClusterAt;
  return isShown && server.postedAt < newClusterAt && hasStayedAway;
}

/** Any status. */
export function judgeHealthIsSeen({ site, check }: Facts, pool: PoolView, { hasCluster }: Process) {
  const judged = someHealthyNode(pool);
  if (site.joins && !hasCluster())
    check('9, health is unknown without the cluster', !judged, `${judged?.name} is called healthy`);
}

/** A status from a writer that has had the time to store what it shows. */
export function noteClusterSeen(facts: Facts, pool: PoolView | undefined, { hasCluster }: Process) {
  const { site, disturbances } = facts;
  if (!pool?.settled || pool.recordLost || !hasCluster() || !someHealthyNode(pool) || knowsCluster(facts))
    return;
  // The store may be refusing writes, and they are tried again later.
  if (disturbances.decidedSince(0, ['no process']) === site.now())
    facts.amend(({ removing }) => ({ knowsCluster: !removing }));
}

/** A process that began at `since` has read all that it reads for a status. */
export function judgeReached(facts: Facts, { kubeconfig, hasCluster }: Process, since: number) {
  const { site, disturbances, wishes, check } = facts;
  const knew = wishes.between(since, site.now()).every((all) => all.every((one) => one.knowsCluster));
  if (kubeconfig === 'none' && knew && !disturbances.any(since, site.now(), 'cluster outage'))
    check('9, a command reaches the cluster by itself', hasCluster(), 'it has not');
}

/** `error` is undefined when the request was granted. */
export function judgeWrongCluster({ check }: Facts, { role, kubeconfig }: Process, error?: Error) {
  if (role === 'command' && kubeconfig === 'the wrong one' && (!error || error instanceof PoolError))
    check('9, another cluster is refused', error, 'a request is granted');
}

/** The pool has been removed. A token is left to expire only after a loss of records, or a `--no-drain` in an outage. */
export function judgeNoTokenLeft({ site, cluster, disturbances, storeLostAt, check }: Facts) {
  const wasWaived =
    site.seen['command: with --no-drain'] && disturbances.any(0, site.now(), 'cluster outage');
  if (!site.makesTokens || storeLostAt > 0 || wasWaived) return;
  const left = [...cluster.tokens.values()].map(({ node }) => node);
  check('9, a join token goes with its node', left.length === 0, `left are those of ${left.join(', ')}`);
}
