import type { RequestId } from './ids.ts';

/** Chosen by what the caller does next. */
export type CloudErrorKind =
  /** The API itself answered 401 to every credential. */
  | 'unauthorized'
  /** The API's own 403. It never means that the resource is gone. */
  | 'forbidden'
  /** The API's own 404, and a list that lacks the resource or the one that it was in. */
  | 'absent'
  /** It did not happen, and asking again will not help. */
  | 'refused'
  /** It did not happen; ask again after `retryAfterMs`. */
  | 'throttled'
  /** A read that kept failing, or a write that surely had no effect. A 404 that no list confirms is one of these. */
  | 'unavailable'
  /** A write that may have happened: look before sending it again. */
  | 'unknown-outcome'
  /** The request was accepted and then ended as FAILED. */
  | 'request-failed'
  /** The request's status stayed 404, so its end is not known. */
  | 'request-vanished';

export interface CloudErrorFields {
  kind: CloudErrorKind;
  method: string;
  path: string;
  status?: number;
  requestId?: RequestId;
  /** IONOS's own words, with secrets taken out. */
  apiMessage?: string;
  /** What the client saw, where IONOS said nothing. */
  detail?: string;
  retryAfterMs?: number;
  /** The fault is in the local set-up, such as an untrusted certificate, so waiting will not mend it. */
  permanent?: boolean;
}

/** Holds only plain, scrubbed fields and never a `cause`, so that it is safe to log whole. */
export class CloudError extends Error {
  override readonly name = 'CloudError';
  readonly kind: CloudErrorKind;
  readonly method: string;
  readonly path: string;
  readonly status?: number;
  readonly requestId?: RequestId;
  readonly apiMessage: string;
  readonly detail?: string;
  readonly retryAfterMs?: number;
  readonly permanent: boolean;

  constructor(fields: CloudErrorFields) {
    super(describe(fields));
    this.kind = fields.kind;
    this.method = fields.method;
    this.path = fields.path;
    this.status = fields.status;
    this.requestId = fields.requestId;
    this.apiMessage = fields.apiMessage ?? '';
    this.detail = fields.detail;
    this.retryAfterMs = fields.retryAfterMs;
    this.permanent = fields.permanent ?? false;
  }
}

export function hasKind(error: unknown, ...kinds: CloudErrorKind[]): error is CloudError {
  return error instanceof CloudError && kinds.includes(error.kind);
}

const summaries: Record<CloudErrorKind, string> = {
  unauthorized: 'the credentials were not accepted',
  forbidden: 'access was denied',
  absent: 'not found',
  refused: 'refused',
  throttled: 'held back',
  unavailable: 'the API is unavailable',
  'unknown-outcome': 'it is not known whether this took effect',
  'request-failed': 'the request failed',
  'request-vanished': 'IONOS does not know the request',
};

function describe({ kind, method, path, status, requestId, apiMessage, detail }: CloudErrorFields): string {
  const references = [status && `HTTP ${status}`, requestId && `request ${requestId}`].filter(Boolean);
  const text = [`${method} ${path}`, summaries[kind], detail, apiMessage].filter(Boolean).join(': ');
  return references.length > 0 ? `${text} (${references.join(', ')})` : text;
}
