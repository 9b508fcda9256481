import { kindSpecs, rootCollections } from '../model/kinds.ts';
import { missing, Refusal, refused, unexpectedError } from '../model/refusal.ts';
import type { CloudRequest } from '../model/types.ts';
import type { RateLimits } from '../settings.ts';
import { billing, billingPath } from './billing.ts';
import { type Answer, apiPath, type Exchange } from './exchange.ts';
import { type Fault, type FaultKind, type IncomingCall, strikes } from './faults.ts';
import { RateLimiter } from './rate-limiter.ts';
import { route } from './router.ts';

export interface HttpCall {
  method: string;
  /** Absolute, or from `/cloudapi/v6` on. */
  url: string;
  headers: Record<string, string | string[] | undefined>;
  body?: string;
}

export interface HttpReply {
  dropped?: undefined;
  status: number;
  /** Names are in lower case. */
  headers: Record<string, string>;
  body: string;
}

export type Outcome = HttpReply | { dropped: true };

export interface Call extends IncomingCall {
  /** What the caller got; 0 for a dropped connection. */
  status: number;
  /** The path names a collection or has an empty id: no DELETE should ever have this. */
  onCollection: boolean;
  requestId?: string;
  fault?: FaultKind;
}

type Cloud = Pick<Exchange, 'world' | 'queue' | 'accounts' | 'delays'>;

/** How a test's own call comes in: past faults and rate limits. */
export interface SideDoor {
  instant: boolean;
}

const collectionNames = new Set([
  'labels',
  ...Object.keys(rootCollections),
  ...Object.values(kindSpecs).flatMap(({ children }) => Object.keys(children ?? {})),
]);

function namesCollection(path: string): boolean {
  const segments = path.split('/').slice(1);
  return segments.includes('') || (segments.length % 2 === 1 && collectionNames.has(segments.at(-1) ?? ''));
}

function json(status: number, value: unknown, headers: Record<string, string> = {}): HttpReply {
  if (value === undefined) return { status, headers, body: '' };
  return { status, headers: { 'content-type': 'application/json', ...headers }, body: JSON.stringify(value) };
}

export function errorReply({ status, messages }: Refusal, headers?: Record<string, string>): HttpReply {
  return json(status, { httpStatus: status, messages }, headers);
}

function page(status: number, title: string): HttpReply {
  const body = `<html><head><title>${status} ${title}</title></head><body><h1>${status} ${title}</h1></body></html>`;
  return { status, headers: { 'content-type': 'text/html' }, body };
}

/** What a proxy or a firewall between the caller and the API answers in its place. */
const proxyPages: Partial<Record<FaultKind, () => HttpReply>> = {
  'proxy-401': () => page(401, 'Authorization Required'),
  'proxy-403': () => page(403, 'Forbidden'),
  'proxy-404': () => page(404, 'Not Found'),
  'proxy-407': () => page(407, 'Proxy Authentication Required'),
};

function attempt<T>(work: () => T): T | Refusal {
  try {
    return work();
  } catch (error) {
    if (error instanceof Refusal) return error;
    throw error;
  }
}

/** What stands before the API proper: authentication, injected faults, rate limits and the call log. */
export class FrontDoor {
  readonly faults = new Set<Fault>();
  callCount = 0;
  readonly #cloud: Cloud;
  readonly #limiter?: RateLimiter;
  readonly #callLimit: number;
  readonly #calls: Call[] = [];

  constructor(cloud: Cloud, rateLimits: RateLimits | undefined, callLimit: number) {
    this.#cloud = cloud;
    this.#limiter = rateLimits && new RateLimiter(rateLimits);
    this.#callLimit = callLimit;
  }

  get calls(): Call[] {
    this.#trim();
    return this.#calls;
  }

