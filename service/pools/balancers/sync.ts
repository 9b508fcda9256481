/** Brings the forwarding rules of one datacenter in line with its pools: one write for each rule, read back. */
import { isDeepStrictEqual } from 'node:util';
import { type Cloud, datacenterId, hasKind, type NetworkBalancer } from '../../../cloud-client/index.ts';
import { despite } from '../../../driver/internal.ts';
import { backOffMs } from '../../../support/back-off.ts';
import { withDeadline } from '../../../support/deadline.ts';
import { messageOf } from '../../../support/errors.ts';
import { some } from '../../../support/text.ts';
import { type Context, connect } from '../context.ts';
import type { Job } from '../jobs/job.ts';
import type { Node } from '../state/node.ts';
import type { Pool } from '../state/pool.ts';
import { type Candidate, type Merged, merge, type Share } from './merge.ts';
import { describeEntry, type Membership, type Place } from './records.ts';
import { type Found, findRule, resolve } from './resolve.ts';
import { addressOn, namesOf, placeOf, wantedOf } from './wanted.ts';

/** A pool, with the means to write its record. */
export type Participant = Pick<Job, 'pool' | 'inTurn'>;

interface Sync {
  context: Context;
  cloud: Cloud;
  place: Place;
  participants: Participant[];
  balancers: NetworkBalancer[];
  problems: Map<Pool, string[]>;
}

type RuleIds = Pick<Membership, 'balancerId' | 'ruleId'>;

const listLimitMs = 2 * 60_000;
const ruleLimitMs = 10 * 60_000;
/** Someone else's write, or a lost reply, may undo or hide ours. */
const mostWrites = 3;

export function keyOf({ endpoint, contractNumber, datacenter }: Place): string {
  return `${endpoint} ${contractNumber} ${datacenter}`;
}

function nodesIn(pool: Pool, place: Place): Node[] {
  return pool.nodes.filter((node) => isDeepStrictEqual(placeOf(node), place));
}

function recordedIn({ record }: Pool, place: Place): Membership[] {
  return record.balancers?.filter((one) => keyOf(one.place) === keyOf(place)) ?? [];
}

function report({ problems }: Sync, pool: Pool, problem: string): void {
  problems.set(pool, [...(problems.get(pool) ?? []), problem]);
}

function shareOf({ place, balancers }: Sync, pool: Pool, { balancer, rule }: Found): Share {
  const recorded = recordedIn(pool, place);
  const situation = pool.situation();
  const nodes = nodesIn(pool, place);
  const wanted = wantedOf(situation);
  const candidates = new Map<string, Candidate>();
  // Until the account has been searched, a node that the store has lost may yet be taken back.
  if (!pool.observed.surveyed)
    for (const owner of recorded.flatMap(({ members }) => Object.keys(members)))
      candidates.set(owner, { wanted: 'as is', isMissing: false });
  for (const node of nodes) {
    const ip = addressOn(node, balancer.targetLan);
    candidates.set(node.record.owner, {
      wanted: node.server?.found && !ip ? 'out' : wanted(node),
      ip,
      isMissing: node.server?.found === false,
    });
  }
  const { template, removing } = situation.record;
  const entries = (candidates.size > 0 && !removing ? (template.loadBalancers ?? []) : []).filter((entry) => {
    const found = resolve(entry, balancers, recorded);
    return typeof found !== 'string' && found.rule.id === rule.id;
  });
  return { entries, recorded: recorded.filter(({ ruleId }) => ruleId === rule.id), candidates };
}

async function record(
  { pool, inTurn }: Participant,
  ruleId: string,
  memberships: Membership[],
): Promise<void> {
  const all = (): Membership[] => pool.record.balancers ?? [];
  const stored = all().filter((one) => one.ruleId === ruleId);
  if (isDeepStrictEqual(stored, memberships)) return;
  await inTurn(() => {
    const balancers = [...all().filter((one) => one.ruleId !== ruleId), ...memberships];
    return pool.store({ ...pool.record, balancers: balancers.length > 0 ? balancers : undefined });
  });
  tellOfChanges(pool, stored, memberships);
}

