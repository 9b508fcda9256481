/** Puts the pools of one store together, and starts and stops them. */
import {
  type AccessOptions,
  createRuntime,
  type Environment,
  type Runtime,
} from '../../../driver/internal.ts';
import { onAbort } from '../../../support/abort.ts';
import { messageOf } from '../../../support/errors.ts';
import { allEnded } from '../../../support/promises.ts';
import type { ReadSecret } from '../../template/secret-ref.ts';
import { nodeNamed, planAfterRestore } from '../core/index.ts';
import { createCosts } from '../cost/index.ts';
import type { PoolLogger } from '../machines/context.ts';
import { oneKeyAtATime } from '../machines/keys.ts';
import { openMachine } from '../machines/servers.ts';
import { machineOf } from '../model/node.ts';
import { policyOf } from '../model/policy.ts';
import { describeUnsearched, type Needs, needsOfPool } from '../model/whereabouts.ts';
import { poolsFolder } from '../store/file-backend.ts';
import { openHistory } from '../store/history.ts';
import { loadState } from '../store/load.ts';
import {
  type Backend,
  type Cluster,
  type Documents,
  PoolError,
  type Pools,
  type ReachCluster,
  type Reply,
} from '../types.ts';
import { createBalancers } from './balancers.ts';
import { createClusters } from './cluster.ts';
import type { Context } from './context.ts';
import { Directory } from './directory.ts';
import { runEffect } from './effects.ts';
import { createMarkSearch } from './marks.ts';
import { createPlaces } from './places.ts';
import { createProtection } from './protection.ts';
import { createWorkQueue } from './queue.ts';
import { createReadings } from './readings.ts';
import { newlyRemoved, noteFiles } from './removed.ts';
import { createRequests } from './requests.ts';
import { nowOf } from './runner.ts';
import { createViews } from './views.ts';

export interface EngineOptions {
  backend: Backend;
  storePath: string;
  /** For the pools that know no cluster yet, or this one. The others are reached with `reachCluster`. */
  cluster?: Cluster;
  reachCluster?: ReachCluster;
  /** For a join token that is named by reference. */
  readSecret?: ReadSecret;
  runtime?: Partial<Runtime>;
  access?: Partial<AccessOptions>;
  logger?: PoolLogger;
  /** For a command: it reads the cloud only when asked to, and works only on the pools that `drive` names. */
  passive?: boolean;
  /** Read the price list, so that views and replies have costs. */
  costs?: boolean;
  /** An exception in one pool's step shows on that pool, which tries again. Otherwise it ends the process, as a test needs. */
  containsExceptions?: boolean;
}

export interface RunningPools extends Pools {
  /** What was wrong with the store, and what was made of it. */
  storeWarnings: string[];
  /**
   * Searches the account, and reads the cloud and the cluster for these pools, or for all. A failure shows on the pools.
   * It rejects when the search fails, or lacks a datacenter that one of these pools may have something in.
   */
  readAll(names?: string[]): Promise<void>;
  /** The datacenters that the last search could not read, each with the cause. */
  unsearched(): string[];
  /** What a pool from a backup will do unasked, by the readings so far. */
  planAfterRestore(name: string): Reply;
  /** Resolves when the price list has been read, or could not be. */
  pricesLoaded(): Promise<void>;
  /** Has a passive engine work on this pool from now on. */
  drive(name: string): void;
  /** Halts all work where it is. The next start resumes it. The backend stays open. */
  stop(): Promise<void>;
}

const quiet = (): void => {};

/** Access goes in as environment, so that no machine's stored config holds a credential. */
function withAccess(env: Environment, access: Partial<AccessOptions> = {}): Environment {
  const { token, username, password, endpoint, contractNumber } = access;
  const credentials = {
    IONOSCLOUD_TOKEN: token,
    IONOSCLOUD_USERNAME: username,
    IONOSCLOUD_PASSWORD: password,
  };
  return {
    ...env,
    ...((token || username) && credentials),
    ...(endpoint && { IONOS_API_URL: endpoint }),
    ...(contractNumber && { IONOS_CONTRACT_NUMBER: contractNumber }),
  };
}

function writableUntil(halt: AbortSignal, documents: Documents): Documents {
  const refusal = (): Promise<never> | undefined =>
    halt.aborted
      ? Promise.reject(new PoolError('conflict', 'this process no longer runs the pools'))
      : undefined;
  return {
    list: (kind) => documents.list(kind),
    put: (kind, key, document) => refusal() ?? documents.put(kind, key, document),
    delete: (kind, key) => refusal() ?? documents.delete(kind, key),
  };
}

