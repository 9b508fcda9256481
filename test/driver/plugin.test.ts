import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { acceptedOptions } from '../../driver/options/table.ts';
import { createPluginDriver } from '../../driver/plugin.ts';
import { startPlugin } from '../../rpc/host.ts';
import { startSandbox } from '../../sandbox/index.ts';
import { built } from '../helpers/built.ts';
import { createStage } from '../helpers/features.ts';
import { createWorld, endpoint } from '../helpers/world.ts';
import { argumentsOf, flagValues, userDataFlag } from './hosts/rancher-machine.ts';
import { simulatedPod } from './hosts/rancher-pod.ts';

async function check(plugin, StorePath: string, fields: object, env = {}) {
  await plugin.setConfigRaw(JSON.stringify({ MachineName: 'web1', StorePath }));
  await plugin.setConfigFromFlags(flagValues(await plugin.getCreateFlags(), argumentsOf(fields), env));
  await plugin.preCreateCheck();
}

/** The built executable, as a process. It is given a network, as making and closing one takes real seconds. */
async function realPlugin(onLine) {
  const sandbox = await startSandbox({ guests: false, delays: 0 });
  const store = mkdtempSync(join(tmpdir(), 'store-'));
  const plugin = await startPlugin((await built()).plugin, [], { env: { PATH: process.env.PATH }, onLine });
  onTestFinished(async () => {
    await plugin.killProcess();
    await sandbox.close();
    rmSync(store, { recursive: true });
  });
  const owner = sandbox.cloud.outsider();
  const datacenter = owner.create('/datacenters', { name: 'theirs', location: 'us/las' });
  const lan = owner.create(`${datacenter.path}/lans`, { name: 'theirs', public: true });
  const place = { endpoint: sandbox.endpoint, datacenterId: datacenter.id, lanId: lan.id };
  return { ...sandbox, store, plugin, place };
}

test('flags are listed before any config arrives, and Rancher picks the right one for its script', async () => {
  const world = createWorld();
  const flags = await (await simulatedPod(world).start([])).getCreateFlags();
  expect(flags.map(({ name }) => name)).toEqual(acceptedOptions.map(({ flag }) => flag));
  expect(userDataFlag(flags)).toBe('ionoscloud-rancher-provision-user-data');
  expect(flags.filter(({ name }) => name.endsWith('-os'))).toEqual([]);
  expect(world.cloud.calls).toEqual([]);
});

test.each(['datacenters', 'ipblocks', 'lans', 'servers'])(
  'a host that leaves just after the POST to %s gets everything rolled back',
  async (collection) => {
    const world = createWorld();
    let closing: Promise<unknown> | undefined;
    const pod = simulatedPod(world, {
      async intercept(request, deliver) {
        const reply = await deliver(request);
        const isThePost = request.method === 'POST' && new URL(request.url).pathname.endsWith(collection);
        if (isThePost) closing ??= plugin.close();
        return reply;
      },
    });
    const plugin = await pod.start([]);
    await check(plugin, pod.storePath, {}, pod.env);
    await expect(plugin.create()).rejects.toThrow('the host has gone. It was rolled back');
    await closing;
    world.cloud.settle();
    expect(world.inventory()).toEqual([]);
  },
);

/** The config that the host stores after a create, with the token in the host's environment. */
async function storedAfterCreate(fields: object) {
  const stage = createStage();
  stage.lan(stage.datacenter(), 'cluster');
  const env = { IONOSCLOUD_TOKEN: stage.cloud.token, IONOSCLOUD_ENDPOINT: endpoint };
  const driver = createPluginDriver({ say() {} }, stage.process({ env }));
  driver.setConfigRaw(JSON.stringify({ MachineName: 'web1', StorePath: '/store' }));
  driver.setConfigFromFlags(flagValues(driver.getCreateFlags(), argumentsOf(fields), env));
  await stage.check({ check: driver.preCreateCheck });
  await stage.run(driver.create());
  return JSON.parse(driver.getConfigRaw());
}

const underRancher = { rancherProvisionUserData: '/tmp/script' };

test("a token from the host's environment is stored under Rancher alone, and DHCP stays off", async () => {
  expect(await storedAfterCreate({})).toMatchObject({ Token: '', NicDhcp: false });
  expect(await storedAfterCreate(underRancher)).toMatchObject({ Token: expect.stringMatching(/./) });
});

test.each([
  [{}, ['IPv6Address']],
  [underRancher, []],
  [
    { ...underRancher, reportPrivateIp: true, additionalLans: ['cluster'] },
    ['IPv6Address', 'PrivateIPAddress'],
  ],
])("Rancher never gets an IPv6 address as a node's only one: %j stores %j", async (fields, keys) => {
  const config = await storedAfterCreate({ ipv6: true, ...fields });
  expect(['IPv6Address', 'PrivateIPAddress'].filter((key) => config[key])).toEqual(keys);
});

test('a rollback that cannot finish ends two minutes after the host left', async () => {
  const world = createWorld();
  world.cloud.inject({ when: { method: 'POST', path: /\/servers$/ }, kind: 'held' });
  const pod = simulatedPod(world);
  const plugin = await pod.start([]);
  await check(plugin, pod.storePath, {}, pod.env);
  const creating = plugin.create().catch((error) => error.message);
  await world.run(world.clock.sleep(60_000));
  const left = world.clock.now();
  await plugin.close();
  expect(world.clock.now() - left).toBe(120_000);
  expect(await creating).toContain('Remove web1 to finish the rollback');
});

test('no secret reaches stdout, the debug log or an error, even when the API quotes it', async () => {
  const output = { stdout: '', stderr: '' };
  const { plugin, cloud, place, store } = await realPlugin((line, stream) => {
    output[stream] += `${line}\n`;
  });
  const { email: username, password } = cloud.accounts.defaultUser;
  const token = cloud.accounts.issueToken();
  const imagePassword = 'Hunter2Hunter2';
  const cloudInit = '#cloud-config\nruncmd: [join --secret K10deadbeef]\n';
  await check(plugin, store, { ...place, token, username, password, imagePassword, cloudInit });
  const message = `bad request with ${token} and ${imagePassword}`;
  cloud.inject({ when: { method: 'POST', path: /\/servers$/ }, kind: 'refused', message });
  const error = await plugin.create().catch(({ message }) => message);
  await plugin.remove();
  await plugin.close();

  expect(error).toContain('bad request with');
  expect(output.stdout).toContain('Rolling back');
  expect(output.stderr).toContain('/servers');
  const everything = [error, output.stdout, output.stderr].join('\n');
  for (const secret of [token, password, btoa(`${username}:${password}`), imagePassword, 'K10deadbeef']) {
    expect(everything).not.toContain(secret);
  }
  // The user data travels in base64.
  expect(everything).not.toMatch(/[A-Za-z0-9+]{80}/);
});
