/** Runs the core forward in a world where every effect succeeds at once, and nothing else changes. */

import type { MachineSummary } from '../../../driver/internal.ts';
import { dueClusterLabel, hasStartupTaint, mayHaveJoined } from '../model/cluster.ts';
import { observedNowMs } from '../model/health.ts';
import type { Effect, Input, ServerSeen } from '../model/messages.ts';
import type { PlaceWork } from '../model/network.ts';
import { departureOf, isBuilt, isIn, machineOf, type Node } from '../model/node.ts';
import { policyOf } from '../model/policy.ts';
import type { Now, PoolState } from '../model/pool.ts';
import type { NodeStatus } from '../model/ports.ts';
import { keyOf } from '../model/targets.ts';
import { dueTraitChange } from '../model/traits.ts';
import type { Condition } from '../model/views.ts';
import type { Work, WorkResult } from '../model/work.ts';
import { step } from './step.ts';
import { expectedMemberships } from './targets.ts';

export interface Forecast {
  state: PoolState;
  /** The date stands still, so no node grows old and no window opens. */
  now: Now;
  /** The work that was done, each piece with its node as it was then. */
  done: { work: Work; node: Node }[];
  /** Each node that has been on its way out, as it was last, in the order in which they were chosen. */
  departed: Map<string, Node>;
  releases: PlaceWork[];
  /** The holds that it ends with, by reason. While the pool has trouble that may last, also those that pass. */
  holds: Map<string, Condition>;
  hasTrouble: boolean;
  /** Work that was running when the forecast began. It ends after the first tick, which may cancel it. */
  underWay: Effect[];
}

const waitMs = 30_000;
/** Ends the forecast of a pool that waits for something that never happens in it. */
const mostTicks = 2000;
/** A tick visits every node. So a large pool replaces a quarter at a time, which changes when nodes go and not which. */
const largePool = 50;

const standIn: MachineSummary = {
  config: '',
  place: { endpoint: '', contractNumber: '', datacenter: '' },
  fixedAddresses: [],
  hasReservedAddress: false,
  usesGateway: false,
};

function send(forecast: Forecast, input: Input): Effect[] {
  const { state, effects, changedNodes } = step(forecast.state, input, forecast.now);
  for (const [owner, changed] of changedNodes) {
    // One that has nothing in the cloud goes in the step that chooses it.
    const node = changed ?? forecast.state.nodes.find((other) => other.owner === owner);
    if (node && (!changed || departureOf(node))) forecast.departed.set(owner, node);
  }
  forecast.state = state;
  return effects;
}

function resultOf(work: Work, node: Node, { record }: PoolState): WorkResult {
  if (work === 'relabel') return { traits: dueTraitChange(node, record).next ?? node.traits };
  if (work === 'label server') return { clusterLabel: dueClusterLabel(node, record) };
  if (work === 'pin image') return { image: 'pinned' };
  if (work === 'resolve interrupted create' && node.restored && node.isUnlisted) return {};
  const isMade = work === 'check' || work === 'create' || work === 'resolve interrupted create';
  return isMade ? { machine: { ...standIn, serverId: node.owner } } : {};
}

function succeed(forecast: Forecast, effect: Effect): void {
  const { state } = forecast;
  if (effect.type === 'work') {
    const { work, node } = effect;
    const isCancelled = state.nodes.find(({ owner }) => owner === node.owner)?.task?.isCancelled;
    if (!isCancelled) forecast.done.push({ work, node });
    send(forecast, {
      type: 'work done',
      owner: node.owner,
      result: isCancelled ? {} : resultOf(work, node, state),
    });
    if (work === 'check') send(forecast, { type: 'network ready', owner: node.owner });
  } else if (effect.type === 'last search') send(forecast, { type: 'last search ended' });
  else if (effect.type === 'place work') {
    if (effect.work.releases) forecast.releases.push(effect.work);
    send(forecast, { type: 'place work done', work: effect.work, receipt: [] });
  } else if (effect.type === 'sync targets') {
    const { place } = effect;
    const changes = state.syncs[keyOf(place)]?.changes ?? 0;
    forecast.state = { ...state, record: { ...state.record, balancers: expectedMemberships(state) } };
    send(forecast, { type: 'targets synced', place, changes, problems: [], isUnsearched: false });
  }
}

/**
 * What was broken stays so. Every other server is there, and every other Node is ready, or joins if it `mayJoin`.
 * A wait lifts start-up taints.
 */
