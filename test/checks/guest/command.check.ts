/** The first thing that a new user does: `create` with no option, `ssh`, and `rm`. */
import { expect, test } from 'vitest';
import { freePorts } from '../kubernetes/processes.ts';
import { startCloud } from './cloud.ts';

test('a machine that is created with no option can be logged in to, and its removal leaves nothing', async () => {
  const sandbox = await startCloud();
  async function run(...args: string[]) {
    const { code, stdout, stderr } = await sandbox.ionosMachine(args, { PATH: process.env.PATH }).ended;
    expect(code, stderr).toBe(0);
    return stdout.trim();
  }

  await run('create', 'web1');
  const server = await sandbox.server();
  // Port 22 of a loopback address may be this computer's own.
  const [port] = await freePorts(1);
  const guest = await sandbox.boot(server, {
    options: sandbox.forward(server, [{ port: 22, listenOn: port }]),
  });
  await guest.booted();
  const settings = [`Port=${port}`, 'BatchMode=yes', 'ConnectTimeout=120'].flatMap((each) => ['-o', each]);
  expect(await run('ssh', ...settings, 'web1', '--', 'hostname')).toBe('web1');

  await run('rm', '--yes', 'web1');
  expect(sandbox.cloud.resources()).toEqual([]);
  expect(JSON.parse(await run('ls', '--json'))).toEqual([]);
});
