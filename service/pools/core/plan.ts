/** Names all that will happen to a pool, whether this request or an earlier one asked for it. */

import { abbreviateList, plural } from '../../../support/text.ts';
import { isDrainWaived, mayHaveJoined } from '../model/cluster.ts';
import { resizedTo } from '../model/health.ts';
import { departureOf, isBuilt, type Node, powerOf, stateOf } from '../model/node.ts';
import { policyOf } from '../model/policy.ts';
import type { Now, PoolState } from '../model/pool.ts';
import type { Change } from '../model/views.ts';
import type { Work } from '../model/work.ts';
import { beginForecast, type Forecast, settle } from './forecast.ts';
import { describeRelease } from './place.ts';
import { placeFacts } from './place-conditions.ts';
import { restoreChanges } from './restored.ts';
import { targetChanges } from './targets.ts';
import { traitChanges } from './traits.ts';
import { cloudReading } from './views.ts';

export interface Plan {
  changes: Change[];
  warnings: string[];
  makesNodes: boolean;
}

const replacingCauses = new Set<string | undefined>(['replaced', 'unhealthy', 'vanished']);
const longestBackOffMs = 10 * 60_000;

function whyReplaced(node: Node, reason: string, { record }: PoolState): string {
  if (departureOf(node)?.cause === 'vanished')
    return 'its server is missing, if further readings confirm that';
  // The rest of the reason is what will have become true by then.
  return node.revision === record.revision
    ? reason.replace(/, and .*/, '')
    : `revision ${node.revision} to ${record.revision}`;
}

function goneIn({ state, departed }: Forecast): Node[] {
  const left = new Set(state.nodes.map(({ owner }) => owner));
  return [...departed.values()].filter(({ owner }) => !left.has(owner));
}

/** What the forecast has done to the nodes that the pool has now. */
function nodeChanges(pool: PoolState, forecast: Forecast): Change[] {
  const { done } = forecast;
  const gone = goneIn(forecast);
  const known = new Map(pool.nodes.map((node) => [node.owner, node]));
  const goneOwners = new Set(gone.map(({ owner }) => owner));
  const changes: Change[] = [];
  const add = (action: string, { name }: Node, detail: string): void => {
    changes.push({ action, node: name, detail });
  };
  const made = done.filter(({ work, node }) => work === 'create' && !node.task?.isCancelled);
  const replaced = gone.filter((node) => replacingCauses.has(departureOf(node)?.cause));
  // Those that go first have their replacements already.
  const toReplace = new Set(replaced.slice(Math.max(0, replaced.length - made.length)));
  for (const node of gone.filter(({ owner }) => known.has(owner))) {
    const { reason = 'it is no longer wanted' } = departureOf(node) ?? {};
    if (toReplace.has(node)) add('replace', node, whyReplaced(node, reason, pool));
    else add('delete', node, reason);
  }
  for (const { work, node } of done.filter(({ node }) => !goneOwners.has(node.owner))) {
    const before = known.get(node.owner);
    if (!before) continue;
    if (work === 'delete machine') add('delete', node, 'it failed');
    if (work === 'uncordon' && powerOf(before) === 'on' && before.cordoned && !before.taintTurn)
      add('keep', node, 'its drain is called off');
    if (work === 'resolve interrupted create')
      add('check', node, 'its create was interrupted, so it is replaced unless its server is built');
    if ((work === 'start' || work === 'stop') && isBuilt(before)) add(work, node, `it is ${stateOf(before)}`);
  }
  const created = made.length - changes.filter(({ action }) => action === 'replace').length;
  return created > 0 ? [...changes, { action: 'create', detail: plural(created, 'node') }] : changes;
}

function drainWarnings({ nodes, record, cluster }: PoolState, { done }: Forecast): string[] {
  const namesAfter = (...works: Work[]): Set<string> =>
    new Set(done.filter(({ work }) => works.includes(work)).map(({ node }) => node.name));
  const affected = namesAfter('delete machine', 'stop');
  const undrained = nodes
    .filter((node) => affected.has(node.name) && isDrainWaived(node, record) && mayHaveJoined(node, record))
    .map(({ name }) => name);
  const unchecked =
    !cluster && record.rollout ? ', and nothing checks that their replacements have joined' : '';
  // A pool that an earlier release stored may have begun a drain without remembering the cluster.
  const cordoned = cluster ? [] : [...namesAfter('uncordon')];
  return [
    undrained.length > 0 && `${abbreviateList(undrained)} will not be drained${unchecked}`,
    cordoned.length > 0 &&
      `no cluster is given, so ${abbreviateList(cordoned)} will stay cordoned until you run kubectl uncordon; pass --cluster or --kubeconfig`,
  ].filter((warning) => warning !== false);
}

