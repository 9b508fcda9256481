/** docker-machine's own libmachine provisions a real guest. */
import { readFileSync } from 'node:fs';
import { get } from 'node:https';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { libmachineHost } from '../go/libmachine.ts';
import { freePorts } from '../kubernetes/processes.ts';
import { startCloud } from './cloud.ts';

test('a host provisions Docker over SSH as a user who is not root, and talks to it over TLS', async () => {
  const sandbox = await startCloud();
  const [sshPort] = await freePorts(1);
  const host = await libmachineHost({ ...sandbox, sshPort });

  // The image has a group named docker, which `useradd docker` fails on unless the user data allows for it.
  const options = '--ionoscloud-ssh-user docker --ionoscloud-nic-dhcp --ionoscloud-wait-for-cloud-init';
  const creating = host.start(`create web1 --native-ssh ${options}`);
  await creating.says('Creating server');
  const server = await sandbox.server();
  const [address] = server.addresses;
  const guest = await sandbox.boot(server, {
    options: [`hostfwd=tcp:${address}:${sshPort}-:22`, `hostfwd=tcp:${address}:2376-:2376`],
  });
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

  await host.run('rm web1');
  expect(sandbox.cloud.resources()).toEqual([]);
});
