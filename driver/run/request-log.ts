/**
 * The driver's use of `GET /requests`. The log may mask bodies, so what others need to know of a request
 * travels as tags in its User-Agent: the owner id, what it makes, which election it is for, which LANs it joins.
 */
import { createHash } from 'node:crypto';
import {
  type Cloud,
  type CloudErrorKind,
  datacenterId,
  type LoggedRequest,
  type RequestFilter,
} from '../../cloud-client/index.ts';
import { type Clock, monotonicNow } from '../../support/clock.ts';
import type { Entry } from '../ledger/format.ts';
import { ignoreErrors } from './cloud-errors.ts';
import type { Run } from './run.ts';

const madeKinds = ['datacenter', 'lan', 'ipBlock', 'server', 'natGateway', 'gatewayIpBlock'] as const;

/** The log is expensive for the API to list, so after a failure it is left alone for this long. */
const restMs = 60_000;
const restingUntil = new WeakMap<Cloud, number>();

/** The ways in which listing the log can fail without anything else being wrong. */
export const logFailures: CloudErrorKind[] = ['forbidden', 'unavailable', 'refused', 'absent'];

/** Undefined when the log cannot be read. Every caller must be able to go on without it. */
export type ReadLog = (filter: RequestFilter) => Promise<LoggedRequest[] | undefined>;

/** `scoped` is the run's view of `client`. All runs of one client share the rest after a failure. */
export function logReader(client: Cloud, scoped: Cloud, clock: Clock): ReadLog {
  return async (filter) => {
    if (monotonicNow(clock) < (restingUntil.get(client) ?? Number.NEGATIVE_INFINITY)) return undefined;
    const requests = await ignoreErrors(logFailures, scoped.requests.list(filter));
    if (!requests) restingUntil.set(client, monotonicNow(clock) + restMs);
    return requests;
  };
}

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

/**
 * The id of what a POST to a collection made. Its targets may also name the parent and nested resources, and
 * their hrefs can lack the datacenter's id, so the type decides. Undefined while the request names no such target.
 */
export function madeBy({ path, targets }: LoggedRequest): string | undefined {
  const collection = path.split('/').at(-1);
  const isOfCollection = (type: string): boolean =>
    `${type.toLowerCase().replaceAll('-', '')}s` === collection;
  return targets.find(
    (target) => target.id && (isOfCollection(target.type) || target.path === `${path}/${target.id}`),
  )?.id;
}

export function isPending({ status }: { status: string }): boolean {
  return status !== 'DONE' && status !== 'FAILED';
}

/** A datacenter is BUSY while any request in it is pending, which is all that can be known without the log. */
export async function isDatacenterBusy({ cloud }: Run, within: string | undefined): Promise<boolean> {
  return within !== undefined && (await cloud.datacenters.get(datacenterId.parse(within)))?.state === 'BUSY';
}

/** The creating requests that this owner sent, as far as the log still has them. Undefined without the log. */
export async function ownPosts({ readLog, ledger }: Run): Promise<LoggedRequest[] | undefined> {
  const { owner, createdAt } = ledger.data;
  const recent = { method: 'POST', createdAfter: Date.parse(createdAt) };
  const byHeader = await readLog({ ...recent, headers: owner });
  // The header filter is not certain to work on the real API, so an empty answer gets a second opinion.
  const found = byHeader?.length === 0 ? await readLog({ ...recent, body: owner }) : byHeader;
  return found?.filter((request) => hasTag(request, owner) && kindMadeBy(request));
}

/** The owner id that a request was sent under. Undefined when the driver did not send it. */
export function senderOf({ userAgent }: LoggedRequest): string | undefined {
  return /^ionos-machine\S* ([a-z0-9]{16})\b/.exec(userAgent)?.[1];
}