/** A part of the network that is missing is drift, unless a new node makes it anew or no node is left to miss it. */
function missingNetwork({ state, done }: Forecast): Change[] {
  if (done.some(({ work }) => work === 'create')) return [];
  return placeFacts(state)
    .filter(({ type }) => type === 'NetworkMissing')
    .map(({ message }) => ({ action: 'leave', detail: message }));
}

/** Goes on as a service would, once the back-off and `repair.after` have passed and the window is open. */
function runOnAsService(forecast: Forecast): Forecast {
  const { state } = forecast;
  const { record, role, cluster } = state;
  const { repairAfterMs } = policyOf(record);
  const itsCluster = cluster ?? (role === 'service' ? undefined : { isFresh: true, confirmedAt: 0 });
  const template = { ...record.template, window: undefined };
  const later: Forecast = {
    ...forecast,
    state: { ...state, role: 'service', cluster: itsCluster, record: { ...record, template } },
    done: [],
    releases: [],
    departed: new Map(),
    holds: new Map(),
  };
  if (Number.isFinite(repairAfterMs)) settle(later, repairAfterMs);
  settle(later, longestBackOffMs);
  return later;
}

/** Also what becomes of a record from a backup, which a request's reply has among its own changes. */
export function planAfterRestore(pool: PoolState, now: Now): Pick<Plan, 'changes' | 'warnings'> {
  const { error = 'it has not answered' } = cloudReading(pool);
  if (pool.record.restored)
    return {
      changes: [],
      warnings: [`what it will do is not known, since the cloud cannot be read: ${error}`],
    };
  const { changes, warnings } = planFor(pool, now);
  return { changes: [...restoreChanges(pool), ...changes], warnings };
}

export function planFor(pool: PoolState, now: Now): Plan {
  const forecast = beginForecast(pool, now);
  settle(forecast);
  const later = runOnAsService(forecast);
  const names = new Map(pool.nodes.filter(isBuilt).map(({ owner, name }) => [owner, name]));
  const deferred = nodeChanges(pool, later).map((change) => ({
    ...change,
    detail: `${change.detail} (later, and only under a service)`,
    deferred: true,
  }));
  const isOwnTakenBack = ({ takenBack, owner }: Node): boolean =>
    takenBack === true && (pool.record.removing || !pool.record.adopted.includes(owner));
  const drifted = later.state.nodes.flatMap((node) => {
    const size = resizedTo(node);
    const detail = `its server was resized by hand to ${size?.cores} cores and ${size?.ramMb} MB`;
    return size ? [{ action: 'leave', node: node.name, detail }] : [];
  });
  const staying = new Set(forecast.state.nodes.map(({ owner }) => owner));
  const changes = [
    ...pool.nodes
      .filter(isOwnTakenBack)
      .map(({ name }) => ({ action: 'take back', node: name, detail: "it bears the pool's mark" })),
    ...nodeChanges(pool, forecast),
    ...traitChanges(
      pool,
      pool.nodes.filter(({ owner }) => staying.has(owner)),
      now,
    ),
    ...targetChanges(pool.record.balancers, forecast.state.record.balancers, (owner) => names.get(owner)),
    ...forecast.releases.map((work) => ({
      action: 'release',
      detail: `${describeRelease(pool, work)}; what the driver made of it goes, unless something else uses it`,
    })),
    ...deferred,
    ...drifted,
    ...missingNetwork(forecast),
  ];
  return {
    changes,
    warnings: [
      ...[...forecast.holds.values()].map(({ message }) => message),
      ...drainWarnings(pool, forecast),
    ],
    makesNodes:
      forecast.done.some(({ work }) => work === 'create' || work === 'resolve interrupted create') ||
      changes.some(({ action }) => action === 'create'),
  };
}
