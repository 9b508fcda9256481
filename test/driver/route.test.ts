/** The route script, run with a stand-in for `ip`. The guest check runs it on a real kernel. */
import { spawnSync } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { buildUserData } from '../../driver/user-data/index.ts';
import { tempFolder } from '../helpers/features.ts';

/** `near` is the gateway address that lies in the guest's subnet. It answers at the third look, if `answers`. */
function firstBoot({ near = '', answers = true, resolvConf = '' }) {
  const root = tempFolder();
  const gatewayIps = ['10.7.2.1', '10.0.0.1'];
  const { data } = buildUserData({ cloudInit: '', cloudInitB64: '', hostname: 'a', gatewayIps });
  const script = parse(data.toString()).bootcmd[0].at(-1);
  for (const folder of ['etc/systemd/system', 'sys/class/net/ens6/device'])
    mkdirSync(`${root}/${folder}`, { recursive: true });
  writeFileSync(`${root}/etc/resolv.conf`, resolvConf);
  const standIns = `looks=0
systemctl() { echo "systemctl $*"; }
bash() { :; }
seq() { echo 1 2 3 4 5; }
sleep() { looks=$((looks + 1)); echo sleep; }
sh() { path=$1; shift; . "$path"; }
ip() {
  case "$*" in
    *"match ${near} "*) echo 'subnet dev ens6 proto kernel' ;;
    *'link show') printf '1: lo: <UP>\\n2: ens6: <UP>\\n' ;;
    neigh*) ${answers} && [ $looks = 2 ] && echo lladdr ;;
    'route replace'*) echo "ip $*" ;;
  esac
}
`;
  const inRoot = script.replace(/\/(etc|sys)\//g, `${root}$&`);
  const { stdout, stderr, status } = spawnSync('sh', ['-c', standIns + inRoot], { encoding: 'utf8' });
  expect(status).toBe(0);
  expect(stdout).toContain('systemctl enable --quiet ionos-machine-route.service');
  const steps = stdout.split('\n').filter((line) => /^(ip|sleep)/.test(line));
  return { steps, stderr, resolvConf: readFileSync(`${root}/etc/resolv.conf`, 'utf8') };
}

test.each(['10.7.2.1', '10.0.0.1'])(
  'a guest in the subnet of %s routes through it, and waits for it',
  (near) => {
    expect(firstBoot({ near }).steps).toEqual([
      `ip route replace default via ${near} dev ens6 metric 4096`,
      'sleep',
      'sleep',
    ]);
  },
);

test('the wait for a gateway that never answers ends with a message', () => {
  expect(firstBoot({ near: '10.7.2.1', answers: false }).stderr).toContain('did not answer');
});

test('a guest in neither subnet routes on-link, and does not wait', () => {
  expect(firstBoot({}).steps).toEqual(['ip route replace default via 10.7.2.1 dev ens6 metric 4096 onlink']);
});

test('name servers are added only to a guest that has none', () => {
  expect(firstBoot({}).resolvConf).toMatch(/^nameserver 212/);
  expect(firstBoot({ resolvConf: 'nameserver 10.0.0.2\n' }).resolvConf).toBe('nameserver 10.0.0.2\n');
});
