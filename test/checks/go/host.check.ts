import { execFile, execFileSync, spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { acceptedOptions } from '../../../driver/options/table.ts';
import { startSandbox } from '../../../sandbox/index.ts';
import { built } from '../../helpers/built.ts';
import { buildFakePlugin } from '../../rpc/build-fake-plugin.ts';
import { FLAGS } from '../../rpc/fake-driver.ts';

const VECTORS = 'fixtures/gob/vectors.json';
const folder = mkdtempSync(join(tmpdir(), 'go-host-'));
afterAll(() => rmSync(folder, { recursive: true }));

const host = join(folder, 'pluginhost');
execFileSync('sh', ['test/checks/go/go.sh', 'build', '-buildvcs=false', '-o', host, '.'], {
  stdio: 'inherit',
});
const plugin = (await buildFakePlugin(folder)).path;
const run = (...args: string[]) => spawnSync(host, args, { encoding: 'utf8', timeout: 100_000 });

function readReport({ status = 0, stdout }) {
  const report = JSON.parse(stdout);
  const calls = report.calls.map(({ method, result, error }) =>
    [method, result, error && `! ${error}`].filter((part) => part !== undefined).join(' '),
  );
  return { ...report, status, calls };
}

const lifecycle = (...flags: string[]) =>
  readReport(run('lifecycle', '-store', folder, '-heartbeat', '10ms', plugin, ...flags));

test('the committed vectors are what Go writes', () => {
  expect(run('vectors', 'check', VECTORS)).toMatchObject({ status: 0, stderr: '' });
});

test('stale vectors fail the check', () => {
  const stale = join(folder, 'stale.json');
  writeFileSync(stale, readFileSync(VECTORS, 'utf8').replace('web1', 'web2'));
  expect(run('vectors', 'check', stale)).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('stale'),
  });
});

test('Go reads flags of all four types', () => {
  expect(JSON.parse(run('flags', plugin).stdout)).toEqual(FLAGS);
});

test("Go drives a machine's whole life, with heartbeats during Create", () => {
  const seen = lifecycle(
    'fake-create=slow',
    'fake-cores=-300',
    'fake-dhcp=true',
    'fake-lans=東京',
    'fake-lans=a=b',
  );
  const stopped = 'GetURL ! Host is not running';
  expect(seen.calls).toEqual([
    ...['SetConfigRaw', 'SetConfigFromFlags', 'PreCreateCheck', 'Create'],
    ...[
      'DriverName fake',
      'GetMachineName web1',
      'GetIP 127.0.0.2',
      'GetIPv6 ::1',
      'GetURL tcp://127.0.0.2:2376',
    ],
    ...[
      'GetSSHHostname 127.0.0.3',
      'GetSSHUsername root',
      `GetSSHKeyPath ${folder}/id_rsa`,
      'GetSSHPort 2222',
    ],
    ...['GetState 1', 'Stop', 'GetState 4', stopped, 'Start', 'GetState 1', 'GetURL tcp://127.0.0.2:2376'],
    ...['Restart', 'GetState 6', stopped, 'Kill', 'GetState 7', stopped],
    ...['SetConfigRaw', 'Remove'],
  ]);
  // One heartbeat could have been in flight as Create began, and one as it ended.
  expect(seen.heartbeatsDuringCreate).toBeGreaterThan(2);
  expect(JSON.parse(seen.processes[0].progress[0].replace('Creating with ', ''))).toEqual({
    'fake-image': 'ubuntu',
    'fake-create': 'slow',
    'fake-cores': -300,
    'fake-offset': 0,
    'fake-dhcp': true,
    'fake-ips': ['a', 'b'],
    'fake-lans': ['東京', 'a=b'],
    'swarm-master': false,
    'swarm-host': '',
    'engine-opt': null,
  });
  expect(seen.processes).toEqual([
    { exitCode: 0, progress: [expect.any(String), 'Closing', 'Closed'] },
    { exitCode: 0, progress: ['Removing web1, which is Error', 'Closing', 'Closed'] },
  ]);
  expect(seen.status).toBe(0);
});

test('after a failed Create, a fresh process removes with the config saved before it', () => {
  const seen = lifecycle('fake-create=fail');
  expect(seen.calls.slice(3)).toEqual(['Create ! quota exceeded', 'SetConfigRaw', 'Remove']);
  expect(seen.processes[1].progress[0]).toBe('Removing web1, which is not made');
  expect(seen.status).toBe(1);
});

test("Go reads the driver's own flags", async () => {
  const flags = JSON.parse(run('flags', (await built()).plugin).stdout);
  expect(flags).toMatchObject(
    acceptedOptions.map(({ flag, type, envVar }) => ({ name: flag, type, envVar })),
  );
});

test('Go drives the driver through a whole life on the sandbox, and nothing is left', async () => {
  const { cloud, endpoint, token, close } = await startSandbox({ guests: false });
  onTestFinished(close);
  const flags = [`ionoscloud-endpoint=${endpoint}`, `ionoscloud-token=${token}`, 'ionoscloud-cores=3'];
  // The sandbox answers from this process, which therefore must not block.
  const seen = readReport(
    await promisify(execFile)(host, ['lifecycle', '-store', folder, (await built()).plugin, ...flags]),
  );
  const address = seen.calls.find((call) => call.startsWith('GetIP ')).split(' ')[1];
  const running = ['GetState 1', `GetURL tcp://${address}:2376`];
  const stopped = ['GetState 4', 'GetURL ! Host is not running'];
  expect(address).toMatch(/^127\./);
  expect(seen.calls).toEqual([
    ...['SetConfigRaw', 'SetConfigFromFlags', 'PreCreateCheck', 'Create', 'DriverName ionoscloud'],
    ...['GetMachineName web1', `GetIP ${address}`, 'GetIPv6 ! web1 has no IPv6 address', running[1]],
    ...[`GetSSHHostname ${address}`, 'GetSSHUsername root', `GetSSHKeyPath ${folder}/machines/web1/id_rsa`],
    ...['GetSSHPort 22', running[0], 'Stop', ...stopped, 'Start', ...running, 'Restart', ...running],
    ...['Kill', ...stopped, 'SetConfigRaw', 'Remove'],
  ]);
  expect(seen.processes).toMatchObject([{ exitCode: 0 }, { exitCode: 0 }]);
  expect(cloud.history.map(({ kind }) => kind)).toContain('server');
  expect(cloud.resources()).toEqual([]);
});
