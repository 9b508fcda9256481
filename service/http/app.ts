/** The HTTP API around its routes: probes, the token, limits, errors, metrics and the OpenAPI document. */
import { createHash, timingSafeEqual } from 'node:crypto';
import { OpenAPIHono } from '@hono/zod-openapi';
import { type Context, Hono } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import { HTTPException } from 'hono/http-exception';
import type { ContentfulStatusCode } from 'hono/utils/http-status';
import type { Logger } from 'pino';
import * as z from 'zod';
import { CheckError, version } from '../../driver/internal.ts';
import { messageOf } from '../../support/errors.ts';
import type { CloudState } from '../cloud-health.ts';
import type { Metrics } from '../metrics.ts';
import { PoolError, type Pools } from '../pools/types.ts';
import { type PoolTemplate, poolTemplateSchema, TemplateError } from '../template/index.ts';
import { addPoolRoutes } from './routes.ts';

export interface AppOptions {
  /** Undefined while this replica is not the leader. */
  pools: () => Pools | undefined;
  /** Whether the leader has applied its pool files, or has stopped waiting for that. */
  isReady(): boolean;
  cloudState(): CloudState;
  /** Throws when a template names a file or variable that callers may not have the service read. */
  confine(template: PoolTemplate): void;
  /** Asked at each request, since it may be rotated. */
  token(): string;
  /** A random id, by which a command checks that the recorded address still belongs to this process. */
  instance: string;
  metrics: Metrics;
  logger: Logger;
}

/** Twice a template's limit, for JSON's escapes. */
const mostBodyBytes: number = 512 * 1024;

const statuses = { 'unknown-pool': 404, 'unknown-node': 404, invalid: 400, conflict: 409 } as const;

function refuse(c: Context, status: ContentfulStatusCode, kind: string, message: string): Response {
  return c.json({ error: { kind, message } }, status);
}

/** Digests are of one length, so that the comparison gives away neither the token nor its length. */
const digest = (token: string): Buffer => createHash('sha256').update(token).digest();

function openApiDocument(app: OpenAPIHono): object {
  const document = app.getOpenAPI31Document({
    openapi: '3.1.0',
    info: { title: 'ionos-machine', version },
    security: [{ token: [] }],
  });
  const template = z.toJSONSchema(poolTemplateSchema, { io: 'input' });
  const schemas = { ...document.components?.schemas, PoolTemplate: template };
  return {
    ...document,
    components: { schemas, securitySchemes: { token: { type: 'http', scheme: 'bearer' } } },
  };
}

async function scrape(c: Context, { registry }: Metrics): Promise<Response> {
  return c.text(await registry.metrics(), 200, { 'Content-Type': registry.contentType });
}

/** For a listener of its own, so that Prometheus need not hold the token that can delete pools. */
export function createMetricsApp(metrics: Metrics): Hono {
  return new Hono().get('/metrics', (c) => scrape(c, metrics));
}

export function createApp(options: AppOptions): OpenAPIHono {
  const { pools, isReady, cloudState, confine, token, instance, metrics, logger } = options;
  const app = new OpenAPIHono({
    defaultHook(result) {
      if (result.success) return;
      const issues = result.error.issues.map(
        ({ path, message }) => `${path.join('.') || result.target}: ${message}`,
      );
      throw new PoolError('invalid', issues.join('; ').slice(0, 1000));
    },
  });
  function leader(): Pools {
    const current = pools();
    if (!current)
      throw new HTTPException(503, { message: 'this service is starting, stopping or standing by' });
    return current;
  }

  app.get('/healthz', (c) => c.json({ status: 'ok', instance }));
  // Trouble with the cloud is told, but does not make the leader unready: no other replica would do better, and a
  // Service without endpoints would cut the operator off from the status that explains it.
  app.get('/readyz', (c) => {
    leader();
    if (!isReady()) throw new HTTPException(503, { message: 'this service is applying its pool files' });
    return c.json({ status: 'ready', cloud: cloudState() });
  });

  app.use(async (c, next) => {
    const started = performance.now();
    await next();
    const { method, path } = c.req;
    const { status } = c.res;
    const ms = performance.now() - started;
    // The pattern and not the path, so that callers cannot add series at will.
    metrics.observeRequest({ method, route: c.req.matchedRoutes.at(-1)?.path ?? '', status }, ms / 1000);
    logger[method === 'GET' && status < 400 ? 'debug' : 'info'](
      { method, path, status, ms: Math.round(ms) },
      'request',
    );
  });
  app.use(async (c, next) => {
    const [, given = ''] = /^Bearer +(\S+)$/i.exec(c.req.header('authorization') ?? '') ?? [];
    if (timingSafeEqual(digest(given), digest(token()))) return next();
    c.header('WWW-Authenticate', 'Bearer');
    return refuse(c, 401, 'unauthorized', "send the service's API token as Authorization: Bearer TOKEN");
  });
  app.use(
    bodyLimit({
      maxSize: mostBodyBytes,
      onError(c) {
        // The rest of the body is never read, so the connection cannot carry another request.
        c.header('Connection', 'close');
        return refuse(
          c,
          413,
          'too-large',
          `the body is larger than the limit of ${mostBodyBytes / 1024} KiB`,
        );
      },
    }),
  );
  app.on(['PUT', 'POST'], '/v1/*', async (c, next) => {
    if (/^application\/json\b/i.test(c.req.header('content-type') ?? '')) return next();
    return refuse(c, 415, 'invalid', 'send the body with Content-Type: application/json');
  });

  app.get('/metrics', (c) => scrape(c, metrics));
  app.get('/openapi.json', (c) => c.json(openApiDocument(app)));
  addPoolRoutes(app, leader, confine);

  app.notFound((c) => refuse(c, 404, 'unknown-route', 'there is no such route; /openapi.json lists them'));
  app.onError((error, c) => {
    if (error instanceof PoolError) return refuse(c, statuses[error.kind], error.kind, error.message);
    if (error instanceof TemplateError || error instanceof CheckError)
      return refuse(c, 400, 'invalid', error.message);
    if (error instanceof HTTPException) {
      return refuse(c, error.status, error.status === 503 ? 'not-leader' : 'invalid', error.message);
    }
    logger.error({ error: messageOf(error) }, 'a request failed');
    return refuse(c, 500, 'failed', messageOf(error));
  });
  return app;
}
