import * as z from 'zod';
import type { CloudErrorFields, CloudErrorKind } from '../errors.ts';
import { badEnvironmentCode, type HttpReply, header, type Method } from './send.ts';

export type Failure = Omit<CloudErrorFields, 'method' | 'path'>;

const apiError = z.object({
  httpStatus: z.coerce.number(),
  messages: z.array(z.object({ message: z.string().nullish() })),
});

/** Only the API's own replies say anything about rights or absence. A proxy or a firewall sends these statuses too. */
const apiRefusals: Record<number, CloudErrorKind> = { 401: 'unauthorized', 403: 'forbidden', 404: 'absent' };

const neverConnected = new Set(['ECONNREFUSED', 'ENOTFOUND', 'EAI_AGAIN']);
const untrustedCertificate = /^(ERR_TLS_)?CERT_|SELF_SIGNED_CERT|^UNABLE_TO_(GET_ISSUER|VERIFY_LEAF)/;

/** The kind for a call that got no answer to rely on. */
export const inDoubt = (method: Method): CloudErrorKind =>
  method === 'GET' ? 'unavailable' : 'unknown-outcome';

export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** What a rejection of `send` means. */
export function sendFailure(method: Method, error: unknown): Failure {
  const { message, code = '', syscall } = Object(error) as Partial<NodeJS.ErrnoException>;
  const detail = message || code || 'no reply';
  if (code === badEnvironmentCode) return { kind: 'unavailable', detail, permanent: true };
  if (untrustedCertificate.test(code)) {
    const advice = 'to trust a private authority, set SSL_CERT_FILE or SSL_CERT_DIR';
    return { kind: 'unavailable', detail: `${detail}; ${advice}`, permanent: true };
  }
  const neverLeft = neverConnected.has(code) || syscall === 'connect';
  return { kind: neverLeft ? 'unavailable' : inDoubt(method), detail };
}

/** What a reply outside 2xx means. A foreign body is never quoted: proxies print the request in theirs. */
export function replyFailure(method: Method, reply: HttpReply, now: number): Failure {
  const { status } = reply;
  const body = apiError.safeParse(parseJson(reply.body)).data;
  const fromApi = body?.httpStatus === status;
  const said = fromApi
    ? { status, apiMessage: body.messages.map(({ message }) => message).join('; ') }
    : { status, detail: 'the reply is not from the IONOS API; check the endpoint and any proxy' };

  if (status === 407) {
    return { status, kind: 'unavailable', detail: 'the proxy wants other credentials', permanent: true };
  }
  if (status === 413) return { ...said, kind: 'refused', detail: 'the request is too large' };
  if (status === 429) {
    return { ...said, kind: 'throttled', detail: 'rate limit reached', retryAfterMs: retryAfter(reply, now) };
  }
  if (status < 400) {
    const detail = 'redirects are not followed; check the endpoint';
    return { status, kind: inDoubt(method), detail, permanent: true };
  }
  if (status >= 500) return { ...said, kind: inDoubt(method), detail: undefined };
  if (!fromApi || status === 408) return { ...said, kind: inDoubt(method) };
  return { ...said, kind: apiRefusals[status] ?? 'refused' };
}

function retryAfter(reply: HttpReply, now: number): number | undefined {
  const value = header(reply, 'retry-after')?.trim() ?? '';
  if (/^\d+(\.\d+)?$/.test(value)) return Number(value) * 1000;
  // A date is measured against the server's clock where it tells it, as ours may be off.
  const wait = Date.parse(value) - (Date.parse(header(reply, 'date') ?? '') || now);
  return Number.isNaN(wait) ? undefined : Math.max(0, wait);
}
