import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { buildUserData } from '../../../driver/user-data/index.ts';
import { routeCommand } from '../../../driver/user-data/route.ts';

if (!existsSync('.cache/cloud-init')) throw new Error('Run test/checks/cloud-init/install.sh first');

const sample = (name) => readFileSync(`fixtures/user-data/${name}`, 'utf8');
const KEY = 'ssh-ed25519 AAAAours';
const INSTALL = 'sh /usr/local/custom_script/install.sh';
const base = {
  cloudInit: '',
  cloudInitB64: '',
  hostname: 'web1',
  login: { user: 'deploy', publicKeys: [`${KEY}\n`] },
};
const everything = {
  ...base,
  rancherCloudConfig: sample('rancher.yaml'),
  extraCloudConfig: '#cloud-config\nruncmd: [join]\n',
};

function consume(...blobs) {
  const input = JSON.stringify(blobs.map((blob) => Buffer.from(blob).toString('base64')));
  const results = JSON.parse(
    execFileSync('/usr/bin/python3', ['-IS', 'test/checks/cloud-init/consume.py'], {
      input,
      encoding: 'utf8',
    }),
  );
  for (const { complaints } of results) expect(complaints).toEqual([]);
  return results;
}

const OURS = ['sh', '/var/lib/cloud/instance/scripts/zz-ionos-machine'];

/** `runcmd`, with the commands of the driver's script in place of its call. */
function commandsOf({ runcmd, write_files }) {
  expect(runcmd.at(-1)).toEqual(OURS);
  const { content } = write_files.find(({ path }) => path === OURS[1]);
  return [...runcmd.slice(0, -1), .../^\(\n(.*)\n\)$/ms.exec(content)[1].split('\n')];
}

const guest = (cloudInit, input = base) => consume(buildUserData({ ...input, cloudInit }).data)[0];

test.each(['cloud-config.yaml', 'script.sh', 'template.yaml.j2', 'archive.mime'])(
  '%s means the same with our additions as alone, however it was saved',
  (name) => {
    const text = sample(name);
    const forms = [
      { cloudInit: text },
      { cloudInit: `\uFEFF${text.replaceAll('\n', '\r\n')}` },
      { cloudInitB64: gzipSync(text).toString('base64') },
    ];
    const [alone, ...results] = consume(
      text,
      ...forms.map((form) => buildUserData({ ...everything, ...form }).data),
    );
    for (const { config, exact, scripts, users } of results) {
      const { runcmd, write_files, ...untouched } = alone.exact;
      expect(exact).toMatchObject(untouched);
      expect(scripts).toEqual(alone.scripts);
      expect(commandsOf(config)).toEqual([...(alone.config.runcmd ?? []), INSTALL, 'join']);
      expect(config.write_files).toEqual([
        ...(alone.config.write_files ?? []),
        expect.objectContaining({ path: '/usr/local/custom_script/install.sh', permissions: '0644' }),
        expect.objectContaining({ path: OURS[1] }),
        expect.objectContaining({ path: '/var/lib/cloud/scripts/per-boot/ionos-machine' }),
      ]);
      expect(users.debian).toEqual(alone.users.debian);
      expect(users.deploy).toMatchObject({ ssh_authorized_keys: [KEY], sudo: 'ALL=(ALL) NOPASSWD:ALL' });
    }
  },
);

test('the guest reads an octal mode, a script and a template as the user meant them', () => {
  expect(guest(sample('cloud-config.yaml')).config.write_files[0].permissions).toBe(0o644);
  expect(guest(sample('script.sh')).scripts).toEqual([sample('script.sh')]);
  expect(guest(sample('template.yaml.j2')).config.fqdn).toBe('from-metadata.corp');
});

test('with nothing from the user, one cloud-config carries all our additions', () => {
  const { config, users } = guest('', everything);
  expect(config.runcmd).toEqual([INSTALL, 'join']);
  expect(Object.keys(users).sort()).toEqual(['debian', 'deploy']);
});

test("values in Rancher's file keep their types", () => {
  const [alone, merged] = consume(
    sample('cloud-config.yaml'),
    buildUserData({ ...base, rancherCloudConfig: sample('cloud-config.yaml') }).data,
  );
  expect(merged.exact).toMatchObject(alone.exact);
});

test('an included file is fetched and added to', () => {
  const url = pathToFileURL(resolve('fixtures/user-data/cloud-config.yaml'));
  const { config, users } = guest(`#include\n${url}\n`, everything);
  expect(commandsOf(config)).toEqual(['echo theirs', ['sh', '-c', "echo 'a: b'"], INSTALL, 'join']);
  expect(Object.keys(users).sort()).toEqual(['debian', 'deploy']);
});

