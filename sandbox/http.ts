import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server } from 'node:http';
import { errorReply, type HttpCall, type Outcome } from './api/front-door.ts';
import { Refusal } from './model/refusal.ts';

const maxBodyBytes = 4 * 1024 * 1024;

/** Undefined as soon as the body is too large; the rest is read and thrown away. */
function readBody(request: IncomingMessage): Promise<string | undefined> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let size = 0;
    request.on('data', (chunk: Buffer) => {
      size += chunk.length;
      if (size > maxBodyBytes) resolve(undefined);
      else chunks.push(chunk);
    });
    request.on('end', () => resolve(Buffer.concat(chunks).toString()));
    request.on('error', reject);
  });
}

export async function listenOnLoopback(
  port: number,
  handle: (call: HttpCall) => Promise<Outcome>,
): Promise<Server> {
  async function outcomeOf(request: IncomingMessage): Promise<Outcome> {
    const body = await readBody(request);
    if (body === undefined)
      return errorReply(new Refusal(413, '413', `The body exceeds ${maxBodyBytes} bytes`));
    const { method = 'GET', url = '/', headers } = request;
    return handle({ method, url, headers, body: body || undefined });
  }

  // Idle connections outlast any polling interval: the only dropped ones are those that a test asks for.
  const server = createServer({ keepAliveTimeout: 600_000 }, async (request, response) => {
    const outcome = await outcomeOf(request).catch((error: Error) =>
      errorReply(new Refusal(500, '500', `The sandbox failed: ${error.message}`)),
    );
    if (outcome.dropped) request.socket.destroy();
    else response.writeHead(outcome.status, outcome.headers).end(outcome.body);
  });
  try {
    await once(server.listen(port, '127.0.0.1'), 'listening');
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EADDRINUSE') throw error;
    throw new Error(
      `The sandbox cannot listen on 127.0.0.1:${port}: the port is taken. Is it already running?`,
    );
  }
  return server;
}
