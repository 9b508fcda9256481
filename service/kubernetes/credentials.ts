/** How a call signs in, and the credential plugins that a kubeconfig names under `exec`. */
import { execFile } from 'node:child_process';
import { resolve } from 'node:path';
import * as z from 'zod';
import type { Clock } from '../../support/clock.ts';
import { errorCode } from '../../support/errors.ts';
import { parseJson } from '../../support/json.ts';
import { quote } from '../../support/text.ts';
import type { ExecConfig } from './kubeconfig.ts';

const pluginMs = 60_000;
/** A credential is renewed in the background this long before it expires, so that the Lease never waits for a plugin. */
const renewEarlyMs = 60_000;
/** A plugin may answer from its own cache, so asking again at once would gain nothing. */
const renewEveryMs = 10_000;
const longestComplaint = 300;

export interface Credential {
  token?: string;
  /** A client certificate and its key, as PEM. */
  cert?: string;
  key?: string;
}

export interface CredentialSource {
  /** Asked for every call, since tokens are replaced while the service runs. */
  get(): Promise<Credential>;
  /** Told of a credential that the server answered with 401. The next `get` then finds a new one. */
  discard?(credential: Credential): void;
}

export interface Plugin {
  config: ExecConfig;
  /** Where a relative command is. */
  folder: string;
  /** What `provideClusterInfo` passes on. */
  cluster: object;
  env: NodeJS.ProcessEnv;
}

type Issued = Credential & { expiresAt: number };

const outputSchema = z.object({
  status: z.object({
    token: z.string().trim().nullish(),
    clientCertificateData: z.string().nullish(),
    clientKeyData: z.string().nullish(),
    expirationTimestamp: z.iso.datetime({ offset: true }).nullish(),
  }),
});

/** No error quotes the plugin's output or its arguments, which may hold secrets. */
async function run({ config, folder, cluster, env }: Plugin): Promise<Issued> {
  const { apiVersion, command, installHint } = config;
  const failure = (what: string): Error => new Error(`the credential plugin ${quote(command)} ${what}`);
  const spec = { interactive: false, ...(config.provideClusterInfo && { cluster }) };
  const variables = {
    ...env,
    ...Object.fromEntries(config.env?.map(({ name, value }) => [name, value]) ?? []),
    KUBERNETES_EXEC_INFO: JSON.stringify({ apiVersion, kind: 'ExecCredential', spec }),
  };
  const output = await new Promise<string>((succeed, fail) => {
    const program = command.includes('/') ? resolve(folder, command) : command;
    const options = { env: variables, timeout: pluginMs, killSignal: 'SIGKILL' } as const;
    execFile(program, config.args ?? [], options, (error, stdout, stderr) => {
      if (!error) succeed(stdout);
      else if (errorCode(error) === 'ENOENT') fail(failure(`is not installed. ${installHint ?? ''}`.trim()));
      else if (error.killed) fail(failure(`gave no answer in ${pluginMs / 1000} s`));
      else
        fail(
          failure(`failed (${error.code ?? error.signal}) ${stderr.trim().slice(-longestComplaint)}`.trim()),
        );
    }).stdin?.end();
  });
  const status = outputSchema.safeParse(parseJson(output)).data?.status;
  if (!status?.token && !(status?.clientCertificateData && status.clientKeyData))
    throw failure('did not print an ExecCredential with a token, or with a certificate and key');
  return {
    token: status.token || undefined,
    cert: status.clientCertificateData || undefined,
    key: status.clientKeyData || undefined,
    expiresAt: status.expirationTimestamp ? Date.parse(status.expirationTimestamp) : Number.POSITIVE_INFINITY,
  };
}

/** Runs the plugin when there is no valid credential, once for all who wait. `clock` tells the date. */
export function pluginCredentials(plugin: Plugin, clock: Pick<Clock, 'now'>): CredentialSource {
  let current: Issued | undefined;
  let running: Promise<Issued> | undefined;
  let ranAt = 0;

  function renew(): Promise<Issued> {
    running ??= run(plugin)
      .then((issued) => {
        current = issued;
        return issued;
      })
      .finally(() => {
        running = undefined;
        ranAt = clock.now();
      });
    return running;
  }

  return {
    async get() {
      const now = clock.now();
      if (!current || now >= current.expiresAt) return renew();
      // If this fails, so will the run after the expiry, and that one is reported.
      if (now >= current.expiresAt - renewEarlyMs && now - ranAt >= renewEveryMs) renew().catch(() => {});
      return current;
    },
    discard(credential) {
      if (credential === current) current = undefined;
    },
  };
}