test('a boothook, a cloud-config archive and a bare mapping arrive', () => {
  expect(guest('#cloud-boothook\n#!/bin/sh\necho early\n').boothooks).toEqual(['#!/bin/sh\necho early\n']);
  const archive = '#cloud-config-archive\n- type: text/cloud-config\n  content: "runcmd: [a]"\n';
  expect(commandsOf(guest(archive, everything).config)).toEqual(['a', INSTALL, 'join']);
  expect(guest('packages: [jq]').config.packages).toEqual(['jq']);
});

test.each([
  ['', base, 'web1'],
  ['', { ...base, hostname: 'no' }, 'no'],
  ['', { ...base, hostname: '0123' }, '0123'],
  ['', everything, 'pool1-abcde'],
  ['#!/bin/sh\ntrue', everything, 'pool1-abcde'],
  ['#cloud-config\nhostname: mine', everything, 'mine'],
  ['#cloud-config\nfqdn: mine.example.com', everything, 'mine'],
  ['## template: jinja\n#cloud-config\nhostname: {{ v1.distro }}', base, 'debian'],
  [sample('template.yaml.j2'), base, 'from-metadata'],
])("the hostname is the user's, then Rancher's, then ours (%#)", (cloudInit, input, hostname) => {
  expect(guest(cloudInit, input).hostname).toBe(hostname);
});

const ADD_ONLY = 'merge_how: list(append)+dict(no_replace,recurse_list)+str()';
test.each([
  ['#cloud-config\nusers: [{name: ann}]', ['ann', 'deploy']],
  ['#cloud-config\nusers: [default, {name: ann}]', ['ann', 'debian', 'deploy']],
  ['#cloud-config\nusers: []', ['deploy']],
  ['#cloud-config\nusers:', ['deploy']],
  [`#cloud-config\n${ADD_ONLY}\nusers: [{name: ann}]`, ['ann', 'deploy']],
  ['#cloud-config\nmerge_how: dict(replace)+list()\npackages: [jq]', ['debian', 'deploy']],
  ['## template: jinja\n#cloud-config\nusers: [{name: ann}]', ['ann', 'deploy']],
  [`## template: jinja\n#cloud-config\n${ADD_ONLY}\nusers: [{name: ann}]`, ['ann', 'deploy']],
  ['## template: jinja\n#cloud-config\na: 1\n{% if false %}\nusers: []\n{% endif %}', ['debian', 'deploy']],
])('the default user stays unless the user dropped it: %j', (cloudInit, names) => {
  expect(Object.keys(guest(cloudInit).users).sort()).toEqual(names);
});

test.each(['ssh_authorized_keys: [theirs]', 'ssh-authorized-keys: [theirs]', 'ssh_authorized_keys: theirs'])(
  'an account that the user describes too has both keys: %s',
  (keys) => {
    const cloudInit = `#cloud-config\nusers:\n  - default\n  - {name: deploy, shell: /bin/zsh, ${keys}}`;
    expect(guest(cloudInit).users.deploy).toMatchObject({
      shell: '/bin/zsh',
      ssh_authorized_keys: ['theirs', KEY],
    });
  },
);

test("an account in Rancher's file gets our key too", () => {
  const rancherCloudConfig = '#cloud-config\nusers:\n- name: deploy\n  ssh_authorized_keys:\n  - theirs\n';
  const { users } = guest('', { ...base, rancherCloudConfig });
  expect(Object.keys(users)).toEqual(['deploy']);
  expect(users.deploy.ssh_authorized_keys).toEqual(['theirs', KEY]);
});

test("root gets the key and keeps the image's password", () => {
  const { users } = guest('', { ...base, login: { user: 'root', publicKeys: [KEY] } });
  expect(users.root).toEqual({ ssh_authorized_keys: [KEY], lock_passwd: false, default: false });
});

test.each(['runcmd:\nwrite_files:', 'runcmd: []', `runcmd: [${INSTALL}]`, sample('rancher.yaml')])(
  "Rancher's script runs exactly once after %j",
  (text) => {
    const { config } = guest(`#cloud-config\n${text}`, everything);
    expect(commandsOf(config)).toEqual([INSTALL, 'join']);
    expect(config.write_files.at(-3).path).toBe('/usr/local/custom_script/install.sh');
  },
);

test.each(['', 'bootcmd: [mine]\n', 'bootcmd:\n'])('the route to a gateway is added to %j', (cloudInit) => {
  const { config } = guest(cloudInit, { ...everything, gatewayIps: ['10.7.2.1'], datacenterId: 'id' });
  expect(config.bootcmd).toEqual([
    ...(cloudInit.includes('mine') ? ['mine'] : []),
    routeCommand(['10.7.2.1']),
  ]);
  expect(config.write_files).toContainEqual({ path: '/etc/ionos-machine/datacenter-id', content: 'id' });
});
