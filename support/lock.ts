/**
 * A lock on a folder, among the processes of one computer. Each contender listens on a Unix socket of its own in the
 * folder, and then tries the others'. The kernel closes a socket with its process, so there is no lease to wait out
 * and no pid to trust. Release 0.1.0 locks a pool store this way, so the names of the sockets must not change.
 */
import { randomBytes, randomInt } from 'node:crypto';
import { once } from 'node:events';
import { access, mkdir, mkdtemp, rename, rm, symlink } from 'node:fs/promises';
import { connect, createServer, type Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { errorCode } from './errors.ts';
import { listFolder } from './files.ts';

export class StoreLockedError extends Error {
  override readonly name: string = 'StoreLockedError';
}

export interface Lock {
  /** False once someone has deleted the socket, since a second writer could then start. */
  isHeld(): Promise<boolean>;
  release(): Promise<void>;
}

/** A process that has the lock, or wants it. */
export interface Rival {
  pid: string;
}

type Listener = (socket: Socket) => void;

const hangUp: Listener = (socket) => socket.destroy();

/** A socket's path holds 103 bytes on macOS, and our file names take up to 22. */
const longestFolder = 80;
const mostTries = 4;

async function withShortPath<Value>(folder: string, use: (path: string) => Promise<Value>): Promise<Value> {
  if (Buffer.byteLength(folder) <= longestFolder) return use(folder);
  const scratch = await mkdtemp(join(tmpdir(), 'im-'));
  try {
    await symlink(folder, join(scratch, 'l'));
    return await use(join(scratch, 'l'));
  } finally {
    await rm(scratch, { recursive: true });
  }
}

const socketsIn = async (folder: string): Promise<string[]> =>
  (await listFolder(folder)).filter((file) => file.endsWith('.sock'));

/** Undefined when no process listens there any more. */
async function connectTo(path: string): Promise<Socket | undefined> {
  const socket = connect(path);
  try {
    await once(socket, 'connect');
    return socket.on('error', () => {});
  } catch (error) {
    if (['ECONNREFUSED', 'ENOENT', 'ENOTSOCK'].includes(errorCode(error) ?? '')) return undefined;
    throw error;
  }
}

/** A socket that fails in any other way, such as by a full backlog, may have a living owner. */
function mayBeAlive(path: string): Promise<boolean> {
  return connectTo(path).then(
    (socket) => socket?.destroy() !== undefined,
    () => true,
  );
}

async function contend(folder: string, shortPath: string, onConnection: Listener): Promise<Lock | Rival> {
  const id = `${process.pid}-${randomBytes(4).toString('hex')}`;
  const own = `${id}.sock`;
  let hasWon = false;
  const server = createServer((socket) => (hasWon ? onConnection : hangUp)(socket)).unref();
  // A socket refuses between bind and listen, so it gets its name only after both.
  await once(server.listen(join(shortPath, `${id}.new`)), 'listening');
  await rename(join(folder, `${id}.new`), join(folder, own));
  const release = async (): Promise<void> => {
    server.close();
    await rm(join(folder, own), { force: true });
  };
  for (const other of (await socketsIn(folder)).filter((file) => file !== own)) {
    if (await mayBeAlive(join(shortPath, other))) {
      await release();
      return { pid: other.replace(/-.*/, '') };
    }
    await rm(join(folder, other), { force: true });
  }
  hasWon = true;
  const isHeld = (): Promise<boolean> =>
    access(join(folder, own)).then(
      () => true,
      (error: unknown) => errorCode(error) !== 'ENOENT',
    );
  return { isHeld, release };
}

/** While the lock is held, `onConnection` gets each connection to its socket, those of other contenders too. */
export async function tryLock(path: string, onConnection: Listener = hangUp): Promise<Lock | Rival> {
  const folder = resolve(path);
  await mkdir(folder, { recursive: true, mode: 0o700 });
  return withShortPath(folder, async (shortPath) => {
    for (let tries = 1; ; tries++) {
      const result = await contend(folder, shortPath, onConnection);
      if ('release' in result || tries === mostTries) return result;
      // Two that came at once have both stepped back.
      await setTimeout(randomInt(5, 40));
    }
  });
}

/** The lock of a store, which has one writer. */
export async function lockFolder(path: string): Promise<Lock> {
  const result = await tryLock(path);
  if ('release' in result) return result;
  throw new StoreLockedError(
    `process ${result.pid} is already running on this store (${resolve(path)}); run this again once it has ended`,
  );
}

/** A connection to the lock's holder, if it has one. A process that is only trying for the lock hangs up. */
export function connectToHolder(path: string): Promise<Socket | undefined> {
  const folder = resolve(path);
  return withShortPath(folder, async (shortPath) => {
    for (const file of await socketsIn(folder)) {
      const socket = await connectTo(join(shortPath, file)).catch((error: unknown) => {
        // Its process stopped listening before it took the connection.
        if (errorCode(error) !== 'ECONNRESET') throw error;
      });
      if (socket) return socket;
    }
    return undefined;
  });
}
