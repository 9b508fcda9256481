/** GitLab Runner's docker+machine executor. Each docker-machine command starts a plugin of its own. */
import { expect, test } from 'vitest';
import type { FaultKind } from '../../../sandbox/index.ts';
import { createWorld } from '../../helpers/world.ts';
import { flagValues } from './rancher-machine.ts';
import { simulatedPod } from './rancher-pod.ts';

const name = 'runner-abcd1234-auto-1767607200-9f3c2a1b';
const passingFaults: FaultKind[] = [
  'lost-before',
  'lost-after',
  '5xx-before',
  '5xx-after',
  '429',
  'proxy-404',
];

async function runnerWithMachine(...options: string[]) {
  const world = createWorld();
  const runner = simulatedPod(world);
  let config = JSON.stringify({ MachineName: name, StorePath: runner.storePath });

  async function command(work) {
    const plugin = await runner.start([]);
    await plugin.setConfigRaw(config);
    const result = await work(plugin);
    config = await plugin.getConfigRaw();
    await plugin.close();
    return result;
  }

  await command(async (plugin) => {
    await plugin.setConfigFromFlags(flagValues(await plugin.getCreateFlags(), options, runner.env));
    await plugin.preCreateCheck();
    await plugin.create();
  });
  return {
    world,
    url: `tcp://${world.cloud.guests()[0].addresses[0]}:2376`,
    config: () => command((plugin) => plugin.getURL()),
    stop: () =>
      command(async (plugin) => {
        await plugin.getState();
        await plugin.stop();
        return plugin.getState();
      }),
    rm: () => command((plugin) => plugin.remove()),
  };
}

test('an availability check costs one read', async () => {
  const { world, url, config } = await runnerWithMachine();
  const before = world.cloud.calls.length;
  expect([await config(), await config(), await config()]).toEqual([url, url, url]);
  expect(world.cloud.calls.slice(before).map(({ method }) => method)).toEqual(['GET', 'GET', 'GET']);
});

test.each([...passingFaults, 'refused'])('a healthy machine stays available through one %s', async (kind) => {
  const { world, url, config } = await runnerWithMachine();
  const fault = world.cloud.inject({ when: {}, kind });
  expect(await config()).toBe(url);
  expect(fault.hits).toBe(1);
});

test('a machine that has been powered off is unavailable', async () => {
  const { config, stop } = await runnerWithMachine();
  await stop();
  await expect(config()).rejects.toThrow('Host is not running');
});

test.each(['ENTERPRISE', 'CUBE'])('a %s stops within a minute, and rm leaves nothing', async (type) => {
  const { world, stop, rm } = await runnerWithMachine(`--ionoscloud-server-type=${type}`);
  const started = world.clock.now();
  expect(await stop()).toBe('Stopped');
  expect(world.clock.now() - started).toBeLessThan(60_000);
  await rm();
  expect(world.inventory()).toEqual([]);
});

test.each(passingFaults)('stop ends within its minute when the stop request meets one %s', async (kind) => {
  const { world, stop } = await runnerWithMachine();
  const fault = world.cloud.inject({ when: { method: 'POST' }, kind });
  const started = world.clock.now();
  expect(await stop()).toBe('Stopped');
  expect(world.clock.now() - started).toBeLessThan(60_000);
  expect(fault.hits).toBe(1);
});

test('rm, repeated after an outage, finishes what the first began', async () => {
  const { world, stop, rm } = await runnerWithMachine();
  await stop();
  const when = { method: 'DELETE', path: /ipblocks/ };
  const outage = world.cloud.inject({ when, kind: '5xx-before', times: Infinity });
  await expect(rm()).rejects.toThrow('502');
  outage.release();
  await rm();
  expect(world.inventory()).toEqual([]);
});
