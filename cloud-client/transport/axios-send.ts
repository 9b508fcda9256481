import { Agent as HttpAgent } from 'node:http';
import { Agent as HttpsAgent } from 'node:https';
import { createSecureContext } from 'node:tls';
import axios from 'axios';
import { onAbort } from '../../support/abort.ts';
import { proxyFor } from './proxy.ts';
import type { Environment, HttpReply, Send } from './send.ts';
import { trustedRoots } from './trusted-roots.ts';

export interface CallLimits {
  /** For the whole exchange, so that a reply that trickles in ends too. */
  timeoutMs: number;
  /** After decompression. */
  replyBytes: number;
}

const defaultLimits: CallLimits = { timeoutMs: 60_000, replyBytes: 64 * 1024 * 1024 };

/** A write sent on a connection that the server is just closing has an unknown outcome, so idle ones go early. */
const agentOptions = { keepAlive: true, timeout: 4000 };

export async function createAxiosSend(
  endpoint: string,
  env: Environment,
  limits = defaultLimits,
): Promise<Send> {
  const target = new URL(endpoint);
  const proxy = proxyFor(target, env);
  const ca = target.protocol === 'https:' ? await trustedRoots(env) : undefined;
  const client = axios.create({
    adapter: 'http',
    proxy: proxy ?? false,
    httpAgent: new HttpAgent(agentOptions),
    httpsAgent: new HttpsAgent({
      ...agentOptions,
      ...(ca && { secureContext: createSecureContext({ ca }) }),
    }),
    maxRedirects: 0,
    maxContentLength: limits.replyBytes,
    responseType: 'text',
    transformRequest: [],
    transformResponse: [],
    validateStatus: null,
  });

  return async ({ method, url, headers, body, signal }) => {
    signal?.throwIfAborted();
    const call = new AbortController();
    const timer = setTimeout(() => call.abort(), limits.timeoutMs);
    const unwatch = onAbort(signal, () => call.abort());
    try {
      const reply = await client.request<string>({ method, url, headers, data: body, signal: call.signal });
      return {
        status: reply.status,
        headers: { ...reply.headers } as HttpReply['headers'],
        body: reply.data,
      };
    } catch (error) {
      signal?.throwIfAborted();
      if (call.signal.aborted) throw new Error(`no whole reply within ${limits.timeoutMs / 1000} s`);
      throw plainError(error, proxy ? ` (through the proxy ${proxy.host}:${proxy.port})` : '');
    } finally {
      clearTimeout(timer);
      unwatch();
    }
  };
}

/** An axios error holds the whole request, with its credentials. */
function plainError(error: unknown, route: string): Error {
  const { message, code, cause } = error as NodeJS.ErrnoException;
  const syscall = (cause as NodeJS.ErrnoException | undefined)?.syscall;
  return Object.assign(new Error(`${message || code}${route}`), { code, syscall });
}
