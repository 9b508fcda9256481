import type { Client } from 'ssh2';
import { monotonicNow } from '../../support/clock.ts';

export interface CloudInitWait {
  address: string;
  port: number;
  user: string;
  privateKey: string;
  clock: { now(): number; sleep(ms: number, signal?: AbortSignal): Promise<void> };
  /** The only bound on the wait. */
  signal: AbortSignal;
}

interface Outcome {
  status: number;
  output: string;
}

const statusCommand = 'cloud-init status --wait --long';
const retryMs = 3000;
const maxOutputCharacters = 8192;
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
    const outcome = await askStatus(new ssh2.Client(), wait, (problem) => {
      lastProblem = problem;
    });
    if (outcome) return check(outcome, address);
    await clock.sleep(retryMs, signal).catch((error) => {
      if (!signal.aborted) throw error;
    });
  }
  const seconds = Math.round((monotonicNow(clock) - started) / 1000);
  throw new Error(`Stopped waiting for cloud-init on ${address} after ${seconds} s: ${lastProblem}`, {
    cause: signal.reason,
  });
}

function check({ status, output }: Outcome, address: string): void {
  if (finishedStatuses.includes(status)) return;
  if (status === commandNotFound) throw new Error(`Cannot wait for cloud-init: ${address} does not have it`);
  // `--wait` prints a dot for each poll. The rest becomes one line of progress, which must not drive a terminal.
  const text = output.replace(/^\.+/, '').replaceAll(/[\s\p{Cc}]+/gu, ' ');
  throw new Error(`cloud-init failed on ${address}: ${text.trim()}`);
}

/** Gives undefined when the connection ends without an exit status, as it does when the user data reboots. */
function askStatus(
  client: Client,
  { address, port, user, privateKey, signal }: CloudInitWait,
  note: (problem: string) => void,
): Promise<Outcome | undefined> {
  return new Promise((resolve) => {
    const giveUp = () => finish(undefined);
    function finish(outcome: Outcome | undefined): void {
      signal.removeEventListener('abort', giveUp);
      resolve(outcome);
      client.destroy();
    }
    function fail(error: Error): void {
      note(error.message);
      giveUp();
    }
    signal.addEventListener('abort', giveUp);
    client.on('error', fail).on('close', giveUp);
    client.on('ready', () => {
      note('it had not finished');
      client.exec(statusCommand, (error, channel) => {
        if (error) return fail(error);
        let output = '';
        for (const stream of [channel, channel.stderr]) {
          stream.setEncoding('utf8').on('data', (text: string) => {
            output = (output + text).slice(-maxOutputCharacters);
          });
        }
        channel.on('close', (status: unknown) =>
          finish(typeof status === 'number' ? { status, output } : undefined),
        );
      });
    });
    // A new machine's host key cannot be known, and nothing secret is sent. Keepalives notice a silent reboot.
    client.connect({ host: address, port, username: user, privateKey, keepaliveInterval: 15_000 });
  });
}
