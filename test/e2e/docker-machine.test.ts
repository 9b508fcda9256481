import { existsSync, readdirSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { startSandbox } from '../../sandbox/index.ts';
import { launch, scratch } from '../cli/support.ts';
import { built } from '../support/built.ts';

const path = process.env.PATH ?? '';
const installed = path.split(delimiter).some((folder) => existsSync(join(folder, 'docker-machine')));
if (!installed)
  process.stderr.write('Skipping the test with the real docker-machine: there is none on PATH.\n');

test.skipIf(!installed)(
  'the real docker-machine runs a whole life through the plugin, and shares its store with ionos-machine',
  async () => {
    const home = scratch();
    const sandbox = await startSandbox();
    onTestFinished(sandbox.close);
    const env = {
      HOME: home,
      PATH: [(await built()).folder, path].join(delimiter),
      MACHINE_STORAGE_PATH: join(home, 'store'),
      IONOSCLOUD_ENDPOINT: sandbox.endpoint,
      IONOSCLOUD_TOKEN: sandbox.token,
      IONOSCLOUD_SSH_PORT: String(sandbox.sshPort),
    };
    async function run(command: string, line: string) {
      const { code, stdout, stderr } = await launch(command, line.split(' '), env).ended;
      expect(code, `${command} ${line}\n${stdout}${stderr}`).toBe(0);
      return stdout;
    }
    const theirs = (line: string) => run('docker-machine', `--bugsnag-api-token=no-report ${line}`);
    const ours = (line: string) => run('ionos-machine', line);
    const server = () => sandbox.cloud.resources('server')[0];

    expect(await theirs('create -d ionoscloud --ionoscloud-cores 3 web1')).toContain(
      'Docker is up and running!',
    );
    expect(server().properties).toMatchObject({ name: 'web1', cores: 3 });
    const [address] = sandbox.cloud.resources('ipblock')[0].properties.ips;
    expect(await theirs('ls')).toMatch(new RegExp(`web1 .*ionoscloud +Running +tcp://${address}:2376 +v\\d`));
    expect(await theirs('ip web1')).toBe(`${address}\n`);
    expect(JSON.parse(await theirs('inspect web1')).Driver.ServerId).toBe(server().id);

    for (const [command, action, vmState] of [
      ['stop', 'stop', 'SHUTOFF'],
      ['start', 'start', 'RUNNING'],
      ['restart', 'reboot', 'RUNNING'],
      ['kill', 'stop', 'SHUTOFF'],
    ]) {
      await theirs(`${command} web1`);
      expect(sandbox.cloud.calls.findLast(({ method }) => method === 'POST').path).toBe(
        `${server().path}/${action}`,
      );
      expect(server().properties.vmState).toBe(vmState);
    }

    expect(JSON.parse(await ours('ls --json'))).toMatchObject([{ name: 'web1', state: 'Stopped', address }]);
    expect(await ours('ledger web1')).toMatch(new RegExp(`created +server +web1 +${server().id}`));
    await ours('create web2');
    expect(await theirs('ls')).toMatch(/web2 .*ionoscloud +Running/);

    await theirs('rm -y web1 web2');
    expect(sandbox.cloud.resources()).toEqual([]);
    expect(readdirSync(join(home, 'store/machines'))).toEqual([]);
  },
  120_000,
);