  handle(incoming: HttpCall, sideDoor?: SideDoor): Outcome {
    const { world, queue, accounts, delays } = this.#cloud;
    const headers: Record<string, string> = {};
    for (const [name, value] of Object.entries(incoming.headers)) {
      if (value !== undefined) headers[name.toLowerCase()] = String(value);
    }
    // Not `new URL`, which would tidy away the very mistakes in a path that the log is there to show.
    const [, origin, fullPath = '', search = ''] =
      /^(https?:\/\/[^/]*)?([^?]*)(.*)$/s.exec(incoming.url) ?? [];
    const isApi = fullPath.startsWith(`${apiPath}/`);
    const path = isApi ? fullPath.slice(apiPath.length) : fullPath;
    const method = incoming.method.toUpperCase();
    const { body } = incoming;
    const caller = attempt(() => accounts.authenticate(headers));
    const call: Call = {
      index: this.callCount++,
      time: world.time,
      method,
      path,
      query: search.slice(1),
      body,
      user: caller instanceof Refusal ? undefined : caller.user.email,
      userAgent: headers['user-agent'] ?? '',
      status: 0,
      onCollection: namesCollection(path),
    };

    const answer = (onAccept?: Exchange['onAccept']): HttpReply => {
      if (!isApi && !path.startsWith(`${billingPath}/`)) return errorReply(missing());
      if (caller instanceof Refusal) return errorReply(caller);
      const { user, contract } = caller;
      if (!isApi) {
        const prices = attempt(() => billing(method, path, user));
        return prices instanceof Refusal ? errorReply(prices) : json(200, prices);
      }
      const allowance = sideDoor ? undefined : this.#limiter?.take(contract, method, world.time);
      if (allowance?.waitSeconds) return this.#tooMany(allowance.waitSeconds, allowance.headers);
      const base = (origin ?? `http://${headers.host ?? '127.0.0.1'}`) + apiPath;
      const query = new URLSearchParams(search);
      const instant = sideDoor?.instant ?? false;
      const result: Answer | Refusal = attempt(() =>
        route({
          world,
          queue,
          accounts,
          delays,
          user,
          contract,
          method,
          base,
          path,
          search,
          query,
          headers,
          body,
          instant,
          onAccept,
        }),
      );
      if (result instanceof Refusal) return errorReply(result, allowance?.headers);
      call.requestId = result.requestId;
      const location = result.requestId && { location: `${base}/requests/${result.requestId}/status` };
      return json(result.status, result.json, { ...allowance?.headers, ...location });
    };

    const fault = sideDoor ? undefined : [...this.faults].find((candidate) => strikes(candidate, call));
    const outcome = fault ? this.#disturb(fault, call, answer) : answer();
    call.status = outcome.dropped ? 0 : outcome.status;
    if (this.#calls.push(call) > 2 * this.#callLimit) this.#trim();
    return outcome;
  }

  #disturb(fault: Fault, call: Call, answer: (onAccept?: Exchange['onAccept']) => HttpReply): Outcome {
    const { kind } = fault;
    const strike = (): void => {
      fault.hits++;
      call.fault = kind;
    };
    if (kind === 'failed' || kind === 'held') {
      return answer((request: CloudRequest) => {
        strike();
        fault.requests.push(request);
        if (kind === 'held') request.held = true;
        else request.failure = fault.message ?? unexpectedError;
      });
    }
    strike();
    if (kind === 'lost-after' || kind === '5xx-after') answer();
    if (kind === 'lost-before' || kind === 'lost-after') return { dropped: true };
    if (kind === 'refused') return errorReply(refused(fault.message ?? 'The request was refused.'));
    if (kind === '404') return errorReply(missing());
    if (kind === '429') return this.#tooMany(1, { 'x-ratelimit-remaining': '0' });
    return proxyPages[kind]?.() ?? page(fault.status ?? 502, 'Server Error');
  }

  #tooMany(waitSeconds: number, headers: Record<string, string>): HttpReply {
    const retryAfter = this.#cloud.world.unknowns.retryAfter && { 'retry-after': String(waitSeconds) };
    return errorReply(new Refusal(429, '429', 'Too Many Requests'), { ...headers, ...retryAfter });
  }

  #trim(): void {
    this.#calls.splice(0, Math.max(0, this.#calls.length - this.#callLimit));
  }
}
