import { once } from 'node:events';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import type { Writable } from 'node:stream';
import type { PluginDriver, PluginHost } from './driver.ts';
import type { Typed } from './gob/encoder.ts';
import type { GobValue } from './gob/types.ts';
import { API_VERSION, DRIVER_METHODS, OLD_SERVICE, SERVICE, SIGNATURES } from './methods.ts';
import { errorText, ProtocolError, serveRpc } from './net-rpc.ts';
import { integer, nothing } from './payloads.ts';

export interface PluginOptions {
  stdout?: Writable;
  stderr?: Writable;
  /** Ends the plugin as if the host were gone, for instance on SIGTERM. */
  signal?: AbortSignal;
  /** Calls `tick` once a second, until the function it returns is called. */
  everySecond?: (tick: () => void) => () => void;
}

/**
 * Seconds without a call after which the host counts as gone; it sends a heartbeat every five.
 * A host that dies closes its socket, so silence during a call more likely means a stalled one,
 * and giving up on it would undo a create.
 */
const SILENCE_SECONDS = { idle: 10, busy: 60 };

/** The host stops reading for good at a line over 64 KiB. A UTF-16 unit takes at most three bytes. */
const MAX_LINE_LENGTH = 16_000;

function everyRealSecond(tick: () => void): () => void {
  const timer = setInterval(tick, 1000);
  return () => clearInterval(timer);
}

function lineWriter(stream: Writable): (text: string) => void {
  // A host that is gone has closed its pipes, and the driver may still have cleaning up to do.
  stream.on('error', () => {});
  return (text) => {
    const lines = text.replace(/\r?\n$/, '').split(/\r\n?|\n/);
    const clipped = lines.map((line) =>
      line.length > MAX_LINE_LENGTH ? `${line.slice(0, MAX_LINE_LENGTH)}…` : line,
    );
    if (stream.writable) stream.write(`${clipped.join('\n')}\n`);
  };
}

/** One host's calls to one driver, which may still be loading. */
class Session {
  readonly #driver: Promise<PluginDriver>;
  readonly #onClosed: () => void;
  #closing: Promise<void> | undefined;
  #runningCalls = 0;
  #silentSeconds = 0;

  constructor(driver: Promise<PluginDriver>, onClosed: () => void) {
    this.#driver = driver;
    this.#onClosed = onClosed;
  }

  /** Counts ticks and not elapsed time: a blocked or paused process misses ticks, and so blames no host. */
  tickAndCheckHostGone(): boolean {
    return ++this.#silentSeconds > (this.#runningCalls > 0 ? SILENCE_SECONDS.busy : SILENCE_SECONDS.idle);
  }

  async handle(serviceMethod: string, argument: GobValue): Promise<Typed> {
    this.#runningCalls++;
    this.#silentSeconds = 0;
    try {
      return await this.#dispatch(serviceMethod, argument);
    } finally {
      this.#runningCalls--;
      this.#silentSeconds = 0;
    }
  }

  closeDriver(): Promise<void> {
    this.#closing ??= this.#driver.then(
      (driver) => driver.close(),
      () => {},
    );
    return this.#closing;
  }

  async #dispatch(serviceMethod: string, argument: GobValue): Promise<Typed> {
    const service = [SERVICE, OLD_SERVICE].find((name) => serviceMethod.startsWith(`${name}.`));
    const goName = service ? serviceMethod.slice(service.length + 1) : '';
    if (goName === 'GetVersion') return integer.toGob(API_VERSION);
    if (goName === 'Heartbeat') return nothing.toGob();
    if (goName === 'Close') return nothing.toGob(await this.closeDriver().finally(this.#onClosed));

    const name = DRIVER_METHODS.get(goName);
    if (!name) throw new Error(`rpc: can't find method ${serviceMethod}`);
    const driver = await this.#driver;
    if (this.#closing) throw new Error('the plugin is closing');
    const method = driver[name] as (argument: unknown) => unknown;
    const signature = SIGNATURES[name];
    return signature.reply.toGob(await method.call(driver, signature.argument.fromGob(argument)));
  }
}

/**
 * Listens, prints the address, and only then calls `load`.
 * Resolves when the host has closed or gone and the driver's `close()` has settled; the caller then exits.
 */
export async function servePlugin(
  load: (host: PluginHost) => Promise<PluginDriver>,
  options: PluginOptions = {},
): Promise<void> {
  const { stdout = process.stdout, stderr = process.stderr, signal, everySecond = everyRealSecond } = options;
  const say = lineWriter(stdout);
  const debug = lineWriter(stderr);

  const server = createServer({ noDelay: true }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const address = `127.0.0.1:${(server.address() as AddressInfo).port}`;
  const driver = new Promise((printed) => stdout.write(`${address}\n`, printed)).then(() => load({ say }));
  // Each call that needs the driver reports this to the host as well.
  driver.catch((error) => debug(`The driver failed to load: ${errorText(error)}`));

  let connection: Socket | undefined;
  let finish = (): void => {};
  const finished = new Promise<void>((resolve) => {
    finish = resolve;
  });
  // The reply to Close is written later in this turn of the event loop, and must leave before the exit.
  const session = new Session(driver, () => setImmediate(() => connection?.end(finish)));

  server.on('error', (error) => debug(`Could not accept the host's connection: ${error.message}`));
  server.on('connection', (socket) => {
    // Nothing authenticates a caller and the config holds credentials, so there is no second caller.
    if (connection) return void socket.destroy();
    connection = socket;
    server.close();
    socket.on('error', (error) => {
      if (error instanceof ProtocolError) say(`The plugin refused its host's message: ${error.message}`);
    });
    socket.on('close', finish);
    serveRpc(socket, (method, argument) => session.handle(method, argument));
  });

  const stopWatching = everySecond(() => {
    if (!session.tickAndCheckHostGone()) return;
    debug('The host has gone silent; closing.');
    finish();
  });
  signal?.addEventListener('abort', finish);
  if (signal?.aborted) finish();

  await finished;
  stopWatching();
  signal?.removeEventListener('abort', finish);
  server.close();
  // The connection stays up meanwhile, so that a host that is still there learns how its call ended.
  await session.closeDriver().catch((error) => debug(`The driver failed to close: ${errorText(error)}`));
  await new Promise(setImmediate);
  connection?.destroy();
}
