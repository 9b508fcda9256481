import { delimiter, join } from 'node:path';
import { expect } from 'vitest';
import { startSandbox } from '../../../sandbox/index.ts';
import { built } from '../../helpers/built.ts';
import { launch, scratch } from '../../helpers/cli.ts';

/** Real processes, with a store and a sandbox of their own. `theirs` runs the host, and `ours` ionos-machine. */
export async function computer(onTestFinished, host = 'docker-machine') {
  const home = scratch(onTestFinished);
  const sandbox = await startSandbox();
  onTestFinished(sandbox.close);
  const env = {
    HOME: home,
    TMPDIR: home,
    PATH: [(await built()).folder, process.env.PATH].join(delimiter),
    MACHINE_STORAGE_PATH: join(home, 'store'),
    IONOSCLOUD_ENDPOINT: sandbox.endpoint,
    IONOSCLOUD_TOKEN: sandbox.token,
    IONOSCLOUD_SSH_PORT: String(sandbox.sshPort),
  };
  async function run(command: string, line: string, expectedCode = 0, rest: string[] = []) {
    const { code, stdout, stderr } = await launch(command, [...line.split(' '), ...rest], env, onTestFinished)
      .ended;
    expect(code, `${command} ${line}\n${stdout}${stderr}`).toBe(expectedCode);
    return { stdout, stderr };
  }
  const theirs = async (line: string, ...rest: string[]) =>
    (await run(host, `--bugsnag-api-token=no-report ${line}`, 0, rest)).stdout;
  const ours = async (line: string) => (await run('ionos-machine', line)).stdout;
  return { home, sandbox, run, theirs, ours };
}
