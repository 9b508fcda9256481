/** A credential is stored only when it is typed as an option. */
import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createCli } from '../helpers/cli.ts';

const storedText = (store) =>
  readdirSync(store, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => readFileSync(join(entry.parentPath, entry.name), 'utf8'))
    .join('\n');

const noToken = { IONOSCLOUD_TOKEN: undefined };

test('create, recover and pools write no secret of the environment to disk', async () => {
  const { run, store, cloud } = createCli();
  const { email, password } = cloud.accounts.defaultUser;
  const env = {
    IONOSCLOUD_USERNAME: email,
    IONOSCLOUD_PASSWORD: password,
    IONOSCLOUD_IMAGE_PASSWORD: 'Hunter2Hunter2',
  };
  async function expectNoSecret(line, more = {}) {
    expect((await run(line, { env, ...more })).code, line).toBe(0);
    for (const secret of [cloud.token, password, 'Hunter2'])
      expect(storedText(store), line).not.toContain(secret);
  }
  await expectNoSecret('create a');
  await expectNoSecret(`create b --username ${email}`);
  rmSync(store, { recursive: true });
  await expectNoSecret(`recover --owner ${/im1-(\w+)/.exec(cloud.resources('nic')[0].name)[1]}`);
  await expectNoSecret('pool apply -', { answer: 'name: web\nsize: 1' });
});

test('rm says which credential it lacks, and removes once it has one', async () => {
  const { run, kinds } = createCli();
  await run('create a');
  const { code, stderr } = await run('rm -y a', { env: noToken });
  expect(code).not.toBe(0);
  expect(stderr).toMatch(/no token or password is stored with a\..* set IONOSCLOUD_TOKEN/);
  expect(stderr).not.toContain('flag');
  expect((await run('rm -y a')).code).toBe(0);
  expect(kinds()).toEqual([]);
});

test('a token that is typed is stored, even when the environment has the same', async () => {
  const { run, cloud } = createCli();
  await run(`create a --token ${cloud.token}`);
  expect((await run('rm -y a', { env: noToken })).code).toBe(0);
});
