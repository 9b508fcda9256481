import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { getRequestListener } from '@hono/node-server';
import type { OpenAPIHono } from '@hono/zod-openapi';
import { errorCode } from '../../support/errors.ts';

const graceMs = 5000;
const sweepMs = 50;
const requestMs = 30_000;

export async function listen(
  app: OpenAPIHono,
  { host, port }: { host: string; port: number },
): Promise<{ url: string; close(): Promise<void> }> {
  const server = createServer(
    { requestTimeout: requestMs, headersTimeout: requestMs },
    getRequestListener(app.fetch),
  );
  await once(server.listen(port, host.replace(/^\[|\]$/g, '')), 'listening').catch((error: unknown) => {
    throw new Error(
      `cannot listen on ${host}:${port} (${errorCode(error)}); choose another address with --listen`,
    );
  });
  const bound = server.address() as AddressInfo;
  const reachable = { '0.0.0.0': '127.0.0.1', '::': '::1' }[bound.address] ?? bound.address;
  return {
    url: `http://${bound.family === 'IPv6' ? `[${reachable}]` : reachable}:${bound.port}`,
    /** Requests under way get their answer first. */
    async close() {
      const sweep = setInterval(() => server.closeIdleConnections(), sweepMs);
      const deadline = setTimeout(() => server.closeAllConnections(), graceMs);
      await once(server.close(), 'close');
      clearInterval(sweep);
      clearTimeout(deadline);
    },
  };
}
