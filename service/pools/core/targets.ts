/** Which nodes should be targets of the load balancers, and when the balancers are synced. */
import { abbreviateList, plural } from '../../../support/text.ts';
import { healthOf, isWorking, tooManyUnhealthy, unchangedForMs } from '../model/health.ts';
import type { Input } from '../model/messages.ts';
import { departureOf, isBuilt, isFailed, machineOf, type Node, powerOf } from '../model/node.ts';
import type { PoolState, SyncState } from '../model/pool.ts';
import { unknownRevision } from '../model/record.ts';
import {
  describeEntry,
  isSameEntry,
  isTarget,
  keyOf,
  type Member,
  type Membership,
  mayHaveTarget,
  type Place,
  type TargetSettings,
  type Wanted,
  type WantedTargets,
} from '../model/targets.ts';
import type { Change, Condition } from '../model/views.ts';
import { addEffect, addEvent, type Draft, hold, writeRecord } from './draft.ts';

/** The balancer's own health check covers a shorter outage, without a write. */
const notReadyForMs = 30_000;

const isExcluded = ({ kubernetes }: Node): boolean => kubernetes?.isExcluded === true;

export function wantedOf(pool: PoolState): (node: Node) => Wanted {
  const { record, nodes, freshness } = pool;
  let trustsReadings: boolean | undefined;
  return (node) => {
    if (departureOf(node) || record.removing || record.power === 'off' || isFailed(node)) return 'out';
    if ((powerOf(node) ?? 'on') !== 'on') return freshness.cloud ? 'out' : 'as is';
    if (isExcluded(node)) return 'out';
    const health = healthOf(node, pool);
    // A node whose drain was called off returns once its Node is uncordoned.
    if (health === 'healthy') return node.cordoned ? 'as is' : 'in';
    if (health !== 'unhealthy') return 'as is';
    // When many look broken, or all, the fault may be in the pool's view while the nodes still serve.
    trustsReadings ??= !tooManyUnhealthy(pool) && nodes.some((other) => isWorking(other, pool));
    const isDown = node.server?.found === false || unchangedForMs(node, pool) >= notReadyForMs;
    return trustsReadings && isDown ? 'out' : 'as is';
  };
}

/** A node's addresses come with the reading of its server. */
export function lacksReading(node: Node): boolean {
  return isBuilt(node) && !node.server;
}

export function usesBalancers({ record }: PoolState): boolean {
  return Boolean(record.template.loadBalancers ?? record.balancers);
}

export function maySync({ role, origin, beforeTakeBack }: PoolState): boolean {
  return role !== 'observer' && origin === 'stored' && !beforeTakeBack;
}

export function wantedTargets(pool: PoolState, place: Place): WantedTargets {
  const { template, balancers = [], removing } = pool.record;
  const isThere = (other?: Place): boolean => other !== undefined && keyOf(other) === keyOf(place);
  const recorded = balancers.filter((one) => isThere(one.place));
  const wanted = wantedOf(pool);
  const nodes: WantedTargets['nodes'] = pool.nodes
    .filter((node) => isThere(machineOf(node)?.place))
    .map((node) => {
      const { owner, name, server } = node;
      const addresses = server?.found ? server.addresses : undefined;
      return { owner, name, wanted: wanted(node), addresses, isMissing: server?.found === false };
    });
  // Until the account has been searched, a node that the store has lost may yet be taken back.
  const unsearched = pool.strays ? [] : recorded.flatMap(({ members }) => Object.keys(members));
  nodes.unshift(
    ...unsearched.map((owner) => ({ owner, name: owner, wanted: 'as is' as const, isMissing: false })),
  );
  // Edits by hand are remembered with their entry, for the nodes to come.
  const isUsed = nodes.length > 0 || recorded.some(({ byHand }) => byHand);
  return { entries: isUsed && !removing ? (template.loadBalancers ?? []) : [], recorded, nodes };
}

