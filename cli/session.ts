/** One run of the command: its output, questions, signals and store. Tests supply their own `Surroundings`. */
import type { EventEmitter } from 'node:events';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import type { Readable, Writable } from 'node:stream';
import type { Command } from 'commander';
import { HostStore, type Runtime } from '../driver/internal.ts';
import { withoutSecrets } from '../support/printable.ts';
import { CliError, exitCodes } from './exit.ts';
import { type Cell, formatJson, formatTable, printable, printableLines } from './output.ts';

export interface Surroundings {
  env: NodeJS.ProcessEnv;
  stdin: Readable & { isTTY?: boolean };
  stdout: Writable & { isTTY?: boolean };
  stderr: Writable;
  /** Emits SIGINT, SIGTERM and SIGHUP. */
  signals: EventEmitter;
  runtime?: Partial<Runtime>;
  /** How often a command looks at a pool whose work it follows. It is real time, whatever the runtime's clock. */
  pollMs?: number;
}

export interface Interruptions {
  /** Aborted by the first signal. */
  signal: AbortSignal;
  /** Aborted by the second. */
  halt: AbortSignal;
}

/** A second signal this soon is the same Ctrl-C: npm and other wrappers pass on what the terminal has delivered. */
const sameSignalMs = 200;

const sessions = new WeakMap<Command, Session>();

export class Session {
  readonly surroundings: Surroundings;
  readonly args: readonly string[];
  readonly #program: Command;
  readonly #cleanups: (() => void)[] = [];
  #interruptions: Interruptions | undefined;

  constructor(program: Command, args: readonly string[], surroundings: Surroundings) {
    this.#program = program;
    this.args = args;
    this.surroundings = surroundings;
    sessions.set(program, this);
  }

  get env(): NodeJS.ProcessEnv {
    return this.surroundings.env;
  }

  get json(): boolean {
    return this.#program.opts().json === true;
  }

  get debug(): boolean {
    return this.#program.opts().debug === true;
  }

  get isStorePathGiven(): boolean {
    return this.#program.opts().storagePath !== undefined;
  }

  get storePath(): string {
    const given: string | undefined = this.#program.opts().storagePath;
    // An unset shell variable must not turn into the store of the user's real machines.
    if (given === '') throw new CliError('--storage-path is empty', exitCodes.usage);
    return this.path(given ?? (this.env.MACHINE_STORAGE_PATH || '~/.docker/machine'));
  }

  /** An absolute path. Shells leave the tilde of `--option=~/folder` as it is. */
  path(typed: string): string {
    return resolve(/^~(\/|$)/.test(typed) ? join(this.env.HOME || homedir(), typed.slice(1)) : typed);
  }

  /** The command's result: `value` under --json, and otherwise what `forPeople` prints. */
  result(value: unknown, forPeople: () => void): void {
    if (this.json) this.print(formatJson(value));
    else forPeople();
  }

  print(text: string): void {
    this.surroundings.stdout.write(`${printableLines(text)}\n`);
  }

  table(headings: string[], rows: Cell[][]): void {
    this.print(formatTable(headings, rows));
  }

  /** Progress, warnings and errors go to stderr. */
  say(text: string): void {
    this.surroundings.stderr.write(`${printableLines(withoutSecrets(text))}\n`);
  }

  /** Resolves when the user agrees, and throws otherwise. The caller skips it under --yes. */
  async confirm(question: string): Promise<void> {
    const { stdin, stderr } = this.surroundings;
    // `pool apply -` reads standard input to its end, after which no answer can come.
    if (!stdin.isTTY || stdin.readableEnded)
      throw new CliError('there is no terminal to ask on; confirm with --yes', exitCodes.usage);
    const { createInterface } = await import('node:readline');
    stderr.write(`${printable(question)} [y/N] `);
    const lines = createInterface({ input: stdin, signal: this.#interruptions?.signal });
    const { value = '' } = await lines[Symbol.asyncIterator]().next();
    lines.close();
    if (!/^y(es)?$/i.test(value.trim())) throw new CliError('not confirmed; nothing was changed');
  }

  /** From the first call on, a signal no longer ends the process: the command must act on it. */
  interruptions(): Interruptions {
    if (this.#interruptions) return this.#interruptions;
    const [first, second] = [new AbortController(), new AbortController()];
    const clock = this.surroundings.runtime?.clock ?? Date;
    let firstAt = 0;
    const interrupt = (): void => {
      const reason = new CliError('interrupted', exitCodes.interrupted);
      if (!first.signal.aborted) {
        firstAt = clock.now();
        first.abort(reason);
      } else if (clock.now() - firstAt >= sameSignalMs) second.abort(reason);
    };
    for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) this.onSignal(name, interrupt);
    this.#interruptions = { signal: first.signal, halt: second.signal };
    return this.#interruptions;
  }

  /** Listens until the command has ended. */
  onSignal(name: NodeJS.Signals, listener: () => void): void {
    const { signals } = this.surroundings;
    signals.on(name, listener);
    this.#cleanups.push(() => signals.off(name, listener));
  }

  /** For the driver: this session's environment, progress lines and debug log. */
  async runtime(): Promise<Partial<Runtime>> {
    const { env, stderr, runtime } = this.surroundings;
    const logging = this.debug && { logger: (await import('../support/log.ts')).createDebugLog(stderr) };
    return { ...runtime, ...logging, env, say: (line) => this.say(printable(line)) };
  }

  async openStore(): Promise<HostStore> {
    return new HostStore(this.storePath, await this.runtime());
  }

  close(): void {
    for (const cleanup of this.#cleanups.splice(0)) cleanup();
  }
}

/** The session of any command of the program. An action gets its command as its last argument. */
export function sessionOf(command: Command): Session {
  const session = command.parent ? sessionOf(command.parent) : sessions.get(command);
  if (!session) throw new TypeError('this command is not being run by runCli');
  return session;
}
