/**
 * The driver's use of `GET /requests`. The log may mask bodies, so what others need to know of a request
 * travels as words in its User-Agent: the owner id, what it makes, which name it contests, which LANs it joins.
 */
import { createHash } from 'node:crypto';
import type { LoggedRequest } from '../../cloud-client/index.ts';
import type { Entry } from '../ledger/format.ts';
import { unlessForbidden } from './cloud-errors.ts';
import type { Run } from './run.ts';

const madeKinds = ['datacenter', 'lan', 'ipBlock', 'server', 'natGateway', 'gatewayIpBlock'] as const;

export const makesTag = (kind: Entry['kind']): string => `makes-${kind}`;
export const joinsTag = (lanId: string): string => `joins-${lanId}`;

export function contestTag(within: string, name: string): string {
  return `contests-${createHash('sha256').update(`${within} ${name}`).digest('hex').slice(0, 12)}`;
}

export function hasTag({ userAgent }: LoggedRequest, tag: string): boolean {
  return userAgent.split(' ').includes(tag);
}

export function kindMadeBy(request: LoggedRequest): Entry['kind'] | undefined {
  return madeKinds.find((kind) => hasTag(request, makesTag(kind)));
}

/** The id of what a POST to a collection made. Its targets may also name the parent and nested resources. */
export function madeBy({ path, targets }: LoggedRequest): string | undefined {
  return targets.find((target) => target.path === `${path}/${target.id}`)?.id;
}

export function isPending({ status }: { status: string }): boolean {
  return status !== 'DONE' && status !== 'FAILED';
}

/** The creating requests that this owner sent, as far as the log still has them. */
export async function ownPosts({ cloud, ledger }: Run): Promise<LoggedRequest[]> {
  const { owner, createdAt } = ledger.data;
  const recent = { method: 'POST', createdAfter: Date.parse(createdAt) };
  // Neither filter is certain to work on the real API, so both are tried.
  const asking = Promise.all([
    cloud.requests.list({ ...recent, headers: owner }),
    cloud.requests.list({ ...recent, body: owner }),
  ]);
  const found = (await unlessForbidden(asking)) ?? [];
  const requests = new Map(found.flat().map((request) => [request.id, request]));
  return [...requests.values()].filter((request) => hasTag(request, owner) && kindMadeBy(request));
}

/** The owner id that a request was sent under. Undefined when the driver did not send it. */
export function senderOf({ userAgent }: LoggedRequest): string | undefined {
  return /^ionos-machine\S* ([a-z0-9]{16})\b/.exec(userAgent)?.[1];
}
