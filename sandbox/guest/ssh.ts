import { generateKeyPairSync } from 'node:crypto';
import { connect, createServer, type Server } from 'node:net';
import { pipeline } from 'node:stream';
import ssh2, { type Connection, type PublicKeyAuthContext } from 'ssh2';
import type { Boot } from './boot.ts';
import type { Reply } from './commands.ts';

export interface SshTarget {
  logins: Boot['logins'];
  run(command: string): Promise<Reply>;
}

/** Whether a guest may forward a connection there. */
type MayForward = (address: string, port: number) => boolean;

/** ECDSA is quick to make, and both OpenSSH and docker-machine's old built-in client accept it. */
export function newHostKey(): string {
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  return privateKey.export({ type: 'sec1', format: 'pem' }).toString();
}

/** Serves whichever of the targets admits the client's user and key. */
export function sshServer(hostKey: string, targets: () => SshTarget[], mayForward: MayForward): Server {
  const ssh = new ssh2.Server({ hostKeys: [hostKey] }, (client) => serve(client, targets, mayForward));
  return createServer({ noDelay: true }, (socket) => ssh.injectSocket(socket));
}

function serve(client: Connection, targets: () => SshTarget[], mayForward: MayForward): void {
  let target: SshTarget | undefined;
  // Port probes and clients that hang up are routine.
  client.on('error', () => {});
  client.on('authentication', (attempt) => {
    target = attempt.method === 'publickey' ? targets().find((each) => admits(each, attempt)) : undefined;
    if (target) attempt.accept();
    else attempt.reject(['publickey']);
  });
  client.on('tcpip', (accept, reject, { destIP, destPort }) => {
    if (!mayForward(destIP, destPort)) return reject();
    const [channel, socket] = [accept(), connect({ host: destIP, port: destPort, noDelay: true })];
    client.on('close', () => socket.destroy());
    pipeline(channel, socket, channel, () => socket.destroy());
  });
  client.on('session', (acceptSession) => {
    const session = acceptSession();
    session.on('pty', (accept) => accept?.());
    session.on('shell', (accept) => {
      const channel = accept();
      channel.write(
        'You are logged in, but a sandbox guest has no shell. Give ssh a command, such as hostname.\r\n',
      );
      channel.exit(0);
      channel.resume().end();
    });
    session.on('exec', async (accept, reject, { command }) => {
      if (!target) return reject();
      const channel = accept();
      const { status, stdout, stderr } = await target.run(command);
      if (stdout) channel.write(stdout);
      if (stderr) channel.stderr.write(stderr);
      channel.exit(status);
      channel.resume().end();
    });
  });
}

function admits({ logins }: SshTarget, attempt: PublicKeyAuthContext): boolean {
  return logins.some(({ user, publicKey }) => {
    if (user !== attempt.username) return false;
    const key = ssh2.utils.parseKey(publicKey.trim());
    if (key instanceof Error || !key.getPublicSSH().equals(attempt.key.data)) return false;
    // Without a signature the client only asks whether the key would do; ssh2 does not log it in.
    if (!attempt.signature || !attempt.blob) return true;
    return key.verify(attempt.blob, attempt.signature, attempt.hashAlgo) === true;
  });
}