/** Tells of what the reading after a write has shown. */
function tellOfChanges(pool: Pool, before: Membership[], after: Membership[]): void {
  const tell = (action: string, from: Membership[], state: string, to: Membership[], remark = ''): void => {
    for (const membership of from) {
      const other = to.find(({ port }) => port === membership.port)?.members ?? {};
      const names = Object.entries(membership.members)
        .filter(([owner, member]) => member.state === state && other[owner]?.state !== state)
        .map(([owner, { ip }]) => pool.context.index.get(owner)?.record.name ?? ip);
      if (names.length > 0)
        pool.tell({ action, detail: `${describeEntry(membership)}: ${some(names)}${remark}` });
    }
  };
  tell('add targets', after, 'ours', before);
  tell('remove targets', before, 'removing', after);
  tell(
    'borrow targets',
    after,
    'theirs',
    before,
    '; someone else put them there, so they will not be removed',
  );
}

/** Waits while a write is queued for the balancer: someone else's, or one of ours whose reply was lost. */
async function readWhenIdle(
  { context, cloud, place }: Sync,
  ids: RuleIds,
  signal: AbortSignal,
): Promise<Found | undefined> {
  const datacenter = datacenterId.parse(place.datacenter);
  for (let looks = 0; ; looks++) {
    const balancer = await cloud.with({ signal }).networkBalancers.get(datacenter, ids.balancerId);
    const found = balancer && findRule([balancer], ids);
    if (found?.balancer.state !== 'BUSY' && found?.rule.state !== 'BUSY') return found;
    await context.runtime.clock.sleep(backOffMs(looks, { firstMs: 1000, longestMs: 15_000 }), signal);
  }
}

async function write(
  { cloud, place }: Sync,
  ids: RuleIds,
  { targets }: Merged,
  signal: AbortSignal,
): Promise<void> {
  const { networkBalancers, requests } = cloud.with({ signal });
  const datacenter = datacenterId.parse(place.datacenter);
  await requests.wait(await networkBalancers.setTargets(datacenter, ids.balancerId, ids.ruleId, targets));
}

/** A rule's targets go with it. One reply is not proof of that, so the list must agree. */
async function forgetRule(sync: Sync, ids: RuleIds): Promise<void> {
  if (findRule(sync.balancers, ids)) throw new Error('the API lists the rule, yet has none under its id');
  for (const participant of sync.participants) await record(participant, ids.ruleId, []);
}

async function syncRule(sync: Sync, ids: RuleIds, signal: AbortSignal): Promise<void> {
  const { place, participants } = sync;
  let shares: Share[] | undefined;
  let justWritten = false;
  let unknownOutcome: unknown;
  for (let writes = 0; ; writes++) {
    const found = await readWhenIdle(sync, ids, signal);
    if (!found) return forgetRule(sync, ids);
    // A list may lag. Without this, the entries of a rule that it lacks would look removed.
    sync.balancers = [...sync.balancers.filter(({ id }) => id !== ids.balancerId), found.balancer];
    // What is wanted stays fixed from here on, so that reading back checks this write and no later change.
    shares ??= participants.map(({ pool }) => shareOf(sync, pool, found));
    const merged = merge({ place, ...found }, shares, justWritten);
    shares = shares.map((share, at) => ({ ...share, recorded: merged.memberships[at] ?? [] }));
    for (const [at, participant] of participants.entries())
      await record(participant, ids.ruleId, merged.memberships[at] ?? []);
    if (!merged.isChanged) return;
    if (writes === mostWrites)
      throw (
        unknownOutcome ??
        new Error(`${mostWrites} writes in a row did not last; something else writes this rule`)
      );
    try {
      await write(sync, ids, merged, signal);
      [justWritten, unknownOutcome] = [true, undefined];
    } catch (error) {
      if (!hasKind(error, 'unknown-outcome', 'request-vanished')) throw error;
      [justWritten, unknownOutcome] = [false, error];
    }
  }
}

