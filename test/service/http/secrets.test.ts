import { mkdirSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { createPoolCli } from '../../cli/pool-support.ts';
import { scratch } from '../../helpers/cli.ts';

const joining = (source) => ({ max: 1, join: { type: 'k3s', endpoint: '127.0.0.1', ...source } });

test('a request may name only the secrets that were set aside for it', async () => {
  const { serve, store, run, file, servers } = createPoolCli();
  const { call, tokenFile } = await serve('', { env: { EDGE_JOIN_TOKEN: 'sesame', JOIN_TOKEN_2: 'sesame' } });
  const folder = `${store}/ionoscloud/secrets`;
  for (const template of [
    joining({ tokenFile }),
    joining({ tokenFile: `${folder}/../api-token` }),
    joining({ tokenFile: `${folder}/link/../token` }),
    joining({ tokenFile: `${folder}-other/token` }),
    joining({ tokenEnv: 'HOME' }),
    { max: 1, machine: { sshKeyPath: `${store}/id_rsa` } },
  ]) {
    for (const query of ['', '?dryRun=true']) {
      expect(await call('PUT', `/v1/pools/web${query}`, template)).toMatchObject({
        status: 400,
        body: { error: { message: expect.stringContaining('a request may not have the service read') } },
      });
    }
  }
  expect(
    await run(`pool apply ${file(JSON.stringify({ name: 'web', ...joining({ tokenFile }) }))}`),
  ).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(`put the file in ${folder}`),
  });
  expect((await call('GET', '/v1/pools')).body).toEqual([]);

  for (const tokenEnv of ['JOIN_TOKEN', 'EDGE_JOIN_TOKEN', 'JOIN_TOKEN_2'])
    expect((await call('PUT', '/v1/pools/web', joining({ tokenEnv }))).status).toBe(200);
  mkdirSync(folder);
  writeFileSync(`${folder}/k3s`, 'sesame\n');
  await call('PUT', '/v1/pools/web', joining({ tokenFile: `${folder}/k3s` }));
  expect((await run('pool scale web 1')).code).toBe(0);
  expect(servers()).toHaveLength(1);
});

test("a request may also name what the operator's own pools do, and the files in --secrets-dir", async () => {
  const { serve, run, file } = createPoolCli();
  const folder = scratch();
  const [earlier, given] = [joining({ tokenEnv: 'K3S_TOKEN' }), joining({ tokenFile: `${scratch()}/token` })];
  for (const path of [given.join.tokenFile, `${folder}/token`]) writeFileSync(path, 'sesame');
  const env = { K3S_TOKEN: 'sesame' };
  await run(`pool apply ${file(JSON.stringify({ name: 'earlier', ...earlier }))}`, { env });
  const { call } = await serve(
    `${file(JSON.stringify({ name: 'given', ...given }))} --secrets-dir ${folder}/`,
    { env },
  );
  await run('pool rm given --yes');
  for (const template of [given, earlier, joining({ tokenFile: `${folder}/token` })])
    expect((await call('PUT', '/v1/pools/web', template)).status).toBe(200);
});
