/**
 * One writer per store. Each contender listens on a Unix socket of its own in the lock folder, and then tries
 * the others'. The kernel closes a socket with its process, so there is no lease to wait out and no pid to trust.
 */
import { randomBytes, randomInt } from 'node:crypto';
import { once } from 'node:events';
import { access, mkdir, mkdtemp, rename, rm, symlink } from 'node:fs/promises';
import { connect, createServer } from 'node:net';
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

async function answers(path: string): Promise<boolean> {
  const socket = connect(path);
  try {
    await once(socket, 'connect');
    return true;
  } catch (error) {
    return !['ECONNREFUSED', 'ENOENT', 'ENOTSOCK'].includes(errorCode(error) ?? '');
  } finally {
    socket.destroy();
  }
}

/** The lock, or the pid of a process that has it or wants it. */
async function contend(folder: string, shortPath: string): Promise<Lock | string> {
  const id = `${process.pid}-${randomBytes(4).toString('hex')}`;
  const own = `${id}.sock`;
  const server = createServer((socket) => socket.destroy()).unref();
  // A socket refuses between bind and listen, so it gets its name only after both.
  await once(server.listen(join(shortPath, `${id}.new`)), 'listening');
  await rename(join(folder, `${id}.new`), join(folder, own));
  const release = async (): Promise<void> => {
    server.close();
    await rm(join(folder, own), { force: true });
  };
  for (const other of (await listFolder(folder)).filter((file) => file !== own && file.endsWith('.sock'))) {
    if (await answers(join(shortPath, other))) return release().then(() => other.replace(/-.*/, ''));
    await rm(join(folder, other), { force: true });
  }
  const isHeld = (): Promise<boolean> =>
    access(join(folder, own)).then(
      () => true,
      (error: unknown) => errorCode(error) !== 'ENOENT',
    );
  return { isHeld, release };
}

export async function lockFolder(path: string): Promise<Lock> {
  const folder = resolve(path);
  await mkdir(folder, { recursive: true, mode: 0o700 });
  return withShortPath(folder, async (shortPath) => {
    for (let tries = 1; ; tries++) {
      const result = await contend(folder, shortPath);
      if (typeof result !== 'string') return result;
      if (tries === mostTries)
        throw new StoreLockedError(
          `process ${result} is already running the pools of this store (${folder})`,
        );
      // Two that came at once have both stepped back.
      await setTimeout(randomInt(5, 40));
    }
  });
}
