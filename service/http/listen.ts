import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { getRequestListener } from '@hono/node-server';
import { errorCode } from '../../support/errors.ts';
import { limitConnections } from './connections.ts';

/** How long requests under way may take at a shutdown. */
const graceMs = 5000;
/** How often a shutdown closes the connections that have become idle. */
const sweepMs = 50;
const requestMs = 30_000;

export interface Address {
  host: string;
  port: number;
}

/** `flag` is the one that chose the address, for the error when it is taken. */
export async function listen(
  app: { fetch: Parameters<typeof getRequestListener>[0] },
  { host, port }: Address,
  flag: string,
): Promise<{ url: string; close(): Promise<void> }> {
  const server = createServer(
    { requestTimeout: requestMs, headersTimeout: requestMs },
    getRequestListener(app.fetch),
  );
  limitConnections(server);
  await once(server.listen(port, host.replace(/^\[|\]$/g, '')), 'listening').catch((error: unknown) => {
    throw new Error(
      `cannot listen on ${host}:${port} (${errorCode(error)}); choose another address with ${flag}`,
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
