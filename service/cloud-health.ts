/** How the service's calls to the cloud are going, for its log, its metrics and `/readyz`. */
import type { Logger } from 'pino';
import type { CallReport, Cloud } from '../cloud-client/index.ts';
import { createRuntime, credentialExpiry, type Runtime } from '../driver/internal.ts';

/** Judged by the latest call. `unknown` lasts until the first one ends. */
export type CloudState = 'unknown' | 'ok' | 'credential-refused' | 'unreachable';

export interface CloudHealth {
  /** For the pools to run with, so that their calls are seen. */
  runtime: Partial<Runtime>;
  state(): CloudState;
  /** Stays true through an outage, until the API accepts a call again. */
  isRefused(): boolean;
  /** Calls since the start. */
  counts: Record<CallReport['outcome'], number>;
  /** In ms. Undefined before the first call, and for a password or a token that does not say. */
  expiry(): number | undefined;
}

export function watchCloud(
  storePath: string,
  given: Partial<Runtime> | undefined,
  logger: Logger,
): CloudHealth {
  const counts: CloudHealth['counts'] = {
    ok: 0,
    unauthorized: 0,
    forbidden: 0,
    absent: 0,
    throttled: 0,
    refused: 0,
    'server-error': 0,
    'no-reply': 0,
  };
  let state: CloudState = 'unknown';
  let isRefused = false;
  let client: Cloud | undefined;

  function onCall(report: CallReport): void {
    const { outcome } = report;
    counts[outcome]++;
    if (outcome === 'server-error' || outcome === 'no-reply') state = 'unreachable';
    else if (outcome === 'unauthorized') {
      if (!isRefused) logger.error('IONOS refuses the credential; no node can be made, checked or deleted');
      isRefused = true;
      state = 'credential-refused';
    } else if (outcome !== 'throttled') {
      if (isRefused) logger.info('IONOS accepts the credential again');
      isRefused = false;
      state = 'ok';
    }
    given?.onCall?.(report);
  }

  const { connect } = createRuntime(storePath, { logger, ...given, onCall });
  return {
    runtime: {
      ...given,
      connect(access) {
        client = connect(access);
        return client;
      },
    },
    state: () => state,
    isRefused: () => isRefused,
    counts,
    expiry: () => client && credentialExpiry(client),
  };
}
