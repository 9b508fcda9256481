/** `ionos-machine ssh` with the real OpenSSH client, against the sandbox's guests. */
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { publicKey } from '../../helpers/world.ts';
import { startComputer } from './computer.ts';

let computer: Awaited<ReturnType<typeof startComputer>>;
beforeAll(async () => {
  computer = await startComputer();
});
afterAll(() => computer?.close());

test("the command that a create names logs in, and ends with the remote command's exit code", async () => {
  const [, login] = /Log in with: ionos-machine (.*)\n$/.exec(computer.created.stderr);
  expect(await computer.cli(`${login} -- hostname`)).toMatchObject({ code: 0, stdout: 'web1\n' });
  expect(await computer.cli(`${login} -- exit 7`)).toEqual({ code: 7, stdout: '', stderr: '' });
  expect((await computer.cli(`${login} --user nobody -- hostname`)).code).toBe(255);
});

test("it logs in to a pool's node", async () => {
  const { cli, node } = computer;
  expect(await cli(`ssh ${node} -- hostname`)).toMatchObject({ code: 0, stdout: `${node}\n` });
});

test('a host key is remembered for the machine, and another one is refused', async () => {
  const { cli, store } = computer;
  const knownHosts = join(store, 'machines/web1/known_hosts');
  await cli('ssh web1 -- hostname');
  expect(readFileSync(knownHosts, 'utf8')).toContain('ecdsa-sha2-nistp256');
  writeFileSync(knownHosts, `web1 ${publicKey}\n`);
  const refused = await cli('ssh web1 -- hostname');
  expect(refused).toMatchObject({ code: 255, stderr: expect.stringContaining('HAS CHANGED') });
  expect(refused.stderr).toContain(knownHosts);
  rmSync(knownHosts);
});

test('a bundled sandbox answers a login without a command, and outlives a request that it refuses', async () => {
  const script = [
    'ionos-machine create a >/dev/null',
    'ionos-machine ssh a',
    'ionos-machine ssh a -o SessionType=subsystem -- sftp',
    'ionos-machine ssh a -- hostname',
  ].join('; ');
  expect(await computer.run('ionos-machine', 'sandbox', '--', 'sh', '-c', script)).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^You are logged in.*\r\na\n$/),
    stderr: expect.stringContaining('subsystem request failed'),
  });
});

test('--via reaches a machine behind a NAT gateway', async () => {
  const { cli } = computer;
  expect((await cli('create inner --lan-name inside --private-lan --create-nat')).code).toBe(0);
  expect((await cli('create door --additional-lans inside')).code).toBe(0);
  expect(await cli('ssh inner --via door -- hostname')).toMatchObject({ code: 0, stdout: 'inner\n' });
});
