import { once } from 'node:events';
import { connect } from 'node:net';
import { PassThrough } from 'node:stream';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { GobEncoder } from '../../rpc/gob/encoder.ts';
import { Boxed, mapOf, struct } from '../../rpc/gob/types.ts';
import { remoteDriver } from '../../rpc/host.ts';
import { type PluginDriver, type PluginHost, servePlugin } from '../../rpc/index.ts';
import { dialRpc } from '../../rpc/net-rpc.ts';
import { nothing } from '../../rpc/payloads.ts';
import { FLAGS, fakeDriver } from './fake-driver.ts';

const GREETING = Buffer.from('CONNECT /_goRPC_ HTTP/1.0\n\n');

function gate() {
  let open = () => {};
  const opened = new Promise<void>((resolve) => {
    open = resolve;
  });
  return { open, opened };
}

async function serve(overrides: Partial<PluginDriver> = {}, whileLoading = async () => {}) {
  const stdout = new PassThrough({ encoding: 'utf8' });
  const stderr = new PassThrough({ encoding: 'utf8' });
  const abort = new AbortController();
  const close = vi.fn(overrides.close);
  const seen = { output: '', outputAtLoad: '', host: undefined as PluginHost | undefined };
  let tick = () => {};
  stdout.on('data', (text) => {
    seen.output += text;
  });
  const done = servePlugin(
    async (host) => {
      Object.assign(seen, { host, outputAtLoad: seen.output });
      await whileLoading();
      return { ...fakeDriver(host), ...overrides, close };
    },
    {
      stdout,
      stderr,
      signal: abort.signal,
      everySecond(callback) {
        tick = callback;
        return () => {};
      },
    },
  );
  onTestFinished(() => abort.abort());
  await once(stdout, 'data');
  const port = Number(seen.output.split(':')[1]);
  const open = () => connect(port, '127.0.0.1').setNoDelay();
  async function dial() {
    const socket = open();
    const call = await dialRpc(socket);
    const control = (method: string) => call(`RPCServerDriver.${method}`, nothing.toGob());
    return { socket, call, control, driver: remoteDriver(call) };
  }
  async function pass(seconds: number) {
    for (let second = 0; second < seconds; second++) tick();
    await new Promise(setImmediate);
  }
  return { done, close, seen, stdout, stderr, abort, port, open, dial, pass };
}

describe('starting', () => {
  test('the address is printed before the driver loads', async () => {
    const { dial, seen, port } = await serve();
    await dial();
    expect(seen.outputAtLoad).toBe(`127.0.0.1:${port}\n`);
  });

  test('GetVersion and Heartbeat are answered while the driver loads, and other calls wait in order', async () => {
    const loading = gate();
    const { control, driver } = await (await serve({}, () => loading.opened)).dial();
    const calls = Promise.all([driver.setConfigRaw('{"MachineName":"web1"}'), driver.getMachineName()]);
    expect(await control('GetVersion')).toBe(1);
    expect(await control('Heartbeat')).toEqual({});
    loading.open();
    expect(await calls).toEqual([undefined, 'web1']);
  });

  test('a driver that fails to load gives its reason to each call', async () => {
    const { dial, done } = await serve({}, () => Promise.reject(new Error('broken install')));
    const { driver, control } = await dial();
    await expect(driver.getCreateFlags()).rejects.toThrow('broken install');
    await control('Close');
    await done;
  });

  test('nothing listens once the host has connected', async () => {
    const { dial } = await serve();
    const first = await dial();
    await expect(dial()).rejects.toThrow('ECONNREFUSED');
    expect(await first.driver.driverName()).toBe('fake');
  });

  test('of two callers at the same moment only one is served', async () => {
    const { dial } = await serve();
    const results = await Promise.allSettled([dial(), dial()]);
    expect(results.map(({ status }) => status).sort()).toEqual(['fulfilled', 'rejected']);
  });

  test('a greeting and a call are understood one byte at a time', async () => {
    const create = gate();
    const socket = (await serve({ create: create.open })).open();
    const header = struct('Request', { ServiceMethod: 'string', Seq: 'uint' });
    const call = new GobEncoder().encode(
      [header, { ServiceMethod: 'RPCServerDriver.Create' }],
      nothing.toGob(),
    );
    for (const byte of Buffer.concat([GREETING, call])) {
      await new Promise((written) => socket.write(Buffer.of(byte), () => setImmediate(written)));
    }
    await create.opened;
    expect(String((await once(socket, 'data'))[0])).toMatch(/^HTTP\/1.0 200 Connected to Go RPC\n\n/);
  });
});

