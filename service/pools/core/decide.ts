/**
 * Decides which nodes go and how many come.
 *
 * A node whose departure can still be called off is decided on anew each time, as if it were staying. So the
 * reason for a delete is checked again simply by deciding once more, on new readings, just before the delete.
 */
import { abbreviateList, plural } from '../../../support/text.ts';
import { mayHaveJoined } from '../model/cluster.ts';
import {
  awaitsBalancer,
  isFresh,
  isLateToJoin,
  isProven,
  isWorking,
  problemOf,
  unchangedForMs,
  whyUnusable,
} from '../model/health.ts';
import {
  departureOf,
  isBuilt,
  isFailed,
  isIn,
  isPending,
  isProtected,
  mayStay,
  type Node,
  type NodeIn,
} from '../model/node.ts';
import { policyOf } from '../model/policy.ts';
import type { PoolState } from '../model/pool.ts';
import { affords, type Budget, budgetOf, type Fitness, spend } from './budget.ts';
import type { Verdict } from './departures.ts';
import { type Hold, hold } from './draft.ts';
import { leastUsefulFirst } from './order.ts';
import { dueForReplacement, isBeingReplaced } from './rollout.ts';

export interface Decision {
  /** Includes the nodes that are leaving already and, by fresh readings, still should. */
  retire: Map<Node, Verdict>;
  /** Nodes that were leaving, and are to stay after all. */
  callOff: NodeIn<'leaving'>[];
  /** Surplus nodes whose servers are missing. The API may be wrong, so they go only once those have vanished. */
  vanishing: Node[];
  add: number;
  holds: Hold[];
  /** Further readings will lead to a decision, without anyone's help. */
  awaitsReadings: boolean;
}

/** A decision while it is being made. */
interface Deciding extends Decision {
  pool: PoolState;
  /** The nodes that count toward the target, less those that have been retired so far. */
  staying: Set<Node>;
  /** Those of them that the rollout is to replace, each with the reason. */
  due: Map<Node, string>;
  budget: Budget;
}

/** A server has vanished when it is missing in this many readings in a row, and for this long. */
const vanishedAfter = { readings: 3, ms: 30_000, msWhenMany: 5 * 60_000 };

function retire(
  deciding: Deciding,
  node: Node,
  cause: Verdict['cause'],
  reason: string,
  fitness: Fitness,
): void {
  deciding.staying.delete(node);
  deciding.retire.set(node, { cause, reason });
  if (deciding.due.delete(node)) spend(deciding.budget, fitness);
}

function holdForMassFailure(deciding: Deciding): void {
  const { massFailure } = deciding.budget;
  if (massFailure) hold(deciding, 'TooManyBroken', massFailure);
}

function whyAsked({ record }: PoolState, asked: Set<string>, node: Node): string | undefined {
  if (record.removing) return 'its pool is being removed';
  if (!asked.has(node.owner)) return undefined;
  return isFailed(node) ? 'it failed' : 'its removal was asked for';
}

/** The search shows which servers are labelled as protected, and a restored node may yet raise the target. */
function knowsItsNodes({ pool, staying }: Deciding): boolean {
  return pool.strays !== undefined && ![...staying].some(({ restored }) => restored);
}

function retireVanished(deciding: Deciding): void {
  const isAffordable = affords(deciding.budget, 'dead');
  // Servers that are gone do not come back, so even many are believed in the end.
  const waitMs = isAffordable ? vanishedAfter.ms : vanishedAfter.msWhenMany;
  for (const node of deciding.staying) {
    const { server, name, restored } = node;
    if (restored && !server && isBuilt(node)) deciding.awaitsReadings = true;
    if (server?.found !== false || !isBuilt(node)) continue;
    // A Node stops being ready within a minute or so of its server's end. One that does not contradicts the API.
    const isReady = node.kubernetes?.state === 'ready';
    if (!isReady && server.readings >= vanishedAfter.readings && server.forMs >= waitMs)
      retire(deciding, node, 'vanished', 'its server has vanished', 'dead');
    // Of a backup's nodes many may well be gone, so a command waits for them and does not fail.
    else if (!isAffordable && !restored) holdForMassFailure(deciding);
    else if (isReady && server.forMs >= vanishedAfter.msWhenMany) {
      const message = `the API shows no server for ${name}, yet its Node is ready; pool node replace deletes it`;
      hold(deciding, 'ServerDenied', message);
    } else deciding.awaitsReadings = true;
  }
}

