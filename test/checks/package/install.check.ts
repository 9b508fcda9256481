/** Installs the package outside the checkout, as users do, and uses only what was installed. */
import { execFile } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { version } from '../../../driver/version.ts';
import { startPlugin } from '../../../rpc/host.ts';
import { startSandbox } from '../../../sandbox/index.ts';
import { createJob, type MachineSecret, removeJob } from '../../driver/hosts/rancher-machine.ts';

const scratch = mkdtempSync(join(tmpdir(), 'install-'));
afterAll(() => rmSync(scratch, { recursive: true }));

// `npm run` puts the checkout's tools on PATH, and they would hide a missing dependency.
const PATH = process.env.PATH.split(delimiter)
  .filter((folder) => !folder.includes('node_modules'))
  .join(delimiter);

async function run([command, ...args]: string[], cwd: string, env = { ...process.env, PATH }) {
  const { stdout } = await promisify(execFile)(command, args, { cwd, env }).catch((error) => {
    throw new Error(`${error.message}\n${error.stdout}`);
  });
  return stdout.trim();
}

async function packed() {
  await run(['npm', 'pack', '--pack-destination', scratch], '.');
  return join(scratch, `ionos-machine-${version}.tgz`);
}

/** A repository of the working tree, so that changes are checked before they are committed. */
async function gitUrl() {
  const repository = join(scratch, 'repository');
  const files = await run(['git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard'], '.');
  for (const file of files.split('\0').filter(existsSync)) cpSync(file, join(repository, file));
  const git = ['git', '-c', 'user.name=check', '-c', 'user.email=check@example.com'];
  for (const step of ['init', 'add --all', 'commit --no-gpg-sign --message=check']) {
    await run([...git, ...step.split(' ')], repository);
  }
  return `git+${pathToFileURL(repository)}`;
}

const consumer = `
import { createCloud } from 'ionos-machine/cloud-client';
import { Machine } from 'ionos-machine/driver';

const [endpoint = '', token = '', storePath = ''] = process.argv.slice(2);
const cloud = createCloud({ endpoint, credentials: [{ token }] });
const machine = Machine.define({ name: 'web1', storePath, options: { endpoint, token } });
await machine.create();
const names: string[] = (await cloud.datacenters.list()).map(({ name }) => name);
await machine.remove();
console.log(names.join());

// @ts-expect-error The types are real, and not any.
() => Machine.define({ name: 'web1', storePath, options: { cores: 'two' } });
`;

describe.each([
  ['npm pack', packed],
  ['a git URL', gitUrl],
])('installed globally from %s', (_, source) => {
  const prefix = mkdtempSync(join(scratch, 'prefix-'));
  beforeAll(async () => {
    await run(['npm', 'install', '--global', '--prefix', prefix, await source()], scratch);
  });

  async function onSandbox() {
    const { cloud, endpoint, token, close } = await startSandbox({ guests: false });
    onTestFinished(close);
    const env = {
      PATH: [join(prefix, 'bin'), dirname(process.execPath)].join(delimiter),
      HOME: mkdtempSync(join(scratch, 'home-')),
      IONOSCLOUD_ENDPOINT: endpoint,
      IONOSCLOUD_TOKEN: token,
    };
    return { cloud, endpoint, token, env };
  }

  test('ionos-machine creates and removes a machine', async () => {
    const { cloud, env } = await onSandbox();
    expect(await run(['ionos-machine', '--version'], scratch, env)).toContain(version);
    await run(['ionos-machine', 'create', 'web1'], scratch, env);
    expect(cloud.guests()).toMatchObject([{ running: true }]);
    await run(['ionos-machine', 'rm', '-y', 'web1'], scratch, env);
    expect(cloud.resources()).toEqual([]);
  });

  test('docker-machine-driver-ionoscloud does the same for a host', async () => {
    const { cloud, env } = await onSandbox();
    const pod = {
      env,
      storePath: env.HOME,
      start: (argv) => startPlugin('docker-machine-driver-ionoscloud', argv, { env }),
      writeTemporary(text) {
        writeFileSync(join(env.HOME, 'user-data'), text);
        return join(env.HOME, 'user-data');
      },
    };
    const secret: MachineSecret = {};
    await createJob(pod, secret, 'web1', { appendRkeCloudInit: true });
    expect(cloud.guests()).toMatchObject([{ running: true }]);
    await removeJob(pod, secret, 'web1');
    expect(cloud.resources()).toEqual([]);
  });

  test('the plugin has a script of its own, and V8 accepts its code cache', async () => {
    const dist = join(prefix, 'lib/node_modules/ionos-machine/dist');
    const cache = readdirSync(dist).find((name) => /^plugin\..*\.cache$/.test(name));
    const compile = `new vm.Script(fs.readFileSync('plugin.js', 'utf8'), { cachedData: fs.readFileSync('${cache}') })`;
    expect(await run(['node', '--print', `String(${compile}.cachedDataRejected)`], dist)).toBe('false');
  });

  test('both run without their code caches, as under another release of Node', async () => {
    const dist = join(prefix, 'lib/node_modules/ionos-machine/dist');
    for (const name of readdirSync(dist).filter((name) => name.endsWith('.cache'))) rmSync(join(dist, name));
    const { env } = await onSandbox();
    expect(await run(['ionos-machine', '--version'], scratch, env)).toContain(version);
    const plugin = await startPlugin('docker-machine-driver-ionoscloud', [], { env });
    expect(await plugin.driverName()).toBe('ionoscloud');
    await plugin.close();
    expect(readdirSync(dist).sort()).toEqual(['command.js', 'ionos-machine.cjs', 'lib', 'plugin.js']);
  });

  test('a TypeScript program compiles against the library, and runs', async () => {
    const { cloud, endpoint, token, env } = await onSandbox();
    // From here, Node finds the global node_modules as it would a project's.
    const project = join(prefix, 'lib/project');
    mkdirSync(project);
    writeFileSync(join(project, 'main.mts'), consumer);
    const types = ['--types', 'node', '--typeRoots', resolve('node_modules/@types')];
    await run(
      [resolve('node_modules/.bin/tsc'), '--strict', '--module', 'nodenext', ...types, 'main.mts'],
      project,
    );
    const printed = await run(['node', 'main.mjs', endpoint, token, env.HOME], project, env);
    expect(printed).toBe('docker-machine-data-center');
    expect(cloud.resources()).toEqual([]);
  });
});
