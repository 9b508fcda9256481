/** `ssh`: the system's OpenSSH client, with the machine's key, user, port and host key. */
import { existsSync } from 'node:fs';
import { mkdir, realpath } from 'node:fs/promises';
import { dirname, join, relative } from 'node:path';
import { keyPathOf, type Machine, type MachineConfig, optionsOf } from '../../driver/internal.ts';
import { isLoopback } from '../../support/loopback.ts';
import { shellWord } from '../../support/text.ts';
import { runChild } from '../child.ts';
import { CliError, exitCodes } from '../exit.ts';
import type { Session } from '../session.ts';
import { type AddressFlags, addressOf, isBehindGateway } from './address.ts';
import { findTarget } from './find.ts';

export interface SshFlags extends AddressFlags {
  user?: string;
  via?: string;
  sshOption?: string[];
}

export interface Login {
  user: string;
  port: number;
  /** Absent when the store has no key, as after `recover`. */
  keyPath?: string;
  /** In the machine's folder, so that it goes with the machine: addresses are reused. */
  knownHostsPath: string;
}

/** OpenSSH's exit code for a failure of its own, as against one of the remote command. */
const sshFailed = 255;

/**
 * Pools take no options from the environment and marks hold no port, so the sandbox's nodes and recovered machines
 * have port 22 on record. On loopback that would be this computer's own SSH server.
 */
function portOf({ SSHPort, IPAddress = '' }: MachineConfig, env: NodeJS.ProcessEnv): number {
  const stored = SSHPort || 22;
  return (stored === 22 && isLoopback(IPAddress) && Number(env.IONOSCLOUD_SSH_PORT)) || stored;
}

export function loginOf(machine: Machine, env: NodeJS.ProcessEnv): Login {
  const config = machine.config();
  const keyPath = keyPathOf(config.StorePath, machine.name);
  return {
    user: optionsOf(config).sshUser || 'root',
    port: portOf(config, env),
    keyPath: existsSync(keyPath) ? keyPath : undefined,
    knownHostsPath: join(dirname(keyPath), 'known_hosts'),
  };
}

/** A node that was taken back from its marks has no folder yet. */
async function folderOf(machine: Machine): Promise<string> {
  const folder = dirname(keyPathOf(machine.config().StorePath, machine.name));
  await mkdir(folder, { recursive: true, mode: 0o700 });
  return realpath(folder);
}

/**
 * The options for one machine, whose folder is `folder` as seen from ssh's working directory. Paths are relative
 * because ssh splits them at spaces and expands `%` and `${`, and has no way to escape all three.
 */
function loginOptions(session: Session, machine: Machine, folder: string, user?: string): string[] {
  const login = loginOf(machine, session.env);
  if (!login.keyPath)
    session.say(`Warning: this store has no SSH key for ${machine.name}; trying your own keys`);
  const settings = [
    ...(login.keyPath ? [`IdentityFile=${join(folder, 'id_rsa')}`, 'IdentitiesOnly=yes'] : []),
    `UserKnownHostsFile=${join(folder, 'known_hosts')}`,
    'GlobalKnownHostsFile=/dev/null',
    // The host key is filed under the name, so that it still counts when the address changes.
    `HostKeyAlias=${machine.name}`,
    'CheckHostIP=no',
    'StrictHostKeyChecking=accept-new',
    // A shared connection is found by address, and could lead to an earlier machine that had it.
    'ControlPath=none',
    `Port=${login.port}`,
  ];
  return [...settings.flatMap((setting) => ['-o', setting]), '-l', user ?? login.user];
}

/** Not ProxyJump, which cannot be given a key for the first hop. */
function proxyCommand(options: string[], address: string): string {
  const words = (list: string[]): string => list.map(shellWord).join(' ').replaceAll('%', '%%');
  return `ProxyCommand=ssh ${words(options)} -W '[%h]:%p' -- ${words([address])}`;
}

/** Without `--`, an option of the remote command, such as --json, would be taken for one of ours. */
function requireWholeCommand({ args }: Session, command: string[]): void {
  const tail = args.slice(args.length - command.length);
  if (command.some((word, index) => word !== tail[index]))
    throw new CliError('put -- before the command, as in: ionos-machine ssh NAME -- ls -l', exitCodes.usage);
}

export async function ssh(session: Session, name: string, command: string[], flags: SshFlags): Promise<void> {
  requireWholeCommand(session, command);
  const store = await session.openStore();
  const { machine } = await findTarget(store, name);
  await machine.complete();
  const hasOnlyGateway = isBehindGateway(machine.config()) && !flags.ipv6;
  if (hasOnlyGateway && !flags.via && !flags.private) {
    throw new CliError(
      `${name} is behind a NAT gateway, which admits no inbound connection. ` +
        'Add --via MACHINE to go through a machine on its LAN, or --private if this computer can reach that LAN',
      exitCodes.usage,
    );
  }
  const address = await addressOf(machine, store.runtime, {
    ...flags,
    private: flags.private || hasOnlyGateway,
  });
  const cwd = await folderOf(machine);
  // ssh uses the first value that it gets for an option, so the user's come first.
  const options = [
    ...(flags.sshOption ?? []).flatMap((setting) => ['-o', setting]),
    ...loginOptions(session, machine, '.', flags.user),
  ];
  if (flags.via !== undefined) {
    const { machine: hop } = await findTarget(store, flags.via);
    const hopAddress = await addressOf(hop, store.runtime, {});
    if (isBehindGateway(hop.config()))
      throw new CliError(`--via: ${hop.name} is behind a NAT gateway too`, exitCodes.usage);
    options.push(
      '-o',
      proxyCommand(loginOptions(session, hop, relative(cwd, await folderOf(hop))), hopAddress),
    );
  }

  const code = await runChild(session, ['ssh', ...options, '--', address, ...command], {
    env: session.env,
    cwd,
  });
  if (code === sshFailed) {
    throw new CliError(
      `ssh to ${name} at ${address} ended with ${code}. A machine that has just started may need a minute. ` +
        `Its host key is remembered in ${loginOf(machine, session.env).knownHostsPath}`,
      code,
    );
  }
  if (code !== exitCodes.ok) throw new CliError('', code);
}

/** The command that logs in to a new machine. */
export function loginCommand(session: Session, machine: Machine): string {
  const store = session.isStorePathGiven ? ` --storage-path ${shellWord(session.storePath)}` : '';
  const via = isBehindGateway(machine.config()) ? ' --via MACHINE_ON_ITS_LAN' : '';
  return `ionos-machine${store} ssh ${machine.name}${via}`;
}
