import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, onTestFinished, test, vi } from 'vitest';
import { startPlugin } from '../../rpc/host.ts';
import { buildFakePlugin } from './build-fake-plugin.ts';
import { FLAGS } from './fake-driver.ts';

const folder = await mkdtemp(join(tmpdir(), 'rpc-host-'));
const fake = await buildFakePlugin(folder);
afterAll(() => rm(folder, { recursive: true }));

async function start() {
  const lines = { stdout: [] as string[], stderr: [] as string[] };
  const plugin = await startPlugin(process.execPath, [fake.path, 'create', '--driver=fake'], {
    env: { FAKE_DEBUG: '1' },
    onLine: (line, stream) => lines[stream].push(line),
  });
  onTestFinished(async () => void (await plugin.killProcess()));
  return { plugin, lines };
}

test('the plugin side bundles nothing from outside rpc/', () => {
  expect(fake.sources.filter((source) => !/^(test\/)?rpc\//.test(source))).toEqual([]);
});

test('a plugin process answers calls, reports progress and exits after Close', async () => {
  const { plugin, lines } = await start();
  expect(await plugin.getCreateFlags()).toEqual(FLAGS);
  await plugin.create();
  expect(await plugin.getState()).toBe('Running');
  expect(await plugin.close()).toEqual({ code: 0, signal: null });
  expect(lines).toEqual({
    stdout: ['Creating with undefined', 'Closing', 'Closed'],
    stderr: ['debug: Closing', 'debug: Closed'],
  });
});

test('a plugin whose host crashes during Create finishes closing, with both pipes broken', async () => {
  const { plugin, lines } = await start();
  await plugin.setConfigFromFlags({ 'fake-create': 'hang' });
  const create = expect(plugin.create()).rejects.toThrow('the RPC connection ended');
  await vi.waitUntil(() => lines.stdout.length > 0, { timeout: 30_000, interval: 5 });
  expect(await plugin.disconnect()).toEqual({ code: 0, signal: null });
  await create;
});

test('calls to a killed plugin fail, and closing it is harmless', async () => {
  const { plugin } = await start();
  await plugin.killProcess();
  await expect(plugin.getState()).rejects.toThrow('the RPC connection ended');
  expect(await plugin.close()).toEqual({ code: null, signal: 'SIGKILL' });
});

test('the host sends a heartbeat every five seconds', async () => {
  const echoHeartbeats = `
    const net = require('node:net'), emit = net.Socket.prototype.emit;
    net.Socket.prototype.emit = function (event, data) {
      if (event === 'data' && data.includes('.Heartbeat')) console.log('heartbeat');
      return emit.apply(this, arguments);
    };
    require(process.argv[1]);`;
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
  onTestFinished(() => void vi.useRealTimers());
  const lines: string[] = [];
  const plugin = await startPlugin(process.execPath, ['-e', echoHeartbeats, fake.path], {
    onLine: (line) => lines.push(line),
  });
  vi.advanceTimersByTime(5000);
  await plugin.close();
  expect(lines).toContain('heartbeat');
});

test.each([
  ['is missing', join(folder, 'absent'), [], /could not be started.*ENOENT/],
  [
    'exits at once',
    process.execPath,
    ['-e', 'console.error("no luck"); process.exit(2)'],
    /ended \(2\).*no luck/,
  ],
  [
    'prints no address',
    process.execPath,
    ['-e', 'console.log("hello")'],
    /"hello" in place of a loopback address/,
  ],
])('starting a plugin that %s names the cause', async (_, command, args, message) => {
  await expect(startPlugin(command, args)).rejects.toThrow(message);
});
