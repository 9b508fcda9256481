import { describe, expect, test } from 'vitest';
import { faultKinds } from '../../../sandbox/index.ts';
import { createWorld } from '../../helpers/world.ts';
import { runsIn, scriptCases } from './install-script.ts';
import { createJob, type MachineSecret, removeJob } from './rancher-machine.ts';
import { simulatedPod } from './rancher-pod.ts';

const name = 'prod-workers-7x2kq-m9zfd';

async function created(fields = {}) {
  const world = createWorld();
  const secret: MachineSecret = {};
  const job = await createJob(simulatedPod(world), secret, name, { appendRkeCloudInit: true, ...fields });
  return { world, secret, ...job };
}

test.each(scriptCases)('the install script runs once with $title', async ({ fields, runs }) => {
  const { world, scriptOverSsh } = await created({ appendRkeCloudInit: false, ...fields });
  expect({ overSsh: Number(scriptOverSsh), ...runsIn(world.cloud.guests()[0].userData) }).toEqual(runs);
});

test("the stored config has what Rancher's planner and SSH shell read", async () => {
  const { world, secret } = await created();
  const config = JSON.parse(secret.config);
  expect(config).toMatchObject({
    MachineName: name,
    IPAddress: world.cloud.guests()[0].addresses[0],
    SSHUser: 'root',
    SSHPort: 22,
    SSHKeyPath: `/home/machine/.docker/machine/machines/${name}/id_rsa`,
  });
  expect(config).not.toHaveProperty('PrivateIPAddress');
});

test('a new pod removes everything with the stored config and a rotated token', async () => {
  const { world, secret } = await created();
  const IONOSCLOUD_TOKEN = world.cloud.accounts.issueToken();
  world.cloud.accounts.revokeToken(world.cloud.token);
  await removeJob(simulatedPod(world, { env: { IONOSCLOUD_TOKEN } }), secret, name);
  expect(world.inventory()).toEqual([]);
});

test('a pod that is killed while the server is being built leaks nothing', async () => {
  const world = createWorld();
  const secret: MachineSecret = {};
  await new Promise((killed) => {
    let isDead = false;
    const pod = simulatedPod(world, {
      async intercept(request, deliver) {
        if (!isDead) {
          const reply = await deliver(request);
          isDead ||= request.method === 'POST' && /\/servers(\?|$)/.test(request.url);
          if (!isDead) return reply;
        }
        // Nothing that it sends from now on arrives, so it cannot roll back.
        return new Promise(() => killed(undefined));
      },
    });
    createJob(pod, secret, name, { appendRkeCloudInit: true }).catch(() => {});
  });
  expect(JSON.parse(secret.config).ServerId).toBe('');
  expect(world.inventory()).toContain(`server ${name}`);
  await removeJob(simulatedPod(world), secret, name);
  expect(world.inventory()).toEqual([]);
});

test('the removal that follows a failed create succeeds, and nothing is left', async () => {
  const world = createWorld();
  const secret: MachineSecret = {};
  world.cloud.inject({ when: { method: 'POST', path: /\/servers$/ }, kind: 'failed', times: Infinity });
  await expect(createJob(simulatedPod(world), secret, name, {})).rejects.toThrow('rolled back');
  await removeJob(simulatedPod(world), secret, name);
  expect(world.inventory()).toEqual([]);
});

describe('"not found", which makes Rancher forget a machine,', () => {
  async function errorsOf(world, secret: MachineSecret, env = {}) {
    const plugin = await simulatedPod(world, { env }).start([]);
    await plugin.setConfigRaw(secret.config);
    const failure = (error: Error) => error.message;
    return { state: await plugin.getState().catch(failure), remove: await plugin.remove().catch(failure) };
  }

  // The rest either let the delete through, or never answer it.
  const failures = faultKinds.filter((kind) => !/-after$|^held$/.test(kind));
  test.each(failures)('is in no error while every call meets the fault %s', async (kind) => {
    const { world, secret } = await created({ timeout: '3m' });
    world.cloud.inject({ when: {}, kind, times: Infinity, message: 'Upstream Not Found' });
    const { state, remove } = await errorsOf(world, secret);
    expect(world.inventory()).toContain(`server ${name}`);
    expect(remove).toEqual(expect.any(String));
    expect(`${state} ${remove}`).not.toMatch(/not found/i);
  });

  test.each([
    ['is revoked', () => 'revoked'],
    ['is of another contract', ({ accounts }) => accounts.addUser({ contracts: [42] }).token],
    ['may not see the datacenter', ({ accounts }) => accounts.addUser({ administrator: false }).token],
  ])('is in no error when the new credential %s', async (_, tokenOf) => {
    const { world, secret } = await created();
    const IONOSCLOUD_TOKEN = tokenOf(world.cloud);
    world.cloud.accounts.revokeToken(world.cloud.token);
    const { state, remove } = await errorsOf(world, secret, { IONOSCLOUD_TOKEN });
    expect(world.inventory()).toContain(`server ${name}`);
    expect(remove).toEqual(expect.any(String));
    expect(`${state} ${remove}`).not.toMatch(/not found/i);
  });

  test("is GetState's answer once the server is gone, and Remove still clears the rest", async () => {
    const { world, secret } = await created();
    const { DatacenterId, ServerId } = JSON.parse(secret.config);
    world.cloud.outsider().delete(`/datacenters/${DatacenterId}/servers/${ServerId}`);
    expect(await errorsOf(world, secret)).toEqual({
      state: `server ${ServerId} not found`,
      remove: undefined,
    });
    expect(world.inventory()).toEqual([]);
  });
});