function retireUnhealthy(deciding: Deciding): void {
  const { pool, budget } = deciding;
  const { repairAfter, repairAfterMs } = policyOf(pool.record);
  for (const node of deciding.staying) {
    const problem = node.server?.found !== false && problemOf(node, pool);
    if (!problem || unchangedForMs(node, pool) < repairAfterMs) continue;
    if (!affords(budget, 'dead')) holdForMassFailure(deciding);
    else if (isProtected(node, pool.record))
      hold(deciding, 'Protected', `${node.name} is protected, so it is not repaired`);
    else retire(deciding, node, 'unhealthy', `${problem}, and has been for ${repairAfter}`, 'dead');
  }
}

/** Retires the nodes that the rollout can spare, and leaves in `due` those that it cannot yet. */
function retireReplaced(deciding: Deciding): void {
  const { pool, staying, due, budget } = deciding;
  const { record } = pool;
  const unproven = [...staying].filter((node) => !due.has(node) && !isProven(node, pool));
  // Only a replacement that is ready counts toward its zone, so the old node that goes is one whose pods it can take.
  const counted = [...staying].filter((node) => due.has(node) || isProven(node, pool));
  let keepsWorking = false;
  for (const node of leastUsefulFirst(new Set(due.keys()), counted, deciding)) {
    const fitness = isWorking(node, pool) ? 'working' : 'broken';
    if (isIn(node, 'checking')) {
      retire(deciding, node, 'replaced', `${due.get(node)}, and has no server yet`, fitness);
      continue;
    }
    // One that has only just joined does not go before a less useful one that must stay for now.
    keepsWorking ||= fitness === 'working' && !affords(budget, fitness);
    if (!affords(budget, fitness) || (keepsWorking && isPending(node))) continue;
    // Its Node may have pods already, and a create that is given up could not be called back after the drain.
    // So it goes once it is built, and no other goes in its place.
    if (isIn(node, 'creating') && pool.cluster && mayHaveJoined(node, record)) {
      spend(budget, fitness);
      continue;
    }
    const hasReplacement = budget.proven + budget.old > record.target;
    const why = hasReplacement ? 'its replacement is ready' : 'the rollout may do without it';
    retire(
      deciding,
      node,
      'replaced',
      `${due.get(node)}, and ${isFailed(node) ? 'it failed' : why}`,
      fitness,
    );
  }
  if (due.size === 0 || record.rollout?.paused) return;
  if (policyOf(record).surge === 0) holdForMassFailure(deciding);
  // A node that is stuck for a reason of its own shows that reason, and no reading will change it.
  const isStuck = (node: Node): boolean =>
    node.retry !== undefined || isLateToJoin(node, pool) || awaitsBalancer(node, pool);
  deciding.awaitsReadings ||= unproven.some((node) => isBuilt(node) && !isStuck(node));
  for (const node of unproven.filter((other) => problemOf(other, pool)).slice(0, 5))
    hold(deciding, 'ReplacementUnhealthy', `the rollout waits for ${node.name}: ${problemOf(node, pool)}`);
  for (const node of unproven.filter((other) => whyUnusable(other, pool)).slice(0, 5))
    hold(
      deciding,
      'ReplacementUnusable',
      `the rollout waits for ${node.name}: ${whyUnusable(node, pool)?.reason}`,
    );
}

function retireSurplus(deciding: Deciding, allowed: number): void {
  const { pool, staying, due, budget, vanishing } = deciding;
  const surplus = staying.size - allowed;
  if (surplus <= 0) return;
  const newestFirst = [...staying].reverse();
  const unprotected = newestFirst.filter((node) => !isProtected(node, pool.record));
  // A protected node without its server cannot be chosen, and must not be the reason for which a working one is.
  const isDoubted = (node: Node): boolean =>
    node.server?.found === false && (budget.massFailure !== undefined || isProtected(node, pool.record));
  const isInDoubt = allowed > 0 && newestFirst.some(isDoubted);
  // Without fresh readings, or with ones that may be false, nobody can tell which built node is the least useful.
  const candidates =
    isFresh(pool) && knowsItsNodes(deciding) && !isInDoubt
      ? unprotected
      : unprotected.filter((node) => !isBuilt(node));
  const isReplacing = [...deciding.retire.values()].some(({ cause }) => cause === 'replaced');
  for (const node of leastUsefulFirst(new Set(candidates), newestFirst, deciding)) {
    if (staying.size - vanishing.length <= allowed) break;
    const { server } = node;
    if (allowed > 0 && isBuilt(node) && server?.found === false && server.forMs < vanishedAfter.msWhenMany) {
      vanishing.push(node);
      continue;
    }
    // Old nodes are leaving on the strength of the proven ones, so enough of those must stay.
    if (isReplacing && !due.has(node) && isProven(node, pool)) {
      if (!affords(budget, 'working')) continue;
      budget.proven--;
    }
    retire(deciding, node, 'surplus', 'the pool has more nodes than its target', 'broken');
  }
  if (unprotected.length >= surplus) return;
  const kept = [...staying].filter((node) => isProtected(node, pool.record)).map(({ name }) => name);
  const above = plural(surplus - unprotected.length, 'node');
  hold(
    deciding,
    'Protected',
    `the pool stays ${above} above its target for the protected ${abbreviateList(kept)}`,
  );
}

