import {
  type CloudError,
  type CloudOptions,
  createCloud,
  datacenterId,
  type HttpReply,
  type HttpRequest,
  lanId,
  requestId,
  serverId,
} from '../../cloud-client/index.ts';
import { createVirtualClock, type VirtualClock } from './virtual-clock.ts';

export const uuid = (n: number) => `00000000-0000-4000-8000-${String(n).padStart(12, '0')}`;
export const DC = datacenterId.parse(uuid(1));
export const SERVER = serverId.parse(uuid(2));
export const REQUEST = requestId.parse(uuid(3));
export const LAN = lanId.parse('1');
export const ENDPOINT = 'http://127.0.0.1:1/cloudapi/v6';
export const TOKEN = 'first-secret-token';
export const NEW_BLOCK = { name: 'a', location: 'de/fra', size: 1 };

export const ok = (body: unknown, headers = {}): HttpReply => ({
  status: 200,
  headers,
  body: JSON.stringify(body),
});
export const accepted = (body?: unknown, id: string = REQUEST): HttpReply => ({
  status: 202,
  headers: { Location: `${ENDPOINT}/requests/${id}/status` },
  body: body ? JSON.stringify(body) : '',
});
export const apiError = (status: number, message = 'No', headers = {}): HttpReply => ({
  status,
  headers,
  body: JSON.stringify({ httpStatus: status, messages: [{ errorCode: '1', message }] }),
});
export const htmlPage = (status: number): HttpReply => ({ status, headers: {}, body: '<html>Proxy</html>' });
export const networkError = (code: string) => Object.assign(new Error(code), { code });
export const item = (n: number, properties = {}) => ({ id: uuid(n), properties });

export function seeded(seed: number) {
  let state = seed;
  return () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return state / 2 ** 32;
  };
}

export interface Seen extends HttpRequest {
  path: string;
  query: Record<string, string>;
  /** Virtual ms since the start. */
  at: number;
}
export type Handler = (call: Seen, clock: VirtualClock) => HttpReply | Error | Promise<HttpReply | Error>;

/** A Cloud on virtual time. A list of replies is given out in order, and its last one from then on. */
export function scripted(script: Handler | (HttpReply | Error)[], options: Partial<CloudOptions> = {}) {
  const clock = (options.clock as VirtualClock | undefined) ?? createVirtualClock(0);
  const calls: Seen[] = [];
  const cloud = createCloud({
    endpoint: ENDPOINT,
    credentials: [{ token: TOKEN }],
    clock,
    random: seeded(1),
    async send(request) {
      const url = new URL(request.url);
      const path = url.pathname.replace('/cloudapi/v6', '');
      const call = { ...request, path, query: Object.fromEntries(url.searchParams), at: clock.now() };
      calls.push(call);
      const reply = Array.isArray(script)
        ? script[Math.min(calls.length, script.length) - 1]
        : await script(call, clock);
      if (reply instanceof Error) throw reply;
      return reply;
    },
    ...options,
  });
  return {
    cloud,
    clock,
    calls,
    run: clock.run,
    failure: (work: Promise<unknown>) => clock.run(failureOf(work)),
  };
}

export function failureOf(work: Promise<unknown>): Promise<CloudError> {
  return work.then(
    (value) => Promise.reject(new Error(`Expected a failure, got ${JSON.stringify(value)}`)),
    (error) => error,
  );
}

/** Puts token buckets with IONOS's headers, and 40 ms of latency, in front of a handler. */
export function rateLimited(handler: Handler) {
  const reads = { perMinute: 600, burst: 300, tokens: 300, at: 0 };
  const writes = { perMinute: 120, burst: 50, tokens: 50, at: 0 };
  const counts = { calls: 0, throttled: 0 };
  const serve: Handler = async (call, clock) => {
    await clock.sleep(20);
    const bucket = call.method === 'GET' ? reads : writes;
    bucket.tokens = Math.min(
      bucket.burst,
      bucket.tokens + ((clock.now() - bucket.at) * bucket.perMinute) / 60_000,
    );
    bucket.at = clock.now();
    const allowed = bucket.tokens >= 1;
    counts.calls++;
    if (allowed) bucket.tokens--;
    else counts.throttled++;
    const headers = {
      'X-RateLimit-Limit': bucket.perMinute,
      'X-RateLimit-Burst': bucket.burst,
      'X-RateLimit-Remaining': Math.floor(bucket.tokens),
    };
    const reply = (allowed ? await handler(call, clock) : apiError(429)) as HttpReply;
    await clock.sleep(20);
    return { ...reply, headers: { ...reply.headers, ...headers } };
  };
  return { serve, counts };
}
