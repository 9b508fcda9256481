import { generateKeyPairSync } from 'node:crypto';
import { once } from 'node:events';
import { get } from 'node:https';
import { json, text } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import ssh2 from 'ssh2';
import sshpk from 'sshpk';
import { expect, onTestFinished, test } from 'vitest';
import { buildUserData } from '../../driver/user-data/index.ts';
import { startGuests } from '../../sandbox/guest/index.ts';

function newKey() {
  const pair = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const pem = pair.privateKey.export({ type: 'sec1', format: 'pem' });
  return { pem, public: sshpk.parsePrivateKey(pem).toPublic().toString('ssh') };
}

const [ann, bob] = [newKey(), newKey()];
const base64 = (data) => Buffer.from(data).toString('base64');
const guest = (fields) => ({
  id: 'a',
  addresses: ['127.254.0.1', '10.0.0.1'],
  running: true,
  sshKeys: [ann.public],
  userData: '',
  ...fields,
});

async function start(list, options) {
  const guests = await startGuests(options);
  onTestFinished(() => guests.close());
  await guests.sync(list);
  const host = guests.distinctAddresses ? '127.254.0.1' : '127.0.0.1';
  async function run(command, login) {
    const client = new ssh2.Client();
    // Closing the guests may reset a connection that is still ending.
    client.on('error', () => {});
    client.connect({ host, port: guests.sshPort, username: 'root', privateKey: ann.pem, ...login });
    await once(client, 'ready');
    const [[status], stdout] = await new Promise((resolve) =>
      client.exec(command, (_, channel) => resolve(Promise.all([once(channel, 'exit'), text(channel)]))),
    );
    client.end();
    return { status, stdout };
  }
  return { guests, host, run };
}

test('the key that the API was given admits root, and nobody else', async () => {
  const { run } = await start([guest()]);
  expect((await run('cat /etc/os-release')).stdout).toContain('ID=ubuntu');
  await expect(run('exit 0', { privateKey: bob.pem })).rejects.toThrow('authentication');
  await expect(run('exit 0', { username: 'ubuntu' })).rejects.toThrow('authentication');
});

test('the right public key with the wrong signature is refused', async () => {
  const { run } = await start([guest()]);
  const key = ssh2.utils.parseKey(bob.pem);
  key.getPublicSSH = () => ssh2.utils.parseKey(ann.public).getPublicSSH();
  const authHandler = [{ type: 'publickey', username: 'root', key }];
  await expect(run('exit 0', { authHandler })).rejects.toThrow('authentication');
});

test.each(['', '#!/bin/sh\ntrue\n', '#cloud-config\npackages: [jq]\n'])(
  'a key in the user data admits its own user only, beside %j',
  async (cloudInit) => {
    const login = { user: 'bob', publicKeys: [bob.public] };
    const { data } = buildUserData({ cloudInit, cloudInitB64: '', hostname: 'a', login });
    const { run } = await start([guest({ userData: base64(gzipSync(data)) })]);
    const reply = await run('cloud-init status --wait --long', { username: 'bob', privateKey: bob.pem });
    expect(reply).toMatchObject({ status: 0, stdout: expect.stringContaining('status: done') });
    await expect(run('exit 0', { privateKey: bob.pem })).rejects.toThrow('authentication');
  },
);

test.each(['#cloud-config\na: [', 'hostname: no-header'])(
  'cloud-init reports an error for %j',
  async (data) => {
    const { run } = await start([guest({ userData: base64(data) })]);
    const reply = await run('cloud-init status --wait --long');
    expect(reply).toMatchObject({ status: 1, stdout: expect.stringContaining('status: error') });
  },
);

test('a command outside the script fails', async () => {
  const { run } = await start([guest()]);
  expect(await run('echo hello')).toEqual({ status: 127, stdout: '' });
});

test("Rancher's install script is kept as sent, and cannot be run before it is there", async () => {
  const { guests, run } = await start([guest()]);
  const script = "#!/bin/sh\nsudo systemctl start 'agent'\n";
  expect((await run('sudo sh /tmp/install_script.sh')).status).toBe(2);
  expect((await run(`cat <<'OEOF' >/tmp/install_script.sh\n${script}OEOF`)).status).toBe(0);
  expect((await run('sudo sh /tmp/install_script.sh')).status).toBe(0);
  expect(guests.snapshot().files.a).toEqual({ '/tmp/install_script.sh': script });
});

test('a stopped guest does not listen', async () => {
  const { guests, run } = await start([guest()]);
  await guests.sync([guest({ running: false })]);
  await expect(run('exit 0')).rejects.toThrow('ECONNREFUSED');
});

test('on a shared address the key picks the guest', async () => {
  const broken = guest({ id: 'b', addresses: ['127.254.0.2'], sshKeys: [bob.public], userData: base64('?') });
  const { run } = await start([guest(), broken], { distinctAddresses: false });
  expect((await run('cloud-init status')).status).toBe(0);
  expect((await run('cloud-init status', { privateKey: bob.pem })).status).toBe(1);
});

test('Docker serves the uploaded certificates, after a restore too, until the guest is deleted', async () => {
  const identity = sshpk.identityForHost('guest');
  const cert = sshpk
    .createSelfSignedCertificate(identity, sshpk.parsePrivateKey(bob.pem), {
      purposes: ['signature', 'ca', 'serverAuth', 'clientAuth'],
    })
    .toString('pem');
  const { guests, host, run } = await start([guest()]);
  const version = async (client) => {
    const options = { host, port: 2376, path: '/v1.15/version', servername: 'guest', ca: cert, agent: false };
    const [response] = await once(get({ ...options, ...client }), 'response');
    return (await json(response)).Version;
  };
  expect((await run('ss -tln')).stdout).not.toContain(':2376');
  for (const [name, pem] of Object.entries({ ca: cert, server: cert, 'server-key': bob.pem })) {
    await run(`printf '%s' '${pem}' | sudo tee /etc/docker/${name}.pem`);
  }
  await run('sudo systemctl -f start docker');
  expect((await run('ss -tln')).stdout).toContain(':2376');
  await expect(version({})).rejects.toThrow();

  await guests.close();
  const restored = await start([guest()], { state: JSON.parse(JSON.stringify(guests.snapshot())) });
  expect(await version({ cert, key: bob.pem })).toMatch(/^\d+\./);
  await restored.guests.sync([]);
  expect(restored.guests.snapshot()).toEqual({ version: 1, files: {} });
});
