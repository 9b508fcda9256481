import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createCli } from '../helpers/cli.ts';

async function withMachines(...names: string[]) {
  const cli = createCli();
  for (const name of names) expect((await cli.run(`create ${name}`)).code).toBe(0);
  return cli;
}

const refuseIpBlockDeletes = (cloud) =>
  cloud.inject({ when: { method: 'DELETE', path: /ipblocks/ }, kind: 'refused', times: Infinity });

test('the store is the option, else the variable, else the one in the home folder', async () => {
  const { run, home } = createCli();
  await run('create a', { env: { MACHINE_STORAGE_PATH: '' } });
  await run('--storage-path=~/other create b');
  await run('create c');
  for (const path of ['.docker/machine/machines/a', 'other/machines/b', 'store/machines/c'])
    expect(existsSync(join(home, path, 'config.json'))).toBe(true);
});

test('ls shows damaged and vanished machines as rows, and leaves out those of other drivers', async () => {
  const { run, json, store, cloud } = await withMachines('a', 'b');
  for (const [name, text] of [
    ['c', '{"Driver'],
    ['d', '{"DriverName":"virtualbox","Driver":{}}'],
  ]) {
    mkdirSync(join(store, 'machines', name));
    writeFileSync(join(store, 'machines', name, 'config.json'), text);
  }
  cloud.outsider().delete(cloud.resources('server').find(({ name }) => name === 'b').path);
  expect((await json('ls')).map(({ name, state }) => `${name} ${state}`)).toEqual([
    'a Running',
    'b Gone',
    'c Damaged',
  ]);
  expect(await run('ls')).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^c +Damaged .*is damaged/m),
  });
  for (const name of ['c', 'd']) {
    expect((await run(`rm -y --force ${name}`)).code).toBe(1);
    expect(existsSync(join(store, 'machines', name))).toBe(true);
  }
});

test('stop and start change the power, and one failure does not stop the others', async () => {
  const { run, json, cloud } = await withMachines('a', 'b');
  const states = async () => (await json('ls')).map(({ state }) => state);
  expect((await run('stop a b')).code).toBe(0);
  expect(await states()).toEqual(['Stopped', 'Stopped']);
  const { path } = cloud.resources('server').find(({ name }) => name === 'a');
  cloud.inject({ when: { method: 'POST', path: `${path}/start` }, kind: 'refused' });
  expect(await run('start a b')).toMatchObject({ code: 1, stderr: expect.stringContaining('error: a: ') });
  expect(await states()).toEqual(['Stopped', 'Running']);
});

test('the ledger tells created from borrowed, and no JSON holds the credential', async () => {
  const { run, cloud } = await withMachines('a', 'b');
  const { stdout } = await run('ledger b');
  expect(stdout).toMatch(/^created +server +b /m);
  expect(stdout).toMatch(/^borrowed +datacenter /m);
  for (const line of ['ls', 'ledger a', 'stop a', 'rm --dry-run a', 'gc', 'recover', 'rm -y a']) {
    const result = await run(`${line} --json --debug`);
    expect(JSON.parse(result.stdout)).toBeTypeOf('object');
    expect(result.stdout + result.stderr).not.toContain(cloud.token);
  }
});

test('one mistyped name gets a suggestion, and nothing is removed', async () => {
  const { run, names } = await withMachines('web1', 'database');
  expect(await run('rm -y web1 databse')).toMatchObject({
    code: 3,
    stderr: expect.stringContaining('did you mean "database"?'),
  });
  expect((await run('rm -y ..')).code).toBe(3);
  expect(await names()).toEqual(['database', 'web1']);
});

test('rm asks first, and refuses when it cannot ask', async () => {
  const { run, cloud, kinds, names } = await withMachines('a');
  expect(await run('rm a')).toMatchObject({ code: 2, stderr: expect.stringContaining('--yes') });
  for (const answer of ['\n', 'no\n', '']) expect((await run('rm a', { answer })).code).toBe(1);
  expect((await run('rm --dry-run a')).stdout).toMatch(/^delete +server +a /m);
  expect(cloud.calls.filter(({ method }) => method === 'DELETE')).toEqual([]);
  expect(await run('rm a', { answer: 'Y\n' })).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^delete +server +a /m),
  });
  expect([kinds(), await names()]).toEqual([[], []]);
});

test('rm takes several machines and their shared network', async () => {
  const { json, kinds } = await withMachines('a', 'b');
  expect(await json('rm -y a b a')).toMatchObject([
    { name: 'a', forgotten: true },
    { name: 'b', forgotten: true },
  ]);
  expect(kinds()).toEqual([]);
});

