/** Text from the API stays text on a terminal, and a secret in the wrong place is not printed. */
import { writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { optionTable } from '../../driver/options/table.ts';
import { createCli } from '../helpers/cli.ts';

test('control characters in the names that the API returns are spelled out by every command', async () => {
  const { cloud, run } = createCli();
  const handle = cloud.handle.bind(cloud);
  const name = 'a\u001b[2J\u009b\u202e\rb\nforged';
  const outsider = cloud.as();
  const { id } = outsider.create('/datacenters', { name: 'theirs', location: 'de/fra' });
  outsider.create(`/datacenters/${id}/lans`, { name: 'theirs', public: true });
  cloud.handle = (call) => {
    const reply = handle(call);
    return { ...reply, body: reply.body?.replaceAll('"theirs"', JSON.stringify(name)) };
  };
  let output = '';
  for (const line of [
    `create web1 --datacenter-id ${id} --lan-id 1 --dry-run`,
    `create web1 --datacenter-id ${id} --lan-id 1 --private-lan --additional-lans other --dry-run`,
    `create web1 --datacenter-id ${id} --lan-id 1 --debug`,
    'ls',
    'inspect web1',
    'inventory',
    'inventory --json',
    'rm web1 --dry-run',
    'rm web1 --yes',
  ]) {
    const { stdout, stderr } = await run(line);
    expect(stdout + stderr, line).not.toMatch(/[^\P{Cc}\n]|\u202e|^forged/mu);
    output += stdout + stderr;
  }
  expect(output).toContain('a\\u001b[2J\\u009b\\u202e');
});

test('a token that is given as any option, or in any field of a pool, is not printed in an error', async () => {
  const { home, run } = createCli();
  const token = 'eyJ0eXAiOiJKV1Qi.sesame.sesame';
  const errorOf = async (args) => (await run([...args, '--dry-run'])).stderr;
  for (const { flag, type } of optionTable.filter(({ type }) => type !== 'bool'))
    expect(await errorOf(['create', 'web1', `--${flag}`, token]), `${flag} ${type}`).not.toContain('sesame');
  const join = 'join:\n  type: k3s\n  endpoint: k.example\n  ';
  for (const [lines, cause] of [
    [`${join}tokenEnv: sesame`, 'tokenEnv names is not set'],
    [`${join}tokenEnv: ${token}`, 'name of an environment variable'],
    [`${join}tokenFile: sesame`, 'tokenFile names does not exist'],
    [`machine:\n  cloudInitFile: "#cloud-config\\npassword: sesame"`, 'takes the path of a file'],
    [`${token}: a`, 'is not a valid key'],
  ]) {
    writeFileSync(`${home}/pool.yaml`, `name: web\nsize: 1\n${lines}`);
    const error = await errorOf(['pool', 'apply', `${home}/pool.yaml`]);
    expect([error, error.includes('sesame')]).toEqual([expect.stringContaining(cause), false]);
  }
});
