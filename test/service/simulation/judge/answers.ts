/** Promises 6 and 8: compares what the operator is told with the sandbox's and the cluster's records. */
import { type Change, PoolError, type PoolView, type Reply } from '../../../../service/pools/types.ts';
import { describeEntry, ownerOf, wrongfulDeletions } from '../../../helpers/judge.ts';
import type { Process } from '../host.ts';
import { poolName, second } from '../site.ts';
import { judgeRolloutHasCause } from './age.ts';
import { isShownAsLeftBehind } from './cluster.ts';
import { type Facts, freshMs, noticeMs, usualLagMs } from './facts.ts';
import { judgeUnaffected } from './neighbours.ts';
import { billedNetwork, judgeNetworkAtRest } from './place.ts';
import { judgeTemplate } from './source.ts';

const names = (servers: { name: string }[]) => servers.map(({ name }) => name).join(', ');

function wasWorking({ site, nodeOf }: Facts, server, since: number) {
  return server?.state.was('running', since) && (!site.joins || nodeOf(server).was('ready', since));
}

/** The times at which the host's clock showed this date. */
function trueTimes({ clockOffset, site }: Facts, date: string) {
  return clockOffset
    .between(0, site.now())
    .map((offset) => Date.parse(date) - offset)
    .filter((time) => time <= site.now());
}