function read(forecast: Forecast, afterMs: number, mayJoin: boolean): void {
  const { state, now } = forecast;
  const monotonic = now.monotonic + afterMs;
  const cluster = state.cluster && { isFresh: true, confirmedAt: monotonic };
  const cloud = { checkedAt: 'now', freshUntil: Number.POSITIVE_INFINITY };
  const observedMs = observedNowMs(state, now) + afterMs;
  forecast.now = { ...now, monotonic };
  forecast.state = { ...state, cloud, cluster, awaitedReadings: 0, observedMs };
  const servers = new Map<string, ServerSeen>();
  const nodes = new Map<string, NodeStatus>();
  for (const node of state.nodes.filter(isBuilt)) {
    const { owner, server, kubernetes, phase } = node;
    const found = {
      found: true,
      cores: 0,
      ramMb: 0,
      ...phase.machine.size,
      zone: '',
      addresses: {},
    } as const;
    if (!server?.found) servers.set(owner, { server: server ? 'missing' : found });
    const isNew =
      !kubernetes || (mayJoin && phase.name === 'joining') || (afterMs > 0 && hasStartupTaint(node));
    if (!mayHaveJoined(node, state.record)) continue;
    if (isNew || server?.found === false)
      nodes.set(owner, { ready: server?.found !== false, keptFromAutoscaler: false, traits: node.traits });
  }
  send(forecast, { type: 'servers seen', servers });
  if (cluster) send(forecast, { type: 'cluster read', confirmedAt: monotonic, nodes });
}

/** Runs until the pool has settled. `afterMs` passes first. */
export function settle(forecast: Forecast, afterMs = 0): void {
  // The first decision is made on what is known now, as the real one is.
  read(forecast, afterMs, false);
  for (let ticks = 0; ticks < mostTicks; ticks++) {
    const effects = send(forecast, { type: 'tick' }).filter(({ type }) => type !== 'log');
    effects.push(...forecast.underWay.splice(0));
    const { conditions, origin, record } = forecast.state;
    const isSettled = origin === 'removed' || !conditions.some(({ type }) => type === 'Reconciling');
    for (const held of conditions.filter(
      ({ type }) => type === 'HeldUp' && (isSettled || forecast.hasTrouble),
    ))
      if (!forecast.holds.has(held.reason)) forecast.holds.set(held.reason, held);
    if (isSettled) return;
    for (const effect of effects) succeed(forecast, effect);
    read(forecast, effects.length > 0 ? 0 : Math.max(waitMs, policyOf(record).minReadyMs), true);
  }
}

/** Work that is under way succeeds too, and what has failed is due again. */
export function beginForecast(pool: PoolState, now: Now): Forecast {
  const { record, nodes, role, syncs } = pool;
  const size = Math.max(nodes.length, record.target);
  const surge = Math.max(policyOf(record).surge, Math.ceil(size / 4));
  const isHurried = size > largePool && !record.rollout?.paused;
  const template = {
    ...record.template,
    parallel: Number.POSITIVE_INFINITY,
    ...(isHurried && { rollout: { ...record.template.rollout, surge } }),
  };
  const rollout = record.rollout && isHurried ? { ...record.rollout, batch: surge } : record.rollout;
  const state: PoolState = {
    ...pool,
    role: role === 'observer' ? 'command' : role,
    record: { ...record, template, rollout },
    // A large pool's drains for a taint would take too many ticks, and a plan names them without a forecast.
    nodes: nodes.map((node) => ({
      ...node,
      retry: undefined,
      traits: size > largePool ? undefined : node.traits,
    })),
    strays: pool.strays ?? [],
    awaitedReadings: 0,
    lastSearch: undefined,
    recordRetry: undefined,
    place: {
      ...pool.place,
      datacenters: Object.fromEntries(
        Object.entries(pool.place.datacenters).map(([id, { seen, labelled }]) => [id, { seen, labelled }]),
      ),
    },
    syncs: Object.fromEntries(
      Object.entries(syncs).map(([key, sync]) => [key, { ...sync, inputs: '', problems: [] }]),
    ),
  };
  const hasTrouble = nodes.some(
    (node) =>
      node.retry ||
      hasStartupTaint(node) ||
      (machineOf(node) && isIn(node, 'failed', 'discarded', 'deleting')),
  );
  const underWay = nodes.flatMap((node): Effect[] =>
    node.task ? [{ type: 'work', work: node.task.work, node, record }] : [],
  );
  return { state, now, done: [], releases: [], departed: new Map(), holds: new Map(), hasTrouble, underWay };
}
