import * as z from 'zod';
import { type RequestId, requestId } from '../ids.ts';
import { requestStatusPath } from '../paths.ts';
import type { Api } from '../transport/api.ts';
import { redactFields } from '../transport/scrubber.ts';
import type { Waiter } from '../waiting/waiter.ts';
import { listOf, orElse, text } from './fields.ts';

export interface RequestStatus {
  /** QUEUED, RUNNING, DONE, FAILED, or whatever IONOS adds. */
  status: string;
  message: string;
  targets: { id: string; type: string; path: string }[];
}

export interface LoggedRequest extends RequestStatus {
  id: RequestId;
  method: string;
  url: string;
  /** Below the API's base, without the query. */
  path: string;
  /** With image passwords and user data blanked. */
  body: string;
  userAgent: string;
  createdDate: string;
}

/** All but `status` and `createdAfter` match substrings, in either letter case. */
export interface RequestFilter {
  status?: string;
  method?: string;
  url?: string;
  body?: string;
  headers?: string;
  /** In ms. Requests up to 14 hours older are listed too, since the API's time zone is not documented. */
  createdAfter?: number;
}

export interface Requests {
  list(filter: RequestFilter): Promise<LoggedRequest[]>;
  /** Undefined on a 404, which says nothing about whether the request has ended. */
  status(id: RequestId): Promise<RequestStatus | undefined>;
  /** Resolves when the request is DONE. Polls are densest around `expectedMs`. */
  wait(id: RequestId, options?: { expectedMs?: number }): Promise<void>;
}

const widestTimeZoneMs = 14 * 3_600_000;
/** The log is expensive for the API to list, so a failure is not repeated for long. */
const listRetries = 3;

function pathOf(url: string): string {
  const path = url.replace(/^https?:\/\/[^/]*|[?#].*/g, '').replace(/\/+$/, '');
  return /\/(datacenters|ipblocks)(\/.*)?$/.exec(path)?.[0] ?? path.replace(/^.*\/cloudapi\/v\d+/, '');
}

const target = z
  .object({ target: z.object({ id: text, type: text, href: text }).nullish() })
  .transform(({ target }) =>
    target ? [{ id: target.id, type: target.type, path: pathOf(target.href) }] : [],
  );

const requestStatus: z.ZodType<RequestStatus> = z
  .object({ metadata: z.object({ status: z.string(), message: text, targets: listOf(target) }) })
  .transform(({ metadata }) => ({ ...metadata, targets: metadata.targets.flat() }));

const logEntry = z.object({
  id: requestId,
  metadata: z.object({ createdDate: text, requestStatus }),
  properties: z.object({
    method: text,
    url: text,
    body: text,
    headers: orElse(z.record(z.string(), z.coerce.string()), (): Record<string, string> => ({})),
  }),
});

/** Only a failure's message can quote what was sent. */
function scrubbed(api: Api, found: RequestStatus): RequestStatus {
  return found.status === 'FAILED' ? { ...found, message: api.scrubber.scrub(found.message) } : found;
}

/** The filters are applied here too, in case the API ignores one. */
function matches({ metadata, properties }: z.output<typeof logEntry>, filter: RequestFilter): boolean {
  const has = (value: string, part?: string): boolean =>
    !part || value.toLowerCase().includes(part.toLowerCase());
  const tooOld = filter.createdAfter !== undefined && Date.parse(metadata.createdDate) < filter.createdAfter;
  return (
    !tooOld &&
    (!filter.status || metadata.requestStatus.status === filter.status.toUpperCase()) &&
    has(properties.method, filter.method) &&
    has(properties.url, filter.url) &&
    has(properties.body, filter.body) &&
    (!filter.headers ||
      Object.entries(properties.headers).some((pair) => has(pair.join(': '), filter.headers)))
  );
}

export async function listRequests(api: Api, filter: RequestFilter): Promise<LoggedRequest[]> {
  const createdAfter = filter.createdAfter === undefined ? undefined : filter.createdAfter - widestTimeZoneMs;
  const query = {
    depth: 2,
    'filter.status': filter.status?.toUpperCase(),
    'filter.method': filter.method,
    'filter.url': filter.url,
    'filter.body': filter.body,
    'filter.headers': filter.headers,
    'filter.createdAfter':
      createdAfter === undefined
        ? undefined
        : new Date(createdAfter).toISOString().slice(0, 19).replace('T', ' '),
  };
  const entries = await api.list('/requests', query, logEntry, listRetries);
  return entries
    .filter((entry) => matches(entry, { ...filter, createdAfter }))
    .map(({ id, metadata, properties: { method, url, body, headers } }) => ({
      id,
      ...scrubbed(api, metadata.requestStatus),
      method,
      url,
      path: pathOf(url),
      body: redactFields(body),
      userAgent: Object.entries(headers).find(([name]) => name.toLowerCase() === 'user-agent')?.[1] ?? '',
      createdDate: metadata.createdDate,
    }));
}

export async function statusOf(api: Api, id: RequestId): Promise<RequestStatus | undefined> {
  const found = await api.unconfirmed().get(requestStatusPath(id), 0, requestStatus);
  return found && scrubbed(api, found);
}

export const requests = (api: Api, waiter: Waiter): Requests => ({
  list: (filter) => listRequests(api, filter),
  status: (id) => statusOf(api, id),
  wait: (id, { expectedMs } = {}) => waiter.wait(id, expectedMs, api.scope),
});
