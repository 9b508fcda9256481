import { missing, Refusal } from '../model/refusal.ts';
import type { CloudRequest, Properties } from '../model/types.ts';
import { type Answer, dateOf, depthOf, type Exchange, ok } from './exchange.ts';
import { filtersOf, list, usualPaging } from './listing.ts';

const messages = {
  QUEUED: 'Request has been queued',
  RUNNING: 'Request is being executed',
  DONE: 'Request has been successfully executed',
};
const filtersAtAnyDepth = ['status', 'createdAfter', 'createdBefore'];
const secrets = ['imagePassword', 'sshKeys', 'userData'];

function isVisible({ world, user, contract, instant }: Exchange, request: CloudRequest): boolean {
  const { requestsVisibleTo: audience, requestStatusLagMs } = world.unknowns;
  const lags =
    !instant && request.epoch === world.epoch && world.time < request.act.acceptedAt + requestStatusLagMs;
  if (request.contract !== contract || lags) return false;
  return (
    request.act.userId === user.id ||
    audience === 'contract' ||
    (audience === 'administrators' && user.administrator)
  );
}

const etagOf = (request: CloudRequest): string => request.id.replaceAll('-', '');

function bodyOf({ world }: Exchange, { body }: CloudRequest): string | null {
  if (!body || world.unknowns.requestBodies === 'absent') return null;
  if (world.unknowns.requestBodies === 'full' || !secrets.some((name) => body.includes(name))) return body;
  try {
    return JSON.stringify(JSON.parse(body), (name, value) => (secrets.includes(name) ? '***' : value));
  } catch {
    // Calls that need no body are accepted with any.
    return '***';
  }
}

function renderStatus({ base, world }: Exchange, request: CloudRequest, depth: number): Properties {
  const { status } = request;
  const reference = {
    id: `${request.id}/status`,
    type: 'request-status',
    href: `${base}/requests/${request.id}/status`,
  };
  if (depth < 0) return reference;
  const { requestTargets } = world.unknowns;
  const hrefOf = (path: string): string =>
    base +
    (requestTargets === 'no-datacenter-id' ? path.replace(/^(\/datacenters\/)[^/]+(?=\/)/, '$1') : path);
  const named = requestTargets === 'when-done' && request.endedAt === undefined ? [] : request.targets;
  const targets = named.map(({ id, type, path }) => ({
    target: { id, type, href: hrefOf(path) },
    status,
  }));
  const message = status === 'FAILED' ? request.failure : messages[status];
  return { ...reference, metadata: { status, message, etag: etagOf(request), targets } };
}

function renderRequest(exchange: Exchange, request: CloudRequest, depth: number): Properties {
  const { id, method, url, headers, act } = request;
  const reference = { id, type: 'request', href: `${exchange.base}/requests/${id}` };
  if (depth < 0) return reference;
  const requestStatus = renderStatus(exchange, request, depth - 1);
  return {
    ...reference,
    metadata: {
      createdDate: dateOf(act.acceptedAt),
      createdBy: act.user,
      etag: etagOf(request),
      requestStatus,
    },
    properties: { method, url, headers, body: bodyOf(exchange, request) },
  };
}

function dateFilter({ query, world }: Exchange, name: string): number | undefined {
  const given = query.get(`filter.${name}`);
  if (given === null) return undefined;
  const time = /^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d$/.test(given)
    ? Date.parse(`${given.replace(' ', 'T')}Z`)
    : Number.NaN;
  if (Number.isNaN(time))
    throw new Refusal(400, '400', `Parameter 'filter.${name}' must be yyyy-MM-dd HH:mm:ss`);
  return time - world.unknowns.requestFilterOffsetMinutes * 60_000;
}

function listRequests(exchange: Exchange): unknown {
  const { queue, query, world } = exchange;
  if (world.unknowns.requestList === 'times-out') throw new Refusal(504, '504', 'Gateway Timeout');
  const after = dateFilter(exchange, 'createdAfter') ?? Number.NEGATIVE_INFINITY;
  const before = dateFilter(exchange, 'createdBefore') ?? Number.POSITIVE_INFINITY;
  const statuses = query.getAll('filter.status').map((status) => status.toUpperCase());
  const isTooShallow =
    depthOf(exchange) === 0 && filtersOf(exchange).some((name) => !filtersAtAnyDepth.includes(name));
  const onlyPending =
    statuses.length > 0 && statuses.every((status) => status === 'QUEUED' || status === 'RUNNING');
  const items = [...(isTooShallow ? [] : onlyPending ? queue.pending : queue.log.values())].filter(
    (request) => {
      const second = Math.floor(request.act.acceptedAt / 1000) * 1000;
      const hasStatus = statuses.length === 0 || statuses.includes(request.status);
      return hasStatus && second >= after && second <= before && isVisible(exchange, request);
    },
  );
  if (world.unknowns.requestOrder === 'newest-first') items.reverse();
  if (world.unknowns.requestOrder === 'by-id') items.sort((a, b) => (a.id < b.id ? -1 : 1));

  const field = (request: CloudRequest, name: string): unknown => {
    if (name === 'url' || name === 'method' || name === 'headers') return request[name];
    if (name === 'body') return bodyOf(exchange, request);
    if (name === 'requestStatus') return request.status;
    if (name === 'createdBy') return request.act.user;
    if (name === 'createdDate') return dateOf(request.act.acceptedAt);
    return name === 'etag' ? etagOf(request) : undefined;
  };
  const render = (request: CloudRequest, depth: number): Properties =>
    renderRequest(exchange, request, depth);
  return list(exchange, {
    id: 'requests',
    items,
    paging: usualPaging,
    ownFilters: filtersAtAnyDepth,
    field,
    render,
  });
}

export function requests(exchange: Exchange, [id, part, ...rest]: string[]): Answer {
  if (id === undefined) return ok(listRequests(exchange));
  const request = exchange.queue.log.get(id);
  if (!request || !isVisible(exchange, request) || rest.length > 0) throw missing();
  if (part === undefined) return ok(renderRequest(exchange, request, depthOf(exchange)));
  if (part !== 'status') throw missing();
  return ok(renderStatus(exchange, request, 0));
}
