import { expect, test } from 'vitest';
import { withCurrentNames } from '../../../driver/options/former.ts';
import { formerOptions } from '../../../driver/options/table.ts';
import { describeUserData } from '../../../driver/user-data/index.ts';
import { parsePoolFile } from '../../../service/template/index.ts';
import { createCli } from '../../helpers/cli.ts';

const text = '#cloud-config\npackages: [jq]\n';
const wrapped = `${btoa(text).replace(/.{16}/g, '$&\n')}\n`;

test.each([
  [{ userData: text, cloudInit: '' }, { cloudInit: text }],
  [{ userData: wrapped }, { cloudInitB64: wrapped }],
  [
    { userData: text, userDataB64: wrapped },
    { cloudInit: text, cloudInitB64: wrapped },
  ],
  [{ userData: text, cloudInit: text }, { cloudInit: text }],
  [{ userData: '', cloudInit: text }, { cloudInit: text }],
  [{ sshInUserData: true, sshInCloudInit: false }, { sshInCloudInit: true }],
  [{ appendRkeUserdata: false, appendRkeCloudInit: true }, { appendRkeCloudInit: true }],
])('%j means %j', (given, current) => {
  expect(withCurrentNames(given)).toEqual(current);
});

test.each([
  [['--user-data', text], {}],
  [['--ionoscloud-user-data-b64', wrapped], {}],
  [[], { IONOSCLOUD_USER_DATA: text }],
])('ionos-machine create takes %j with %j', async (flags, env) => {
  const { run, cloud } = createCli();
  expect((await run(['create', 'web1', ...flags], { env })).code).toBe(0);
  expect(describeUserData(Buffer.from(cloud.guests()[0].userData, 'base64'))).toContain('packages: [jq]');
});

test('two values under the two names are refused before any call, and neither is quoted', async () => {
  const { run, cloud } = createCli();
  const { code, stderr } = await run(['create', 'web1', '--user-data', text, '--cloud-init', '#!/bin/sh']);
  expect(code).toBe(2);
  expect(stderr).toContain('--ionoscloud-cloud-init: has another value under its former name');
  expect(stderr).not.toContain('jq');
  expect(cloud.calls).toEqual([]);
});

test('the help leaves them out', async () => {
  const { stdout } = await createCli().run('create --help');
  for (const { flag } of formerOptions) expect(stdout).not.toContain(flag.replace('ionoscloud-', '--'));
});

test("a pool reads them in Rancher's export as it reads the current names", () => {
  const machineOf = (fields) =>
    parsePoolFile(
      JSON.stringify({ name: 'a', max: 1, machine: { kind: 'IonoscloudConfig', ...fields } }),
      '/p.json',
    );
  const former = machineOf({ userData: text, userDataB64: '', sshInUserData: true, appendRkeUserdata: true });
  expect(former).toEqual(machineOf({ cloudInit: text, sshInCloudInit: true }));
  expect(() => machineOf({ userData: text, cloudInit: '#!/bin/sh' })).toThrow('former name');
});
