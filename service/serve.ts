/** The running service: listeners that stay up, and pools that run while this replica leads. */

import { randomUUID } from 'node:crypto';
import type { Logger } from 'pino';
import type { AccessOptions } from '../driver/internal.ts';
import { CheckError, type Runtime } from '../driver/internal.ts';
import { onAbort } from '../support/abort.ts';
import { backOffMs } from '../support/back-off.ts';
import { systemClock } from '../support/clock.ts';
import { messageOf } from '../support/errors.ts';
import { createApp } from './http/app.ts';
import { publishRecord, serviceToken } from './http/discovery.ts';
import { listen } from './http/listen.ts';
import { confineSecrets, defaultSecretsFolder } from './http/secrets.ts';
import { createMetrics } from './metrics.ts';
import {
  type Backend,
  type Cluster,
  openFileBackend,
  PoolError,
  type Pools,
  StoreLockedError,
  startPools,
} from './pools/index.ts';
import type { PoolTemplate } from './template/index.ts';

export interface ServeOptions {
  storePath: string;
  templates: PoolTemplate[];
  listen: { host: string; port: number };
  apiTokenFile?: string;
  /** An absolute path. Templates sent over HTTP may name the files in it. */
  secretsFolder?: string;
  /** Given when the service is to use the cluster's Nodes. With `store`, its state is there too. */
  kubernetes?: { store: boolean; kubeconfig?: string; namespace?: string };
  grpc?: { address: string; tls?: { cert: string; key: string; clientCa: string } };
  access?: Partial<AccessOptions>;
  runtime?: Partial<Runtime>;
  logger: Logger;
  /** Shuts the service down. Work stops where it is, and the next start resumes it. */
  signal: AbortSignal;
}

const retryBackOff = { firstMs: 1000, longestMs: 15_000 };

/** Resolves after a shutdown, and rejects when the service cannot start. */
export async function serve(options: ServeOptions): Promise<void> {
  const { storePath, logger, signal, runtime, access, kubernetes, grpc } = options;
  const clock = runtime?.clock ?? systemClock;
  const pause = (attempt: number, until: AbortSignal): Promise<void> =>
    clock.sleep(backOffMs(attempt, retryBackOff), until).catch(() => {});
  const closers: (() => unknown)[] = [];
  let leading: Pools | undefined;
  let cluster: (Cluster & { close(): void }) | undefined;
  let acquire = (): Promise<Backend> => openFileBackend(storePath);
  const pools = (): Pools | undefined => leading;

  /** Resolves with the templates to try again: a CUBE's needs the cloud, which may be down for now. */
  async function apply(engine: Pools, templates: PoolTemplate[], term: AbortSignal): Promise<PoolTemplate[]> {
    const waiting: PoolTemplate[] = [];
    for (const template of templates) {
      try {
        const { changes, warnings } = await engine.apply(template, { unattended: true, by: 'pool file' });
        logger.info({ pool: template.name, changes }, 'applied the pool file');
        for (const warning of warnings) logger.warn({ pool: template.name }, warning);
      } catch (error) {
        if (term.aborted) break;
        if (error instanceof CheckError || (error instanceof PoolError && error.kind === 'invalid'))
          throw error;
        logger.warn({ pool: template.name, error: messageOf(error) }, 'cannot apply the pool file yet');
        waiting.push(template);
      }
    }
    return waiting;
  }

  async function lead(backend: Backend): Promise<void> {
    const term = new AbortController();
    const ends = [signal, backend.lost];
    const unwatch = ends.map((end) => onAbort(end, () => term.abort()));
    try {
      const engine = await startPools({ backend, storePath, cluster, runtime, access, logger });
      const stopped = new Promise<void>((resolve) => {
        onAbort(term.signal, () => {
          leading = undefined;
          resolve(engine.stop());
        });
        if (ends.some(({ aborted }) => aborted)) resolve(engine.stop());
      });
      try {
        if (ends.some(({ aborted }) => aborted)) return;
        let waiting = await apply(engine, options.templates, term.signal);
        if (term.signal.aborted) return;
        leading = engine;
        logger.info('ready');
        for (let attempt = 0; waiting.length > 0; attempt++) {
          await pause(attempt, term.signal);
          waiting = term.signal.aborted ? [] : await apply(engine, waiting, term.signal);
        }
        await stopped;
      } finally {
        term.abort();
        await stopped;
      }
    } catch (error) {
      if (!backend.lost.aborted) throw error;
    } finally {
      for (const stop of unwatch) stop();
    }
  }

  /** Another writer is waited out here, and an outage by the election. Waiting cures nothing else, such as a 403. */
  async function standBy(): Promise<Backend | undefined> {
    for (let attempt = 0; !signal.aborted; attempt++) {
      try {
        return await acquire();
      } catch (error) {
        if (signal.aborted) break;
        if (!(error instanceof StoreLockedError)) throw error;
        logger.warn({ error: messageOf(error) }, 'cannot take the lead yet');
        await pause(attempt, signal);
      }
    }
    return undefined;
  }

  // Before anything else, so that a second writer is refused without a trace.
  let backend = kubernetes?.store ? undefined : await acquire();
  try {
    const { token, tokenFile, keep } = await serviceToken(
      storePath,
      options.apiTokenFile,
      runtime?.env ?? process.env,
    );
    const instance = randomUUID();
    const metrics = createMetrics(pools, () => clock.now());
    const confine = (template: PoolTemplate): void =>
      confineSecrets(template, options.secretsFolder ?? defaultSecretsFolder(storePath), [
        ...options.templates,
        ...(leading?.list() ?? []).map((pool) => pool.template),
      ]);
    const { url, close } = await listen(
      createApp({ pools, confine, token, instance, metrics, logger }),
      options.listen,
    );
    closers.push(close);
    await keep();
    try {
      closers.push(await publishRecord(storePath, { url, instance, tokenFile }));
    } catch (error) {
      // A pod may have no disk to write to, and then needs none.
      if (!kubernetes?.store) throw error;
      logger.warn({ error: messageOf(error) }, 'cannot record the address; pool commands need --service');
    }
    logger.info({ url, tokenFile }, 'listening');
    if (grpc) {
      const { serveAutoscaler } = await import('./autoscaler/index.ts');
      const autoscaler = await serveAutoscaler({ ...grpc, pools, logger });
      closers.push(() => autoscaler.close());
      logger.info({ port: autoscaler.port }, 'listening for the autoscaler');
    }
    if (kubernetes) {
      const { connectKubernetes } = await import('./kubernetes/index.ts');
      const connection = await connectKubernetes({ ...kubernetes, env: runtime?.env, logger });
      cluster = await connection.watchCluster();
      closers.push(() => cluster?.close());
      if (kubernetes.store) acquire = () => connection.lead(signal);
    }
    for (backend ??= await standBy(); backend; backend = await standBy()) {
      await lead(backend);
      if (signal.aborted) break;
      logger.warn({ reason: messageOf(backend.lost.reason) }, 'lost the lead; standing by');
      const lost = backend;
      backend = undefined;
      await lost
        .close()
        .catch((error) => logger.warn({ error: messageOf(error) }, 'cannot release the store'));
    }
  } finally {
    await Promise.allSettled(closers.map(async (close) => close()));
    await backend?.close();
  }
  logger.info('stopped');
}
