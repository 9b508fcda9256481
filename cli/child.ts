/** Running another program in the user's terminal. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { constants } from 'node:os';
import { errorCode } from '../support/errors.ts';
import { CliError } from './exit.ts';
import type { Session } from './session.ts';

/** Passes signals on to the program. Resolves with its exit code, in a shell's numbers. */
export async function runChild(
  session: Session,
  [command = '', ...args]: string[],
  options: { env: NodeJS.ProcessEnv; cwd?: string },
): Promise<number> {
  // Listening first: a signal just after the spawn would otherwise end us and orphan the command.
  for (const name of ['SIGINT', 'SIGQUIT', 'SIGTERM', 'SIGHUP'] as const)
    session.onSignal(name, () => child.kill(name));
  const child = spawn(command, args, { ...options, stdio: 'inherit' });
  try {
    const [code, signal] = (await once(child, 'exit')) as [number | null, NodeJS.Signals];
    return code ?? 128 + constants.signals[signal];
  } catch (error) {
    if (errorCode(error) === 'ENOENT') throw new CliError(`${command}: no such command`, 127);
    throw new CliError(`${command} cannot be run (${errorCode(error)})`, 126);
  }
}
