import { once } from 'node:events';
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { built } from '../../helpers/built.ts';
import { createCli, launch, scratch } from '../../helpers/cli.ts';

async function setUp(onTestFinished, given = {}) {
  const { bundle } = await built();
  const home = scratch(onTestFinished);
  const folder = join(home, "it's a $folder");
  const env = { HOME: home, TMPDIR: home, PATH: `${dirname(process.execPath)}:/usr/bin:/bin`, ...given };
  const cli = (...args) => launch(process.execPath, [bundle, ...args], env, onTestFinished);
  return { home, folder, env, cli, sandbox: (...args) => cli('sandbox', '--state-dir', folder, ...args) };
}

test.concurrent('the demo creates and removes a machine through the plugin, and leaves no file', async ({
  onTestFinished,
}) => {
  const { cli, home } = await setUp(onTestFinished);
  const { code, stdout } = await cli('sandbox', 'demo').ended;
  expect(stdout).toMatch(/^created +server +web1 [\s\S]*Deleted server web1[\s\S]*The sandbox is empty/m);
  expect(stdout).not.toContain('Warning');
  expect([code, readdirSync(home)]).toEqual([0, []]);
});

test.concurrent('state lasts between commands, a closed stdout harms nothing, and --reset takes only what is its own', async ({
  onTestFinished,
}) => {
  const { sandbox, folder } = await setUp(onTestFinished);
  const create = sandbox('--', 'ionos-machine', 'create', 'web1');
  create.child.stdout.destroy();
  expect(await create.ended).toMatchObject({ code: 0, stderr: expect.not.stringContaining('EPIPE') });
  const listed = await sandbox('--', 'ionos-machine', 'ls', '--json', '--debug').ended;
  expect(JSON.parse(listed.stdout)).toMatchObject([{ name: 'web1', state: 'Running' }]);
  expect(listed.stderr).toContain('"method":"GET"');
  writeFileSync(join(folder, 'store'), 'mine');
  expect(await sandbox('--reset', '--', 'ionos-machine', 'recover', '--json').ended).toMatchObject({
    stdout: '[]\n',
  });
  expect(readdirSync(folder)).not.toContain('sandbox-store');
  expect(readFileSync(join(folder, 'store'), 'utf8')).toBe('mine');
});

test.concurrent('neither a command nor a shell given the printed lines keeps a way to the real cloud', async ({
  onTestFinished,
}) => {
  const names = [
    'IONOSCLOUD_TOKEN',
    'IONOSCLOUD_PASSWORD',
    'IONOSCLOUD_ENDPOINT',
    'IONOS_TOKEN',
    'IONOS_API_URL',
    'IONOS_S3_SECRET_KEY',
    'IONOS_CONFIG_FILE',
    'https_proxy',
    'HTTP_PROXY',
    'DOCKER_HOST',
    'MACHINE_STORAGE_PATH',
  ];
  const { sandbox, folder, env } = await setUp(onTestFinished, {
    ...Object.fromEntries(names.map((name) => [name, 'the-real-one'])),
    IONOSCLOUD_CORES: '4',
  });
  const server = sandbox();
  const { stdout: lines } = await server.says('export PATH');
  const probe = 'env; command -v docker-machine-driver-ionoscloud';
  for (const { ended } of [
    sandbox('--', 'sh', '-c', probe),
    launch('sh', ['-c', `${lines}${probe}`], env, onTestFinished),
  ]) {
    const { stdout } = await ended;
    expect(stdout).not.toContain('the-real-one');
    expect(stdout).toMatch(/^IONOSCLOUD_ENDPOINT=http:\/\/127\.0\.0\.1:/m);
    for (const line of [
      'IONOSCLOUD_CORES=4',
      'MACHINE_BUGSNAG_API_TOKEN=no-report',
      `MACHINE_STORAGE_PATH=${folder}/sandbox-store`,
      `${folder}/sandbox-bin/docker-machine-driver-ionoscloud`,
    ])
      expect(stdout.split('\n')).toContain(line);
  }
  expect(await sandbox('--reset', '--', 'true').ended).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('is running'),
  });
  server.child.kill('SIGINT');
  expect((await server.ended).code).toBe(0);
});

test.concurrent('a second command uses the server of the first, which waits for it', async ({
  onTestFinished,
}) => {
  const { home, cli } = await setUp(onTestFinished);
  const tooLongForASocket = join(home, 'long '.repeat(30));
  const sandbox = (...args) => cli('sandbox', '--state-dir', tooLongForASocket, ...args);
  const first = sandbox('--', 'sh', '-c', 'echo ready; read line; exit 7');
  await first.says('ready');
  const second = sandbox('--', 'sh', '-c', 'echo ready; read line; ionos-machine gc');
  await second.says('ready');
  first.child.stdin.end();
  await first.says('until the other commands');
  second.child.stdin.end();
  expect([(await second.ended).code, (await first.ended).code]).toEqual([0, 7]);
});

test.concurrent('a killed sandbox leaves no lock, and commands that start together agree on one server', async ({
  onTestFinished,
}) => {
  const { sandbox } = await setUp(onTestFinished);
  const server = sandbox('--json');
  const { set } = JSON.parse((await server.says('\n}')).stdout);
  server.child.kill('SIGKILL');
  await server.ended;
  const results = await Promise.all([1, 2, 3].map(() => sandbox('--', 'printenv', 'IONOS_API_URL').ended));
  for (const result of results) expect(result).toMatchObject({ code: 0, stdout: `${set.IONOS_API_URL}\n` });
});

test.concurrent('a signal reaches the command, and a command that is missing is named', async ({
  onTestFinished,
}) => {
  const { sandbox } = await setUp(onTestFinished);
  const running = sandbox('--', 'sh', '-c', 'echo ready; read line');
  await running.says('ready');
  running.child.kill('SIGTERM');
  expect((await running.ended).code).toBe(143);
  expect(await sandbox('--', 'no-such-program').ended).toMatchObject({
    code: 127,
    stderr: 'error: no-such-program: no such command\n',
  });
});

test.concurrent("another program on the lock's socket is not taken for the sandbox", async ({
  onTestFinished,
}) => {
  const { cli, home } = await setUp(onTestFinished);
  const stranger = createServer((socket) => socket.end('hello'));
  mkdirSync(join(home, 'sandbox-lock'));
  await once(stranger.listen(join(home, 'sandbox-lock', '1-0.sock')), 'listening');
  onTestFinished(() => void stranger.close());
  expect(await cli('sandbox', '--state-dir', home, '--', 'true').ended).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('another program'),
  });
});

test.each([
  'sandbox ionos-machine ls --json',
  'sandbox --',
  'sandbox --storage-path x -- true',
  'sandbox demo --reset',
])('%s is refused', async (line) => {
  const { run, home } = createCli();
  expect([(await run(line)).code, readdirSync(home)]).toEqual([2, []]);
});
