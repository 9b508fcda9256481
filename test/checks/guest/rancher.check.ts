/** A machine with Rancher's file, user data of its own and a name too long for a hostname, behind a gateway. */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { rancherUserData } from '../../driver/hosts/rancher-machine.ts';
import { lanAddress, startCloud } from './cloud.ts';

const name = 'production-frankfurt-payments-cluster-general-purpose-workers-7x2kq9d4fb-m9zfd';

/** Leaves a line for each run, with the hostname and the default route's next hop at that time. */
const recordRun = (who: string) =>
  `echo ${who} $(hostname) $(ip route show default | cut -d ' ' -f 3) >> /var/log/runs`;

test('each script runs once, with the hostname and the default route set, and both outlast a reboot', async () => {
  const sandbox = await startCloud();
  const rancherFile = join(sandbox.home, 'rancher.yaml');
  writeFileSync(rancherFile, rancherUserData(name, recordRun('rancher')));
  const { code, stderr } = await sandbox.ionosMachine([
    ...['create', name, '--private-lan', '--create-nat', '--csi-config', `--nic-ips=${lanAddress}`],
    ...['--append-rke-cloud-init', `--rancher-provision-user-data=${rancherFile}`],
    // cloud-init's own merge would let one `runcmd` replace the other.
    `--cloud-init=#cloud-config\nruncmd:\n  - ${recordRun('user')}\n`,
  ]).ended;
  expect(code, stderr).toBe(0);

  const gateway = await sandbox.gatewayAddress();
  // Under `restrict=on`, QEMU's DHCP offers an address and no router, as IONOS's does on a private LAN.
  const guest = await sandbox.boot(await sandbox.server(), {
    options: [`net=${lanAddress}/24`, `host=${gateway}`, `dhcpstart=${lanAddress}`],
  });

  async function expectConfigured(when: string) {
    const [hostname, route, ...runs] = (
      await guest.run('hostname; echo $(ip route show default); cat /var/log/runs')
    ).split('\n');
    expect
      .soft(hostname, when)
      .toMatch(/^production-frankfurt-payments-cluster-general-purpose-[0-9a-f]{8}$/);
    expect.soft(route, when).toMatch(`default via ${gateway} dev eth0 `);
    expect.soft(runs, when).toEqual([`user ${hostname} ${gateway}`, `rancher ${hostname} ${gateway}`]);
  }

  await guest.booted();
  await expectConfigured('after the first boot');
  const [datacenter] = sandbox.cloud.resources('datacenter');
  expect(JSON.parse(await guest.run('cat /etc/ie-csi/cfg.json'))).toEqual({ 'datacenter-id': datacenter.id });
  await guest.run('systemd-run --quiet --on-active=2 systemctl reboot');
  await guest.booted(2);
  await expectConfigured('after a reboot');
});

test("Rancher's script runs once after a reboot in the user's runcmd", async () => {
  const sandbox = await startCloud();
  const rancherFile = join(sandbox.home, 'rancher.yaml');
  writeFileSync(rancherFile, rancherUserData('web1', 'echo rancher >> /var/log/runs'));
  const { code, stderr } = await sandbox.ionosMachine([
    ...['create', 'web1', '--append-rke-cloud-init', `--rancher-provision-user-data=${rancherFile}`],
    '--cloud-init=#cloud-config\nruncmd: [echo user >> /var/log/runs, reboot, sleep 600]\n',
  ]).ended;
  expect(code, stderr).toBe(0);

  const guest = await sandbox.boot(await sandbox.server(), { options: [] });
  const readRuns = () => guest.run('cloud-init status --wait > /dev/null; cat /var/log/runs').catch(String);
  await expect.poll(readRuns, { timeout: 20 * 60_000, interval: 10_000 }).toBe('user\nrancher');
});
