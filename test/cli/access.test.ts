/** ssh, ip, inspect, restart and completion. test/checks/shells/ has the real OpenSSH and the real shells. */
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { newHostKey } from '../../sandbox/guest/ssh.ts';
import { lockFolder } from '../../support/lock.ts';
import { createCli } from '../helpers/cli.ts';

/** An `ssh` that writes down its working directory and its arguments. */
function fakeSsh(home: string, exitCode = 0) {
  const [bin, record] = [join(home, 'bin'), join(home, 'ssh-call')];
  mkdirSync(bin, { recursive: true });
  const script = `#!/bin/sh\nprintf '%s\\n' "$PWD" "$@" > ${record}\nexit ${exitCode}\n`;
  writeFileSync(join(bin, 'ssh'), script, { mode: 0o755 });
  return { env: { PATH: bin }, call: () => readFileSync(record, 'utf8').trimEnd().split('\n') };
}

test('ssh runs the client with the login of the machine, and passes the command and the exit code on', async () => {
  const { run, home, store, cloud } = createCli();
  const created = await run('create web1 --ssh-user deploy --ssh-port 2222');
  expect(created.stderr).toMatch(/Log in with: ionos-machine ssh web1\n$/);
  const address = (await run('ip web1')).stdout.trim();
  const calls = cloud.callCount;
  const { env, call } = fakeSsh(home, 7);

  expect(await run('ssh web1 -o Port=1 -- ls --json', { env })).toEqual({
    code: 7,
    stdout: '',
    stderr: expect.stringContaining('no SSH key for web1'),
  });
  expect(call().slice(0, 3)).toEqual([join(store, 'machines/web1'), '-o', 'Port=1']);
  expect(call().slice(-7)).toEqual(['Port=2222', '-l', 'deploy', '--', address, 'ls', '--json']);
  expect(call()).not.toContain('IdentitiesOnly=yes');

  writeFileSync(join(store, 'machines/web1/id_rsa'), '');
  expect((await run('ssh web1', { env })).stderr).toBe('');
  expect(call()).toContain('IdentityFile=id_rsa');
  expect((await run('ssh web1 ls --json', { env })).stderr).toContain('put -- before the command');
  expect((await run('ssh web1', { env: { PATH: home } })).code).toBe(127);
  expect(cloud.callCount).toBe(calls);
});

test('behind a NAT gateway, ip gives the gateway or the private address, and ssh says what it needs', async () => {
  const { run, json, cloud } = createCli();
  const created = await run('create inner --private-lan --create-nat');
  expect(created.stderr).toMatch(/ssh inner --via /);
  const [[gateway], [nic]] = [cloud.resources('natgateway'), cloud.resources('nic')];
  expect(await json('ip inner')).toEqual([{ name: 'inner', address: gateway.properties.publicIps[0] }]);
  expect((await run('ip inner --private')).stdout).toBe(`${nic.properties.ips[0]}\n`);
  expect(await run('ip inner --ipv6')).toMatchObject({
    code: 1,
    stderr: 'error: inner has no IPv6 address\n',
  });
  expect(await run('ssh inner')).toMatchObject({ code: 2, stderr: expect.stringContaining('--via MACHINE') });
});

test('inspect shows the options, and no secret', async () => {
  const { run, json, cloud } = createCli();
  const userData = '#cloud-config\npassword: hunter2';
  await run(['create', 'a', '--cores', '3', '--image-password', 'Hunter2Hunter2', '--cloud-init', userData]);
  expect(await json('inspect a')).toMatchObject({
    serverId: cloud.resources('server')[0].id,
    ssh: { user: 'root', port: 22 },
    options: { cores: 3, token: '', imagePassword: '(hidden)', cloudInit: '(hidden)', password: '' },
  });
  const { stdout } = await run('inspect a');
  expect(stdout).toMatch(/^--cores +3$/m);
  expect(stdout).not.toContain('--datacenter-id');
  expect(stdout + (await run('inspect a --json')).stdout).not.toMatch(
    new RegExp(`hunter2|${cloud.token}`, 'i'),
  );
});

test("inspect reads a machine of the Go driver's, and shows none of the keys that it does not know", async () => {
  const { run, json, store } = createCli();
  const stored = readFileSync(new URL('../../fixtures/go-driver/config-6.1.4.json', import.meta.url), 'utf8');
  const Driver = {
    ...JSON.parse(stored),
    IPAddress: '192.0.2.1',
    UserData: 'password: hunter2',
    Password: 'hunter2',
  };
  mkdirSync(join(store, 'machines/old'), { recursive: true });
  writeFileSync(
    join(store, 'machines/old/config.json'),
    JSON.stringify({ DriverName: 'ionoscloud', Driver }),
  );
  expect(await json('inspect old')).toMatchObject({ address: Driver.IPAddress, serverId: Driver.ServerId });
  // The sandbox's port is for loopback addresses alone.
  expect((await json('inspect old', { env: { IONOSCLOUD_SSH_PORT: '40022' } })).ssh.port).toBe(22);
  expect((await run('inspect old --json')).stdout).not.toContain('hunter2');
});

