/** A pool's template has one source. */
import { describe, expect, test } from 'vitest';
import { createSite, minute, template } from './harness.ts';

const file = '/etc/pools/web.yaml';

/** A service with a pool file. `edit` changes the file, and `restart` applies it again, as each start does. */
async function serving(first) {
  const site = createSite();
  let text = first;
  const applyFile = () => site.do(site.pools.apply(template(text), { file, unattended: true }));
  await site.start();
  await applyFile();
  return {
    site,
    command: (given, options = {}) => site.do(site.pools.apply(template(given), options)),
    edit(next) {
      text = next;
      return applyFile();
    },
    async restart() {
      await site.restart();
      await applyFile();
      await site.wait(minute);
    },
    drift: () => site.view().conditions.find(({ type }) => type === 'Drifted')?.message,
  };
}

test("a command cannot change a file's pool, and is told where to", async () => {
  const { site, command } = await serving({ size: 1 });
  await expect(command({ size: 3 })).rejects.toThrow(
    /follows.*pool file \/etc\/pools\/web.yaml.*--take-over/,
  );
  expect(await command({ size: 1 })).toEqual([]);
  expect(site.view()).toMatchObject({ target: 1, source: file });
});

test("a take-over outlasts restarts and shows, until the file's text changes", async () => {
  const { site, command, restart, edit, drift } = await serving({ size: 1, max: 2 });
  await command({ size: 3, max: 3 }, { takeOver: true });
  await restart();
  site.expectExactly(3);
  expect(drift()).toMatch(/a command overrules \/etc\/pools\/web.yaml/);
  await edit({ size: 1, max: 4 });
  expect([site.view().max, drift()]).toEqual([4, undefined]);
  site.expectExactly(3);
});

test('a file takes over from commands, and gives the pool back when it goes', async () => {
  const site = createSite();
  await site.start();
  await site.do(site.pools.apply(template({ max: 1 })));
  await site.do(site.pools.apply(template({ max: 2 }), { file, unattended: true }));
  await expect(site.do(site.pools.apply(template({ max: 3 })))).rejects.toThrow(/--take-over/);
  await site.clock.run(site.pools.releaseSource(site.view()));
  await site.do(site.pools.apply(template({ max: 3 })));
  expect(site.view()).toMatchObject({ max: 3, source: undefined });
});

test('a file that has gone does not release the source that has taken over from it', async () => {
  const site = createSite();
  await site.start();
  await site.do(site.pools.apply(template(), { file, unattended: true }));
  const before = site.view();
  await site.do(site.pools.apply(template(), { file: '/other.yaml', unattended: true }));
  await site.run(site.pools.releaseSource(before));
  expect(site.view().source).toBe('/other.yaml');
});

describe('an undo', () => {
  const bad = { size: 1, machine: { cores: 4 } };
  async function undone() {
    const service = await serving({ size: 1, machine: { cores: 3 } });
    await service.edit(bad);
    await service.site.do(service.site.pools.roll('web', { undo: true }));
    return { ...service, cores: () => service.site.view().template.machine.cores };
  }

  test('outlasts a restart, a second undo and an edit of something else, and shows', async () => {
    const { site, restart, edit, cores, drift } = await undone();
    await restart();
    await site.do(site.pools.roll('web', { undo: true }));
    await edit({ ...bad, max: 7 });
    expect([cores(), site.view().max, site.serversEverMade().length]).toEqual([3, 7, 1]);
    expect(drift()).toMatch(/an undo overrules/);
  });

  test("ends when the file's machine changes", async () => {
    const { edit, cores, drift } = await undone();
    await edit({ size: 1, machine: { cores: 6 } });
    expect([cores(), drift()]).toEqual([6, undefined]);
  });
});

test.each([
  [1, 4, 2, 4],
  [1, 2, 3, 3],
  [3, 1, 2, 1],
  [3, 4, 2, 2],
])(
  'with size %i, scaled to %i, an edit to size %i gives a target of %i',
  async (size, scaled, edited, target) => {
    const site = createSite();
    await site.start({ passive: true });
    await site.ask(site.pools.apply(template({ size })));
    await site.ask(site.pools.setSize('web', scaled));
    await site.ask(site.pools.apply(template({ size: edited })));
    expect(site.view().target).toBe(target);
  },
);
