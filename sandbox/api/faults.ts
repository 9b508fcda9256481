import type { CloudRequest } from '../model/types.ts';

export const faultKinds = [
  'refused',
  'lost-before',
  'lost-after',
  '5xx-before',
  '5xx-after',
  '404',
  '429',
  'failed',
  'proxy-401',
  'proxy-403',
  'proxy-404',
  'proxy-407',
  'held',
] as const;
export type FaultKind = (typeof faultKinds)[number];

/** A call as a fault's `when` sees it. */
export interface IncomingCall {
  /** Counts every call that the sandbox has had, from 0. */
  index: number;
  time: number;
  method: string;
  /** As sent, without `/cloudapi/v6` and the query. */
  path: string;
  query: string;
  body?: string;
  /** The caller's email address; absent when the credential was refused. */
  user?: string;
  userAgent: string;
}

export interface FaultRule {
  /** A string `path` must be the whole path. */
  when: ((call: IncomingCall) => boolean) | { method?: string; path?: string | RegExp };
  /** `failed` and `held` pass over calls that start no request. */
  kind: FaultKind;
  /** Default 1; `Infinity` for every match. */
  times?: number;
  /** Of a `5xx` page; default 502. */
  status?: number;
  /** Of a refusal or a FAILED request. */
  message?: string;
}

export interface Fault extends FaultRule {
  hits: number;
  /** The requests that it has held or failed. */
  requests: CloudRequest[];
}

export function strikes({ when, hits, times = 1 }: Fault, call: IncomingCall): boolean {
  if (hits >= times) return false;
  if (typeof when === 'function') return when(call);
  const { method = call.method, path = call.path } = when;
  return (
    method === call.method && (typeof path === 'string' ? path === call.path : call.path.search(path) >= 0)
  );
}
