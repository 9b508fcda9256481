import { expect, test } from 'vitest';
import { createPoolCli } from './pool-support.ts';

const userData = '#cloud-config\npassword: sesame\n';
const forms = [
  ['cloudInit', userData, 'sesame'],
  ['cloudInitB64', btoa(userData), btoa(userData)],
];
const poolWith = (machine) => JSON.stringify({ name: 'web', max: 1, machine });

test.each(forms)('no JSON holds %s, with or without a service', async (key, value, secret) => {
  const { run, start, serve, file } = createPoolCli();
  await run(`pool apply ${file(poolWith({}))}`);
  const path = file(poolWith({ [key]: value }));
  const { changes } = JSON.parse((await run(`pool apply ${path} --json`)).stdout).pools[0];
  const placeholder = changes.find(({ field }) => field === `machine.${key}`).to;
  expect(placeholder).toMatch(/^\(\d lines?, digest/);

  function expectHidden(text) {
    expect(text).toContain(placeholder);
    expect(text).not.toContain(secret);
  }
  async function checkCommands() {
    for (const line of [`apply ${path}`, 'ls', 'status web', 'scale web 0', 'rm web --dry-run'])
      expectHidden((await run(`pool ${line} --json`)).stdout);
    const watch = start('pool status web --watch --json');
    await watch.says('template');
    expectHidden((await watch.stop()).stdout);
  }
  await checkCommands();
  const { call } = await serve();
  await checkCommands();
  for (const route of ['/v1/pools', '/v1/pools/web'])
    expectHidden(JSON.stringify((await call('GET', route)).body));
});

test.each(forms)(
  'a template that is sent back with the placeholder for %s is refused',
  async (key, value) => {
    const { serve, file } = createPoolCli();
    const { call } = await serve(file(poolWith({ [key]: value })));
    const { template } = (await call('GET', '/v1/pools/web')).body;
    expect(await call('PUT', '/v1/pools/web', template)).toMatchObject({
      status: 400,
      body: { error: { message: expect.stringContaining(`machine.${key}: is the placeholder`) } },
    });
    template.machine[key] = value;
    expect((await call('PUT', '/v1/pools/web', template)).body.changes).toEqual([]);
  },
);
