/** Promises 11 and 12, between the pool and the others in its account. */
import type { HttpRequest } from '../../../../cloud-client/index.ts';
import { PoolError, type PoolView, type Reply } from '../../../../service/pools/types.ts';
import { ownerOf } from '../../../helpers/judge.ts';
import { type Facts, freshMs, noticeMs } from './facts.ts';
import type { Request, Wishes } from './wishes.ts';
import { beginsRemoval, serverIdIn } from './writes.ts';

const leftAlone = "11, another installation's machines are left alone";

/** The sandbox tells owners apart, and not installations, so the colleague's are noted here. */
export function judgeWriteOfColleague(
  { site, servers, check }: Facts,
  { method, url, headers }: HttpRequest,
) {
  const owner = ownerOf({ userAgent: headers['user-agent'] });
  if (owner && !servers.all.some((server) => server.owner === owner)) site.colleagues.add(owner);
  const id = serverIdIn(url);
  if (id)
    check(leftAlone, !servers.all.some((server) => server.id === id), `the colleague sends ${method} ${url}`);
}

/** Any write of the operator's processes. */
export function judgeWriteToOthers(facts: Facts, request: HttpRequest) {
  const { site, neighbour, check } = facts;
  const { method, url } = request;
  const id = serverIdIn(url);
  if (id && site.colleagues.size > 0) {
    const made = site.cloud.history.find((entry) => entry.id === id)?.made;
    check(leftAlone, !made || !site.colleagues.has(ownerOf(made)), `${method} ${url}`);
  }
  const server = neighbour.servers.all.find((one) => one.id === id);
  if (!server || !neighbour.shownRunning.has(id) || !(beginsRemoval(request) || url.endsWith('/stop')))
    return;
  // A scale-down stands until it is done, and a backup may bring one back.
  const wasAsked = neighbour.shrunkAt > Number.NEGATIVE_INFINITY;
  const isAsked = neighbour.isRemoving || neighbour.shrunkAt > server.postedAt - noticeMs;
  check(
    "12, a pool's nodes go only for its own reasons",
    isAsked || (wasAsked && facts.storeLostAt > 0),
    `${server.name} is deleted or stopped`,
  );
}

/** Whether a pool of this name has had a server in its file's datacenter, for all to see, since this time. */
export function hasServerInSight(facts: Facts, since: number, isWanted = (_server) => true) {
  const { servers, removals, disturbances, site } = facts;
  return (
    !facts.wasRenamed &&
    !disturbances.any(since - noticeMs, site.now(), 'false replies') &&
    servers
      .live()
      .some((server) => server.builtAt < since - noticeMs && !removals.has(server) && isWanted(server))
  );
}

/** A store that has no pool of this name has applied the file of one that runs. */
export function judgeSecondPool(facts: Facts, answer: Reply | Error | undefined, since: number) {
  if (!hasServerInSight(facts, since) || (answer instanceof Error && !(answer instanceof PoolError))) return;
  facts.check(
    '11, a second pool of one name in a datacenter is refused',
    answer instanceof PoolError,
    'another installation has added it',
  );
}

/** A colleague whose create was rolled back has nothing in the account, and so nobody can know of that pool. */
function showsColleague({ site: { cloud, colleagues } }: Facts) {
  return cloud.resources().some(({ made }) => colleagues.has(ownerOf(made)));
}

/** An apply of the operator's has been answered. `error` is undefined when it was granted. */
export function judgeAdoption(
  facts: Facts,
  before: Wishes[],
  request: Request,
  since: number,
  error?: Error,
) {
  const isOfLostStore = ({ owner }) => before.every(({ foreign }) => foreign.includes(owner));
  if (request.kind !== 'apply' || !hasServerInSight(facts, since, isOfLostStore)) return;
  if (!request.adopt && before.every(({ template }) => !template)) judgeSecondPool(facts, error, since);
  if (
    request.adopt &&
    !request.installation &&
    showsColleague(facts) &&
    (!error || error instanceof PoolError)
  )
    facts.check('11, --adopt must be told which installation', error, 'it has chosen by itself');
}

/** A status, while a datacenter in which the pool has nothing cannot be read. */
export function judgeUnaffected({ site, disturbances, check }: Facts, { cloud }: PoolView) {
  if (disturbances.decidedSince(freshMs, ['no process']) < site.now() - freshMs) return;
  check('12, trouble stays where it is', !cloud?.error, `the pool says: ${cloud?.error}`);
}
