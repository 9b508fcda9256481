import { writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { createCli } from '../helpers/cli.ts';

test.each([
  ['ledger web1', {}, 3, 'unknown-name', /^there is no machine/],
  ['create web1 --cores many', {}, 2, 'usage', /is not a whole number$/],
  ['ls --wide', {}, 2, 'usage', /^unknown option '--wide'/],
  ['ledger', {}, 2, 'usage', /^missing required argument/],
  ['pool', {}, 2, 'usage', /^a command is missing/],
  ['inventory', { IONOSCLOUD_TOKEN: 'wrong' }, 1, 'unauthorized', /credentials were not accepted/],
])(
  'with --json, the failure of "%s" ends stderr as a line of JSON',
  async (line, env, exitCode, kind, message) => {
    const { run } = createCli();
    const [plain, json] = [await run(line, { env }), await run(`${line} --json`, { env })];
    expect([json.code, json.stdout]).toEqual([exitCode, '']);
    expect(json.stderr.startsWith(plain.stderr)).toBe(true);
    expect(JSON.parse(json.stderr.slice(plain.stderr.length))).toEqual({
      error: { kind, message: expect.stringMatching(message), exitCode },
    });
    expect(json.stderr.slice(plain.stderr.length).trim()).not.toContain('\n');
  },
);

const failureIn = ({ stderr }) => JSON.parse(stderr.trim().split('\n').at(-1)).error;

test('a refused credential has one kind in every command, whatever the exit code', async () => {
  const { run, cloud, home } = createCli();
  await run('create web1');
  writeFileSync(`${home}/pool.yaml`, '{name: web, max: 1}');
  cloud.accounts.revokeToken(cloud.token);
  const exitCodes = {
    'create web2': 2,
    'create web2 --dry-run': 2,
    'start web1': 1,
    'stop web1': 1,
    'restart web1': 1,
    'ip web1 --private': 1,
    'rm web1 --dry-run': 1,
    gc: 1,
    recover: 1,
    'catalog locations': 1,
    'catalog images --location de/fra': 1,
    'catalog quota': 1,
    [`pool apply ${home}/pool.yaml`]: 1,
    'pool rm web --dry-run': 1,
  };
  for (const [line, exitCode] of Object.entries(exitCodes)) {
    const result = await run(`${line} --json`);
    expect.soft([result.code, failureIn(result).kind], line).toEqual([exitCode, 'unauthorized']);
  }
  expect(failureIn(await run('rm web1 --yes --json'))).toMatchObject({ kind: 'unfinished', exitCode: 4 });
});

test('an expired token counts as refused, and a bad option beside it as usage', async () => {
  const { run } = createCli();
  const env = { IONOSCLOUD_TOKEN: `e30.${Buffer.from('{"exp":1}').toString('base64url')}.x` };
  expect(failureIn(await run('create web1 --json', { env }))).toEqual({
    kind: 'unauthorized',
    message: expect.stringContaining('the token expired'),
    exitCode: 2,
  });
  expect(failureIn(await run('create web1 --disk-type tape --json', { env })).kind).toBe('usage');
});

test('with --json, a failed doctor gives both its report and the failure', async () => {
  const { stdout, stderr } = await createCli().run('doctor --json', { env: { IONOSCLOUD_TOKEN: 'wrong' } });
  expect(JSON.parse(stdout).results).not.toEqual([]);
  expect(JSON.parse(stderr.trim().split('\n').at(-1)).error).toMatchObject({ kind: 'failed', exitCode: 1 });
});

test('asking for help is no failure', async () => {
  expect(await createCli().run('ls --help --json')).toMatchObject({ code: 0, stderr: '' });
});
