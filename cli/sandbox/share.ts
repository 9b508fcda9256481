/**
 * One server for each state folder. The folder names a loopback port, and whoever listens on it serves the
 * sandbox, so a crash leaves no stale lock. Others connect, are told the address, and stay connected while they
 * use it.
 */
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { link, rm, writeFile } from 'node:fs/promises';
import { type AddressInfo, connect, createServer, type Server, type Socket } from 'node:net';
import * as z from 'zod';
import type { Sandbox } from '../../sandbox/index.ts';
import { errorCode } from '../../support/errors.ts';
import { readText } from '../../support/files.ts';
import { parseJson } from '../../support/json.ts';
import type { SandboxAddress } from './environment.ts';
import type { SandboxFolder } from './folder.ts';

export interface SharedSandbox extends SandboxAddress {
  /** False when another process serves it. */
  served: boolean;
  /** Resolves once no other command uses our server; undefined when none does. */
  othersDone(): Promise<unknown> | undefined;
  close(): Promise<void>;
}

const lockFile = z.object({ version: z.literal(1), port: z.int().min(1).max(65535) });
const greeting = z.object({
  root: z.string(),
  endpoint: z.string().regex(/^http:\/\/127\.0\.0\.1:\d+\//),
  token: z.string(),
  sshPort: z.int(),
});

const greetingMs = 15_000;
const mostAttempts = 20;

async function listen(port: number): Promise<Server | undefined> {
  const server = createServer();
  try {
    await once(server.listen(port, '127.0.0.1'), 'listening');
    return server;
  } catch (error) {
    if (errorCode(error) === 'EADDRINUSE') return undefined;
    throw error;
  }
}

/** A link never replaces a file, so of several first processes exactly one names the port. */
async function namePort(path: string, server: Server): Promise<boolean> {
  const draft = `${path}.${randomUUID()}`;
  try {
    await writeFile(draft, JSON.stringify({ version: 1, port: (server.address() as AddressInfo).port }));
    await link(draft, path);
    return true;
  } catch (error) {
    if (errorCode(error) === 'EEXIST') return false;
    throw error;
  } finally {
    await rm(draft, { force: true });
  }
}

/** Undefined when `start` was not ours to call after all. */
async function serve(
  server: Server,
  root: string,
  start: () => Promise<Sandbox | undefined>,
): Promise<SharedSandbox | undefined> {
  const users = new Set<Socket>();
  let welcome: string | undefined;
  server.on('connection', (socket) => {
    users.add(socket);
    socket.on('error', () => {}).on('close', () => users.delete(socket));
    socket.resume();
    if (welcome) socket.write(welcome);
  });
  const release = (): void => {
    server.close();
    for (const socket of users) socket.destroy();
  };
  const sandbox = await start().catch((error: unknown) => {
    release();
    throw error;
  });
  if (!sandbox) return void release();

  const { endpoint, token, sshPort } = sandbox;
  welcome = JSON.stringify({ root, endpoint, token, sshPort });
  for (const socket of users) socket.write(welcome);
  return {
    endpoint,
    token,
    sshPort,
    served: true,
    othersDone: () =>
      users.size > 0
        ? Promise.all([...users].map((socket) => new Promise((resolve) => socket.once('close', resolve))))
        : undefined,
    close() {
      // Whoever comes now waits ungreeted until the state is saved, and then takes over.
      welcome = undefined;
      return sandbox.close().finally(release);
    },
  };
}

/** `again` when the server left before it spoke. */
async function join(port: number, root: string): Promise<SharedSandbox | 'again' | 'stranger'> {
  const socket = connect({ host: '127.0.0.1', port, timeout: greetingMs });
  const heard = await new Promise<string | undefined>((resolve) => {
    socket.on('error', () => {}).on('close', () => resolve(undefined));
    socket.once('data', (bytes) => resolve(bytes.toString())).once('timeout', () => resolve(''));
  });
  if (heard === undefined) return 'again';
  const address = greeting.safeParse(parseJson(heard)).data;
  if (address?.root === root)
    return {
      ...address,
      served: false,
      othersDone: () => undefined,
      close: async () => void socket.destroy(),
    };
  socket.destroy();
  return 'stranger';
}

/** Calls `start` only when no other process serves this folder. */
export async function shareSandbox(
  { root, lock }: SandboxFolder,
  start: () => Promise<Sandbox>,
): Promise<SharedSandbox> {
  const advice = `If no sandbox is running there, delete ${lock}.`;
  for (let attempt = 0; attempt < mostAttempts; attempt++) {
    const text = await readText(lock);
    const port = text === undefined ? 0 : lockFile.safeParse(parseJson(text)).data?.port;
    if (port === undefined) throw new Error(`the lock of the sandbox in ${root} is damaged. ${advice}`);
    const server = await listen(port);
    const shared = server
      ? await serve(server, root, async () => (port || (await namePort(lock, server)) ? start() : undefined))
      : await join(port, root);
    if (typeof shared === 'object') return shared;
    if (shared === 'stranger') break;
  }
  throw new Error(`another program holds the port of the sandbox in ${root}. ${advice}`);
}
