/** The `ionos-machine` command. Declaring a command is cheap: each loads its work only when it runs. */
import { type Command, CommanderError } from 'commander';
import { version } from '../driver/internal.ts';
import { DiscreetCommand } from './command.ts';
import { addDoctorCommand } from './doctor/index.ts';
import { exitCodeOf, exitCodes } from './exit.ts';
import { addMachineCommands } from './machine/index.ts';
import { printableLines } from './output.ts';
import { addPoolCommands } from './pool/index.ts';
import { addSandboxCommand } from './sandbox/index.ts';
import { addServeCommand } from './serve.ts';
import { Session, type Surroundings } from './session.ts';
import { addStoreCommands } from './store/index.ts';

function createProgram({ stdout, stderr }: Surroundings): Command {
  // No short options here: they would be picked out of a subcommand's values, such as a password.
  const program = new DiscreetCommand('ionos-machine')
    .description('Machines on IONOS Cloud, under a ledger: it deletes only what it made.')
    .version(version, '--version')
    .option('--storage-path <folder>', 'The store (default: $MACHINE_STORAGE_PATH, else ~/.docker/machine)')
    .option('--json', 'Print the result as JSON')
    .option('--debug', 'Log each API call to stderr')
    .configureHelp({ showGlobalOptions: true })
    .configureOutput({
      writeOut: (text) => stdout.write(text),
      writeErr: (text) => stderr.write(text),
      outputError: (text, write) => write(printableLines(text)),
    })
    .exitOverride();
  addMachineCommands(program);
  addPoolCommands(program);
  addServeCommand(program);
  addStoreCommands(program);
  addDoctorCommand(program);
  addSandboxCommand(program);
  return program;
}

/** Runs one command line, and resolves with its exit code. */
export async function runCli(args: readonly string[], surroundings: Surroundings): Promise<number> {
  const program = createProgram(surroundings);
  const session = new Session(program, args, surroundings);
  try {
    await program.parseAsync(args, { from: 'user' });
    return exitCodes.ok;
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode === 0 ? exitCodes.ok : exitCodes.usage;
    const message = error instanceof Error ? error.message : String(error);
    if (message) session.say(`error: ${message}`);
    return exitCodeOf(error);
  } finally {
    session.close();
  }
}

export async function main(): Promise<void> {
  const { env, stdout, stderr } = process;
  // A reader that has left, such as `head` or a closed terminal, must not end a create halfway.
  stderr.on('error', () => {});
  stdout.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code === 'EPIPE') return;
    stderr.write(`error: cannot write the output: ${error.message}\n`);
    process.exitCode ||= exitCodes.failed;
  });
  const code = await runCli(process.argv.slice(2), {
    env,
    stdout,
    stderr,
    signals: process,
    // Opened only when asked for, as it may belong to a command that the sandbox runs.
    get stdin() {
      return process.stdin;
    },
  });
  if (code !== exitCodes.ok) process.exitCode = code;
}
