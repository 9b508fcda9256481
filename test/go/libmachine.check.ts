import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { dockerVersion } from '../../sandbox/guest/docker.ts';
import { startSandbox } from '../../sandbox/index.ts';
import { buildHost, go, libmachineHost } from './libmachine.ts';

beforeAll(buildHost, 600_000);

async function hostAndCloud(onTestFinished, options = {}, variables = {}) {
  const sandbox = await startSandbox(options);
  onTestFinished(sandbox.close);
  const host = await libmachineHost(sandbox, variables, onTestFinished);
  const machines = () => readdirSync(join(host.store, 'machines'));
  return { host, cloud: sandbox.cloud, machines };
}

test('the host is built without crash reporting, and without the commands that use it', async () => {
  const packages = (await go('list', '-deps', './host')).split('\n');
  expect(packages).toContain('github.com/docker/machine/libmachine/provision');
  expect(packages.filter((name) => /crashreport|bugsnag|machine\/commands$/.test(name))).toEqual([]);
});

test.concurrent('libmachine creates, provisions, operates and removes a machine', async ({
  onTestFinished,
}) => {
  const { host, cloud, machines } = await hostAndCloud(onTestFinished);
  const server = () => cloud.resources('server')[0];

  expect(await host.run('create web1 --native-ssh')).toContain('Docker is up and running!');
  const [address] = cloud.resources('ipblock')[0].properties.ips;
  expect(await host.run('status web1')).toBe('Running');
  expect(await host.run('ip web1')).toBe(address);
  expect(await host.run('url web1')).toBe(`tcp://${address}:2376`);
  expect(await host.run('docker-version web1')).toBe(dockerVersion);
  expect(await host.run(['ssh', 'web1', '--', 'cat /etc/os-release'])).toContain('ID=ubuntu');

  for (const [command, action, state] of [
    ['stop', 'stop', 'Stopped'],
    ['start', 'start', 'Running'],
    ['restart', 'reboot', 'Running'],
    ['kill', 'stop', 'Stopped'],
  ]) {
    const earlier = cloud.calls.length;
    await host.run(`${command} web1`);
    const posts = cloud.calls.slice(earlier).filter(({ method }) => method === 'POST');
    expect(posts.map(({ path }) => path)).toEqual([`${server().path}/${action}`]);
    expect(await host.run('status web1')).toBe(state);
  }
  expect(await host.fail('url web1')).toContain('Host is not running');

  await host.run('rm web1');
  expect(cloud.resources()).toEqual([]);
  expect(machines()).toEqual([]);
});
