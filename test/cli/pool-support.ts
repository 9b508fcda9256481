import { EventEmitter, once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { PassThrough, Readable } from 'node:stream';
import { setTimeout as pause } from 'node:timers/promises';
import { onTestFinished, vi } from 'vitest';
import { runCli } from '../../cli/program.ts';
import { createCloud } from '../../cloud-client/index.ts';
import { fileKeys } from '../../driver/store/ssh-key.ts';
import { SandboxCloud } from '../../sandbox/index.ts';
import { scratch } from '../helpers/cli.ts';
import { endpoint, publicKey } from '../helpers/world.ts';

const { provide } = fileKeys;

/** Making an RSA key costs more than all the rest of a node. The file backend's tests make real ones. */
function useFixedKey() {
  const spy = vi
    .spyOn(fileKeys, 'provide')
    .mockImplementation((path, pair) => provide(path, pair ?? { privateKey: '', publicKey }));
  onTestFinished(() => spy.mockRestore());
}

/** Commands and services in this process, with real files and real HTTP between them. Short pauses are skipped, and deadlines never come. */
export function createPoolCli(cloudOptions = {}) {
  useFixedKey();
  const home = scratch();
  const store = `${home}/store`;
  const clock = {
    time: Date.parse('2026-01-05T10:00:00Z'),
    skipsUpToMs: 9000,
    now: () => clock.time,
    async sleep(ms, signal) {
      const due = clock.time + ms;
      const skips = ms <= clock.skipsUpToMs;
      await pause(skips ? 1 : 2 ** 30, null, { signal, ref: skips }).catch(() => signal.throwIfAborted());
      clock.time = Math.max(clock.time, due);
    },
  };
  const cloud = new SandboxCloud({ now: clock.now, seed: 1, ...cloudOptions });
  const send = async ({ method, url, headers, body }) =>
    cloud.handle({ method, url: url.replace(/^https?:\/\/[^/]+/, ''), headers, body });
  const simulated = { clock, connect: (access) => createCloud({ ...access, clock, send }) };

  function start(line, { env = {}, answer = undefined, terminal = false, runtime = simulated } = {}) {
    const output = { stdout: '', stderr: '' };
    const signals = new EventEmitter();
    const stream = (name) =>
      Object.assign(new PassThrough(), { isTTY: terminal }).on('data', (chunk) => {
        output[name] += chunk;
        signals.emit('output');
      });
    const ended = runCli(line.split(' '), {
      env: {
        HOME: home,
        MACHINE_STORAGE_PATH: store,
        IONOSCLOUD_TOKEN: cloud.token,
        IONOSCLOUD_ENDPOINT: endpoint,
        JOIN_TOKEN: 'abcdef.0123456789abcdef',
        ...env,
      },
      stdin: Object.assign(Readable.from([answer ?? '']), { isTTY: answer !== undefined }),
      stdout: stream('stdout'),
      stderr: stream('stderr'),
      signals,
      runtime,
      pollMs: 15,
    }).then((code) => ({ code, ...output }));
    const stop = () => {
      signals.emit('SIGINT');
      return ended;
    };
    onTestFinished(stop);
    async function says(text, times = 1) {
      while (`${output.stdout}${output.stderr}`.split(text).length <= times) {
        if (!Array.isArray(await Promise.race([once(signals, 'output'), ended])))
          throw new Error(`it ended: ${output.stderr}`);
      }
    }
    return { ended, stop, says, output };
  }

  async function serve(files = '', options = {}) {
    const service = start(`serve --listen 127.0.0.1:0 ${files}`.trim(), options);
    await service.says('"ready"');
    const { url, tokenFile } = JSON.parse(readFileSync(`${store}/ionoscloud/service.json`, 'utf8'));
    const token = readFileSync(tokenFile, 'utf8').trim();
    async function call(method, path, body?, headers = {}) {
      const reply = await fetch(url + path, {
        method,
        body: typeof body === 'object' ? JSON.stringify(body) : body,
        headers: { authorization: `Bearer ${token}`, 'content-type': 'application/json', ...headers },
      });
      return {
        status: reply.status,
        body: await (reply.headers.get('content-type').includes('json') ? reply.json() : reply.text()),
      };
    }
    return { ...service, url, token, tokenFile, call };
  }

  function file(text) {
    writeFileSync(`${home}/pool.yaml`, text);
    return `${home}/pool.yaml`;
  }
  const run = (line, options?) => start(line, options).ended;
  return { store, clock, cloud, start, run, serve, file, servers: () => cloud.resources('server') };
}
