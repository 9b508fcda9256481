/**
 * One server for each state folder. Whoever holds the folder's lock serves the sandbox. Other processes connect to
 * the lock's socket, are told the sandbox's address, and stay connected while they use it.
 */
import type { Socket } from 'node:net';
import * as z from 'zod';
import type { Sandbox } from '../../sandbox/index.ts';
import { parseJson } from '../../support/json.ts';
import { connectToHolder, tryLock } from '../../support/lock.ts';
import type { SandboxAddress } from './environment.ts';
import type { SandboxFolder } from './folder.ts';

export interface SharedSandbox extends SandboxAddress {
  /** False when another process serves it. */
  served: boolean;
  /** Resolves once no other command uses our server; undefined when none does. */
  othersDone(): Promise<unknown> | undefined;
  close(): Promise<void>;
}

const greeting = z.object({
  endpoint: z.string().regex(/^http:\/\/127\.0\.0\.1:\d+\//),
  token: z.string(),
  sshPort: z.int(),
});

const greetingMs = 15_000;
const mostAttempts = 20;

/** Undefined when another process has the lock. */
async function serve(lockPath: string, start: () => Promise<Sandbox>): Promise<SharedSandbox | undefined> {
  const users = new Set<Socket>();
  let welcome: string | undefined;
  const lock = await tryLock(lockPath, (socket) => {
    users.add(socket);
    socket.on('error', () => {}).on('close', () => users.delete(socket));
    socket.resume();
    if (welcome) socket.write(welcome);
  });
  if (!('release' in lock)) return undefined;
  const release = async (): Promise<void> => {
    await lock.release();
    for (const socket of users) socket.destroy();
  };
  const sandbox = await start().catch(async (error: unknown) => {
    await release();
    throw error;
  });

  const { endpoint, token, sshPort } = sandbox;
  welcome = JSON.stringify({ endpoint, token, sshPort });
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
      // A command that connects now gets no answer until the state is saved, and then takes over.
      welcome = undefined;
      return sandbox.close().finally(release);
    },
  };
}

/** Undefined when nobody serves the folder, or its server left before it spoke. */
async function join(lockPath: string): Promise<SharedSandbox | 'not a sandbox' | undefined> {
  const socket = await connectToHolder(lockPath);
  if (!socket || socket.destroyed) return undefined;
  const heard = await new Promise<string | undefined>((resolve) => {
    socket.once('data', (bytes) => resolve(bytes.toString())).once('close', () => resolve(undefined));
    socket.setTimeout(greetingMs, () => resolve(''));
  });
  if (heard === undefined) return undefined;
  const address = greeting.safeParse(parseJson(heard)).data;
  const close = async (): Promise<void> => void socket.destroy();
  if (address) return { ...address, served: false, othersDone: () => undefined, close };
  await close();
  return 'not a sandbox';
}

/** Calls `start` only when no other process serves this folder. */
export async function shareSandbox(
  { root, lock }: SandboxFolder,
  start: () => Promise<Sandbox>,
): Promise<SharedSandbox> {
  for (let attempt = 0; attempt < mostAttempts; attempt++) {
    const shared = (await join(lock)) ?? (await serve(lock, start));
    if (shared === 'not a sandbox') break;
    if (shared) return shared;
  }
  throw new Error(
    `another program holds the lock of the sandbox in ${root}. If no sandbox is running there, delete ${lock}.`,
  );
}
