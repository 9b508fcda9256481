/** Runs the guest's scripts in a temporary root, in cloud-init's order. test/checks/guest has a real reboot. */
import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { buildUserData, describeUserData } from '../../driver/user-data/index.ts';
import { scratch } from '../helpers/cli.ts';

function startGuest(theirs: string, join = 'echo "join$PROXY" >> runs') {
  const root = scratch();
  const cloud = `${root}/var/lib/cloud`;
  const write = (path, content) => {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content, { mode: 0o755 });
  };
  const { data } = buildUserData({
    cloudInit: JSON.stringify({ runcmd: [theirs] }),
    cloudInitB64: '',
    hostname: 'web1',
    rancherCloudConfig: 'runcmd: [echo rancher >> runs]',
    extraCloudConfig: JSON.stringify({ runcmd: [['sh', '-c', join]] }),
  });
  const lastPart = describeUserData(data).split(' ---\n').at(-1);
  const ours = parse(lastPart.replaceAll('/var/lib/cloud', cloud));
  for (const { path, content } of ours.write_files) write(path, content);
  const runcmd = ['#!/bin/sh', theirs, ...ours.runcmd.map((words) => words.join(' '))];
  write(`${cloud}/instance/scripts/runcmd`, runcmd.join('\n'));
  write(`${root}/bin/systemctl`, '#!/bin/sh\ncat state\n');
  write(`${root}/bin/reboot`, '#!/bin/sh\necho stopping > state\n');
  write(`${root}/runs`, '');

  const runFolder = (folder) =>
    readdirSync(folder)
      .sort()
      .map((name) => {
        const env = { PATH: `${root}/bin:/usr/bin:/bin` };
        return spawnSync(`${folder}/${name}`, { cwd: root, env }).status;
      });
  return () => {
    write(`${root}/state`, 'starting\n');
    const statuses = runFolder(`${cloud}/scripts/per-boot`);
    const started = `${cloud}/instance/sem/config_scripts_user`;
    if (!existsSync(started)) {
      write(started, '');
      statuses.push(...runFolder(`${cloud}/instance/scripts`));
    }
    return {
      runs: readFileSync(`${root}/runs`, 'utf8').split('\n').filter(Boolean),
      failed: statuses.some(Boolean),
    };
  };
}

test.each([
  ['echo user >> runs', ['user', 'rancher', 'join']],
  ['export PROXY=-by-proxy', ['rancher', 'join-by-proxy']],
  ['exit 0', ['rancher', 'join']],
  ['set -e; false', ['rancher', 'join']],
])("after %j, Rancher's script and the join run once, in the first boot", (theirs, runs) => {
  const boot = startGuest(theirs);
  expect(boot().runs).toEqual(runs);
  expect(boot().runs).toEqual(runs);
});

test('after a reboot they run once, in the second boot', () => {
  const boot = startGuest('reboot');
  expect(boot().runs).toEqual([]);
  expect(boot().runs).toEqual(['rancher', 'join']);
  expect(boot().runs).toEqual(['rancher', 'join']);
});

test('a join that fails is reported, and is not run again', () => {
  const boot = startGuest('true', 'exit 3');
  expect(boot()).toEqual({ runs: ['rancher'], failed: true });
  expect(boot()).toEqual({ runs: ['rancher'], failed: false });
});

test('commands that a shutdown cuts short get one more try, and no more', () => {
  const boot = startGuest('true', 'reboot; exit 1');
  expect([boot(), boot(), boot()].map(({ runs }) => runs.length)).toEqual([1, 2, 2]);
});
