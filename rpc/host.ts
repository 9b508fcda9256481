import { spawn } from 'node:child_process';
import { connect } from 'node:net';
import { createInterface } from 'node:readline';
import type { PluginDriver } from './driver.ts';
import { API_VERSION, DRIVER_METHODS, type DriverMethod, SERVICE, SIGNATURES } from './methods.ts';
import { dialRpc, type RpcCall } from './net-rpc.ts';
import { integer, nothing } from './payloads.ts';

const START_TIMEOUT_MS = 10_000;
const HEARTBEAT_MS = 5000;

/** A driver on the other side of a connection. A call rejects with the driver's error message. */
export type RemoteDriver = {
  [M in DriverMethod]: (
    ...args: Parameters<PluginDriver[M]>
  ) => Promise<Awaited<ReturnType<PluginDriver[M]>>>;
};

export interface PluginExit {
  code: number | null;
  signal: NodeJS.Signals | null;
}

export interface RunningPlugin extends RemoteDriver {
  pid: number;
  /** Resolves once the process has ended and all its output is delivered. */
  exited: Promise<PluginExit>;
  /** Sends Close and waits for the exit. Safe to call on a plugin that has already ended. */
  close(): Promise<PluginExit>;
  /** Drops the connection and both pipes without Close, as a host that crashes does. */
  disconnect(): Promise<PluginExit>;
  /** Signals the process, by default with SIGKILL. `kill()` is the driver's call, which powers a machine off. */
  killProcess(signal?: NodeJS.Signals): Promise<PluginExit>;
}

export interface StartOptions {
  /** The plugin's whole environment, by default this process's. The plugin token is added to it. */
  env?: NodeJS.ProcessEnv;
  /** Progress comes on stdout and the debug log on stderr. */
  onLine?: (line: string, stream: 'stdout' | 'stderr') => void;
}

export function remoteDriver(call: RpcCall): RemoteDriver {
  const methods = [...DRIVER_METHODS].map(([goName, name]) => {
    const { argument, reply } = SIGNATURES[name];
    return [
      name,
      async (value: unknown) => reply.fromGob(await call(`${SERVICE}.${goName}`, argument.toGob(value))),
    ];
  });
  return Object.fromEntries(methods);
}

/** Starts a plugin executable as docker-machine does, connects, checks its version and keeps up the heartbeat. */
export async function startPlugin(
  command: string,
  args: readonly string[] = [],
  { env = process.env, onLine }: StartOptions = {},
): Promise<RunningPlugin> {
  const child = spawn(command, args, {
    env: { ...env, MACHINE_PLUGIN_TOKEN: '42' },
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  const exited = new Promise<PluginExit>((resolve) =>
    child.on('close', (code, signal) => resolve({ code, signal })),
  );
  const stdout = createInterface({ input: child.stdout });
  let lastDebugLine = '';
  createInterface({ input: child.stderr }).on('line', (line) => {
    lastDebugLine = line || lastDebugLine;
    onLine?.(line, 'stderr');
  });

  async function connectToPlugin() {
    const address = await new Promise<string>((resolve) => {
      stdout.once('line', (first) => {
        stdout.on('line', (line) => onLine?.(line, 'stdout'));
        resolve(first.trim());
      });
    });
    const port = /^127\.0\.0\.1:(\d+)$/.exec(address)?.[1];
    if (!port) throw new Error(`${command} printed "${address}" in place of a loopback address`);
    const socket = connect({ host: '127.0.0.1', port: Number(port), noDelay: true });
    const call = await dialRpc(socket);
    const control = (method: string) => call(`${SERVICE}.${method}`, nothing.toGob());
    const version = integer.fromGob(await control('GetVersion'));
    if (version !== API_VERSION)
      throw new Error(`${command} speaks plugin API ${version}, not ${API_VERSION}`);
    return { socket, call, control };
  }

  let deadline: NodeJS.Timeout | undefined;
  const failedToStart = new Promise<never>((_, reject) => {
    const fail = (what: string) => reject(new Error(`${command} ${what}`));
    deadline = setTimeout(fail, START_TIMEOUT_MS, `did not answer within ${START_TIMEOUT_MS / 1000} s`);
    child.on('error', (error) => fail(`could not be started: ${error.message}`));
    exited.then(({ code, signal }) =>
      fail(`ended (${signal ?? code}) before it answered. ${lastDebugLine}`.trim()),
    );
  });
  const { socket, call, control } = await Promise.race([connectToPlugin(), failedToStart])
    .catch((error) => {
      child.kill('SIGKILL');
      throw error;
    })
    .finally(() => clearTimeout(deadline));

  // A lost connection shows in the caller's own next call.
  const heartbeat = setInterval(() => control('Heartbeat').catch(() => {}), HEARTBEAT_MS).unref();
  socket.on('close', () => clearInterval(heartbeat));

  return {
    ...remoteDriver(call),
    pid: child.pid as number,
    exited,
    async close() {
      // Go plugins often exit before their reply is out, and hosts ignore its error.
      await control('Close').catch(() => {});
      socket.destroy();
      return exited;
    },
    disconnect() {
      for (const stream of [child.stdout, child.stderr, socket]) stream.destroy();
      return exited;
    },
    killProcess(signal = 'SIGKILL') {
      child.kill(signal);
      return exited;
    },
  };
}
