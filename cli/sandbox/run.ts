/** Serving a sandbox whose state lasts, for a shell or for one command. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { constants } from 'node:os';
import { join } from 'node:path';
import { errorCode } from '../../support/errors.ts';
import { CliError, exitCodes } from '../exit.ts';
import type { Session } from '../session.ts';
import { applyVariables, sandboxVariables, type Variables } from './environment.ts';
import { prepareFolder, resetFolder, shellWord } from './folder.ts';
import { type SandboxFlags, settingsOf } from './settings.ts';
import { type SharedSandbox, shareSandbox } from './share.ts';

async function withSandbox(
  session: Session,
  flags: SandboxFlags,
  use: (sandbox: SharedSandbox, variables: Variables, root: string) => Promise<void>,
): Promise<void> {
  if (flags.stateDir === '') throw new CliError('--state-dir is empty', exitCodes.usage);
  const usual = join(session.env.XDG_STATE_HOME || '~/.local/state', 'ionos-machine', 'sandbox');
  const folder = await prepareFolder(session.path(flags.stateDir ?? usual));
  const sandbox = await shareSandbox(folder, async () => {
    if (flags.reset) await resetFolder(folder);
    const { startSandbox } = await import('../../sandbox/index.ts');
    return startSandbox({ ...settingsOf(flags), stateFile: folder.state });
  });
  try {
    if (!sandbox.served && (flags.reset || flags.realisticDelays || flags.singleAddress))
      throw new CliError(
        `the sandbox in ${folder.root} is running; stop it before you reset it or change its settings`,
      );
    await use(sandbox, sandboxVariables(sandbox, folder, session.env), folder.root);
  } finally {
    await sandbox.close();
  }
}

function printVariables(session: Session, { set, unset, bin }: Variables): void {
  session.print(`unset ${unset.join(' ')}`);
  for (const [name, value] of Object.entries(set)) session.print(`export ${name}=${shellWord(value)}`);
  session.print(`export PATH=${shellWord(bin)}:"$PATH"`);
}

export function serveSandbox(session: Session, flags: SandboxFlags): Promise<void> {
  return withSandbox(session, flags, async ({ served, endpoint }, variables, root) => {
    const { signal } = session.interruptions();
    session.result(variables, () => printVariables(session, variables));
    if (!served) return session.say(`Another process is serving the sandbox in ${root}.`);
    session.say(
      `Serving the sandbox in ${root} at ${endpoint}. Paste the lines above into a shell. Ctrl-C stops it.`,
    );
    await once(signal, 'abort');
  });
}

/** Resolves with the exit code, in a shell's numbers. */
async function runCommand(
  session: Session,
  [command = '', ...args]: string[],
  env: NodeJS.ProcessEnv,
): Promise<number> {
  // Listening first: a signal just after the spawn would otherwise end us and orphan the command.
  for (const name of ['SIGINT', 'SIGQUIT', 'SIGTERM', 'SIGHUP'] as const)
    session.onSignal(name, () => child.kill(name));
  const child = spawn(command, args, { env, stdio: 'inherit' });
  try {
    const [code, signal] = (await once(child, 'exit')) as [number | null, NodeJS.Signals];
    return code ?? 128 + constants.signals[signal];
  } catch (error) {
    if (errorCode(error) === 'ENOENT') throw new CliError(`${command}: no such command`, 127);
    throw new CliError(`${command} cannot be run (${errorCode(error)})`, 126);
  }
}

export function runInSandbox(session: Session, words: string[], flags: SandboxFlags): Promise<void> {
  return withSandbox(session, flags, async (sandbox, variables) => {
    const code = await runCommand(session, words, applyVariables(variables, session.env));
    if (sandbox.othersDone()) {
      session.say(
        'Serving the sandbox until the other commands that use it have ended. Ctrl-C stops it now.',
      );
      const { signal } = session.interruptions();
      const stopped = once(signal, 'abort');
      while (!signal.aborted && sandbox.othersDone()) await Promise.race([sandbox.othersDone(), stopped]);
    }
    if (code !== 0) throw new CliError('', code);
  });
}
