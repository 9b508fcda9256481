import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { dockerVersion } from '../../../sandbox/guest/docker.ts';
import { startSandbox } from '../../../sandbox/index.ts';
import { buildHost, go, libmachineHost } from './libmachine.ts';

beforeAll(buildHost, 600_000);

const serverPosts = { method: 'POST', path: /\/servers$/ };

async function hostAndCloud(onTestFinished, variables = {}) {
  const sandbox = await startSandbox();
  onTestFinished(sandbox.close);
  const host = await libmachineHost(sandbox, variables, onTestFinished);
  const machines = () => readdirSync(join(host.store, 'machines'));
  const saved = (name: string) =>
    JSON.parse(readFileSync(join(host.store, 'machines', name, 'config.json'), 'utf8'));
  return { host, cloud: sandbox.cloud, machines, saved };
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

test.concurrent('flags of all four types reach the cloud, for a user who is not root', async ({
  onTestFinished,
}) => {
  const { host, cloud, saved } = await hostAndCloud(onTestFinished, {
    IONOSCLOUD_RAM: '4096',
    IONOSCLOUD_CORES: '8',
  });
  await host.run([
    ...['create', 'web1', '--engine-storage-driver', 'vfs', '--ionoscloud-ssh-user', 'deploy'],
    ...[
      '--ionoscloud-datacenter-name',
      'Zürich 東京',
      '--ionoscloud-cores',
      '3',
      '--ionoscloud-nic-multi-queue',
    ],
    ...['--ionoscloud-additional-disks', 'HDD:11', '--ionoscloud-additional-disks', 'SSD:12'],
  ]);

  expect(cloud.resources('datacenter')[0].properties.name).toBe('Zürich 東京');
  expect(cloud.resources('server')[0].properties).toMatchObject({ cores: 3, ram: 4096, nicMultiQueue: true });
  expect(
    cloud
      .resources('volume')
      .map(({ properties }) => properties.size)
      .sort(),
  ).toEqual([11, 12, 50]);
  expect(saved('web1')).toMatchObject({
    Driver: { SSHUser: 'deploy' },
    HostOptions: { EngineOptions: { StorageDriver: 'vfs', InstallURL: 'file:///dev/null' } },
  });
  expect(await host.run('docker-version web1')).toBe(dockerVersion);
});

test.concurrent("a bad flag fails with the driver's reason, and nothing is stored or bought", async ({
  onTestFinished,
}) => {
  const { host, cloud } = await hostAndCloud(onTestFinished);
  expect(await host.fail('create web1 --ionoscloud-ram 1000')).toMatch(/ionoscloud-ram.*256/);
  expect(await host.fail('status web1')).toContain('does not exist');
  expect(cloud.history).toEqual([]);
});

test.concurrent('when a create and its rollback fail, rm clears up from the config saved before Create', async ({
  onTestFinished,
}) => {
  const { host, cloud, machines, saved } = await hostAndCloud(onTestFinished);
  cloud.inject({ when: serverPosts, kind: 'failed', message: 'the rack is on fire' });
  const refusals = cloud.inject({
    when: { method: 'DELETE' },
    kind: 'refused',
    times: Number.POSITIVE_INFINITY,
  });

  expect(await host.fail('create web1')).toContain('the rack is on fire');
  const [datacenter] = cloud.resources('datacenter');
  expect(JSON.stringify(saved('web1'))).not.toContain(datacenter.id);

  refusals.release();
  await host.run('rm web1');
  expect(cloud.resources()).toEqual([]);
  expect(machines()).toEqual([]);
});
