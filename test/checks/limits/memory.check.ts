/** A file or request within the limits of size needs less than 100 MiB more memory than a small one. Needs Linux. */
import { readFileSync, writeFileSync } from 'node:fs';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { startSandbox } from '../../../sandbox/index.ts';
import { built } from '../../helpers/built.ts';
import { launch, scratch } from '../../helpers/cli.ts';
import { costlyJson, costlyYaml } from '../../helpers/costly-texts.ts';

const mostMiB = 100;
const apiToken = 'a-token-for-this-check';
let env: NodeJS.ProcessEnv;

beforeAll(async () => {
  const { endpoint, token, close } = await startSandbox({ guests: false });
  env = { IONOSCLOUD_TOKEN: token, IONOSCLOUD_ENDPOINT: endpoint, IONOS_MACHINE_API_TOKEN: apiToken };
  return close;
});

async function start(home, args, nodeFlags = []) {
  const command = [...nodeFlags, (await built()).bundle, ...args];
  const started = launch(process.execPath, command, { ...env, HOME: home, MACHINE_STORAGE_PATH: home });
  // A process that is stuck in a parser handles no signal.
  onTestFinished(() => void started.child.kill('SIGKILL'));
  return started;
}

const peakMiB = (status) => Number(/VmHWM:\s*(\d+)/.exec(status)[1]) / 1024;

function expectSmall(what, moreMiB) {
  process.stdout.write(`${moreMiB.toFixed(0).padStart(4)} MiB more: ${what}\n`);
  expect(moreMiB).toBeLessThan(mostMiB);
}

async function apply(text, userData = '') {
  const home = scratch();
  const atExit = "process.on('exit', () => console.log(fs.readFileSync('/proc/self/status', 'utf8')))";
  writeFileSync(`${home}/peak.cjs`, `const fs = require('node:fs'); ${atExit}`);
  writeFileSync(`${home}/pool.yaml`, text);
  writeFileSync(`${home}/user-data`, userData);
  const args = ['pool', 'apply', '--dry-run', `${home}/pool.yaml`];
  const { code, stdout, stderr } = await (await start(home, args, ['--require', `${home}/peak.cjs`])).ended;
  return { code, stderr, peak: peakMiB(stdout) };
}

let small: ReturnType<typeof apply>;

async function expectFileRefused(what, text, userData?) {
  small ??= apply('name: web');
  const base = await small;
  const { code, stderr, peak } = await apply(text, userData);
  expect([code, stderr]).toEqual([2, expect.stringMatching(/pool\.yaml:\d+/)]);
  expect(stderr.length).toBeLessThan(30_000);
  expectSmall(what, peak - base.peak);
}

test.each(Object.keys(costlyYaml))('a pool file of %s', (name) =>
  expectFileRefused(`a file of ${name}`, costlyYaml[name]),
);

test('a thousand pools that name one large file of user data', () =>
  expectFileRefused(
    'a thousand pools with one cloudInitFile',
    Array.from(
      { length: 1000 },
      (_, n) => `- {name: p${n}, max: 1, machine: {cloudInitFile: user-data}}`,
    ).join('\n'),
    `#!/bin/sh\n${'\n'.repeat(250_000)}true`,
  ));

const withUserData = (name) =>
  JSON.stringify({ max: 1, machine: { cloudInit: `#cloud-config\n${costlyYaml[name]}` } });
/** Sent in chunks, so that no Content-Length gives its size away. */
const undeclared = () => new Blob([' '.repeat(600_000)]).stream();

test.each([
  ...Object.entries(costlyJson).map(([name, body]) => [name, () => body, ['', '/size']]),
  ...[
    'closing braces',
    'commas',
    'bad escapes',
    'documents',
    'empty mappings',
    'merges of empty mappings',
  ].map((name) => [`user data of ${name}`, () => withUserData(name), ['']]),
  ['a length past the limit', undeclared, ['']],
])('a request of %s', async (name, body, routes) => {
  const home = scratch();
  const { child, says } = await start(home, ['serve', '--listen', '127.0.0.1:0']);
  await says('"ready"');
  const { url } = JSON.parse(readFileSync(`${home}/ionoscloud/service.json`, 'utf8'));
  const headers = { authorization: `Bearer ${apiToken}`, 'content-type': 'application/json' };
  const put = (route, sent) =>
    fetch(`${url}/v1/pools/web${route}?dryRun=true`, { method: 'PUT', headers, body: sent, duplex: 'half' });
  const peak = () => peakMiB(readFileSync(`/proc/${child.pid}/status`, 'utf8'));
  expect((await put('', '{"max": 1}')).status).toBe(200);
  const base = peak();
  for (const route of routes) {
    const reply = await put(route, body());
    expect(reply.status).toBe(body === undeclared ? 413 : 400);
    expect((await reply.text()).length).toBeLessThan(30_000);
  }
  expectSmall(`a request of ${name}`, peak() - base);
});
