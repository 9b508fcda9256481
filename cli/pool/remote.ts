/** The pools of a running service. */
import axios from 'axios';
import * as z from 'zod';
import { givenToken, readRecord, tokenVariable } from '../../service/http/discovery.ts';
import { changesSchema, eventSchema, failureSchema, poolSchema } from '../../service/http/schemas.ts';
import { PoolError } from '../../service/pools/types.ts';
import { errorCode } from '../../support/errors.ts';
import { CliError, exitCodes } from '../exit.ts';
import type { Session } from '../session.ts';
import type { PoolControl } from './control.ts';

export interface ServiceFlags {
  service?: string;
  apiTokenFile?: string;
}

/** An apply and a dry run wait for the cloud. */
const requestMs = 5 * 60_000;
const probeMs = 5000;
const poolErrorKind = z.enum(['unknown-pool', 'unknown-node', 'invalid', 'conflict']);

// The token goes to the address that was given and nowhere else: through no proxy, after no redirect.
const http = axios.create({ proxy: false, maxRedirects: 0, validateStatus: null });

function remoteControl(url: string, token: string, signal?: AbortSignal): PoolControl {
  async function call<Reply>(
    schema: z.ZodType<Reply>,
    method: string,
    path: string,
    data?: object,
    params?: object,
  ): Promise<Reply> {
    const headers = { Authorization: `Bearer ${token}` };
    const reply = await http
      .request({ url: `${url}/v1/pools${path}`, method, data, params, headers, signal, timeout: requestMs })
      .catch((error: unknown) => {
        signal?.throwIfAborted();
        throw new CliError(
          `no answer from the service at ${url} (${errorCode(error)}); the command is safe to repeat`,
        );
      });
    const answer = reply.status === 200 ? schema.safeParse(reply.data).data : undefined;
    if (answer) return answer;
    const failure = failureSchema.safeParse(reply.data).data?.error;
    if (!failure)
      throw new CliError(
        `${url} does not answer as an ionos-machine service of this release (HTTP ${reply.status})`,
      );
    const kind = poolErrorKind.safeParse(failure.kind).data;
    if (kind) throw new PoolError(kind, failure.message);
    const hint = `the token is wrong; set ${tokenVariable} or --api-token-file`;
    throw new CliError(`${url}: ${reply.status === 401 ? hint : failure.message}`);
  }
  function pathOf(name: string): string {
    // Even escaped, a name such as ".." would address another route.
    if (!/^[\w-]+$/.test(name))
      throw new PoolError('unknown-pool', `there is no pool ${JSON.stringify(name)}`);
    return `/${name}`;
  }
  return {
    continuesInBackground: true,
    list: () => call(z.array(poolSchema), 'GET', ''),
    get: (name) =>
      call(poolSchema, 'GET', pathOf(name)).catch((error: unknown) => {
        if (error instanceof PoolError && error.kind === 'unknown-pool') return undefined;
        throw error;
      }),
    request: async (name, request, { dryRun = false, by, cluster } = {}) =>
      call(changesSchema, 'POST', `${pathOf(name)}/requests`, request, { dryRun, by, cluster }),
    events: async (name) => call(z.array(eventSchema), 'GET', `${pathOf(name)}/events`),
    drive: async () => {},
    close: async () => {},
  };
}

function readUrl(typed: string): string {
  const url = URL.canParse(typed) ? new URL(typed) : undefined;
  if (url && /^https?:$/.test(url.protocol) && !(url.username || url.password || url.search || url.hash)) {
    return url.href.replace(/\/+$/, '');
  }
  throw new CliError('--service must be a URL such as http://127.0.0.1:8080', exitCodes.usage);
}

/** The service that was named, or the one that runs this store. */
export async function findService(
  session: Session,
  flags: ServiceFlags,
  signal?: AbortSignal,
  storePath: string = session.storePath,
): Promise<PoolControl | undefined> {
  let url: string;
  let tokenFile = flags.apiTokenFile && session.path(flags.apiTokenFile);
  const record = await readRecord(storePath);
  if (flags.service !== undefined) url = readUrl(flags.service);
  else if (record) url = record.url;
  else return undefined;
  if (url === record?.url) {
    // A killed service leaves its record behind, and whatever has its port by now must not get the token.
    const health = await http.get(`${url}/healthz`, { timeout: probeMs, signal }).catch(() => undefined);
    if (health?.data?.instance === record.instance) tokenFile ??= record.tokenFile;
    else if (flags.service === undefined) return undefined;
  }
  const token = await givenToken(tokenFile, session.env);
  if (!token)
    throw new CliError(
      `the service at ${url} needs its token: set ${tokenVariable} or --api-token-file`,
      exitCodes.usage,
    );
  return remoteControl(url, token, signal);
}