test('an unfinished rm prints its receipt and keeps the machine; --force leaves the rest to gc', async () => {
  const { run, cloud, kinds, names } = await withMachines('a');
  const fault = refuseIpBlockDeletes(cloud);
  expect(await run('rm -y a')).toMatchObject({
    code: 4,
    stdout: expect.stringMatching(/^left +IP block +a /m),
  });
  expect(await names()).toEqual(['a']);
  const { code, stderr } = await run('rm -y --force a');
  expect([code, await names()]).toEqual([4, []]);
  fault.release();
  expect((await run(/ionos-machine (gc .*)/.exec(stderr)[1])).code).toBe(0);
  expect(kinds()).toEqual([]);
});

test('an interrupted rm --force does not forget the machine', async () => {
  const { run, signals, names } = await withMachines('a');
  expect((await run('rm -y --force a', { onCall: () => signals.emit('SIGINT') })).code).toBe(4);
  expect(await names()).toEqual(['a']);
});

test('a name from the cloud cannot drive the terminal', async () => {
  const { run, cloud } = await withMachines('a');
  const name = 'x\u001b[2J\u009b\u202e\nforged';
  cloud.outsider().create(`${cloud.resources('datacenter')[0].path}/servers`, { name, cores: 1, ram: 1024 });
  const [preview, json] = [await run('rm --dry-run a'), await run('rm -y a --json')];
  expect(preview.stdout).toContain('x\\u001b[2J\\u009b\\u202e\\u000aforged');
  expect(JSON.parse(json.stdout)[0].lines.at(-1).reason).toContain(name);
  expect(`${json.stdout}${json.stderr}`.replaceAll('\n', '')).not.toMatch(/[\p{Cc}\u202e]/u);
});

test('gc is silent when there is nothing, reports by default, and minds the age and the limit', async () => {
  const { run, json, cloud, clock, kinds } = await withMachines('a');
  expect(await run('gc --delete')).toEqual({ code: 0, stdout: '', stderr: '' });
  const fault = refuseIpBlockDeletes(cloud);
  await run('rm -y --force a');
  expect((await run('gc --delete --min-age 2d')).stdout).toMatch(
    /later run[\s\S]*younger than the minimum age/,
  );
  clock.time += 7_200_000;
  expect((await json('gc --delete --limit 0')).deferred).toHaveLength(1);
  expect((await run('gc --delete')).code).toBe(4);
  fault.release();
  // The age counts from the last attempt, which might still be at work.
  expect((await json('gc --delete')).deferred).toHaveLength(1);
  clock.time += 7_200_000;
  expect((await run('gc')).stdout).toMatch(/^Orphan a [\s\S]*^delete +IP block[\s\S]*Add --delete/m);
  for (const flag of ['--min-age 5', '--limit many']) expect((await run(`gc --delete ${flag}`)).code).toBe(2);
  expect(kinds()).toEqual(['ipblock']);
  expect((await run('gc --delete')).code).toBe(0);
  expect(kinds()).toEqual([]);
});

test("gc lists another store's machine apart, and removes it by owner id alone", async () => {
  const { run, json, kinds } = await withMachines('a');
  const [{ owner }] = await json('ls');
  const gc = 'gc --storage-path ~/elsewhere --delete';
  expect((await run(`${gc} --min-age 0`)).stdout).toMatch(new RegExp(`^Unknown here.*^a +${owner}`, 'ms'));
  expect(kinds()).toContain('server');
  expect((await run(`${gc} --owner ${owner} --keep-datacenter`)).code).toBe(0);
  expect(kinds()).toEqual(['datacenter']);
});

test('recover gives another store a machine that it can list and remove', async () => {
  const { run, json, kinds, home } = await withMachines('a');
  const elsewhere = { env: { MACHINE_STORAGE_PATH: join(home, 'elsewhere') } };
  const [, installation] = /skipped: .* --installation (\w+)/.exec((await run('recover', elsewhere)).stdout);
  expect((await run(`recover --installation ${installation} --dry-run`, elsewhere)).stdout).toContain(
    'would be recovered',
  );
  expect(await json('ls', elsewhere)).toEqual([]);
  const [machine] = await json('ls');
  await run(`recover --owner ${machine.owner}`, elsewhere);
  expect(await json('ls', elsewhere)).toEqual([machine]);
  await run('rm -y a', elsewhere);
  expect(kinds()).toEqual([]);
});
