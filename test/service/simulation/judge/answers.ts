/** Promises 6 and 8: compares what the operator is told with the sandbox's and the cluster's records. */
import type { Change, PoolView } from '../../../../service/pools/types.ts';
import { describeEntry, ownerOf, wrongfulDeletions } from '../../../support/judge.ts';
import { second } from '../site.ts';
import { type Facts, noticeMs, usualLagMs } from './facts.ts';

/** A reading of the cloud is fresh for 90 s, and one of the cluster for 30 s. */
const freshMs = 90 * second + usualLagMs;

const names = (servers: { name: string }[]) => servers.map(({ name }) => name).join(', ');

function wasWorking({ site, nodeOf }: Facts, server, since: number) {
  return server?.state.was('running', since) && (!site.joins || nodeOf(server).was('ready', since));
}

/** Any status, at any time. */
export function judgeStatus(facts: Facts, { nodes, cloud }: PoolView) {
  const { site, servers, disturbances } = facts;
  for (const { state, serverId } of nodes)
    if (state === 'running' && !facts.shownRunningAt.has(serverId))
      facts.shownRunningAt.set(serverId, site.now());
  const since = disturbances.isReadable(site.now()) ? disturbances.decidedSince(freshMs) : site.now();
  for (const { name, serverId } of nodes.filter(({ health }) => health === 'healthy')) {
    const server = servers.all.find(({ id }) => id === serverId);
    facts.check(
      '8, healthy means seen working',
      wasWorking(facts, server, since),
      `${name} is called healthy`,
    );
  }
  if (!cloud?.checkedAt) return;
  const times = facts.clockOffsets.map((offset) => Date.parse(cloud.checkedAt) - offset);
  const wasRead = times.some(
    (time) =>
      disturbances.any(time, time + second) ||
      site.cloud.calls.some((call) => call.status === 200 && call.time >= time && call.time < time + second),
  );
  facts.check('8, status says how old it is', wasRead, `nothing was read at ${cloud.checkedAt}`);
}

/** A status from a process that has just read the cloud, while nothing disturbed it. */
export function judgeSight(facts: Facts, pool: PoolView | undefined, since: number) {
  if (facts.disturbances.decidedSince(facts.site.now() - since, ['no process']) < since) return;
  const hidden = facts.servers
    .live()
    .filter((server) => server.builtAt < since - noticeMs && !facts.removals.has(server))
    .filter(({ name }) => !pool?.nodes.some((node) => node.name === name))
    .filter(
      (server) => !(facts.isForeign(server) && (!pool || /another installation/.test(`${pool.warnings}`))),
    );
  facts.check('6, every server shows', hidden.length === 0, `the status lacks ${names(hidden)}`);
}

function ownResources(facts: Facts) {
  return facts.site.cloud
    .resources()
    .filter(({ made }) => ownerOf(made) && !facts.isForeign({ owner: ownerOf(made) }));
}

/** `pool rm` has ended with exit code 0. */
export function judgeRemoved(facts: Facts) {
  const left = ownResources(facts)
    .filter(({ kind }) => ['server', 'volume', 'ipblock'].includes(kind))
    .filter(({ id, made }) => !facts.mayBeHidden(id, made.acceptedAt, facts.site.now() - noticeMs));
  facts.check('6, pool rm leaves nothing billed', left.length === 0, left.map(describeEntry).join(', '));
  const targets = facts.servers.all.filter(
    (server) => server.isTarget.value && !facts.isForeign(server) && !facts.hasUnknownTarget(server),
  );
  if (facts.site.hasBalancer)
    facts.check('balancer, our targets go with the pool', targets.length === 0, `${names(targets)} stay`);
}

/** A command that was given at `askedAt` has ended with exit code 0. */
export function judgeSuccess(facts: Facts, pool: PoolView, askedAt: number) {
  const { site, servers, disturbances, wishes } = facts;
  const since = disturbances.decidedSince(site.now() - askedAt + site.unknowns.listLagMs, ['no process']);
  const check = (holds: unknown, what: string) => facts.check('8, exit code 0 means as asked', holds, what);
  const { target, power, rollout } = pool;
  const nodes = pool.nodes.filter(({ keptUntil, serverId }) => !keptUntil && (serverId || power === 'on'));
  const agreeing = wishes.value.filter(
    (one) =>
      one.least <= target && (target <= one.most || facts.storeLostAt > 0) && (one.power ?? power) === power,
  );
  check(agreeing.length > 0, `nobody asked for target ${target} with power ${power}`);
  if (agreeing.length > 0) wishes.set(agreeing.map((one) => ({ ...one, least: target, most: target })));

  const inState = servers.all.filter(
    ({ id, state }) =>
      nodes.some(({ serverId }) => serverId === id) &&
      state.was(power === 'on' ? 'running' : 'stopped', since),
  );
  const hasSize = nodes.length === target || (nodes.length > target ? rollout : power === 'off');
  check(
    hasSize && inState.length === nodes.length,
    `${inState.length} of ${target} servers are powered ${power}`,
  );
  judgeSight(facts, pool, askedAt);
  if (!disturbances.any(facts.storeLostAt, site.now(), 'false replies')) facts.succeededAt = site.now();
}

/** After a dry run and then the real one, with nothing else going on. */
export function judgePlan(facts: Facts, plan: Change[], since: number) {
  const named = plan.map(({ node }) => node);
  const unnamed = [...facts.removals]
    .filter(([server, { at }]) => at >= since && server.postedAt < since && !named.includes(server.name))
    .map(([server]) => server);
  const makes = facts.servers.all.some(({ postedAt }) => postedAt >= since);
  const saysSo = plan.some(
    ({ action, detail }) => ['create', 'replace'].includes(action) || /rollout may do/.test(detail),
  );
  facts.check('8, a dry run names everything', unnamed.length === 0, `it did not name ${names(unnamed)}`);
  facts.check('8, a dry run names everything', !makes || saysSo, 'it did not say that a node is made');
}

/** Once all troubles have ended and the pool is as asked. */
export function judgeAtRest(facts: Facts, pool: PoolView) {
  const { servers, cluster, site } = facts;
  const own = servers
    .live()
    .filter(({ id }) => pool.nodes.some((node) => node.serverId === id && !node.keptUntil));
  const cordoned = own.filter((server) => cluster.kubeletOf(server).cordoned.value);
  if (site.joins)
    facts.check('5, a drain that is called off is undone', cordoned.length === 0, names(cordoned));
  if (!pool.template.loadBalancers) return;
  const lacking = own.filter((server) => facts.isWorking(server, site.now()) && !server.isTarget.value);
  facts.check(
    'balancer, working nodes are targets',
    lacking.length === 0,
    `the rule lacks ${names(lacking)}`,
  );
}

/** The driver's own judge, for what is not the pool's. */
export function judgeOwnership({ site, check }: Facts) {
  const wrongs = wrongfulDeletions(site.cloud, { longestStallMs: 300_000 });
  check('the driver deletes only what it made', wrongs.length === 0, wrongs.join(', '));
}
