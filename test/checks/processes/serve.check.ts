import { rmSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { build } from 'esbuild';
import { expect, onTestFinished, test, vi } from 'vitest';
import { startSandbox } from '../../../sandbox/index.ts';
import { rereadMs } from '../../../service/pool-files.ts';
import { systemClock } from '../../../support/clock.ts';
import { createPoolCli } from '../../cli/pool-support.ts';
import { built } from '../../helpers/built.ts';
import { launch, scratch } from '../../helpers/cli.ts';

/** Real time, with the date and short pauses ten times as fast. Time-outs stay real, for slow machines. */
function fastClock() {
  const start = Date.now();
  return {
    now: () => start + (Date.now() - start) * 10,
    sleep: (ms, signal) => systemClock.sleep(ms <= 10_000 ? ms / 10 : ms, signal),
  };
}

test('a service killed in the middle of a scale-up converges after a restart, and leaks nothing', async () => {
  const { cloud, endpoint, token, close } = await startSandbox({ guests: false });
  onTestFinished(close);
  const { store, file, start, run } = createPoolCli();
  const env = { MACHINE_STORAGE_PATH: store, IONOSCLOUD_TOKEN: token, IONOSCLOUD_ENDPOINT: endpoint };
  const serve = ['serve', file('name: web\nsize: 3'), '--listen', '127.0.0.1:0'];
  const hold = cloud.inject({ when: { method: 'POST', path: /servers$/ }, kind: 'held' });
  const first = launch(process.execPath, [(await built()).bundle, ...serve], { ...env, HOME: scratch() });
  await vi.waitFor(() => expect(hold.hits).toBeGreaterThan(0), 30_000);
  first.child.kill('SIGKILL');
  await first.ended;
  hold.release();
  expect((await run('pool status web')).stdout).toContain('0 of 3 running');

  // A write with no known outcome is looked for over 10 s.
  const second = start(serve.join(' '), { env, runtime: { clock: fastClock() } });
  await second.says('"ready"');
  expect((await run('pool start web')).stdout).toContain('3 of 3 running');
  expect([cloud.resources('server').length, cloud.resources('volume').length]).toEqual([3, 3]);
  expect((await run('pool rm web --yes')).code).toBe(0);
  expect(cloud.resources()).toEqual([]);
  expect((await second.stop()).code).toBe(0);
});

test('a second service is refused, and --service reaches the first from another store', async () => {
  const { serve, run, file } = createPoolCli();
  const { url, token } = await serve(file('name: web\nmax: 1'));
  expect(await run('serve --listen 127.0.0.1:0')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('already running'),
  });
  const list = (given) =>
    run(`pool ls --service ${url}`, {
      env: { MACHINE_STORAGE_PATH: scratch(), IONOS_MACHINE_API_TOKEN: given },
    });
  expect((await list(token)).stdout).toContain('web');
  expect((await list(`${token}x`)).stderr).toContain('the token is wrong');
});

test("the autoscaler's provider listens when asked for, and ends with the service", async () => {
  const { stop } = await createPoolCli().serve('--grpc-listen 127.0.0.1:0 --grpc-insecure');
  expect(await stop()).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('listening for the autoscaler'),
  });
});

test('a cloud outage at the start is waited out', async () => {
  const { serve, file, cloud, clock } = createPoolCli();
  // The client's retries pause for long.
  clock.skipsUpToMs = 59_000;
  const outage = cloud.inject({ when: () => true, kind: 'refused', times: Infinity });
  const { says, call } = await serve(file('name: web\nmax: 1\nmachine: {serverType: CUBE}'));
  await says('cannot apply the pool file yet', 2);
  expect((await call('GET', '/v1/pools/web')).status).toBe(404);
  outage.release();
  await says('applied the pool file');
  expect((await call('GET', '/v1/pools/web')).status).toBe(200);
});

test('a service that loses the lead stands by and takes it again', async () => {
  const { serve, file, store } = createPoolCli();
  const { says, call } = await serve(file('name: web\nmax: 1'));
  rmSync(`${store}/ionoscloud/pools/lock`, { recursive: true });
  expect((await call('PUT', '/v1/pools/web/size', { size: 1 })).status).toBe(500);
  await says('lost the lead');
  await says('"ready"', 2);
  expect((await call('GET', '/v1/pools/web')).body.target).toBe(0);
});

test('commands find a service again that has taken a wiped store back', async () => {
  const { serve, file, store, run } = createPoolCli();
  const { says, call } = await serve(file('name: web\nmax: 1'));
  rmSync(store, { recursive: true });
  await call('PUT', '/v1/pools/web/size', { size: 1 });
  await says('"ready"', 2);
  expect((await run('pool scale web 1')).code).toBe(0);
  expect((await call('GET', '/v1/pools/web')).body.target).toBe(1);
});