/** Any status, at any time. */
export function judgeStatus(facts: Facts, pool: PoolView) {
  const { site, servers, disturbances } = facts;
  const { nodes, cloud } = pool;
  facts.statuses.push({ at: site.now(), pool });
  facts.tenant.noteStatus(pool);
  judgeTemplate(facts, pool);
  if (facts.hasTroubleElsewhere) judgeUnaffected(facts, pool);
  if (pool.rollout) judgeRolloutHasCause(facts, pool.rollout);
  for (const { state, serverId } of nodes)
    if (state === 'running' && !facts.shownRunningAt.has(serverId))
      facts.shownRunningAt.set(serverId, site.now());
  for (const { name } of nodes.filter(({ state }) => state === 'failed')) {
    const server = servers.all.find((one) => one.name === name);
    if (server && facts.isUnfinished(server)) facts.failedCreates.add(server);
  }
  const since = disturbances.decidedSince(freshMs);
  const mayBeFresh = disturbances.readableMs(site.now() - usualLagMs, site.now()) > 0;
  for (const { name, serverId } of nodes.filter(({ health }) => health === 'healthy')) {
    const server = servers.all.find(({ id }) => id === serverId);
    facts.check(
      '8, healthy means seen working',
      mayBeFresh && wasWorking(facts, server, since),
      `${name} is called healthy`,
    );
  }
  if (!cloud?.checkedAt) return;
  const wasRead = trueTimes(facts, cloud.checkedAt).some((time) => {
    // That is when the reading began. A disturbance may have held its answer up.
    const until = disturbances.any(time, time + second) ? site.now() : time + second;
    return (
      disturbances.any(time, until, 'false replies') ||
      site.cloud.calls.some((call) => call.status === 200 && call.time >= time && call.time <= until)
    );
  });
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

function ownBilledResources(facts: Facts) {
  const { cloud, colleagues, now } = facts.site;
  const ofNodes = cloud
    .resources()
    .filter(({ kind, name }) => ['server', 'volume'].includes(kind) && name.startsWith(`${poolName}-`));
  return [...ofNodes, ...billedNetwork(facts, now())].filter(
    ({ made }) => !colleagues.has(ownerOf(made)) && !facts.isForeign({ owner: ownerOf(made) }),
  );
}

/** `pool rm` has ended with exit code 0. */
export function judgeRemoved(facts: Facts) {
  const left = ownBilledResources(facts).filter(
    ({ id, made }) => !facts.mayBeHidden(id, made.acceptedAt, facts.site.now() - noticeMs),
  );
  facts.check('6, pool rm leaves nothing billed', left.length === 0, left.map(describeEntry).join(', '));
  const targets = facts.servers.all.filter(
    (server) => server.isTarget.value && !facts.isForeign(server) && !facts.hasUnknownTarget(server),
  );
  if (facts.site.hasBalancer)
    facts.check('balancer, our targets go with the pool', targets.length === 0, `${names(targets)} stay`);
}

/** A command that was given at `askedAt` has ended with exit code 0. */
export function judgeSuccess(facts: Facts, pool: PoolView, askedAt: number, hasCluster: boolean) {
  const { site, servers, disturbances, wishes } = facts;
  const since = disturbances.decidedSince(site.now() - askedAt + site.unknowns.listLagMs, ['no process']);
  const check = (holds: unknown, what: string) => facts.check('8, exit code 0 means as asked', holds, what);
  const { target, power, rollout, cloud } = pool;
  check(
    trueTimes(facts, cloud?.checkedAt).some((time) => time >= since - noticeMs),
    `the cloud was last read at ${cloud?.checkedAt}`,
  );
  const nodes = pool.nodes.filter(({ keptUntil, serverId }) => !keptUntil && (serverId || power === 'on'));
  const agreeing = wishes.value.filter(
    (one) =>
      one.least <= target &&
      (target <= one.most || facts.storeLostAt > facts.succeededAt) &&
      (one.power ?? power) === power,
  );
  check(agreeing.length > 0, `nobody asked for target ${target} with power ${power}`);
  if (agreeing.length > 0) wishes.set(agreeing.map((one) => ({ ...one, least: target, most: target })));
  // A waiver ends with the work that it was given for.
  if (!rollout && power === 'on') facts.amend(() => ({ undrained: [] }));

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
  if (hasCluster && power === 'on') {
    // An outage of the cluster may go unnoticed for a while.
    const seenAt = disturbances.beganAt('cluster outage', site.now() - second, site.now()) ?? site.now();
    const broken = inState.filter(
      (server) =>
        !facts.nodeOf(server).was('ready', seenAt - 2 * second) && !isShownAsLeftBehind(facts, pool, server),
    );
    check(broken.length === 0, `the Node of ${names(broken)} is not ready`);
    const cordoned = inState.filter((server) => facts.cluster.kubeletOf(server).cordoned.value);
    facts.check('9, a pool that is on leaves no cordon', cordoned.length === 0, names(cordoned));
  }
  judgeNetworkAtRest(facts, pool, askedAt);
  judgeSight(facts, pool, askedAt);
  if (!disturbances.any(facts.storeLostAt, site.now(), 'false replies')) facts.succeededAt = site.now();
}

/** A dry run and then the real one, of a request that each of them must refuse if the other does. */
export function judgeRefusal(facts: Facts, plan: Reply | Error, outcome: Error | { succeeded: boolean }) {
  if (outcome instanceof PoolError)
    facts.check('8, a dry run makes every check', plan instanceof Error, `it missed: ${outcome.message}`);
  else if ('succeeded' in outcome && outcome.succeeded)
    facts.check('8, a dry run refuses nothing that works', !(plan instanceof PoolError), `${plan}`);
}

/** A pool's history is no part of the pool. */
export function judgeRefusalChangedNothing({ check }: Facts, { role, changes }: Process, error: Error) {
  if (role !== 'command' || !(error instanceof PoolError)) return;
  const made = changes.filter((what) => what !== 'put history');
  check('8, a refusal changes nothing', made.length === 0, `${error.message} came after ${made}`);
}

/** A dry run in a process that lacks the join token, where each create would fail. */
export function judgePlanWithoutToken(facts: Facts, plan: Reply | Error) {
  if (!(plan instanceof Error) && plan.changes.some(({ action }) => action === 'create'))
    facts.check('8, a dry run makes every check', false, 'it would make a node without the join token');
  else if (plan instanceof PoolError)
    facts.site.count('outcome: a dry run without the join token is refused');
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
  if (site.joins && pool.power === 'on')
    facts.check('5, a drain that is called off is undone', cordoned.length === 0, names(cordoned));
  if (site.joins && pool.cluster) {
    const wanted = `cores=${pool.template.machine.cores},dedicated:NoSchedule`;
    // A stopped server's Node stays missing once someone has deleted it.
    const differing = own
      .filter((server) => facts.nodeOf(server).value !== 'missing')
      .filter((server) => cluster.kubeletOf(server).traits.present.join() !== wanted);
    facts.check("labels are as asked, and others' taints stay", differing.length === 0, names(differing));
  }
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
