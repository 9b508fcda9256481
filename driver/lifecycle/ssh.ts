/** One command on a machine, over SSH. */
import type { Duplex } from 'node:stream';
import type { Client } from 'ssh2';

export interface SshLogin {
  address: string;
  port: number;
  user: string;
  privateKey: string;
}

export interface SshCommand {
  login: SshLogin;
  /** A machine that forwards the connection, for one that cannot be dialled. */
  via?: SshLogin;
  command: string;
  signal: AbortSignal;
}

export interface CommandResult {
  status: number;
  /** The end of stdout and stderr together. */
  output: string;
}

/** There is no exit status when the connection fails or ends early, as it does when the guest reboots. */
export type SshOutcome = CommandResult | { problem: string | undefined };

const maxOutputCharacters = 8192;

export async function runOverSsh({ login, via, command, signal }: SshCommand): Promise<SshOutcome> {
  const { default: ssh2 } = await import('ssh2');
  return new Promise((resolve) => {
    const clients: Client[] = [];
    let problem: string | undefined;
    const giveUp = (): void => finish({ problem });
    const fail = (error: Error): void => finish({ problem: error.message });

    function finish(outcome: SshOutcome): void {
      signal.removeEventListener('abort', giveUp);
      resolve(outcome);
      for (const client of clients.splice(0)) client.destroy();
    }

    function logIn(target: SshLogin, sock: Duplex | undefined, then: (client: Client) => void): void {
      const { address: host, port, user: username, privateKey } = target;
      const client = new ssh2.Client();
      clients.push(client);
      client.on('error', fail).on('close', giveUp);
      client.on('ready', () => then(client));
      // A new machine's host key cannot be known, and nothing secret is sent. Keepalives notice a silent reboot.
      client.connect({ host, port, username, privateKey, sock, keepaliveInterval: 15_000 });
    }

    function execute(client: Client): void {
      problem = 'it had not finished';
      client.exec(command, (error, channel) => {
        if (error) return fail(error);
        let output = '';
        for (const stream of [channel, channel.stderr]) {
          stream.setEncoding('utf8').on('data', (text: string) => {
            output = (output + text).slice(-maxOutputCharacters);
          });
        }
        channel.on('close', (status: unknown) =>
          typeof status === 'number' ? finish({ status, output }) : giveUp(),
        );
      });
    }

    if (signal.aborted) return giveUp();
    signal.addEventListener('abort', giveUp);
    if (!via) return logIn(login, undefined, execute);
    logIn(via, undefined, (jumpHost) =>
      jumpHost.forwardOut('127.0.0.1', 0, login.address, login.port, (error, channel) =>
        error ? fail(error) : logIn(login, channel, execute),
      ),
    );
  });
}
