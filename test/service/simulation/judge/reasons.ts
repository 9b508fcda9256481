/** Promises 1 to 4, and the order of promise 5: whether a server that the pool begins to delete had to go. */
import type { Server } from '../servers.ts';
import { second } from '../site.ts';
import { type Facts, noticeMs, usualLagMs } from './facts.ts';
import { policyOf, type Wishes } from './wishes.ts';

/** One server at one moment. `waived` leaves a rule out, to find which promise a wrongful delete breaks. */
interface Case {
  facts: Facts;
  server: Server;
  time: number;
  wishes: Wishes;
  waived?: keyof typeof promises;
}

const promises = {
  readable: '2, unknown is not unhealthy',
  threshold: '3, many at once',
  usable: '9, only a usable node replaces another',
  rollout: '4, a rollout keeps its nodes working',
  order: '5, the least useful goes first',
};

export const [surplus, replaced] = ['it is surplus', 'a rollout can spare it'];

/** A scale-down chooses its nodes by a reading that may be this old. */
const surplusReadingAges = [5, 10, 15].map((seconds) => seconds * second);

function seenMs({ facts, waived }: Case, from: number, to: number) {
  return waived === 'readable' ? to - from : facts.disturbances.readableMs(from, to);
}

/** A status has shown it as running, since the store was last lost. */
function hasJoined({ facts, time }: Case, server: Server) {
  return facts.shownRunningAt.get(server.id) <= time;
}

/** The pool's other servers, less those whose removal had begun. Two cannot each go because the other stays. */
function othersOf({ facts, server, time, wishes }: Case) {
  return facts.servers.all.filter((other) => {
    const { at, reason } = facts.removals.get(other) ?? {};
    const mayBeTakenBack = at < facts.storeLostAt && other.state.at(time) !== 'absent';
    const isGoing = !mayBeTakenBack && (at <= time || reason === surplus || reason === replaced);
    return other !== server && other.postedAt <= time && !isGoing && !wishes.foreign.includes(other.owner);
  });
}

function areTooManyBroken(given: Case) {
  const { facts, server, time, wishes, waived } = given;
  const members = [server, ...othersOf(given)];
  const isBroken = (member: Server) =>
    member.state.at(time) === 'running' &&
    time - member.state.since(time) > noticeMs &&
    !facts.isWorking(member, time) &&
    !wishes.named.includes(member.name) &&
    (member === server || !facts.removals.has(member)) &&
    hasJoined(given, member);
  return (
    waived !== 'threshold' && members.filter(isBroken).length > policyOf(wishes).mostUnhealthy(members.length)
  );
}

function failedToJoin(given: Case) {
  const { facts, server, time, wishes } = given;
  return (
    facts.site.joins &&
    wishes.template &&
    !facts.isWorking(server, time) &&
    time - server.builtAt >= policyOf(wishes).joinTimeoutMs - usualLagMs &&
    !facts.shownRunningAt.has(server.id) &&
    seenMs(given, server.builtAt, time) >= policyOf(wishes).joinTimeoutMs - usualLagMs &&
    !areTooManyBroken(given)
  );
}

function needsRepair(given: Case) {
  const { facts, server, time, wishes } = given;
  if (!facts.site.joins || facts.isWorking(server, time)) return false;
  const since = facts.nodeOf(server).spans('ready', 0, time).at(-1)?.to ?? server.builtAt;
  return seenMs(given, since, time) >= policyOf(wishes).repairAfterMs - second && !areTooManyBroken(given);
}

/** Whether a rollout is to replace it. After a lost store, the requests alone do not tell. */
export function isDue(
  { facts, time, wishes }: Omit<Case, 'server'>,
  server: Server,
): 'yes' | 'perhaps' | undefined {
  const isInDoubt = server.postedAt < facts.storeLostAt || wishes.cores === undefined;
  const isRolling = wishes.rollingSince !== undefined;
  const rollsByItself = wishes.automatic?.mayBegin && wishes.automatic.cores.includes(server.cores);
  if (rollsByItself || wishes.chosen.includes(server.name) || (isRolling && server.cores !== wishes.cores))
    return isInDoubt ? 'perhaps' : 'yes';
  return facts.expiredAt.get(server) <= time || (isRolling && isInDoubt) ? 'perhaps' : undefined;
}

/** A replacement counts once it has stayed ready and has been put into the balancer's rule. */
function isProven(given: Case, other: Server) {
  const { facts, time, wishes } = given;
  if (other.postedAt < wishes.loweredAt || other.postedAt < wishes.rollingSince || isDue(given, other))
    return true;
  if (wishes.template.loadBalancers && !other.isTarget.was(true, 0, time)) return false;
  return !facts.site.joins || time - facts.nodeOf(other).since(time) >= policyOf(wishes).minReadyMs - second;
}

