import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { settleMs } from '../../service/pool-files.ts';
import { rereadPoolFiles } from '../../service/template/files.ts';
import { scratch } from '../helpers/cli.ts';
import { createPoolCli } from './pool-support.ts';

test.each([
  ['--grpc-listen 127.0.0.1:0', 2, 'or on loopback --grpc-insecure'],
  ['--grpc-insecure', 2, 'goes with --grpc-listen'],
  [
    '--grpc-listen 127.0.0.1:0 --grpc-insecure --grpc-cert a --grpc-key b --grpc-client-ca c',
    2,
    'in place of the certificates',
  ],
  ['--grpc-listen 0.0.0.0:0 --grpc-insecure', 1, 'Anyone who reaches 0.0.0.0'],
])('serve %s is refused', async (flags, code, words) => {
  expect(await createPoolCli().run(`serve --listen 127.0.0.1:0 ${flags}`)).toMatchObject({
    code,
    stderr: expect.stringContaining(words),
  });
});

test('--grpc-insecure lets the provider listen on loopback', async () => {
  const { output } = await createPoolCli().serve('--grpc-listen 127.0.0.1:0 --grpc-insecure');
  expect(output.stdout).toContain('listening for the autoscaler');
});

/** Has `write` run whenever the service pauses between two readings of its files. */
function betweenReadings(clock, write) {
  const { sleep } = clock;
  clock.sleep = (ms, signal) => {
    if (ms === settleMs) write();
    return sleep(ms, signal);
  };
}

test('a file that is half written at the start is not applied', async () => {
  const { run, serve, file, clock, servers } = createPoolCli();
  const whole = 'name: web\nmax: 12';
  const path = file(whole);
  await run(`pool apply ${path}`);
  await run('pool scale web 2');
  writeFileSync(path, whole.slice(0, -1));
  betweenReadings(clock, () => writeFileSync(path, whole));
  const { call } = await serve(path);
  expect((await call('GET', '/v1/pools/web')).body).toMatchObject({ max: 12, target: 2 });
  expect(servers()).toHaveLength(2);
});

test('a file that keeps changing is not applied, and does not keep the service from starting', async () => {
  const { run, serve, file, clock } = createPoolCli();
  let max = 1;
  const write = () => file(`name: web\nmax: ${max++}`);
  await run(`pool apply ${write()}`);
  betweenReadings(clock, write);
  const { call } = await serve(write());
  expect((await call('GET', '/v1/pools/web')).body.max).toBe(1);
});

test('a restart with a bad file serves its stored pools, applies the others, and names it', async () => {
  const { run, serve } = createPoolCli();
  const folder = scratch();
  const save = (name, rest) => writeFileSync(`${folder}/${name}.yaml`, `name: ${name}\n${rest}`);
  save('db', 'max: 1');
  await run(`pool apply ${folder}`);
  save('db', 'mxa: 2');
  save('web', 'max: 3');
  const { call, output } = await serve(folder);
  expect((await call('GET', '/v1/pools')).body).toMatchObject([
    { name: 'db', max: 1 },
    { name: 'web', max: 3 },
  ]);
  expect(output.stdout).toContain('db.yaml:2:1: mxa');
  expect((await call('GET', '/metrics')).body).toContain(`pool_file_invalid{file="${folder}/db.yaml"} 1`);
});

test('a wrong or missing file ends a start only while the store has no pool', async () => {
  const { run, serve, file } = createPoolCli();
  const missing = `${scratch()}/pools.yaml`;
  for (const path of [file('name: web\nmxa: 1'), missing]) {
    const { code, stderr } = await run(`pool apply ${path}`);
    expect(code).not.toBe(0);
    expect(await run(`serve ${path} --listen 127.0.0.1:0`)).toMatchObject({ code, stderr });
  }
  await run(`pool apply ${file('name: web\nmax: 1')}`);
  expect((await (await serve(missing)).call('GET', '/v1/pools/web')).status).toBe(200);
});

test("a pipe in a followed file's place is a fault, and does not block the reading", async () => {
  const file = `${scratch()}/pools.yaml`;
  execFileSync('mkfifo', [file]);
  expect((await rereadPoolFiles([file])).faults).toMatchObject([{ file }]);
});
