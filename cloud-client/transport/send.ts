export type Method = 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';

export interface HttpRequest {
  method: Method;
  url: string;
  /** Names are in lower case. */
  headers: Record<string, string>;
  body?: string;
  signal?: AbortSignal;
}

export interface HttpReply {
  status: number;
  /** Names may be in any case. */
  headers: Record<string, string | string[] | number | undefined>;
  body: string;
}

/**
 * One HTTP exchange, with no retry and no redirect. It resolves for every status, and rejects when the
 * signal aborts or no whole reply came. Node's `code` on the error tells whether the request can have left.
 */
export type Send = (request: HttpRequest) => Promise<HttpReply>;

export type Environment = Record<string, string | undefined>;

/** The `code` of a failure to make sense of the proxy or certificate variables. */
export const badEnvironmentCode = 'ERR_BAD_ENVIRONMENT';

export function badEnvironment(message: string): Error {
  return Object.assign(new Error(message), { code: badEnvironmentCode });
}

export function header(reply: HttpReply, lowerCaseName: string): string | undefined {
  for (const name in reply.headers) {
    if (name.length === lowerCaseName.length && name.toLowerCase() === lowerCaseName) {
      return reply.headers[name]?.toString();
    }
  }
  return undefined;
}