function canBeSpared(given: Case) {
  const { facts, server, time, wishes, waived } = given;
  const due = isDue(given, server);
  const unrecorded = facts.servers.all.filter(
    (one) =>
      wishes.unrecorded.includes(one.name) &&
      (one.state.at(time) !== 'absent' || one.state.since(time) > facts.removals.get(one)?.at),
  );
  const target = Math.max(wishes.least, unrecorded.length);
  const mayLack = due ? policyOf(wishes).unavailable : 0;
  const isSuspect =
    !due && !facts.isWorking(server, time) && hasJoined(given, server) && areTooManyBroken(given);
  const counts = (other: Server) => {
    // Otherwise ordering a replacement would be enough to make a suspect node surplus.
    if (isSuspect && other.postedAt > wishes.loweredAt) return facts.nodeOf(other).was('ready', 0, time);
    if (!facts.isWorking(server, time) || wishes.power === 'off' || waived === 'order') return true;
    // Without a cluster, all that can be known of a node is that its server runs.
    if (facts.isBlind.at(time) && other.state.at(time) === 'running') return true;
    if (!facts.isWorking(other, time)) return wishes.protectedNodes.includes(other.name);
    // One that pods cannot use may leave before another like it, which is old too.
    const mustBeUsable = facts.isUsable(server, time) || (due === 'yes' && !isDue(given, other));
    if (mustBeUsable && waived !== 'usable' && !facts.isUsable(other, time))
      return wishes.protectedNodes.includes(other.name);
    return due !== 'yes' || isProven(given, other);
  };
  if (waived === 'rollout') return due && replaced;
  return othersOf(given).filter(counts).length >= target - mayLack && (due ? replaced : surplus);
}

function reasonAt(given: Case) {
  const { facts, server, time, wishes, waived } = given;
  if (wishes.foreign.includes(server.owner)) return undefined;
  if (wishes.removing) return 'its pool is being removed';
  if (wishes.named.includes(server.name)) return 'someone named it';
  if (!wishes.template || wishes.protectedNodes.includes(server.name)) return undefined;
  // A pool that knows no cluster goes by the cloud alone. One that fails to reach its own must wait.
  const ignored = facts.isBlind.at(time) && !facts.seeksCluster.at(time) ? 'cluster outage' : undefined;
  if (waived !== 'readable' && !facts.disturbances.isReadable(time, ignored)) return undefined;
  return canBeSpared(given) || (needsRepair(given) && 'it needs repair');
}

/** With `--no-drain`, a scale-down chooses its nodes at once and for good. */
export function pickedAt({ wishes, site }: Facts, { name }: Server) {
  return wishes
    .between(0, site.now())
    .flat()
    .flatMap(({ undrained }) => undrained)
    .find((waiver) => waiver.name === name && waiver.kind === 'scale')?.at;
}

/** It goes by the cloud alone while the cluster cannot be read. */
function wasSurplusWhenPicked(facts: Facts, server: Server) {
  const time = pickedAt(facts, server);
  if (!time) return false;
  const waived = facts.disturbances.any(time - noticeMs, time, 'cluster outage') ? 'order' : undefined;
  const isSurplus = (wishes: Wishes) =>
    wishes.template &&
    !wishes.protectedNodes.includes(server.name) &&
    [0, ...surplusReadingAges].some((age) =>
      canBeSpared({ facts, server, time: time - age, wishes, waived }),
    );
  return facts.wishes
    .between(time - 1, time)
    .flat()
    .some(isSurplus);
}

function findReason(facts: Facts, server: Server, waived?: Case['waived']) {
  const { atSomeMoment, disturbances } = facts;
  const since = disturbances.decidedSince(usualLagMs);
  const reason = atSomeMoment(since, (time, wishes) => reasonAt({ facts, server, time, wishes, waived }));
  if (reason || facts.wishes.value.every(({ foreign }) => foreign.includes(server.owner))) return reason;
  const wasSurplus = (time: number, wishes: Wishes) =>
    surplusReadingAges.some(
      (age) => reasonAt({ facts, server, time: time - age, wishes, waived }) === surplus,
    );
  if (atSomeMoment(since, wasSurplus) || wasSurplusWhenPicked(facts, server)) return surplus;
  const hasFailedCreate = facts.failedCreates.has(server) && !facts.shownRunningAt.has(server.id);
  if (facts.isUnfinished(server) || hasFailedCreate) return 'its create did not finish';
  // A node that has failed stays failed, however long it is then kept or drained.
  const hasFailed = atSomeMoment(server.builtAt, (time, wishes) =>
    failedToJoin({ facts, server, time, wishes, waived }),
  );
  return hasFailed ? 'it failed to join' : undefined;
}

/** Returns the reason that it found. */
export function judgeReason(facts: Facts, server: Server) {
  const reason = findReason(facts, server);
  if (reason) facts.site.count(`delete: ${reason}`, server.name);
  const waived = reason ? undefined : Object.keys(promises).find((rule) => findReason(facts, server, rule));
  const state = facts.isWorking(server, facts.site.now()) ? 'working' : 'not working';
  facts.check(
    promises[waived] ?? '1, a node goes only for a reason',
    reason,
    `${server.name}, ${state}, is deleted with ${facts.servers.live().length - 1} other servers left`,
  );
  return reason;
}
