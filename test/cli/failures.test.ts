import { expect, test } from 'vitest';
import { createCli } from './support.ts';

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

test('with --json, a failed doctor gives both its report and the failure', async () => {
  const { stdout, stderr } = await createCli().run('doctor --json', { env: { IONOSCLOUD_TOKEN: 'wrong' } });
  expect(JSON.parse(stdout).results).not.toEqual([]);
  expect(JSON.parse(stderr.trim().split('\n').at(-1)).error).toMatchObject({ kind: 'failed', exitCode: 1 });
});

test('asking for help is no failure', async () => {
  expect(await createCli().run('ls --help --json')).toMatchObject({ code: 0, stderr: '' });
});
