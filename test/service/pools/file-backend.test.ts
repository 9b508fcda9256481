import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, readdir, rm, stat, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { build } from 'esbuild';
import { describe, expect, it, onTestFinished } from 'vitest';
import {
  openFileBackend,
  openFileReader,
  StoreLockedError,
  startPools,
} from '../../../service/pools/index.ts';
import { createSite, template } from './harness.ts';

async function newStore() {
  const path = await mkdtemp(join(tmpdir(), 'pools-'));
  onTestFinished(() => rm(path, { recursive: true, force: true }));
  return path;
}

describe('the lock', () => {
  it.each([
    ['a short path', ''],
    ['a path too long for a socket', 'ä long/'.repeat(30)],
  ])('refuses a second writer until the first closes, under %s', async (_, below) => {
    const store = join(await newStore(), below);
    const first = await openFileBackend(store);
    await expect(openFileBackend(store)).rejects.toThrow(`process ${process.pid} is already running`);
    await first.close();
    await (await openFileBackend(store)).close();
  });

  it('never lets in two of many that come at once', async () => {
    const store = await newStore();
    const results = await Promise.allSettled([1, 2, 3, 4].map(() => openFileBackend(store)));
    const winners = results.flatMap(({ value }) => value ?? []);
    expect(winners.length).toBeLessThan(2);
    for (const { reason } of results.filter(({ value }) => !value))
      expect(reason).toBeInstanceOf(StoreLockedError);
    await winners[0]?.close();
  });

  it('is free at once after its holder is killed', async () => {
    const store = await newStore();
    const outfile = join(store, 'holder.cjs');
    const contents = `import { lockFolder } from './support/lock.ts';
      lockFolder(process.argv[2]).then(() => { console.log('held'); process.stdin.resume(); });`;
    await build({ stdin: { contents, resolveDir: process.cwd() }, bundle: true, platform: 'node', outfile });
    const lock = join(store, 'ionoscloud', 'pools', 'lock');
    const holder = spawn(process.execPath, [outfile, lock]);
    onTestFinished(() => void holder.kill('SIGKILL'));
    await once(holder.stdout, 'data');
    await expect(openFileBackend(store)).rejects.toThrow(`process ${holder.pid} `);
    holder.kill('SIGKILL');
    await once(holder, 'exit');
    await (await openFileBackend(store)).close();
    expect(await readdir(lock)).toEqual([]);
  });

  it('is lost, and nothing more is written, when someone deletes it', async () => {
    const store = await newStore();
    const backend = await openFileBackend(store);
    await rm(join(store, 'ionoscloud'), { recursive: true });
    await expect(backend.documents.put('pool', 'web', {})).rejects.toThrow(/no longer holds the lock/);
    expect([backend.lost.aborted, await readdir(store)]).toEqual([true, []]);
    await backend.close();
  });
});

describe('pools in files', () => {
  it('are private, can be read beside their writer and past a cut-off file, and leave no key behind', async () => {
    const storePath = await newStore();
    const root = join(storePath, 'ionoscloud', 'pools');
    const read = async () =>
      (await startPools({ backend: openFileReader(storePath), storePath, passive: true })).list();
    expect(await read()).toEqual([]);
    const backend = await openFileBackend(storePath);
    onTestFinished(backend.close);
    // Virtual time stands still while the disk works.
    const busy = new Set();
    const watched = (store) =>
      Object.fromEntries(
        Object.entries(store).map(([method, call]) => [
          method,
          (...values) => {
            const work = call(...values).finally(() => busy.delete(work));
            busy.add(work);
            return work;
          },
        ]),
      );
    const site = createSite();
    const [documents, ledgers, keys] = [backend.documents, backend.ledgers, backend.keys].map(watched);
    const pools = await site.start({ storePath, backend: { ...backend, documents, ledgers, keys } });
    onTestFinished(pools.stop);
    const settled = async (request) => {
      let answered = false;
      request.finally(() => {
        answered = true;
      });
      while (!answered || !pools.get('web').settled)
        await (busy.size > 0 ? Promise.allSettled(busy) : site.wait(200));
    };
    await settled(pools.apply(template({ size: 1 })));
    const [{ name, owner }] = pools.get('web').nodes;
    for (const file of [`node/${owner}.json`, `machines/${name}/id_rsa`])
      expect((await stat(join(root, file))).mode & 0o777).toBe(0o600);

    await writeFile(join(root, 'pool', 'cut.json'), '{"version": 1, "tar');
    expect(await read()).toMatchObject([
      { name: 'cut', recordLost: true },
      { name: 'web', target: 1, nodes: [{ name, state: 'running' }] },
    ]);
    await expect(backend.documents.put('pool', '../web', {})).rejects.toThrow(/cannot name a document/);

    await settled(pools.setSize('web', 0));
    expect([await readdir(join(root, 'machines')), await readdir(join(root, 'node'))]).toEqual([[], []]);
  });
});
