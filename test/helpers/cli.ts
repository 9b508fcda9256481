import { spawn } from 'node:child_process';
import { EventEmitter, once } from 'node:events';
import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Readable, Writable } from 'node:stream';
import { setTimeout as pause } from 'node:timers/promises';
import { onTestFinished } from 'vitest';
import { runCli } from '../../cli/program.ts';
import { createCloud } from '../../cloud-client/index.ts';
import { SandboxCloud } from '../../sandbox/index.ts';
import { endpoint, publicKey } from './world.ts';

/** A concurrent test passes its own `onTestFinished`, here and to `launch`. */
export function scratch(whenDone = onTestFinished) {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'ionos-machine-cli-')));
  whenDone(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** The store is on a real disk, which the virtual clock cannot wait for. Here pauses are skipped and deadlines never come. */
function hastyClock() {
  const clock = {
    time: Date.parse('2026-01-05T10:00:00Z'),
    now: () => clock.time,
    async sleep(ms, signal) {
      const due = clock.time + ms;
      await pause(ms > 20_000 ? 2 ** 30 : 0, null, { signal }).catch(() => signal.throwIfAborted());
      clock.time = Math.max(clock.time, due);
    },
  };
  return clock;
}

/** The command line in this process, on a store and a cloud of its own. */
export function createCli() {
  const home = scratch();
  const store = join(home, 'store');
  const clock = hastyClock();
  const cloud = new SandboxCloud({ now: clock.now, seed: 1 });
  const signals = new EventEmitter();

  async function run(line: string | string[], { env = {}, answer = undefined, onCall = undefined } = {}) {
    const send = async ({ method, url, headers, body, signal }) => {
      signal?.throwIfAborted();
      const reply = cloud.handle({ method, url: url.replace(/^https?:\/\/[^/]+/, ''), headers, body });
      onCall?.(`${method} ${new URL(url).pathname}`);
      if (reply.dropped) throw Object.assign(new Error('socket hang up'), { code: 'ECONNRESET' });
      return reply;
    };
    const output = { stdout: '', stderr: '' };
    const stream = (name) =>
      new Writable({
        write(chunk, _encoding, done) {
          output[name] += chunk;
          done();
        },
      });
    const code = await runCli(typeof line === 'string' ? line.split(' ') : line, {
      env: {
        HOME: home,
        MACHINE_STORAGE_PATH: store,
        IONOSCLOUD_TOKEN: cloud.token,
        IONOSCLOUD_ENDPOINT: endpoint,
        ...env,
      },
      stdin: Object.assign(Readable.from([answer ?? '']), { isTTY: answer !== undefined }),
      stdout: stream('stdout'),
      stderr: stream('stderr'),
      signals,
      pollMs: 15,
      runtime: {
        clock,
        keys: { provide: async () => ({ privateKey: '', publicKey }) },
        connect: (access) => createCloud({ ...access, clock, send }),
      },
    });
    return { code, ...output };
  }

  const json = async (line: string, options?) => JSON.parse((await run(`${line} --json`, options)).stdout);
  const names = async () => (await json('ls')).map(({ name }) => name);
  const kinds = () => cloud.resources().map(({ kind }) => kind);
  return { home, store, clock, cloud, signals, run, json, names, kinds };
}

/** A real process. */
export function launch(command: string, args: string[], env: NodeJS.ProcessEnv, whenDone = onTestFinished) {
  const child = spawn(command, args, { env });
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr']) {
    child[name].on('data', (chunk) => {
      output[name] += chunk;
      child.emit('output');
    });
  }
  const ended = once(child, 'close').then(([code]) => ({ code, ...output }));
  whenDone(async () => {
    child.kill();
    child.stdin.end();
    await ended;
  });
  async function says(text: string) {
    while (!`${output.stdout}${output.stderr}`.includes(text)) {
      if (!Array.isArray(await Promise.race([once(child, 'output'), ended])))
        throw new Error(`it ended: ${output.stderr}`);
    }
    return output;
  }
  return { child, ended, says };
}
