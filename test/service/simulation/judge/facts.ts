/** What the judge's rules share: the records of the sandbox, the cluster and the requests, and questions about them. */
import type { PoolView } from '../../../../service/pools/types.ts';
import type { PoolTemplate } from '../../../../service/template/index.ts';
import { ownerOf } from '../../../helpers/judge.ts';
import type { Stage } from '../schedule.ts';
import { followServers, type Server } from '../servers.ts';
import { neighbourName, poolName, second } from '../site.ts';
import { Timeline } from '../timeline.ts';
import { createTenant } from './tenant.ts';
import { noWishes, type Wishes } from './wishes.ts';

/** From a pool's last check to the call that it leads to, when nothing holds it up. */
export const usualLagMs = 6 * second;
/** From a server being built, or its Node being ready, until its pool has seen that. */
export const noticeMs = 15 * second;

/** A reading of the cloud is fresh for 90 s, and one of the cluster for 30 s. */
export const freshMs = 90 * second + usualLagMs;

export type Records = Pick<Stage, 'site' | 'servers' | 'cluster' | 'disturbances'>;

export function gatherFacts({ site, servers, cluster, disturbances }: Records) {
  const violations = new Set<string>();
  const nodeOf = (server: Server) => cluster.kubeletOf(server).state;
  const tenant = createTenant(poolName, servers, site.network);
  const neighbour = createTenant(neighbourName, followServers(site, neighbourName), site.neighbourNetwork);

  const facts = {
    site,
    servers,
    cluster,
    disturbances,
    violations,
    nodeOf,
    tenant,
    neighbour,
    tenants: site.hasSecondPool ? [tenant, neighbour] : [tenant],
    /** More than one while a request is under way, and after one whose process died before it answered. */
    wishes: new Timeline<Wishes[]>(site.now, [noWishes]),
    /** What they were before the latest request. */
    wishesBefore: [noWishes],
    /** What the service's file has said, each time that it was whole. */
    file: new Timeline<PoolTemplate | undefined>(site.now, undefined),
    /** When the service last tried to apply it. */
    fileAskedAt: 0,
    /** That try ended in an error. */
    isFileRefused: false,
    /** When the pool began to delete each server, and by which of the judge's reasons. */
    removals: new Map<Server, { at: number; reason?: string }>(),
    startedAt: site.now(),
    /** Each status that the operator has seen. */
    statuses: [] as { at: number; pool: PoolView }[],
    /** When each server was first past `maxAge` while the window was open. */
    expiredAt: new Map<Server, number>(),
    /** By server id. */
    shownRunningAt: new Map<string, number>(),
    /** Servers that a status showed as failed while their create had not finished. That lasts until they are deleted. */
    failedCreates: new Set<Server>(),
    /** When a command last ended with exit code 0. */
    succeededAt: 0,
    /** When `--new-cluster` was last given. */
    newClusterAt: Number.NEGATIVE_INFINITY,
    storeLostAt: Number.NEGATIVE_INFINITY,
    /** How far the host's date is from the true one. */
    clockOffset: new Timeline(site.now, 0),

    /** The process that runs the pool has no cluster, and the pool may know none. */
    isBlind: new Timeline(site.now, false),
    /** That process has tried to reach a cluster, so the pool knows one. */
    seeksCluster: new Timeline(site.now, false),
    /** Nodes whose protection was answered while nothing was disturbed, so that the cloud has it too. */
    markedProtected: new Set<string>(),
    wasRenamed: false,
    hasTroubleElsewhere: false,
    /** A stranger's datacenter in the pool's location has been made unreadable. */
    isStrangerUnreadable: false,

    /** Counts that a rule was applied, and notes when it is broken. */
    check(rule: string, holds: unknown, what: string) {
      site.count(`rule: ${rule}`, holds ? '' : `IS BROKEN: ${what}`);
      if (!holds) violations.add(`${rule}: ${what}`);
    },

    /** Changes the wishes in a way that holds however a request that is under way ends. */
    amend(change: (wishes: Wishes) => Partial<Wishes>) {
      const amended = (all: Wishes[]) => all.map((one) => ({ ...one, ...change(one) }));
      facts.wishesBefore = amended(facts.wishesBefore);
      facts.wishes.set(amended(facts.wishes.value));
    },

    isWorking: (server: Server, time: number) =>
      server.state.at(time) === 'running' && (!site.joins || nodeOf(server).at(time) === 'ready'),

    isUsable: (server: Server, time: number) =>
      facts.isWorking(server, time) && (!site.joins || cluster.kubeletOf(server).isUsable.at(time)),

    /** The first result of `test` for a second from now back to `since`, and the wishes that may have held then. */
    atSomeMoment<Result>(since: number, test: (time: number, wishes: Wishes) => Result) {
      function* moments() {
        for (let time = site.now(); time >= since; time -= second / 2) yield time;
        // A request may have been taken back between two of those.
        yield* facts.wishes.changedSince(since);
      }
      for (const time of moments()) {
        for (const wishes of facts.wishes.at(time)) {
          const result = test(time, wishes);
          if (result) return result;
        }
      }
      return undefined;
    },

    /** Whether its create was still waiting for it when a call that arrives now was decided on. */
    isUnfinished({ id, owner, builtAt }: Server) {
      if (facts.shownRunningAt.has(id)) return false;
      const since = disturbances.decidedSince(noticeMs);
      const isCreate = (call) => ownerOf(call) === owner && call.path.startsWith('/requests/');
      return builtAt >= since || site.cloud.calls.some((call) => call.time >= since && isCreate(call));
    },

    /** A pool cannot find what its store has lost while the API's lists are false, nor a failed server without its NIC. */
    mayBeHidden(id: string, postedAt: number, since = facts.storeLostAt) {
      const hasFailed = servers.all.some((server) => server.id === id && server.builtAt > site.now());
      const lacksMark = hasFailed && site.unknowns.failedCreateLeaves === 'server';
      return (
        postedAt < facts.storeLostAt && (lacksMark || disturbances.any(since, site.now(), 'false replies'))
      );
    },

    /** Without its record and its server, nothing says whose a target is. */
    hasUnknownTarget(server: Server) {
      const { postedAt, state } = server;
      const wasDeletedByHand = state.value === 'absent' && !facts.removals.get(server)?.reason;
      const leftAt = facts.removals.get(server)?.at ?? site.now();
      const wasDenied = disturbances.any(
        Math.max(facts.storeLostAt, leftAt - 2 * noticeMs),
        leftAt,
        'false replies',
      );
      return postedAt < facts.storeLostAt && (wasDeletedByHand || wasDenied);
    },

    isForeign: ({ owner }: { owner: string }) =>
      facts.wishes.value.some(({ foreign }) => foreign.includes(owner)),
  };
  return facts;
}

export type Facts = ReturnType<typeof gatherFacts>;