/** The rules in which the list shows something to write or to record, each with the pools that it concerns. */
function rulesToSync(sync: Sync): { ids: RuleIds; label: string; concerned: Participant[] }[] {
  const { place, balancers, participants } = sync;
  const due = new Map<string, ReturnType<typeof rulesToSync>[number]>();
  const add = (ids: RuleIds, name: string, rule: string, participant: Participant): void => {
    const concerned = [...new Set([...(due.get(ids.ruleId)?.concerned ?? []), participant])];
    due.set(ids.ruleId, { ids, label: `rule ${rule} of load balancer ${name}`, concerned });
  };
  for (const participant of participants) {
    for (const balancer of balancers) {
      for (const rule of balancer.rules) {
        const share = shareOf(sync, participant.pool, { balancer, rule });
        const { isChanged, memberships } = merge({ place, balancer, rule }, [share]);
        if (isChanged || !isDeepStrictEqual(memberships, [share.recorded]))
          add({ balancerId: balancer.id, ruleId: rule.id }, balancer.name, rule.name, participant);
      }
    }
    for (const one of recordedIn(participant.pool, place))
      if (!findRule(balancers, one)) add(one, one.name, one.rule, participant);
  }
  return [...due.values()];
}

function reportUnreachable(sync: Sync, pool: Pool): void {
  const situation = pool.situation();
  const wanted = wantedOf(situation);
  const working = nodesIn(pool, sync.place).filter((node) => wanted(node) === 'in');
  if (working.length === 0) return;
  for (const entry of situation.record.template.loadBalancers ?? []) {
    const found = resolve(entry, sync.balancers, situation.record.balancers);
    if (typeof found === 'string') {
      report(sync, pool, found);
      continue;
    }
    const { targetLan, name } = found.balancer;
    const lacking = working.filter((node) => node.server?.found && !addressOn(node, targetLan));
    if (lacking.length > 0)
      report(
        sync,
        pool,
        `load balancer ${name} cannot reach ${namesOf(lacking)}: no address on LAN ${targetLan}`,
      );
  }
}

/** Resolves with each pool's problems. Rejects when the datacenter's balancers cannot be listed. */
export async function syncPlace(
  context: Context,
  place: Place,
  participants: Participant[],
): Promise<Map<Pool, string[]>> {
  const { endpoint, contractNumber } = place;
  const cloud = await connect(context, { endpoint, contractNumber });
  const limits = { clock: context.runtime.clock, signal: context.halt };
  const balancers = await withDeadline({ ...limits, ms: listLimitMs, what: 'listing them' }, (signal) =>
    despite(['absent'], cloud.with({ signal }).networkBalancers.list(datacenterId.parse(place.datacenter))),
  );
  // To a credential of another account, everything is absent. Reading the servers finds that out.
  if (!balancers && participants.some(({ pool }) => !pool.knowledge().cloudIsFresh))
    throw new Error('the API does not show the datacenter');
  const sync: Sync = { context, cloud, place, participants, balancers: balancers ?? [], problems: new Map() };
  for (const { ids, label, concerned } of rulesToSync(sync)) {
    try {
      await withDeadline({ ...limits, ms: ruleLimitMs, what: 'waiting for the balancer' }, (signal) =>
        syncRule(sync, ids, signal),
      );
    } catch (error) {
      context.halt.throwIfAborted();
      for (const { pool } of concerned) report(sync, pool, `cannot update ${label}: ${messageOf(error)}`);
    }
  }
  for (const { pool } of participants) reportUnreachable(sync, pool);
  return sync.problems;
}
