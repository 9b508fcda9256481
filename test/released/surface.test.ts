/** What programs and scripts use of the releases is still there. Additions pass. */
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { describe, expect, onTestFinished, test } from 'vitest';
import { startSandbox } from '../../sandbox/index.ts';
import { built } from '../helpers/built.ts';
import { createCli, launch } from '../helpers/cli.ts';
import { release010, releases } from './fixtures.ts';
import { breakingChanges } from './openapi.ts';
import { commands, libraryExports, metricsIn, pluginFlags } from './surface.ts';

const missingFrom = (list: string[], released: string[]) => released.filter((item) => !list.includes(item));

describe.each(releases)('$version', ({ fixture }) => {
  test.each(['driver', 'cloud-client'])('ionos-machine/%s keeps its exports and their members', (module) => {
    expect(missingFrom(libraryExports()[module], fixture('surface/exports.json')[module])).toEqual([]);
    expect(JSON.parse(readFileSync('package.json', 'utf8')).exports[`./${module}`]).toBeDefined();
  });

  test('every command keeps its flags and arguments, and requires no new one', async () => {
    const current = await commands();
    for (const [name, released] of Object.entries(fixture('surface/commands.json'))) {
      expect(Object.keys(current)).toContain(name);
      const { arguments: operands, options, mandatory } = current[name];
      expect(missingFrom(options, released.options), name).toEqual([]);
      expect(missingFrom(released.mandatory, mandatory), name).toEqual([]);
      const required = (list) => list.filter((operand) => operand.required).length;
      const most = (list) => (list.at(-1)?.variadic ? Infinity : list.length);
      expect(required(operands), name).toBeLessThanOrEqual(required(released.arguments));
      expect(most(operands), name).toBeGreaterThanOrEqual(most(released.arguments));
    }
  });

  test("the plugin keeps each flag's type, default and variable", async () => {
    expect(await pluginFlags()).toMatchObject(fixture('surface/plugin-flags.json'));
  });

  test('the service keeps its routes, its metrics and the files by which commands find it', async () => {
    const { home, store, json } = createCli();
    const [recordFile, tokenFile] = [`${store}/ionoscloud/service.json`, `${store}/ionoscloud/api-token`];
    const token = 'placeholder-api-token';
    mkdirSync(`${store}/ionoscloud`, { recursive: true });
    writeFileSync(tokenFile, `${token}\n`);
    writeFileSync(`${home}/pool.yaml`, 'name: web\nmax: 1');
    const args = ['serve', `${home}/pool.yaml`, '--listen', '127.0.0.1:0', '--storage-path', store];
    const sandbox = await startSandbox({ guests: false });
    onTestFinished(sandbox.close);
    const env = { HOME: home, IONOS_TOKEN: sandbox.token, IONOS_API_URL: sandbox.endpoint };
    const service = launch(process.execPath, [(await built()).bundle, ...args], env);
    await service.says('"ready"');
    const { url, instance } = JSON.parse(readFileSync(recordFile, 'utf8'));
    const get = (path) => fetch(url + path, { headers: { authorization: `Bearer ${token}` } });

    const openapi = await (await get('/openapi.json')).json();
    expect(breakingChanges(fixture('surface/openapi.json'), openapi)).toEqual([]);
    const metrics = metricsIn(await (await get('/metrics')).text());
    expect(missingFrom(metrics, fixture('surface/metrics.json'))).toEqual([]);
    expect(await (await fetch(`${url}/healthz`)).json()).toMatchObject({ status: 'ok', instance });
    expect((await fetch(`${url}/readyz`)).status).toBe(200);

    // The service holds the store's lock, so this command succeeds only by reading the record.
    writeFileSync(recordFile, JSON.stringify({ ...fixture('service.json'), url, instance, tokenFile }));
    await json('pool stop web');
    expect(await (await get('/v1/pools/web')).json()).toMatchObject({ power: 'off' });
    service.child.kill('SIGTERM');
    expect((await service.ended).code).toBe(0);
  });
});

test('exit codes keep their meaning', async () => {
  const { run, cloud, signals } = createCli();
  const code = async (line, options?) => (await run(line, options)).code;
  expect(await code('create web1')).toBe(0);
  expect(await code('rm web1', { answer: 'no\n' })).toBe(1);
  expect(await code('create web2 --no-such-flag')).toBe(2);
  expect(await code('create web2 --ram 1000')).toBe(2);
  expect(await code('stop web9')).toBe(3);
  expect(await code('pool status web9')).toBe(3);
  const interrupt = (call) => /^POST .*servers$/.test(call) && signals.emit('SIGINT');
  expect(await code('create web2', { onCall: interrupt })).toBe(130);
  cloud.inject({ when: { method: 'DELETE' }, kind: 'refused', times: Infinity });
  expect(await code('rm web1 --yes')).toBe(4);
});

describe('the comparison of OpenAPI documents', () => {
  const { fixture } = release010;
  const sizeBody = ({ paths }) =>
    paths['/v1/pools/{name}/size'].put.requestBody.content['application/json'].schema;
  const removal = ({ paths }) => paths['/v1/pools/{name}'].delete;
  const node = ({ components }) => components.schemas.Node;
  const machine = ({ components }) => components.schemas.PoolTemplate.properties.machine.anyOf[0];
  function breaksAfter(change) {
    const changed = fixture('surface/openapi.json');
    change(changed);
    return breakingChanges(fixture('surface/openapi.json'), changed).join('\n');
  }

  test.each([
    ['GET /v1/pools is gone', ({ paths }) => delete paths['/v1/pools']],
    ['query:dryRun is gone', (document) => removal(document).parameters.pop()],
    ['now requires force', (document) => sizeBody(document).required.push('force')],
    ['has a lower maximum', (document) => Object.assign(sizeBody(document).properties.size, { maximum: 9 })],
    ['address is gone', (document) => delete node(document).properties.address],
    ['may now lack createdAt', (document) => node(document).required.pop()],
    ['has lost failed', (document) => node(document).properties.state.enum.pop()],
    [
      'was string and is integer',
      (document) => Object.assign(node(document).properties.name, { type: 'integer' }),
    ],
    ['machine.cores is gone', (document) => delete machine(document).properties.cores],
  ])('reports that %s', (message, change) => {
    expect(breaksAfter(change)).toContain(message);
  });

  test('allows additions', () => {
    const add = (document) => {
      document.paths['/v1/new'] = document.paths['/v1/pools'];
      sizeBody(document).properties.force = { type: 'boolean' };
      removal(document).parameters.push({ name: 'force', in: 'query', schema: { type: 'string' } });
      node(document).properties.state.enum.push('draining');
      node(document).required.push('address');
    };
    expect(breaksAfter(add)).toBe('');
  });
});
