/** Boots the image of install.sh under QEMU's software emulation. The guest can reach only what is forwarded to it. */
import { execFile } from 'node:child_process';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { expect, onTestFailed, onTestFinished } from 'vitest';
import { scratch } from '../../helpers/cli.ts';
import { freePorts, start } from '../kubernetes/processes.ts';

const image = resolve('.cache/guest');
if (!existsSync(join(image, '.complete'))) throw new Error('Run test/checks/guest/install.sh first');

const execute = promisify(execFile);

const kernelArguments = [
  'root=/dev/nvme0n1 rw rootwait console=ttyS0 quiet net.ifnames=0',
  // QEMU reuses translated code only at the address where it first ran, so random addresses slow every process.
  'norandmaps nokaslr',
  // Hardening and self-tests take seconds under emulation.
  'mitigations=off init_on_alloc=0 audit=0 cryptomgr.notests SYSTEMD_SECCOMP=0',
  // The host may take the processor away for long enough to look like broken hardware.
  'no_timer_check tsc=reliable nowatchdog nvme_core.io_timeout=600',
];

export interface Network {
  /** Options of QEMU's `-netdev user`. */
  options: string[];
  /** cloud-init's network configuration. Default: DHCP. */
  config?: object;
  /** The guest's address, unless it is the first that QEMU's DHCP offers. */
  address?: string;
}

export interface Server {
  id: string;
  /** The keys that the API was given for root. */
  sshKeys: string[];
  userData: Buffer;
  network: Network;
}

/** A NoCloud disk. Its meta-data has no hostname, and admits the check's own key as root whatever the user data does. */
async function writeSeed(
  path: string,
  folder: string,
  { id, sshKeys, userData, network }: Server,
  publicKey: string,
) {
  const files = {
    'user-data': userData,
    'meta-data': JSON.stringify({ 'instance-id': id, 'public-keys': [publicKey, ...sshKeys] }),
    ...(network.config && { 'network-config': JSON.stringify(network.config) }),
  };
  for (const [name, content] of Object.entries(files)) writeFileSync(join(folder, name), content);
  await execute('mformat', ['-C', '-f', '1440', '-v', 'CIDATA', '-i', path]);
  await execute('mcopy', ['-i', path, ...Object.keys(files), '::'], { cwd: folder });
}

/** Call it inside a test. The guest goes when the test ends, and a failed test prints its console and logs. */
export async function bootGuest(server: Server) {
  const folder = scratch();
  const [key, seed, disk] = ['key', 'seed.img', 'disk.qcow2'].map((name) => join(folder, name));
  await execute('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-f', key]);
  await writeSeed(seed, folder, server, readFileSync(`${key}.pub`, 'utf8').trim());
  await execute('qemu-img', ['create', '-f', 'qcow2', '-F', 'raw', '-b', join(image, 'disk.raw'), disk]);

  const [sshPort] = await freePorts(1);
  const { options, address = '' } = server.network;
  const network = ['user,id=lan,restrict=on,ipv6=off', `hostfwd=tcp:127.0.0.1:${sshPort}-${address}:22`];
  const qemu = start(
    'qemu-system-x86_64',
    [
      ['-accel', 'tcg', '-nodefaults', '-m', '1536', '-display', 'none', '-serial', 'stdio'],
      ['-uuid', server.id],
      ['-kernel', join(image, 'vmlinuz'), '-append', kernelArguments.join(' ')],
      ['-drive', `file=${disk},if=none,id=disk,cache=unsafe`, '-device', 'nvme,drive=disk,serial=disk'],
      ['-drive', `file=${seed},if=virtio,format=raw,readonly=on`],
      ['-netdev', [...network, ...options].join(','), '-device', 'virtio-net-pci,netdev=lan,romfile='],
      ['-device', 'virtio-rng-pci'],
    ].flat(),
    { PATH: process.env.PATH },
  );
  const isRunning = () => qemu.child.exitCode === null && qemu.child.signalCode === null;

  /** Runs a shell command as root, and gives its output. */
  async function run(command: string, timeout = 300_000) {
    const settings = [
      'BatchMode=yes',
      'StrictHostKeyChecking=no',
      'UserKnownHostsFile=/dev/null',
      'LogLevel=error',
    ];
    const client = ['-F', 'none', '-i', key, '-p', String(sshPort), ...settings.map((each) => `-o${each}`)];
    return (await execute('ssh', [...client, 'root@127.0.0.1', command], { timeout })).stdout.trim();
  }

  /**
   * Waits until cloud-init has finished in the given boot, counted from 1, and expects it to have had no complaint.
   * It reports a hostname that it could not set, or a failed script, as a warning. Polling the console, unlike
   * polling over SSH, takes no time from the guest.
   */
  async function booted(boot = 1) {
    const timesFinished = () => qemu.output().match(/Cloud-init v\. \S+ finished/g)?.length ?? 0;
    while (timesFinished() < boot) {
      if (!isRunning()) throw new Error(`QEMU ended:\n${qemu.output().slice(-2000)}`);
      await sleep(500);
    }
    expect.soft(qemu.output().match(/.*\[(WARNING|ERROR|CRITICAL)\].*/g) ?? [], 'cloud-init').toEqual([]);
  }

  let logs = '';
  async function powerOff({ keepLogs = true } = {}) {
    if (keepLogs && isRunning()) {
      const read = 'tail -n 150 /var/log/cloud-init.log; journalctl --no-pager -n 100';
      logs = await run(read, 60_000).catch((error) => `The logs could not be read: ${error.message}`);
    }
    await qemu.stop();
  }
  onTestFinished(({ task }) => powerOff({ keepLogs: task.result?.state === 'fail' }));
  onTestFailed(() =>
    console.log(`--- console ---\n${qemu.output()}\n--- cloud-init.log, journal ---\n${logs}`),
  );

  return { run, booted, powerOff };
}
