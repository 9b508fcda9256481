/**
 * Builds and runs the host in `host/`, which is made of docker-machine's libmachine. `host/main.go` lists its commands.
 *
 *   const host = await libmachineHost(sandbox, { IONOSCLOUD_SSH_USER: 'core' });
 *   await host.run('create web1 --engine-install-url none --engine-storage-driver vfs --ionoscloud-cores 3');
 *   await host.run('docker-version web1'); // '27.5.1'
 *   await host.run(['ssh', 'web1', '--', 'id -un']);
 *   await host.run('rm web1');
 *
 * Call it inside a test: the store and any running process go when the test ends. The first build takes a minute.
 */
import { execFile } from 'node:child_process';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { expect, onTestFinished } from 'vitest';
import { built } from '../../helpers/built.ts';
import { launch, scratch } from '../../helpers/cli.ts';

const here = (path: string) => fileURLToPath(new URL(path, import.meta.url));

/** Runs Go in this folder, and gives what it printed. */
export async function go(...args: string[]) {
  return (await promisify(execFile)('sh', [here('go.sh'), ...args])).stdout;
}

let building: Promise<string> | undefined;

/** The executable's path. It stays in .cache/, where Go leaves it alone while it is up to date. */
export function buildHost() {
  const path = here('../../../.cache/libmachine-host');
  building ??= go('build', '-buildvcs=false', '-o', path, './host').then(() => path);
  return building;
}

/** A host with an empty store, whose plugin talks to `sandbox`. A concurrent test passes its own `onTestFinished`. */
export async function libmachineHost(
  sandbox: { endpoint: string; token: string; sshPort: number },
  variables: NodeJS.ProcessEnv = {},
  whenDone = onTestFinished,
) {
  const [executable, { folder }] = await Promise.all([buildHost(), built()]);
  const home = scratch(whenDone);
  const store = join(home, 'store');
  const env = {
    HOME: home,
    TMPDIR: home,
    PATH: [folder, process.env.PATH].join(delimiter),
    MACHINE_STORAGE_PATH: store,
    IONOSCLOUD_ENDPOINT: sandbox.endpoint,
    IONOSCLOUD_TOKEN: sandbox.token,
    IONOSCLOUD_SSH_PORT: String(sandbox.sshPort),
    ...variables,
  };

  /** Gives the running process, as `launch` does. A string is split at its spaces. */
  function start(line: string | string[]) {
    const [command, name, ...flags] = typeof line === 'string' ? line.split(' ') : line;
    return launch(executable, [command, name, '--store', store, ...flags], env, whenDone);
  }

  async function outputOf(line: string | string[], expectedCode: number) {
    const { code, stdout, stderr } = await start(line).ended;
    expect(code, `host ${line}\n${stdout}${stderr}`).toBe(expectedCode);
    return { stdout: stdout.trim(), stderr: stderr.trim() };
  }

  return {
    store,
    env,
    start,
    /** Expects success, and gives stdout. */
    run: async (line: string | string[]) => (await outputOf(line, 0)).stdout,
    /** Expects failure, and gives stderr. */
    fail: async (line: string | string[]) => (await outputOf(line, 1)).stderr,
  };
}