async function withPool() {
  const cli = createCli();
  // Making an RSA key would cost more than the rest of the test.
  const sshKeyPath = join(cli.home, 'key');
  writeFileSync(sshKeyPath, newHostKey());
  writeFileSync(
    join(cli.home, 'pool.yaml'),
    JSON.stringify({ name: 'workers', min: 1, max: 1, machine: { sshKeyPath } }),
  );
  expect((await cli.run(`pool apply ${join(cli.home, 'pool.yaml')}`)).code).toBe(0);
  return { ...cli, node: cli.cloud.resources('server')[0].name };
}

test("the commands work on a pool's node while the store is locked, or name the pool command", async () => {
  const { run, json, home, store, cloud, node } = await withPool();
  const lock = await lockFolder(join(store, 'ionoscloud/pools/lock'));
  const { env, call } = fakeSsh(home);
  const calls = cloud.callCount;
  expect((await run(`ip ${node}`)).stdout).toBe(`${cloud.resources('nic')[0].properties.ips[0]}\n`);
  expect(await json(`inspect ${node}`)).toMatchObject({ pool: 'workers', nodeState: 'running' });
  expect((await run(`ledger ${node}`)).stdout).toMatch(/^created +server /m);
  expect(await run(`ssh ${node}`, { env })).toMatchObject({ code: 0, stderr: '' });
  expect(call()[0]).toBe(join(store, 'ionoscloud/pools/machines', node));
  await run(`ssh ${node}`, { env: { ...env, IONOSCLOUD_SSH_PORT: '40022' } });
  expect(call()).toContain('Port=40022');
  for (const [line, advice] of [
    [`rm -y ${node}`, `use ionos-machine pool node rm ${node}`],
    [`stop ${node}`, 'use ionos-machine pool stop workers'],
    ['ssh workers', 'pool status workers lists its nodes'],
    ['ssh other-abc123', 'get secret ionos-machine.machine.OWNER'],
  ])
    expect(await run(line)).toMatchObject({ code: 3, stderr: expect.stringContaining(advice) });
  expect(cloud.callCount).toBe(calls);

  expect((await run(`restart ${node}`)).code).toBe(0);
  expect(cloud.calls.filter(({ path }) => path.endsWith('/reboot'))).toHaveLength(1);
  await lock.release();
  await run('pool stop workers');
  expect(await run(`restart ${node}`)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('is stopped'),
  });

  rmSync(join(store, 'ionoscloud/pools'), { recursive: true });
  expect((await run(`inspect ${node}`)).stdout).not.toContain('--cores');
  for (const line of ['gc', 'recover'])
    expect((await run(line)).stderr).toMatch(/pool workers has 1 node, .* pool rm workers /);
});

test("gc deletes another store's running node only with --no-drain", async () => {
  const { run, json, store, cloud, node } = await withPool();
  const { owner } = await json(`inspect ${node}`);
  rmSync(store, { recursive: true });
  expect(await run(`gc --delete --owner ${owner}`)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(`${node} is a pool's running node`),
  });
  expect(cloud.resources('server')).toHaveLength(1);
  expect((await run(`gc --delete --owner ${owner} --no-drain`)).code).toBe(0);
  expect(cloud.resources('server')).toEqual([]);
});

test('completion offers commands, options, and the names that each command takes', async () => {
  const { run, home, node } = await withPool();
  await run('create web1');
  const offered = async (line: string) =>
    (await run(['__complete', '--', ...line.split(' ')])).stdout
      .replace(/\t.*/g, '')
      .split('\n')
      .filter(Boolean);
  for (const [line, words] of Object.entries({
    in: ['inspect', 'inventory'],
    __: [],
    cat: ['catalog'],
    'catalog ': ['cubes', 'help', 'images', 'locations', 'prices', 'quota'],
    'catalog images --loc': ['--location'],
    'catalog prices --a': ['--all'],
    'rm ': ['web1'],
    'rm web1 ': [],
    '--json ssh --user rm w': ['web1', node],
    'ssh web1 ': [],
    'ssh web1 -- --': [],
    'ssh web1 --via wo': [node],
    'create ': [],
    'create a --cor': ['--cores'],
    'create a --ionoscloud-cor': ['--ionoscloud-cores'],
    'create a --ssh-key-path ': [':files'],
    'ls --storage-path=': [':files'],
    [`--storage-path=${home} rm `]: [],
    'pool rm ': ['workers'],
    'pool scale workers ': [],
    'pool node rm ': [node],
    'pool apply a.yaml ': [':files'],
    'nonsense ': [],
  }))
    expect([line, (await offered(line)).sort()]).toEqual([line, words]);
});
