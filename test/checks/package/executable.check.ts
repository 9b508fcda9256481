/** Packages the driver, or takes the folder that PACKAGED names, and runs the archive's executable as Rancher does. */
import { execFileSync, spawnSync } from 'node:child_process';
import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { version } from '../../../driver/version.ts';
import { startSandbox } from '../../../sandbox/index.ts';
import { startFront } from '../../driver/hosts/proxy-front.ts';
import { createJob, type MachineSecret, removeJob } from '../../driver/hosts/rancher-machine.ts';
import { createJail } from './jail.ts';

const name = 'docker-machine-driver-ionoscloud';
const archive = `${name}_${version}_linux_${process.arch === 'x64' ? 'amd64' : process.arch}.tar.gz`;
const unpacked = mkdtempSync(join(tmpdir(), 'package-'));
const release = process.env.PACKAGED ?? join(unpacked, 'release');
const executable = join(unpacked, name);

beforeAll(() => {
  if (process.getuid() !== 0) throw new Error('check:package needs root, for chroot');
  if (!process.env.PACKAGED) execFileSync(process.execPath, ['scripts/package.mjs', release]);
  execFileSync('tar', ['-xzf', join(release, archive), '-C', unpacked]);
});
afterAll(() => rmSync(unpacked, { recursive: true }));

async function httpsSandbox() {
  const sandbox = await startSandbox();
  onTestFinished(sandbox.close);
  const front = await startFront(sandbox.endpoint);
  const newPod = (env = {}) => {
    const pod = createJail(executable, {
      IONOSCLOUD_TOKEN: sandbox.token,
      IONOSCLOUD_ENDPOINT: front.endpoint,
      HTTPS_PROXY: front.proxy,
      SSL_CERT_DIR: '/etc/rancher/ssl',
      ...env,
    });
    pod.write('/etc/rancher/ssl/tls.crt', front.cert);
    return pod;
  };
  return { ...sandbox, seen: front.seen, newPod };
}

test('the archive matches its checksum, and has the executable at its root', () => {
  const run = (command: string, ...args: string[]) =>
    execFileSync(command, args, { cwd: release }).toString();
  expect(run('sha256sum', '--check', `${archive}.sha256`)).toBe(`${archive}: OK\n`);
  expect(run('tar', '-tzf', archive)).toBe(`${name}\nLICENSE\nTHIRD-PARTY-LICENSES.txt\n`);
  expect(readFileSync(executable).toString('latin1', 0, 4)).toBe('\x7fELF');
});

test('the notices cover Node and what is bundled, direct or not, and no build tool', () => {
  const notices = readFileSync(join(unpacked, 'THIRD-PARTY-LICENSES.txt'), 'utf8');
  const titles = [...notices.matchAll(/^={80}\n(\S+) \d.*\n={80}$/gm)].map(([, title]) => title);
  expect(titles).toEqual(expect.arrayContaining(['Node.js', 'axios', 'follow-redirects', 'ssh2', 'zod']));
  expect(titles).not.toContain('esbuild');
});

test("Rancher's probe, with no argument and no plugin token, ends by itself and writes nothing", () => {
  const { command, root } = createJail(executable);
  const { signal, stdout, stderr } = spawnSync(...command, { env: {}, timeout: 5000, encoding: 'utf8' });
  expect(signal).toBeNull();
  expect(stdout + stderr).toContain('Usage:');
  // Node says so when it rejects the code cache.
  expect(stderr).not.toContain('Warning');
  expect(readdirSync(join(root, 'home/machine'))).toEqual([]);
});

test('after flag discovery, which never sends Close, the plugin exits by itself', async () => {
  const plugin = await createJail(executable).start(['rancher', '--http-listen-port=80', '--debug']);
  expect(await plugin.getCreateFlags()).toContainEqual(expect.objectContaining({ name: 'ionoscloud-token' }));
  expect(await plugin.disconnect()).toEqual({ code: 0, signal: null });
});

test.each([
  ['through HTTPS_PROXY', {}, true],
  ['past the proxy with NO_PROXY', { NO_PROXY: '10.0.0.0/8,.svc,localhost' }, false],
])('it creates and removes a machine as uid 1000, %s', async (_, env, proxied) => {
  const { cloud, sshPort, seen, newPod } = await httpsSandbox();
  const secret: MachineSecret = {};
  const pod = newPod(env);
  // Waiting for cloud-init takes the bundled SSH client through a login.
  const fields = { appendRkeCloudInit: true, waitForCloudInit: true, sshPort };
  expect(await createJob(pod, secret, 'worker', fields)).toEqual({ scriptOverSsh: false });
  expect(cloud.guests()).toMatchObject([{ running: true }]);
  expect(statSync(join(pod.root, pod.storePath, 'machines/worker/id_rsa')).uid).toBe(1000);

  await removeJob(newPod(env), secret, 'worker');
  expect(cloud.resources()).toEqual([]);
  expect(seen.connections).toBeGreaterThan(0);
  expect(seen.tunnels).toBe(proxied ? seen.connections : 0);
});

test('without SSL_CERT_DIR the front is not trusted, and no call reaches the API', async () => {
  const { cloud, newPod } = await httpsSandbox();
  await expect(createJob(newPod({ SSL_CERT_DIR: '' }), {}, 'worker', {})).rejects.toThrow(/certificate/i);
  expect(cloud.calls).toEqual([]);
});