/** What the record would say after a sync that went well. */
export function expectedMemberships(pool: PoolState): Membership[] | undefined {
  const { template, balancers: recorded = [], removing } = pool.record;
  const place = pool.nodes.map((node) => machineOf(node)?.place).find(Boolean);
  if (!place || removing) return undefined;
  const wanted = wantedOf(pool);
  return template.loadBalancers?.map((entry) => {
    const before = Object.assign(
      {},
      ...recorded.filter((one) => isSameEntry(one, entry)).map((one) => one.members),
    );
    const members: Record<string, Member> = {};
    for (const node of pool.nodes) {
      const member: Member | undefined = before[node.owner];
      if (wanted(node) === 'out' || (wanted(node) === 'as is' && !member)) continue;
      members[node.owner] = { ip: member?.ip ?? '', state: member?.state === 'theirs' ? 'theirs' : 'ours' };
    }
    const { name, rule, port } = entry;
    return { name, rule, port, place, balancerId: '', ruleId: '', members };
  });
}

/** `nameOf` has no name for a node that is yet to be made, or is gone. */
export function targetChanges(
  before: Membership[] = [],
  after: Membership[] = [],
  nameOf: (owner: string) => string | undefined,
): Change[] {
  const changes: Change[] = [];
  for (const membership of after) {
    const added = Object.keys(membership.members).filter((owner) => !isTarget(owner, membership, before));
    const names = added.flatMap((owner) => nameOf(owner) ?? []);
    const coming = added.length - names.length;
    const who = [abbreviateList(names), coming > 0 && `${plural(coming, 'new node')} once ready`].filter(
      Boolean,
    );
    if (added.length > 0)
      changes.push({ action: 'add targets', detail: `${describeEntry(membership)}: ${who.join(' and ')}` });
  }
  for (const membership of before) {
    const removed = Object.entries(membership.members)
      .filter(([owner]) => mayHaveTarget(membership, owner) && !isTarget(owner, membership, after))
      .map(([owner, { ip }]) => nameOf(owner) ?? ip);
    if (removed.length > 0)
      changes.push({
        action: 'remove targets',
        detail: `${describeEntry(membership)}: ${abbreviateList(removed)}`,
      });
  }
  return changes;
}

function namesByOwner({ nodes }: PoolState): (owner: string) => string | undefined {
  const names = new Map(nodes.map(({ owner, name }) => [owner, name]));
  return (owner) => names.get(owner);
}

const describeSettings = (settings: TargetSettings): string =>
  Object.entries(settings)
    .map(([key, value]) => `${key}: ${value}`)
    .join(' and ');

/** What an operator should know of the pool's targets. None of it is a fault. */
export function targetNotices(pool: PoolState): Pick<Condition, 'type' | 'reason' | 'message'>[] {
  const { record, nodes } = pool;
  if (!record.template.loadBalancers) return [];
  const edits = (record.balancers ?? []).flatMap((membership) => {
    const { byHand, members } = membership;
    const edited = nodes.flatMap(({ owner, name }) => {
      const own = members[owner]?.edits;
      return own ? `${name} (${describeSettings(own)})` : [];
    });
    return [
      byHand &&
        `the targets were given ${describeSettings(byHand)} by hand, and new ones get that too; add it to the pool's entry`,
      edited.length > 0 &&
        `set by hand, and not passed on to a replacement: ${abbreviateList(edited)}; the pool's entry can set it for all`,
    ].flatMap((text) => (text ? `${describeEntry(membership)}: ${text}` : []));
  });
  const notices = edits.map((message) => ({ type: 'Drifted', reason: 'Targets', message }) as const);
  const working = nodes.some(isExcluded) ? nodes.filter((node) => isWorking(node, pool)) : [];
  if (working.length === 0 || !working.every(isExcluded)) return notices;
  const message =
    'no node is in a load balancer, since every working Node has the label node.kubernetes.io/exclude-from-external-load-balancers';
  return [...notices, { type: 'Warning', reason: 'AllExcluded', message }];
}

/** Where records were lost, only the balancers can tell whether the pool has targets. */
function inputsByPlace(pool: PoolState): Map<string, Pick<SyncState, 'place' | 'inputs'>> {
  const { record, nodes } = pool;
  const { template, balancers = [], removing } = record;
  const isLost = ({ revision }: { revision: string }): boolean => revision === unknownRevision;
  if (!usesBalancers(pool) && !isLost(record) && !nodes.some(isLost)) return new Map();
  const wanted = wantedOf(pool);
  const shared = JSON.stringify([template.loadBalancers, removing, Boolean(pool.strays)]);
  const places = new Map(balancers.map(({ place }) => [keyOf(place), { place, inputs: shared }]));
  for (const node of nodes) {
    const place = node.serverId ? machineOf(node)?.place : undefined;
    if (!place) continue;
    const there = places.get(keyOf(place)) ?? { place, inputs: shared };
    there.inputs += ` ${node.owner} ${wanted(node)} ${node.server?.found ? Object.values(node.server.addresses) : ''}`;
    places.set(keyOf(place), there);
  }
  return places;
}

