import { utimesSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { createCli } from '../helpers/cli.ts';

const [kept, forgotten] = ['prod-w-x7k2p', 'prod-w-m4d9s'];
const kind = 'ionoscloudmachine.rke-machine.cattle.io';
const gc = 'gc --storage-path ~/elsewhere --prefix prod- --known';

async function twoHoursLater() {
  const cli = createCli();
  for (const name of [kept, forgotten]) await cli.run(`create ${name}`);
  cli.clock.time += 2 * 3_600_000;
  const save = (content, at = cli.clock.time) => {
    writeFileSync(`${cli.home}/names`, content);
    utimesSync(`${cli.home}/names`, new Date(at), new Date(at));
  };
  return { ...cli, save, servers: () => cli.cloud.resources('server').map(({ name }) => name) };
}

test('gc --known reads the names as kubectl prints them and as Windows saves them', async () => {
  const { run, json, save, servers } = await twoHoursLater();
  for (const content of [
    `${kind}/${kept}\n`,
    `NAMESPACE       NAME           AGE\nfleet-default   ${kept}   2d\n`,
    JSON.stringify([kept]),
    Buffer.from(`\ufeff${kept}\r\n`, 'utf16le'),
  ]) {
    save(content);
    expect(await json(`${gc} ~/names`)).toMatchObject({ orphans: [{ name: forgotten }], unknown: [] });
  }
  expect((await run(`${gc} - --delete`, { answer: `${kind}/${kept}\n` })).code).toBe(0);
  expect(servers()).toEqual([kept]);
});

test('gc --known removes nothing by a list that is empty, missing or old, or that has no prefix', async () => {
  const { run, save, servers, clock } = await twoHoursLater();
  save(kept, clock.time - 3 * 3_600_000);
  expect((await run(`${gc} ~/names --delete`)).stdout).toContain('newer than the list');
  for (const [line, cause] of [
    [`${gc} -`, 'standard input names no machine'],
    [`${gc} ~/nmaes`, 'nmaes does not exist'],
    ['gc --known ~/names', 'go together'],
    ['gc --prefix prod-', 'go together'],
    ['gc --known ~/names --prefix=', 'neither may be empty'],
  ])
    expect(await run(`${line} --delete`)).toMatchObject({ code: 2, stderr: expect.stringContaining(cause) });
  expect(servers()).toHaveLength(2);
});
