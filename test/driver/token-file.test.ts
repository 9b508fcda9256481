import { rmSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { describe, expect, test } from 'vitest';
import { resolveAccess } from '../../driver/account/access.ts';
import { createRuntime, credentialExpiry, defaultOptions } from '../../driver/internal.ts';
import { tempFile, tempFolder } from '../helpers/features.ts';
import { createWorld, endpoint } from '../helpers/world.ts';

const resolve = (env, options = {}) => resolveAccess({ ...defaultOptions, endpoint, ...options }, env);

async function setUp() {
  const world = createWorld();
  const { accounts } = world.cloud;
  const [first, second] = [3600, 7200].map((ttlSeconds) => accounts.issueToken(undefined, { ttlSeconds }));
  const file = tempFile(`${first}\n`);
  const env = { IONOS_TOKEN_FILE: file };
  const cloud = world.process().connect(await resolve(env));
  const call = () => world.run(cloud.datacenters.list());
  await call();
  return { world, accounts, first, second, file, env, cloud, call };
}

describe('IONOS_TOKEN_FILE', () => {
  test('a create goes on with a token that is rotated under a call in flight, and stores neither', async () => {
    const { world, accounts, first, second, file, env } = await setUp();
    const intercept = (request, deliver) => {
      if (request.method === 'POST' && request.url.endsWith('/servers')) {
        writeFileSync(file, second);
        accounts.revokeToken(first);
      }
      return deliver(request);
    };
    const runtime = world.process({ env, intercept });
    const { config } = await world.run(world.create('web1', { token: '' }, runtime));
    for (const token of [first, second]) expect(JSON.stringify(config)).not.toContain(token);
    await world.run(world.remove(config, runtime));
    expect(world.inventory()).toEqual([]);
  });

  test('every token of the file shares one client, whose expiry follows the file', async () => {
    const { second, file, env } = await setUp();
    const runtime = createRuntime('');
    const cloud = runtime.connect(await resolve(env));
    const before = credentialExpiry(cloud);
    writeFileSync(file, second);
    expect(runtime.connect(await resolve(env))).toBe(cloud);
    expect(credentialExpiry(cloud) - before).toBe(3_600_000);
  });

  test('the good token outlasts a file that is removed, emptied and then written in parts', async () => {
    const { first, second, file, env, cloud, call } = await setUp();
    rmSync(file);
    await call();
    for (const length of [0, 10, second.length - 3]) {
      writeFileSync(file, second.slice(0, length));
      await resolve(env);
      await call();
      expect(cloud.credential()).toEqual({ token: first });
    }
    writeFileSync(file, second);
    await call();
    expect(cloud.credential()).toEqual({ token: second });
  });

  test('a rotated token that an error quotes is blanked', async () => {
    const { world, file, env } = await setUp();
    const body = JSON.stringify({ httpStatus: 422, messages: [{ message: 'bad rotated-secret' }] });
    const intercept = async () => ({ status: 422, headers: {}, body });
    const cloud = world.process({ intercept }).connect(await resolve(env));
    writeFileSync(file, 'rotated-secret');
    await expect(world.run(cloud.datacenters.list())).rejects.toThrow('bad [redacted]');
  });

  test.each(['tok', 'tok\r\n', '\uFEFFtok\n\n', '  tok\t', Buffer.from('\uFEFFtok\r\n', 'utf16le')])(
    'the content %j is the same token',
    async (text) => {
      const env = { IONOS_TOKEN_FILE: '~/file', HOME: dirname(tempFile(text)), IONOS_TOKEN: 'later' };
      const { credentials } = await resolve(env);
      expect(credentials).toMatchObject([{ token: 'tok' }, { token: 'later' }]);
    },
  );

  test.each([
    ['is empty', () => tempFile('\n')],
    ['is not UTF-8', () => tempFile(Buffer.from('hunter2', 'utf16le'))],
    ['must hold the token alone', () => tempFile('"hunter2"')],
    ['must hold the token alone', () => tempFile('hunter2\nhunter3')],
    ['is larger than the limit of 64 KiB', () => tempFile('hunter2'.repeat(10_000))],
    ['is not a regular file', tempFolder],
    ['does not exist', () => 'hunter2'],
  ])('a file that %s is refused unquoted, unless an option gives the credential', async (problem, path) => {
    const env = { IONOS_TOKEN_FILE: path(), IONOS_TOKEN: 'another-account' };
    const { message } = await resolve(env).catch((error) => error);
    expect(message).toContain(`IONOS_TOKEN_FILE names ${problem}`);
    expect(message).not.toContain('hunter');
    expect((await resolve(env, { token: 'a' })).credentials[0]).toEqual({ token: 'a' });
  });
});
