import fc from 'fast-check';
import { expect, test } from 'vitest';
import { DC, type Handler, item, ok, scripted, seeded, uuid } from '../../helpers/scripted-api.ts';

const range = (length: number) => Array.from({ length }, (_, n) => n);

function pages(current: () => number[], cap: number, links = true): Handler {
  return ({ query }) => {
    const all = current();
    const offset = Number(query.offset);
    const limit = Math.min(cap, Number(query.limit));
    const next = offset + limit < all.length ? 'http://127.0.0.1:2/elsewhere' : undefined;
    const items = all.slice(offset, offset + limit).map((n) => item(n));
    return ok({ items, offset, limit, _links: links ? { next } : undefined });
  };
}

test.each([
  [2500, 1000, true],
  [250, 100, true],
  [200, 100, false],
  [100, 100, false],
  [5, 2, true],
  [3, 1, true],
  [3, 1, false],
  [0, 100, true],
])('%i items in pages of %i are listed once each (links: %s)', async (count, cap, links) => {
  const { cloud, run } = scripted(pages(() => range(count), cap, links));
  expect((await run(cloud.ipBlocks.list())).map(({ id }) => id)).toEqual(range(count).map(uuid));
});

test('servers are listed in pages of the size that is asked for', async () => {
  const limits = [];
  const { cloud, run } = scripted(({ query }) => {
    limits.push(query.limit);
    const ids = range(25).slice(Number(query.offset), Number(query.offset) + Number(query.limit));
    return ok({ items: ids.map((n) => item(n)) });
  });
  const listed = await run(cloud.servers.list(DC, { pageSize: 10 }));
  expect(listed.map(({ id }) => id)).toEqual(range(25).map(uuid));
  expect(limits).toEqual(['10', '10', '10']);
});

test('an item that is there throughout is listed, however the others come and go', async () => {
  const property = fc.asyncProperty(fc.nat(), fc.integer({ min: 2, max: 30 }), async (seed, cap) => {
    const random = seeded(seed);
    let list = range(100);
    let changes = 6;
    const churn = () => {
      if (changes-- > 0)
        list = list.flatMap((n) =>
          random() < 0.1 ? [] : random() < 0.05 ? [1000 * (changes + 1) + n + 10_000 * list.length, n] : [n],
        );
      return list;
    };
    const { cloud, run } = scripted(pages(churn, cap));
    const listed = (await run(cloud.ipBlocks.list())).map(({ id }) => id);
    expect(listed).toEqual(expect.arrayContaining(list.filter((n) => n < 100).map(uuid)));
    expect(new Set(listed).size).toBe(listed.length);
  });
  await fc.assert(property, { seed: 1, numRuns: 100 });
});

test('a collection that ignores paging is read whole', async () => {
  const { cloud, run } = scripted([ok({ items: range(1000).map((n) => item(n)) })]);
  expect(await run(cloud.ipBlocks.list())).toHaveLength(1000);
});

test('the lists that declare no paging get no limit and no offset', async () => {
  const { cloud, calls, run } = scripted([ok({ items: [] })]);
  const { images, snapshots, templates, locations, contracts, labels, natGateways } = cloud;
  const plain = [images, snapshots, templates, locations, contracts].map((collection) => collection.list());
  const others = [labels.listAll(), labels.list({ kind: 'datacenter', id: DC }), natGateways.list(DC)];
  await run(Promise.all([...plain, ...others]));
  expect(calls.map(({ query }) => query.limit ?? query.offset)).toEqual(Array(8).fill(undefined));
});

test('such a list is paged after all when its reply links to a next page', async () => {
  const paged = pages(() => range(250), 100);
  const { cloud, run } = scripted((call, clock) =>
    paged({ ...call, query: { offset: '0', limit: '100', ...call.query } }, clock),
  );
  expect(await run(cloud.images.list())).toHaveLength(250);
});

test('a list that promises more and never moves on is an error', async () => {
  const { cloud, failure } = scripted([ok({ items: [item(1), item(2)], _links: { next: 'more' } })]);
  expect((await failure(cloud.images.list())).message).toMatch(/do not join up/);
});

test('a name filter stays text in the URL', async () => {
  const { cloud, calls, run } = scripted([ok({ items: [] })]);
  await run(cloud.datacenters.list({ name: 'a&depth=9 #ü+' }));
  expect(calls[0].query).toMatchObject({ 'filter.name': 'a&depth=9 #ü+', depth: '1' });
});