describe('calls', () => {
  test('flags, their values and the config cross unchanged', async () => {
    const { driver } = await (await serve()).dial();
    const Flags = {
      text: 'Zürich\n',
      empty: '',
      count: -3,
      zero: 0,
      on: true,
      off: false,
      list: ['a', ''],
      none: [],
      unset: null,
    };
    expect(await driver.getCreateFlags()).toEqual(FLAGS);
    await driver.setConfigRaw('{"MachineName":"東京"}');
    await driver.setConfigFromFlags(Flags);
    expect(JSON.parse(await driver.getConfigRaw())).toEqual({ MachineName: '東京', Flags });
  });

  test('a flag named __proto__ is a flag like any other', async () => {
    const setConfigFromFlags = vi.fn();
    const { driver } = await (await serve({ setConfigFromFlags })).dial();
    await driver.setConfigFromFlags(JSON.parse('{"__proto__":["x"]}'));
    const [values] = setConfigFromFlags.mock.lastCall ?? [];
    expect(Object.entries(values)).toEqual([['__proto__', ['x']]]);
    expect(Object.getPrototypeOf(values)).toBeNull();
  });

  test('an integer that JavaScript would round is refused by name, and a foreign type is left out', async () => {
    const { call, driver } = await (await serve()).dial();
    const type = struct('RPCFlags', { Values: mapOf('string', 'interface') });
    const send = (value: Boxed) =>
      call('RPCServerDriver.SetConfigFromFlags', [
        'interface',
        new Boxed('*rpcdriver.RPCFlags', { Values: new Map([['ram', value]]) }, type),
      ]);
    await expect(send(new Boxed('int', 2n ** 60n + 1n, 'int'))).rejects.toThrow('--ram is out of range');
    await send(new Boxed('[]uint8', Buffer.of(1), 'bytes'));
    expect(await driver.getConfigRaw()).toBe('{"Flags":{}}');
  });

  test.each(
    ['None', 'Running', 'Paused', 'Saved', 'Stopped', 'Stopping', 'Starting', 'Error', 'Timeout'].map(
      (name, number) => [name, number],
    ),
  )('the state %s is sent as %i', async (name, number) => {
    const { control } = await (await serve({ getState: () => name as never })).dial();
    expect(await control('GetState')).toBe(number);
  });

  test('heartbeats and getters are answered while Create runs', async () => {
    const creating = gate();
    const { driver, control } = await (await serve({ create: () => creating.opened })).dial();
    const create = driver.create();
    await control('Heartbeat');
    expect(await driver.getSSHPort()).toBe(2222);
    creating.open();
    await create;
  });

  test('the service also answers to its old name', async () => {
    const { call } = await (await serve()).dial();
    expect(await call('RpcServerDriver.DriverName', nothing.toGob())).toBe('fake');
  });

  test.each([
    ['a thrown error', 'GetURL', {}, /^Host is not running$/],
    [
      'an error without a message',
      'Create',
      { create: () => Promise.reject(new Error()) },
      /without giving a reason/,
    ],
    ['a result of the wrong type', 'GetSSHPort', { getSSHPort: () => 2.5 }, /as a Go int/],
    ['an argument of the wrong type', 'SetConfigRaw', {}, /expected bytes/],
    ['an unknown method', 'Upgrade', {}, /can't find method RPCServerDriver.Upgrade/],
    ['a name that objects inherit', 'constructor', {}, /can't find method/],
  ])('%s fails that call and no other', async (_, method, overrides, message) => {
    const { control, driver } = await (await serve(overrides)).dial();
    await expect(control(method)).rejects.toThrow(message);
    expect(await driver.getIP()).toBe('127.0.0.2');
  });

  test.each([
    ['another protocol', Buffer.from('GET / HTTP/1.1\r\n'), 'greeting'],
    [
      'the length of an oversized message',
      Buffer.concat([GREETING, Buffer.from('fc7fffffff', 'hex')]),
      'larger than',
    ],
    [
      'a value in place of a header',
      Buffer.concat([GREETING, new GobEncoder().encode(['string', 'secret'])]),
      'header',
    ],
  ])('%s ends the session with a reason', async (_, bytes, reason) => {
    const { open, done, close, seen } = await serve();
    open()
      .on('error', () => {})
      .write(bytes);
    await done;
    expect(seen.output).toContain(reason);
    expect(seen.output).not.toContain('secret');
    expect(close).toHaveBeenCalledOnce();
  });
});

describe('progress', () => {
  test('text is split into lines that the host can read', async () => {
    const { dial, seen } = await serve();
    await dial();
    seen.host?.say(`one\r\ntwo\rthree\n${'東'.repeat(100_000)}\n`);
    const [, ...lines] = seen.output.split('\n');
    expect(lines).toEqual(['one', 'two', 'three', expect.stringMatching(/^東+…$/), '']);
    expect(Buffer.byteLength(lines[3] ?? '')).toBeLessThan(64 * 1024);
  });

  test('a broken stdout does not fail a call', async () => {
    const { dial, stdout } = await serve();
    const { driver } = await dial();
    stdout.destroy(new Error('write EPIPE'));
    await driver.create();
    expect(await driver.getState()).toBe('Running');
  });
});

describe('ending', () => {
  test('Close is answered only after the driver has closed, and no new work starts meanwhile', async () => {
    const closing = gate();
    const { dial, done, close } = await serve({ close: () => closing.opened });
    const { control, driver } = await dial();
    const answered = vi.fn();
    const reply = control('Close').then(answered);
    await control('Heartbeat');
    await expect(driver.create()).rejects.toThrow('closing');
    expect(answered).not.toHaveBeenCalled();
    closing.open();
    await Promise.all([reply, done]);
    expect(close).toHaveBeenCalledOnce();
  });

  test('a driver that fails to close says so, and the plugin still ends', async () => {
    const { dial, done } = await serve({ close: () => Promise.reject(new Error('disk full')) });
    await expect((await dial()).control('Close')).rejects.toThrow('disk full');
    await done;
  });

  test.each(['destroy', 'resetAndDestroy'] as const)(
    'after the host vanishes (%s) the driver gets time to close',
    async (how) => {
      const [began, closing] = [gate(), gate()];
      const { dial, done } = await serve({
        close() {
          began.open();
          return closing.opened;
        },
      });
      const ended = vi.fn();
      done.then(ended);
      (await dial()).socket[how]();
      await began.opened;
      await new Promise((resolve) => setImmediate(() => setImmediate(resolve)));
      expect(ended).not.toHaveBeenCalled();
      closing.open();
      await done;
    },
  );

  test('an abort closes the driver, and the host learns how its call ended', async () => {
    const closing = gate();
    const create = () => closing.opened.then(() => Promise.reject(new Error('rolled back')));
    const { dial, done, abort } = await serve({ create, close: closing.open });
    const { driver, control } = await dial();
    const call = expect(driver.create()).rejects.toThrow('rolled back');
    await control('Heartbeat');
    abort.abort();
    await Promise.all([call, done]);
  });

  test('a plugin that nobody connects to ends after ten seconds', async () => {
    const { pass, done, close } = await serve();
    await pass(10);
    expect(close).not.toHaveBeenCalled();
    await pass(1);
    await done;
    expect(close).toHaveBeenCalledOnce();
  });

  test('heartbeats keep the plugin alive, and it ends when they stop on an open connection', async () => {
    const { dial, pass, done, close } = await serve();
    const { control } = await dial();
    for (let beat = 0; beat < 5; beat++) {
      await pass(9);
      await control('Heartbeat');
    }
    expect(close).not.toHaveBeenCalled();
    await pass(11);
    await done;
  });

  test('a stalled host gets a minute while a call runs', async () => {
    const { dial, pass, done, close } = await serve({ create: () => gate().opened });
    const { driver, control } = await dial();
    const create = expect(driver.create()).rejects.toThrow('connection ended');
    await control('Heartbeat');
    await pass(60);
    expect(close).not.toHaveBeenCalled();
    await pass(1);
    await Promise.all([done, create]);
  });

  test('an hour in which the process did not run counts as one second', async () => {
    const { dial, pass, close } = await serve();
    const { control } = await dial();
    vi.useFakeTimers({ toFake: ['Date', 'performance', 'hrtime'] });
    onTestFinished(() => void vi.useRealTimers());
    vi.advanceTimersByTime(3_600_000);
    await pass(1);
    await control('Heartbeat');
    expect(close).not.toHaveBeenCalled();
  });
});
