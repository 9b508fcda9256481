import type { Accounts, User } from '../model/accounts.ts';
import type { Queue } from '../model/queue.ts';
import { denied, missing, Refusal } from '../model/refusal.ts';
import { type Act, type CloudRequest, isObject, type Properties, type Resource } from '../model/types.ts';
import type { World } from '../model/world.ts';
import type { Delays } from '../settings.ts';

export const apiPath = '/cloudapi/v6';

/** One authenticated call, and the cloud that it is made to. */
export interface Exchange {
  world: World;
  queue: Queue;
  accounts: Accounts;
  delays: Delays;
  user: User;
  contract: number;
  method: string;
  /** The endpoint as the caller reached it; `path` and `search` follow it. */
  base: string;
  path: string;
  search: string;
  query: URLSearchParams;
  headers: Record<string, string>;
  body?: string;
  /** Set-up by a test: it takes no time and meets no lag. */
  instant: boolean;
  /** Lets a fault tamper with the request that this call starts. */
  onAccept?: (request: CloudRequest) => void;
}

export interface Answer {
  status: number;
  json?: unknown;
  requestId?: string;
}

export const ok = (json: unknown): Answer => ({ status: 200, json });

export function dateOf(time: number): string {
  return `${new Date(time).toISOString().slice(0, 19)}Z`;
}

export function actOf({ user, headers, world }: Exchange, requestId?: string): Act {
  return {
    user: user.email,
    userId: user.id,
    userAgent: headers['user-agent'] ?? '',
    requestId,
    acceptedAt: world.time,
  };
}

export function jsonBody({ body, headers }: Exchange): Properties {
  if (body && !/json/.test(headers['content-type'] ?? 'json'))
    throw new Refusal(415, '415', 'Unsupported Media Type');
  try {
    const json: unknown = JSON.parse(body ?? '');
    if (isObject(json)) return json;
  } catch {
    // Refused below, like any other body that is not an object.
  }
  throw new Refusal(400, '122', '[(root)] Failed to parse request body: expected a JSON object');
}

export function integerParameter(
  exchange: Exchange,
  name: string,
  least: number,
  most: number,
): number | undefined {
  const given = exchange.query.get(name);
  if (given === null) return undefined;
  if (/^\d+$/.test(given) && Number(given) >= least && Number(given) <= most) return Number(given);
  throw new Refusal(400, '400', `Parameter '${name}' must be an integer between ${least} and ${most}`);
}

export const depthOf = (exchange: Exchange): number => integerParameter(exchange, 'depth', 0, 10) ?? 0;

export function mayAccess({ world, user, contract }: Exchange, resource: Resource): boolean {
  if (resource.contract !== contract) return false;
  if (user.administrator) return true;
  const root = world.lineage(resource).at(-1) ?? resource;
  return root.made.userId === user.id || (root.hidden.sharedWith?.includes(user.id) ?? false);
}

function lags({ world, instant }: Exchange, resource: Resource): boolean {
  return !instant && resource.epoch === world.epoch && resource.kind !== 'label';
}

function hasAppeared(exchange: Exchange, resource: Resource): boolean {
  const { unknowns, time } = exchange.world;
  const visible = unknowns.newResourceVisible;
  if (visible === 'at-once' || !lags(exchange, resource)) return true;
  return visible === 'when-done'
    ? resource.builtAt !== undefined
    : time >= resource.made.acceptedAt + visible;
}

export function isListed(exchange: Exchange, resource: Resource): boolean {
  const { unknowns, time } = exchange.world;
  if (resource.goneAt !== undefined) return !exchange.instant;
  if (!hasAppeared(exchange, resource)) return false;
  if (unknowns.listLagMs === 0 || !lags(exchange, resource)) return true;
  return resource.builtAt !== undefined && time >= resource.builtAt + unknowns.listLagMs;
}

/** The resource, if this caller can see it at this moment. */
export function reach(exchange: Exchange, resource: Resource | undefined): Resource {
  if (resource?.contract !== exchange.contract || !hasAppeared(exchange, resource)) throw missing();
  if (mayAccess(exchange, resource)) return resource;
  throw exchange.world.unknowns.invisibleStatus === 403
    ? denied('the resource is not shared with you.')
    : missing();
}