/** How many nodes the pool should have now, and how many it may keep. They differ from the target in a rollout. */
function sizes({ pool, staying, due, retire: retiring }: Deciding): { wanted: number; allowed: number } {
  const { record, nodes } = pool;
  const { rollout, target } = record;
  if (!rollout) return { wanted: target, allowed: target };
  const { surge } = policyOf(record);
  const most = Math.min(surge, due.size, target);
  // A node on its way out holds its place in the batch, or replacements would pile up behind a blocked drain.
  const going = nodes.filter(
    (node) => !staying.has(node) && isBeingReplaced(node, retiring.get(node)),
  ).length;
  const wanted = target + Math.min(surge, due.size + going, target) - going;
  if (!rollout.paused && record.power === 'on') {
    // A replacement that is built stays, though the surge may have been lowered since it was begun.
    const built = [...staying].filter((node) => !due.has(node) && isIn(node, 'joining')).length;
    return { wanted, allowed: target + Math.max(most, Math.min(built, due.size, target)) };
  }
  // While paused, the replacements that have been begun stay, and so does the one that failed, to be seen.
  // A stop is about to take the proven ones out of work too.
  const isOff = record.power === 'off';
  const begun = [...staying].filter((node) => !due.has(node) && (isOff || !isProven(node, pool)));
  return { wanted: Math.min(wanted, target), allowed: target + Math.min(most, begun.length) };
}

/** `retries` is how many failed nodes may make way for a new attempt. */
export function decide(pool: PoolState, retries: number): Decision {
  const { record, nodes } = pool;
  const [fresh, isOn] = [isFresh(pool), record.power === 'on'];
  const asked = new Set(record.removed.map(({ owner }) => owner));
  const retiring = new Map<Node, Verdict>();
  const staying = new Set<Node>();
  for (const node of nodes.filter(mayStay)) {
    const reason = whyAsked(pool, asked, node);
    if (reason) retiring.set(node, { cause: 'asked', reason });
    // Unknown is neither healthy nor unhealthy: what was leaving is not called back, and nothing more is judged.
    else if ((fresh && pool.strays) || !departureOf(node)) staying.add(node);
  }
  const due = dueForReplacement(record, staying);
  const budget = budgetOf(pool, staying, due);
  const deciding: Deciding = {
    retire: retiring,
    callOff: [],
    vanishing: [],
    add: 0,
    holds: [],
    awaitsReadings: false,
    pool,
    staying,
    due,
    budget,
  };

  if (budget.massFailure && nodes.some((node) => isLateToJoin(node, pool))) holdForMassFailure(deciding);
  if (fresh) retireVanished(deciding);
  if (fresh && isOn && pool.strays) retireUnhealthy(deciding);
  // A drain for a taint is called off first, so that the two never take a node each.
  const mayReplace = due.size > 0 && !nodes.some(({ taintTurn }) => taintTurn);
  if (fresh && isOn && mayReplace && knowsItsNodes(deciding)) retireReplaced(deciding);
  const { wanted, allowed } = sizes(deciding);
  retireSurplus(deciding, allowed);
  if (isOn) {
    const failed = [...staying].filter(isFailed);
    const lacking = wanted - (staying.size - failed.length);
    for (const node of failed.slice(0, Math.max(0, Math.min(retries, lacking))))
      retire(deciding, node, 'failed', 'it failed, and makes way for another attempt', 'broken');
    deciding.add = Math.max(0, wanted - staying.size);
  }
  deciding.callOff = [...staying].filter((node) => isIn(node, 'leaving'));
  return deciding;
}
