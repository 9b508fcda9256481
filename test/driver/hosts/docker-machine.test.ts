import { existsSync, readdirSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { expect, test } from 'vitest';
import { computer } from './computer.ts';
import { runsIn, scriptCases } from './install-script.ts';
import { argumentsOf, installScript } from './rancher-machine.ts';

const path = process.env.PATH ?? '';

/** The tests mostly wait for processes, so they run side by side. */
function testWith(program: string) {
  const installed = path.split(delimiter).some((folder) => existsSync(join(folder, program)));
  if (!installed)
    process.stderr.write(`Skipping the tests with the real ${program}: there is none on PATH.\n`);
  return test.concurrent.skipIf(!installed);
}

const withDockerMachine = testWith('docker-machine');

withDockerMachine(
  'the real docker-machine runs a whole life through the plugin, and shares its store with ionos-machine',
  async ({ onTestFinished }) => {
    const { home, sandbox, theirs, ours } = await computer(onTestFinished, 'docker-machine');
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

withDockerMachine(
  'docker-machine installs Docker on a machine of ionos-machine, in a store that has no certificates yet',
  async ({ onTestFinished }) => {
    const { theirs, ours } = await computer(onTestFinished, 'docker-machine');
    await ours('create web1');
    await theirs('regenerate-certs --force --client-certs web1');
    expect(await theirs('ls')).toMatch(/web1 .*Running +tcp:\S+ +v\d/);
  },
);

testWith('rancher-machine').for(scriptCases)(
  'the real rancher-machine runs its script once with $title',
  { timeout: 120_000 },
  async ({ fields, runs }, { onTestFinished }) => {
    const { home, sandbox, theirs } = await computer(onTestFinished, 'rancher-machine');
    writeFileSync(join(home, 'install.sh'), installScript);
    const create = `--debug create --driver=ionoscloud --custom-install-script=${join(home, 'install.sh')}`;
    const log = await theirs(create, ...argumentsOf(fields), 'worker');
    const overSsh = log.match(/^About to run SSH command: .sudo sh /gm)?.length ?? 0;
    expect({ overSsh, ...runsIn(sandbox.cloud.guests()[0].userData) }).toEqual(runs);
    await theirs('rm -y --update-config worker');
    expect(sandbox.cloud.resources()).toEqual([]);
  },
);
