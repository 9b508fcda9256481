/** Nothing billed is out of sight, whatever happens to the store. */
import { describe, expect, it } from 'vitest';
import { memoryLedgers } from '../../helpers/world.ts';
import { createSite, emptyCluster, fakeCluster, minute, template, withPool } from './harness.ts';

const serverIds = (site) => site.servers().map(({ id }) => id);

function expectSameNodes(site, before) {
  expect(serverIds(site)).toEqual(before);
  expect(
    site
      .nodes()
      .map(({ serverId }) => serverId)
      .sort(),
  ).toEqual(before.toSorted());
}

async function restartAfter(site, damage) {
  await site.run(site.pools.stop());
  damage();
  await site.start();
  await site.wait(minute);
}

function backUp({ documents, ledgers }) {
  const copies = [documents, ledgers.files].map((store) => [store, new Map(store)]);
  return () => {
    for (const [store, copy] of copies) {
      store.clear();
      for (const [key, value] of copy) store.set(key, value);
    }
  };
}

describe.each([
  ["the pools' folder", ({ documents }) => documents.clear()],
  [
    'all but the installation id',
    ({ documents, ledgers }) => [documents, ledgers.files].map((store) => store.clear()),
  ],
])('when %s is lost', (_, lose) => {
  it('shows the pool, takes its nodes back with its file, and removes them all', async () => {
    const site = await withPool({ size: 2 });
    const before = serverIds(site);
    await restartAfter(site, () => lose(site));
    expect(site.pools.list()).toMatchObject([{ name: 'web', recordLost: true, nodes: [{}, {}] }]);
    await site.do(site.pools.apply(template({ size: 1 })));
    expectSameNodes(site, before);
    site.expectExactly(2);
    await site.do(site.pools.remove('web'));
    site.expectExactly(0);
  });

  it('removes the pool without its file', async () => {
    const site = await withPool({ size: 1 });
    await restartAfter(site, () => lose(site));
    await site.do(site.pools.remove('web', { noDrain: true }));
    expect([site.cloud.resources(), site.pools.list()]).toEqual([[], []]);
  });

  it('removes it only in a cluster that has its Nodes, since nothing says whether they have joined', async () => {
    const cluster = fakeCluster();
    const site = await withPool({ size: 1 }, { cluster });
    await restartAfter(site, () => lose(site));
    const other = emptyCluster('cluster-2');
    for (const [given, cause] of [
      [undefined, /is lost.*has no cluster.*--no-drain/],
      [other, /is lost.*has no Node of the pool. Start the service with theirs.*--no-drain/],
    ]) {
      await site.restart({ cluster: given });
      await site.wait(minute);
      await expect(site.ask(site.pools.remove('web'))).rejects.toThrow(cause);
    }
    await site.restart();
    await site.wait(minute);
    await site.do(site.pools.remove('web'));
    expect([cluster.drained.length, site.cloud.resources()]).toEqual([1, []]);
  });

  it('leaves a stopped pool stopped', async () => {
    const site = await withPool({ size: 1 });
    await site.do(site.pools.setPower('web', 'off'));
    await restartAfter(site, () => lose(site));
    await site.do(site.pools.apply(template({ size: 1 })));
    expect([site.view().power, site.servers()[0].properties.vmState]).toEqual(['off', 'SHUTOFF']);
  });
});

it('searches what it can with an account that may not list IP blocks or gateways', async () => {
  const site = createSite();
  const body = '{"httpStatus":403,"messages":[{"errorCode":"451","message":"Access Denied"}]}';
  site.wrongReply = ({ url }) =>
    /\/(ipblocks|natgateways)\b/.test(url) ? { status: 403, headers: {}, body } : undefined;
  await site.start();
  await site.do(site.pools.apply(template({ size: 1, machine: { privateLan: true } })));
  expect(site.states()).toEqual(['running']);
  await restartAfter(site, () => [site.documents, site.ledgers.files].map((store) => store.clear()));
  await site.do(site.pools.remove('web', { noDrain: true }));
  expect(site.servers()).toEqual([]);
});

describe('when the whole store is lost', () => {
  async function lost() {
    const site = await withPool({ size: 2 });
    await restartAfter(site, () => {
      site.documents.clear();
      Object.assign(site.ledgers, memoryLedgers());
    });
    return { site, before: serverIds(site) };
  }

  it("names the other installation's nodes and leaves them alone", async () => {
    const { site, before } = await lost();
    await expect(site.pools.remove('web')).rejects.toThrow(/pool apply --adopt/);
    const elsewhere = template({ machine: { datacenterName: 'other' } });
    const { warnings } = await site.run(site.pools.apply(elsewhere));
    expect(warnings).toContainEqual(expect.stringMatching(/another installation.*2 machines.*--adopt/));
    await site.do(site.pools.remove('web'));
    expect(serverIds(site)).toEqual(before);
  });

  it('adopts them on request, also when it dies right after, and rebuilds none', async () => {
    const { site, before } = await lost();
    const plan = await site.ask(site.pools.apply(template({ size: 2 }), { adopt: true, dryRun: true }));
    expect([plan.map(({ action }) => action), site.pools.list()]).toEqual([
      ['add', 'adopt', 'adopt', 'adopt'],
      [],
    ]);
    site.before = (what) => what === 'put node' && site.lose();
    await site.run(site.pools.apply(template({ size: 2 }), { adopt: true }));
    await site.wait(1000);
    site.before = () => {};
    await site.restart();
    await site.settle();
    expectSameNodes(site, before);
    await site.do(site.pools.remove('web'));
    expect(site.cloud.resources()).toEqual([]);
  });
});

describe('an old backup', () => {
  it('takes back the nodes that came since, and deletes none for its lower target', async () => {
    const site = await withPool({ size: 1 });
    const restore = backUp(site);
    await site.do(site.pools.setSize('web', 3));
    const before = serverIds(site);
    await restartAfter(site, restore);
    expectSameNodes(site, before);
    site.expectExactly(3);
  });

  it("of the pool's record alone deletes none either", async () => {
    const site = await withPool({ size: 1 });
    const old = site.documents.get('pool/web');
    await site.do(site.pools.setSize('web', 2));
    await restartAfter(site, () => site.documents.set('pool/web', old));
    site.expectExactly(2);
  });

  it('that was taken during a create keeps the server', async () => {
    const site = await withPool();
    await site.run(site.pools.setSize('web', 1));
    await site.wait(3000);
    const restore = backUp(site);
    await site.settle();
    const before = serverIds(site);
    await restartAfter(site, restore);
    expectSameNodes(site, before);
    await site.do(site.pools.remove('web'));
    expect(site.cloud.resources()).toEqual([]);
  });

  it('that was taken during a removal spares a later pool of the same name', async () => {
    const site = await withPool({ size: 1 });
    await site.run(site.pools.remove('web'));
    const restore = backUp(site);
    await site.settle();
    await site.do(site.pools.apply(template({ size: 1 })));
    const before = serverIds(site);
    await restartAfter(site, restore);
    await site.wait(2 * minute);
    expectSameNodes(site, before);
    expect(site.view().recordLost).toBe(true);
  });
});
