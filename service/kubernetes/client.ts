/** The `Api` over HTTPS. */
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import axios from 'axios';
import * as z from 'zod';
import { userAgent } from '../../driver/internal.ts';
import { onAbort, unlessAborted } from '../../support/abort.ts';
import { messageOf } from '../../support/errors.ts';
import { parseJson } from '../../support/json.ts';
import type { ClusterAccess } from './access.ts';
import { type Api, ApiError, type Call } from './api.ts';
import type { Credential } from './credentials.ts';
import { createRoute, type Route } from './route.ts';

const callMs = 15_000;
/** A watch that the server has not ended this long after it was due to is on a dead connection. */
const watchOverdueMs = 5000;

const refusalSchema = z.object({
  message: z.string(),
  details: z
    .object({
      causes: z.array(z.object({ reason: z.string().optional(), message: z.string().optional() })).optional(),
    })
    .optional(),
});

/** Ends the call on its signal or after `ms`, and keeps axios's errors, which hold the token, from escaping. */
function limitCall(
  call: Call,
  ms: number,
): { signal: AbortSignal; explain(error: unknown): unknown; end(): void } {
  call.signal?.throwIfAborted();
  const controller = new AbortController();
  const timer = setTimeout(() => controller.abort(), ms);
  const unwatch = onAbort(call.signal, () => controller.abort());
  return {
    signal: controller.signal,
    explain(error) {
      if (call.signal?.aborted) return call.signal.reason;
      if (error instanceof ApiError) return error;
      return new ApiError(
        call,
        0,
        controller.signal.aborted ? `no reply in ${ms / 1000} s` : messageOf(error),
      );
    },
    end() {
      clearTimeout(timer);
      unwatch();
    },
  };
}

export function createApi(access: ClusterAccess): Api {
  const { server, credentials } = access;
  const client = axios.create({
    adapter: 'http',
    baseURL: server,
    maxRedirects: 0,
    responseType: 'stream',
    transformRequest: [],
    validateStatus: null,
  });
  let latest: { cert?: string; route: Promise<Route> } | undefined;

  /** A client certificate is shown when a connection opens, so a new one needs new connections. */
  function routeFor(credential: Credential): Promise<Route> {
    if (!latest || latest.cert !== credential.cert)
      latest = { cert: credential.cert, route: createRoute(access, credential) };
    return latest.route;
  }

  async function open(call: Call, signal: AbortSignal, isRepeat = false): Promise<Readable> {
    const credential = await unlessAborted(credentials.get(), signal);
    const { status, statusText, data } = await client.request<Readable>({
      ...(await routeFor(credential)),
      method: call.method,
      url: call.path,
      params: call.query,
      data: call.body === undefined ? undefined : JSON.stringify(call.body),
      headers: {
        Accept: 'application/json',
        'Content-Type': call.contentType ?? 'application/json',
        'User-Agent': userAgent,
        ...(credential.token && { Authorization: `Bearer ${credential.token}` }),
      },
      signal,
    });
    if (status < 300) return data;
    const refusal = refusalSchema.safeParse(parseJson(await text(data))).data;
    if (status === 401 && credentials.discard && !isRepeat) {
      // The server has not acted on the call, so even a write can be sent again.
      credentials.discard(credential);
      return open(call, signal, true);
    }
    // Only the cause names the budget that refused an eviction.
    const budget = refusal?.details?.causes?.find(({ reason }) => reason === 'DisruptionBudget');
    throw new ApiError(call, status, budget?.message ?? refusal?.message ?? statusText);
  }

  function decode(json: string): unknown {
    const value = parseJson(json);
    if (value === undefined) throw new Error('the reply is not JSON');
    return value;
  }

  return {
    async send(call) {
      const { signal, explain, end } = limitCall(call, callMs);
      try {
        return decode(await text(await open(call, signal)));
      } catch (error) {
        throw explain(error);
      } finally {
        end();
      }
    },

    async *watch(call, seconds) {
      const { signal, explain, end } = limitCall(call, seconds * 1000 + watchOverdueMs);
      const query = { ...call.query, watch: 'true', timeoutSeconds: String(seconds) };
      let input: Readable | undefined;
      try {
        input = await open({ ...call, query }, signal);
        for await (const line of createInterface({ input })) yield decode(line);
      } catch (error) {
        throw explain(error);
      } finally {
        input?.on('error', () => {}).destroy();
        end();
      }
    },
  };
}