test('a change to a cloudInitFile is applied, a lost one is reported, and no request can name one', async () => {
  const { serve, file, clock } = createPoolCli();
  clock.skipsUpToMs = rereadMs;
  const poolFile = file('name: web\nmax: 1\nmachine: {cloudInitFile: boot.sh}');
  const cloudInitFile = `${dirname(poolFile)}/boot.sh`;
  writeFileSync(cloudInitFile, '#!/bin/sh\necho one\n');
  const { says, call } = await serve(poolFile);
  await says('applied the pool file');
  writeFileSync(cloudInitFile, '#!/bin/sh\necho two\n');
  await says('applied the pool file', 2);
  expect(await call('PUT', '/v1/pools/other', { max: 1, machine: { cloudInitFile } })).toMatchObject({
    status: 400,
    body: { error: { message: expect.stringContaining('works only in a pool file') } },
  });
  rmSync(cloudInitFile);
  await says('a pool file cannot be used');
  expect((await call('GET', '/metrics')).body).toContain('ionos_machine_pool_files_valid 0');
  expect((await call('GET', '/v1/pools')).body).toMatchObject([
    { template: { machine: { cloudInit: '(2 lines, digest 51d5ca)' } } },
  ]);
});

test('a service that starts with an expired token says so, and works once its token file is rotated', async () => {
  const { serve, file, clock } = createPoolCli();
  const { cloud, endpoint, close } = await startSandbox({ guests: false, now: clock.now });
  onTestFinished(close);
  const [expired, fresh] = [-60, 86_400].map((ttlSeconds) =>
    cloud.accounts.issueToken(undefined, { ttlSeconds }),
  );
  const expiry = Math.floor(clock.now() / 1000) + 86_400;
  const tokenFile = `${scratch()}/token`;
  writeFileSync(tokenFile, expired);
  // The pauses between attempts to apply the file are to pass.
  clock.skipsUpToMs = 45_000;
  const { says, call, stop } = await serve(file('name: web\nmax: 1'), {
    env: { IONOSCLOUD_TOKEN: '', IONOS_TOKEN_FILE: tokenFile, IONOSCLOUD_ENDPOINT: endpoint },
    runtime: { clock },
  });
  const metrics = async () => (await call('GET', '/metrics')).body;
  await says('cannot apply the pool file yet');
  expect((await call('GET', '/readyz')).body).toEqual({ status: 'ready', cloud: 'credential-refused' });
  expect(await metrics()).toMatch(
    /credential_refused 1.*pool_file_applied{pool="web"} 0.*outcome="unauthorized"} [1-9]/s,
  );

  writeFileSync(tokenFile, `${fresh}\n`);
  await says('applied the pool file');
  expect((await call('GET', '/readyz')).body.cloud).toBe('ok');
  expect(await metrics()).toMatch(
    /credential_refused 0.*pool_file_applied{pool="web"} 1.*outcome="ok"} [1-9]/s,
  );
  expect(await metrics()).toContain(`credential_expiry_timestamp_seconds ${expiry}\n`);
  const { stdout } = await stop();
  expect(stdout).toMatch(/IONOS refuses the credential.*IONOS accepts the credential again/s);
  for (const token of [expired, fresh]) expect(stdout).not.toContain(token);
});

test('the listener for Prometheus needs no token, and serves nothing but the metrics', async () => {
  const { serve, file } = createPoolCli();
  const { output, token } = await serve(`${file('name: web\nmax: 1')} --metrics-listen 127.0.0.1:0`);
  const [, url] = /"(http:[^"]+)\/metrics"/.exec(output.stdout);
  expect(await (await fetch(`${url}/metrics`)).text()).toContain(
    'ionos_machine_pool_max_nodes{pool="web"} 1',
  );
  const headers = { authorization: `Bearer ${token}` };
  for (const method of ['GET', 'DELETE'])
    expect((await fetch(`${url}/v1/pools/web`, { method, headers })).status).toBe(404);
});

test("neither the plugin nor the command line's start loads anything of service/", async () => {
  const { metafile } = await build({
    entryPoints: ['cli/main.ts'],
    bundle: true,
    write: false,
    metafile: true,
    platform: 'node',
    packages: 'external',
  });
  function reached(roots, follows) {
    const found = new Set(roots);
    for (const file of found)
      for (const edge of metafile.inputs[file]?.imports ?? []) if (follows(edge)) found.add(edge.path);
    return [...found];
  }
  const plugin = reached(['cli/main.ts'], ({ path }) => path !== 'cli/program.ts');
  const commandLine = reached(['cli/program.ts'], ({ kind }) => kind !== 'dynamic-import');
  expect(plugin).toContain('driver/plugin.ts');
  expect(commandLine).toContain('cli/serve.ts');
  expect([...plugin, ...commandLine].filter((path) => path.startsWith('service/'))).toEqual([]);
});
