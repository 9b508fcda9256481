import { readFileSync } from 'node:fs';
import { gunzipSync, gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { hostnameFor } from '../../driver/user-data/hostname.ts';
import { buildUserData, describeUserData, UserDataError } from '../../driver/user-data/index.ts';

// What cloud-init makes of the result is checked in test/checks/cloud-init.

const sample = (name) => readFileSync(`fixtures/user-data/${name}`, 'utf8');
const base64 = (data) => Buffer.from(data).toString('base64');
const build = (input) => buildUserData({ cloudInit: '', cloudInitB64: '', hostname: 'web1', ...input });
const shown = (input) => describeUserData(build(input).data);
const login = { user: 'deploy', publicKeys: ['ssh-ed25519 AAAA me\n'] };
const archive = (boundary, parts) =>
  `Content-Type: multipart/mixed; boundary=${boundary}\n\n${parts.map((part) => `--${boundary}\n${part}\n`).join('')}--${boundary}--\n`;

test('with nothing from the user, the result is one plain cloud-config', () => {
  const { data, warnings } = build({
    login,
    rancherCloudConfig: sample('rancher.yaml'),
    extraCloudConfig: 'runcmd: [join]',
  });
  expect(warnings).toEqual([]);
  expect(data.toString()).toMatch(/^#cloud-config\n/);
  expect(describeUserData(data)).toBe(data.toString());
  expect(parse(data.toString(), { version: '1.1' })).toMatchObject({
    hostname: 'pool1-abcde',
    runcmd: ['sh /usr/local/custom_script/install.sh', 'join'],
    write_files: [{ permissions: '0644' }],
    users: ['default', { name: 'deploy', ssh_authorized_keys: ['ssh-ed25519 AAAA me'], no_user_group: true }],
  });
});

test('any hostname and user name stay text', () => {
  const text = fc.oneof(
    fc.constantFrom('no', '0644', '22:22', '~', 'a\nb: c'),
    fc.string({ unit: 'grapheme' }),
  );
  const property = fc.property(text, text, (hostname, user) => {
    const config = parse(shown({ hostname, login: { ...login, user } }), { version: '1.1' });
    expect([config.hostname, config.users[1].name]).toEqual([hostnameFor(hostname), user]);
  });
  fc.assert(property, { seed: 1 });
});

test.each([
  [sample('cloud-config.yaml'), 'text/cloud-config'],
  [sample('script.sh'), 'text/x-shellscript'],
  [sample('template.yaml.j2'), 'text/jinja2'],
  ['#include https://example.com/a\n', 'text/x-include-url'],
  ['#cloud-boothook\necho early\n', 'text/cloud-boothook'],
])('the text is carried unchanged under its own type (%#)', (cloudInit, type) => {
  expect(shown({ cloudInit })).toContain(`--- part 1: ${type} ---\n${cloudInit}--- part 2`);
});

test.each(['cloud-config.yaml', 'script.sh', 'template.yaml.j2', 'archive.mime'])(
  '%s gives the same bytes however it was saved or pasted',
  (name) => {
    const text = sample(name);
    const encoded = base64(text);
    const forms = [
      { cloudInit: `\uFEFF${text}` },
      { cloudInit: `\r\n  ${text.replaceAll('\n', '\r\n')}` },
      { cloudInit: text.replaceAll('\n', '\r') },
      { cloudInit: text, cloudInitB64: ' \n' },
      { cloudInitB64: base64(`\uFEFF${text.replaceAll('\n', '\r\n')}`) },
      { cloudInitB64: `${encoded.replaceAll(/.{64}/g, '  $&\r\n')}\n` },
      { cloudInitB64: `"${encoded}"` },
      { cloudInitB64: Buffer.from(text).toString('base64url') },
    ];
    const clean = build({ cloudInit: text });
    expect(clean.warnings).toEqual([]);
    for (const form of forms) expect(build(form)).toEqual(clean);
    const { data } = build({ cloudInitB64: base64(gzipSync(text)) });
    expect(gunzipSync(data)).toEqual(clean.data);
    expect(describeUserData(data)).toBe(describeUserData(clean.data));
  },
);

test('a bare mapping gets the header', () => {
  const cloudInit = '  packages: [jq]\n  timezone: UTC\n';
  expect(shown({ cloudInit })).toContain(`#cloud-config\n${cloudInit}`);
});

test('the base64 flag wins, with a warning', () => {
  const { data, warnings } = build({ cloudInit: 'a: 1', cloudInitB64: base64('b: 2') });
  expect(data).toEqual(build({ cloudInit: 'b: 2' }).data);
  expect(warnings).toEqual([expect.stringContaining('--ionoscloud-cloud-init is ignored')]);
});

test.each([
  ['#cloud-config packages: - nfs-common', 'only comments'],
  ['#!/bin/sh echo hi', 'nothing below'],
  ['#cloud-config\nntp:\n\u00A0\u00A0enabled: true', 'no-break spaces'],
  ['#!/bin/sh\necho K\uFFFDln', 'lost character'],
  ['## template: jinja\n#cloud-config\nusers: [{name: deploy, ssh_authorized_keys: [a]}]', 'may displace'],
])('data that is unlikely to do what was meant gets a warning (%#)', (cloudInit, warning) => {
  expect(build({ cloudInit, login }).warnings).toEqual([expect.stringContaining(warning)]);
});

const bomb = gzipSync(Buffer.alloc(20 * 1024 * 1024, '#'));
const gzipPart = (data) =>
  `Content-Type: application/x-gzip\nContent-Transfer-Encoding: base64\n\n${base64(data)}`;
const nested = [...'abcdefghi'].reduce((inner, boundary) => archive(boundary, [inner]), '\n#!/bin/sh\nls');
const doubling = (twice) =>
  `#cloud-config\nk0: &k0 {a: 1}\n${Array.from({ length: 40 }, (_, n) => `k${n + 1}: &k${n + 1} ${twice(`*k${n}`)}\n`).join('')}`;

test('YAML at the limits of nesting and aliases is accepted', () => {
  const lists = (depth) => `#cloud-config\na: ${'['.repeat(depth - 1)}1${']'.repeat(depth - 1)}\n`;
  for (const cloudInit of [lists(64), `#cloud-config\na: &a {b: 1}\nc:\n${'- <<: *a\n'.repeat(999)}`])
    expect(shown({ cloudInit })).toContain(cloudInit);
  expect(() => build({ cloudInit: lists(65) })).toThrow('64 levels of nesting');
});

test.each([
  [{ cloudInit: './s3cret/user-data' }, 'file path'],
  [{ cloudInit: 's3cret.yaml\n' }, 'file path'],
  [{ cloudInit: 'C:\\Users\\s3cret\\init' }, 'file path'],
  [{ cloudInitB64: '/home/s3cret/init.b64' }, 'file path'],
  [{ cloudInit: 'https://example.com/s3cret' }, '#include'],
  [{ cloudInit: base64('#cloud-config\na: s3cret') }, 'pass it in --ionoscloud-cloud-init-b64'],
  [{ cloudInitB64: base64(base64('#!/bin/sh\ns3cret')) }, 'only once'],
  [{ cloudInit: 'echo password: s3cret' }, 'no format'],
  [{ cloudInit: '#cloud-config\na: 1\nb: "s3cret\n' }, 'quote), at line'],
  [{ cloudInit: '#cloud-config\na:\n\t- s3cret' }, 'as indentation), at line 3'],
  [{ cloudInit: '#cloud-config\npassword: !s3cret' }, 'line 2'],
  [{ cloudInit: '#cloud-config\npassword: *s3cret' }, 'alias'],
  [{ cloudInit: '#cloud-config\n- s3cret' }, 'must be a YAML mapping'],
  [{ cloudInit: '#cloud-config\nusers: s3cret', login }, '"users" in the user data must be a list'],
  [{ cloudInit: `#cloud-config\na: ${'['.repeat(1_000_000)}` }, '64 levels of nesting, at line 2'],
  [{ cloudInit: `#cloud-config\na:\n${'- '.repeat(400_000)}` }, '64 levels of nesting, at line 3'],
  [{ cloudInit: `#cloud-config\na: [${'1,'.repeat(400_000)}]` }, '100000 YAML tokens'],
  [{ cloudInit: `#cloud-config\na:\n${'- &a 1\n- *a\n'.repeat(1001)}` }, '1000 aliases'],
  [{ cloudInit: doubling((alias) => `[${alias}, ${alias}]`) }, 'with its aliases followed'],
  [{ cloudInit: doubling((alias) => `{<<: [${alias}, ${alias}]}`) }, 'with its aliases followed'],
  [{ cloudInit: '#cloud-config\nruncmd: &s3cret [*s3cret]' }, 'alias'],
  [{ cloudInit: '#cloud-config\n<<: s3cret' }, 'merge'],
  [{ cloudInit: '#cloud-config\na: 1\n---\nb: s3cret' }, 'second YAML document, at line 3'],
  [{ cloudInit: archive('b', ['\n#cloud-config\na: [s3cret']) }, 'part 1 of'],
  [{ cloudInit: 'Content-Type: multipart/mixed; boundary=a\n\n--b\ns3cret' }, 'no parts'],
  [{ cloudInit: nested }, 'more than 8 deep'],
  [{ cloudInit: archive('b', Array(101).fill('\nx')) }, 'more than 100'],
  [{ cloudInit: archive('b', [gzipPart(bomb)]) }, '1 MiB'],
  [{ cloudInit: archive('b', Array(2).fill(gzipPart(gzipSync('#'.repeat(600_000))))) }, '1 MiB'],
  [{ cloudInit: `#!/bin/sh\n${'#'.repeat(1024 * 1024)}` }, '1 MiB'],
  [{ cloudInitB64: base64(bomb) }, '1 MiB'],
  [{ cloudInitB64: base64(gzipSync('#!/bin/sh\ns3cret').subarray(0, 20)) }, 'incomplete gzip'],
  [{ cloudInitB64: '%%%' }, 'not valid base64'],
  [{ cloudInitB64: '#cloud-config\na: s3cret' }, 'not valid base64'],
  [{ cloudInitB64: 'YWJjZ' }, 'cut short'],
  [{ cloudInitB64: base64(Buffer.from('#cloud-config\na: s3cret', 'utf16le')) }, 'not UTF-8'],
  [{ rancherCloudConfig: '#cloud-config\na: [s3cret' }, "Rancher's cloud-config"],
])('bad input is refused with its cause and without its content (%#)', (input, cause) => {
  const isRefusal = (error) =>
    error instanceof UserDataError && error.message.includes(cause) && !error.message.includes('s3cret');
  expect(() => build(input)).toThrow(expect.toSatisfy(isRefusal, `a UserDataError about ${cause}`));
});

const jinja = '## template: jinja\n';
const templated = '#cloud-config\nfqdn: "{{ v1.local_hostname }}.example"\n';

test.each([
  [`# Managed by Ansible\n\n${jinja}${templated}`, jinja + templated],
  [`${jinja}# Licence\n${templated}`, jinja + templated],
  [templated.replace('\n', `\n${jinja}`), jinja + templated],
  [`# note\n${templated.replace('#cloud-config\n', jinja)}`, jinja + templated],
  ['# note\n#!/bin/sh\necho a: b\n', '#!/bin/sh\necho a: b\n'],
  ['# note\n#include\nhttps://example.com/a\n', '#include\nhttps://example.com/a\n'],
  ['# note\n#include https://example.com/a\n', '#include https://example.com/a\n'],
])('a comment does not hide the header of %j', (cloudInit, clean) => {
  expect(build({ cloudInit })).toEqual(build({ cloudInit: clean }));
});

test.each([
  '# note\n#include https://example.com/old\npackages: [jq]\n',
  '# note\n#cloud-config\npackages: [jq]\n',
  `#!/bin/sh\n${jinja}docker ps --format '{{.ID}}'\n`,
])('%j, which works as it is, is sent as it is', (cloudInit) => {
  expect(shown({ cloudInit })).toContain(cloudInit);
});

test('UTF-16 from PowerShell is the same user data', () => {
  const cloudInitB64 = base64(Buffer.from(`\uFEFF${templated.replaceAll('\n', '\r\n')}`, 'utf16le'));
  expect(build({ cloudInitB64 })).toEqual(build({ cloudInit: templated }));
});

test('an encoded script with Windows line ends is mended, and the other parts stay', () => {
  const script = `Content-Type: text/x-shellscript\nContent-Transfer-Encoding: base64\n\n${base64('#!/bin/sh\r\nls\r\n')}`;
  const text = shown({ cloudInit: archive('b', [script, '\n#cloud-config\npackages: [jq]']) });
  expect(text).toMatch(/x-shellscript ---\n#!\/bin\/sh\nls\n.*\n#cloud-config\npackages: \[jq\]/);
});
