import { monotonicNow } from '../../support/clock.ts';
import { type CommandResult, runOverSsh, type SshLogin } from './ssh.ts';

export interface CloudInitWait extends SshLogin {
  clock: { now(): number; sleep(ms: number, signal?: AbortSignal): Promise<void> };
  /** The only bound on the wait. */
  signal: AbortSignal;
}

const statusCommand = 'cloud-init status --wait --long';
const retryMs = 3000;
/** Exit 2 is "degraded done": finished, with warnings. */
const finishedStatuses = [0, 2];
const commandNotFound = 127;

/** Resolves when cloud-init has finished on the machine, and throws its error text when it failed. */
export async function waitForCloudInit(wait: CloudInitWait): Promise<void> {
  const { address, clock, signal } = wait;
  const { default: ssh2 } = await import('ssh2');
  if (ssh2.utils.parseKey(wait.privateKey) instanceof Error) {
    throw new Error('Cannot wait for cloud-init: the SSH private key is unreadable or needs a passphrase');
  }
  const started = monotonicNow(clock);
  let lastProblem = 'no connection was tried';
  while (!signal.aborted) {
    // A refused key is retried too: sshd may be up before cloud-init has made the user.
    const outcome = await runOverSsh({ login: wait, command: statusCommand, signal });
    if ('status' in outcome) return check(outcome, address);
    lastProblem = outcome.problem ?? lastProblem;
    await clock.sleep(retryMs, signal).catch((error) => {
      if (!signal.aborted) throw error;
    });
  }
  const seconds = Math.round((monotonicNow(clock) - started) / 1000);
  throw new Error(`Stopped waiting for cloud-init on ${address} after ${seconds} s: ${lastProblem}`, {
    cause: signal.reason,
  });
}

function check({ status, output }: CommandResult, address: string): void {
  if (finishedStatuses.includes(status)) return;
  if (status === commandNotFound) throw new Error(`Cannot wait for cloud-init: ${address} does not have it`);
  // `--wait` prints a dot for each poll. The rest becomes one line of progress, which must not drive a terminal.
  const text = output.replace(/^\.+/, '').replaceAll(/[\s\p{Cc}]+/gu, ' ');
  throw new Error(`cloud-init failed on ${address}: ${text.trim()}`);
}