/** Has the next tick sync the pool's rules, although nothing has changed. */
export function syncAgain({ state }: Draft): void {
  state.syncs = Object.fromEntries(
    Object.entries(state.syncs).map(([key, sync]) => [key, { ...sync, inputs: '' }]),
  );
}

/** Starts the syncs that the pool needs now, and says how its targets stand. */
export function reviewTargets(draft: Draft): void {
  const { state } = draft;
  if (!maySync(state)) {
    syncAgain(draft);
    const pending = targetChanges(state.record.balancers, expectedMemberships(state), namesByOwner(state));
    for (const { action, detail } of pending) hold(draft, 'TargetsPending', `yet to ${action}: ${detail}`);
    draft.isBusy ||= pending.length > 0;
    return;
  }
  const syncs: PoolState['syncs'] = {};
  for (const [key, { place, inputs }] of inputsByPlace(state)) {
    let sync = state.syncs[key] ?? {
      place,
      inputs: '',
      changes: 0,
      synced: 0,
      problems: [],
      isUnsearched: true,
    };
    if (sync.inputs !== inputs) {
      sync = { ...sync, inputs, changes: sync.changes + 1 };
      addEffect(draft, { type: 'sync targets', place });
    }
    syncs[key] = sync;
    draft.isBusy ||= sync.synced < sync.changes;
    for (const problem of sync.problems) hold(draft, 'BalancerFailing', problem);
  }
  state.syncs = syncs;
}

export function targetsSynced(draft: Draft, input: Input & { type: 'targets synced' }): void {
  const { state } = draft;
  const { place, changes, problems, isUnsearched } = input;
  const sync = state.syncs[keyOf(place)];
  if (!sync) return;
  for (const message of problems.filter((one) => !sync.problems.includes(one)))
    addEffect(draft, { type: 'log', level: 'warn', message });
  state.syncs = { ...state.syncs, [keyOf(place)]: { ...sync, synced: changes, problems, isUnsearched } };
  // A node that was built after the reading had no address yet.
  const lackedAddress = !state.cloud.error && state.nodes.some(lacksReading);
  // The sync went by the pool as it is now. Should that change back before the next tick, the tick would see no change.
  if (lackedAddress || inputsByPlace(state).get(keyOf(place))?.inputs !== sync.inputs) syncAgain(draft);
}

/** Stores a rule's targets, and tells of what the reading after a write has shown. */
export function targetsRecorded(
  draft: Draft,
  { ruleId, memberships }: Input & { type: 'targets recorded' },
): void {
  const { record } = draft.state;
  const all = record.balancers ?? [];
  const before = all.filter((one) => one.ruleId === ruleId);
  const balancers = [...all.filter((one) => one.ruleId !== ruleId), ...memberships];
  writeRecord(draft, { ...record, balancers: balancers.length > 0 ? balancers : undefined });
  const nameOf = namesByOwner(draft.state);
  const announce = (
    action: string,
    from: Membership[],
    state: string,
    to: Membership[],
    remark = '',
  ): void => {
    for (const membership of from) {
      const other = to.find(({ port }) => port === membership.port)?.members ?? {};
      const names = Object.entries(membership.members)
        .filter(([owner, member]) => member.state === state && other[owner]?.state !== state)
        .map(([owner, { ip }]) => nameOf(owner) ?? ip);
      if (names.length > 0)
        addEvent(draft, {
          action,
          detail: `${describeEntry(membership)}: ${abbreviateList(names)}${remark}`,
        });
    }
  };
  announce('add targets', memberships, 'ours', before);
  announce('remove targets', before, 'removing', memberships);
  announce(
    'borrow targets',
    memberships,
    'theirs',
    before,
    '; someone else put them there, so they will not be removed',
  );
}