export async function startPools(options: EngineOptions): Promise<RunningPools> {
  const { backend, storePath, cluster, passive = false, runtime: given = {} } = options;
  const { logger = { debug: quiet, info: quiet, warn: quiet } } = options;
  const halter = new AbortController();
  const halt = halter.signal;
  const pending = new Set<Promise<unknown>>();
  const driven = new Set<string>();
  const runtime = createRuntime(storePath, {
    wording: 'fields',
    logger,
    ...given,
    env: withAccess(given.env ?? process.env, options.access),
    ledgers: backend.ledgers,
    keys: oneKeyAtATime(backend.keys, halt),
  });
  const onError = (error: unknown): void =>
    logger.warn({ error: messageOf(error) }, "cannot store a pool's events");
  const history = await openHistory(backend.documents, { clock: runtime.clock, halt, onError });
  const stored = await loadState(backend);
  for (const warning of stored.warnings) logger.warn({}, warning);
  if (backend.lost.aborted) halter.abort(backend.lost.reason);
  const unwatch = onAbort(backend.lost, () => halter.abort(backend.lost.reason));

  const context: Context = {
    ...{ runtime, logger, halt, history },
    givenCluster: cluster?.identity,
    clusterOf: (record) => clusters.of(record),
    readClusters: (pools) => clusters.read(pools),
    containsExceptions: options.containsExceptions ?? false,
    keys: backend.keys,
    readSecret: options.readSecret,
    machinesPath: poolsFolder(storePath),
    documents: writableUntil(halt, backend.documents),
    queue: createWorkQueue(halt),
    readings: {
      read: (pools, maxAgeMs) => readings.read(pools, maxAgeMs),
      searchForMarks: (maxAgeMs, needs) => marks.search(maxAgeMs, needs),
    },
    protection: () => protection,
    holdings: (machine) => marks.holdings(machine),
    syncTargets: (place, pool) => syncTargets(place, pool),
    places: () => places,
    pools: () => directory.all(),
    nodeById: (id) => directory.nodeById(id),
    mostCreates: () =>
      directory
        .listed()
        .reduce(
          (sum, { state: { record } }) => sum + Math.min(policyOf(record).parallel, record.template.max),
          0,
        ),
    track(work) {
      pending.add(work);
      void work.finally(() => pending.delete(work));
    },
    inBackground(work) {
      const ended = work.then(quiet, (error: unknown) => {
        if (!halt.aborted) throw error;
      });
      context.track(ended);
      return ended;
    },
    publish(pool, step) {
      marks.follow(step);
      directory.follow(pool, step);
      for (const { isWarning, detail, receipt, ...fields } of step.events) {
        history.add(pool.name, { action: fields.action, node: fields.node, detail, by: fields.by, receipt });
        logger[isWarning ? 'warn' : 'info']({ pool: pool.name, ...fields }, detail);
      }
      for (const effect of step.effects) runEffect(context, pool, effect);
      protection.follow(pool);
    },
  };
  const clusters = createClusters(context, cluster, options.reachCluster);
  const protection = createProtection(context);
  const places = createPlaces(context);
  const marks = createMarkSearch(context, passive, () => directory.handOutStrays());
  const readings = createReadings(context, marks);
  const syncTargets = createBalancers(context);
  const roleOf = (name: string) => (!passive ? 'service' : driven.has(name) ? 'command' : 'observer');
  const directory = new Directory(context, roleOf, marks);
  const costs = options.costs ? createCosts(context) : undefined;
  const views = createViews(costs);
  const watch = (): unknown => context.inBackground(Promise.all([readings.watch(), clusters.watch()]));
  for (const [name, pool] of stored.pools) directory.open(name, pool);
  if (!passive) watch();

  async function readAfter(searched: Promise<void>, name: string): Promise<void> {
    // A pool that is not known may be one that the store has lost, and may yet be found in a slow datacenter.
    const needs: Needs = (datacenter) => {
      const pool = directory.find(name);
      return pool ? needsOfPool(pool.state)(datacenter) : !datacenter.error;
    };
    await searched
      .then(() => marks.search(Number.MAX_VALUE, needs))
      .finally(() => readings.read(directory.listed().filter((pool) => pool.name === name)));
  }

  return {
    storeWarnings: stored.warnings,
    list: () => directory.listed().map(views.ofPool),
    get(name) {
      const pool = directory.find(name);
      return pool && views.ofPool(pool);
    },
    findNode(id) {
      const node = directory.nodeById(id);
      const pool = node && directory.find(node.pool);
      return node && pool && views.ofNode(pool, node);
    },
    events(name) {
      const events = history.of(name)?.events;
      if (!events) directory.get(name);
      return events ?? [];
    },
    async ledger(name, id) {
      const node = nodeNamed(directory.get(name).state, id);
      if (machineOf(node)) return openMachine(context, node).ledger();
      throw new PoolError('conflict', `${node.name} has no ledger, since it has nothing in the cloud`);
    },
    request: createRequests(context, directory, costs),
    unitPrices: () => costs?.unitPrices() ?? 'the pools have no prices',
    pricesLoaded: async () => costs?.loaded(),
    releaseSource: async ({ name, source }) =>
      void (await directory.find(name)?.send({ type: 'source gone', source })),
    newlyRemoved: () => newlyRemoved(history, directory),
    noteFiles: (...reading) => context.inBackground(noteFiles(history, directory, ...reading)),
    async readAll(names) {
      const searched = marks.search(names ? Number.MAX_VALUE : 0);
      await searched.catch(quiet);
      const wanted = names ?? directory.listed().map(({ name }) => name);
      await allEnded([searched, ...wanted.map((name) => readAfter(searched, name))]);
    },
    planAfterRestore: (name) => planAfterRestore(directory.get(name).state, nowOf(context)),
    unsearched: () => marks.unsearched().map(describeUnsearched),
    drive(name) {
      if (driven.size === 0) watch();
      driven.add(name);
      directory.find(name)?.notify({ type: 'take charge' });
    },
    async stop() {
      unwatch();
      halter.abort(new Error('the pools were stopped'));
      while (pending.size > 0) await Promise.allSettled(pending);
      if (!backend.lost.aborted) await history.flush();
    },
  };
}
