/** docker-machine's own libmachine provisions a real guest. */
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { get } from 'node:https';
import { connect } from 'node:net';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { libmachineHost } from '../go/libmachine.ts';
import { freePorts } from '../kubernetes/processes.ts';
import { startCloud } from './cloud.ts';

test('a host provisions Docker over SSH as a user who is not root, through a firewall with only the stated rules', async () => {
  const sandbox = await startCloud();
  const [sshPort, closedPort] = await freePorts(2);
  const host = await libmachineHost({ ...sandbox, sshPort });

  // The image has a group named docker, which `useradd docker` fails on unless the user data allows for it.
  const options = '--ionoscloud-ssh-user docker --ionoscloud-nic-dhcp --ionoscloud-wait-for-cloud-init';
  const create = (rules: string) =>
    `create web1 --native-ssh ${options} --ionoscloud-firewall-rules ${rules}`;
  expect(await host.fail(create('TCP:443'))).toContain(`add TCP:${sshPort}:SOURCE and TCP:2376:SOURCE`);
  expect(sandbox.cloud.resources()).toEqual([]);

  const creating = host.start(create(`TCP:${sshPort}:127.0.0.0/8,TCP:2376:127.0.0.1`));
  await creating.says('Creating server');
  const server = await sandbox.server();
  const [address] = server.addresses;
  expect(sandbox.cloud.resources('firewall-rule').map(({ properties }) => properties)).toMatchObject([
    { portRangeStart: sshPort, portRangeEnd: sshPort, sourceIp: '127.0.0.0/8' },
    { portRangeStart: 2376, portRangeEnd: 2376, sourceIp: '127.0.0.1' },
  ]);
  const ports = [{ port: sshPort, guestPort: 22 }, { port: 2376 }, { port: closedPort, guestPort: 22 }];
  const guest = await sandbox.boot(server, { options: sandbox.forward(server, ports) });
  await guest.booted();
  const { code, stdout, stderr } = await creating.ended;
  expect(code, stdout + stderr).toBe(0);

  expect(await host.run('ssh web1 --native-ssh -- id -un')).toBe('docker');
  expect(await host.run('url web1')).toBe(`tcp://${address}:2376`);
  const version = await host.run('docker-version web1');
  expect(await guest.run('dpkg --status docker.io')).toContain(`\nVersion: ${version}-`);

  const ca = readFileSync(join(host.store, 'certs/ca.pem'));
  const withoutCertificate = new Promise((resolve, reject) =>
    get(`https://${address}:2376/version`, { ca }, resolve).on('error', reject),
  );
  await expect(withoutCertificate).rejects.toThrow(/alert (bad certificate|certificate required)/);

  await expect(once(connect(closedPort, address), 'connect')).rejects.toThrow('ECONNREFUSED');

  await host.run('rm web1');
  expect(sandbox.cloud.resources()).toEqual([]);
});
