/** What is true in the cloud or the cluster, and is missing from the store or from one of the API's lists. */
import { describe, expect, it } from 'vitest';
import { createSite, fakeCluster, join, minute, template, withPool } from './harness.ts';

describe('a pool', () => {
  it('lifts a cordon of its own that a restored record does not know of', async () => {
    const cluster = fakeCluster();
    const site = await withPool({ size: 1, join }, { cluster });
    await site.run(site.pools.stop());
    cluster.cordoned.add(site.nodes()[0].providerId);
    await site.start();
    await site.wait(minute);
    expect([cluster.cordoned.size, site.view().settled]).toEqual([0, true]);
  });

  it('drains a server that was built after its create was interrupted, and deletes its Node', async () => {
    const cluster = fakeCluster();
    const site = createSite({ cluster });
    await site.start();
    await site.run(site.pools.apply(template({ size: 1, join })));
    await site.until(() => site.servers().length === 1);
    await site.restart({ passive: true });
    await site.wait(5 * minute);
    const providerId = `ionos://${site.servers()[0].id}`;
    await site.run(site.pools.look());
    await site.run(site.pools.setSize('web', 0));
    site.pools.drive('web');
    await site.settle();
    expect([cluster.drained, cluster.deleted, site.servers()]).toEqual([[providerId], [providerId], []]);
  });

  it("is not settled while a kept node's removal is about to begin", async () => {
    const cluster = Object.assign(fakeCluster(), { joins: () => false });
    const site = await withPool({ size: 1, join, joinTimeout: '1m', keepFailed: '1h' }, { cluster });
    await site.restart({ passive: true });
    await site.run(site.pools.look());
    await site.run(site.pools.remove('web'));
    site.pools.drive('web');
    expect(site.view().settled).toBe(false);
  });

  it('shows when only a disk is left of it and its store, and pool rm deletes that', async () => {
    const site = await withPool({ size: 1 });
    await site.run(site.pools.stop());
    site.vanish(site.nodes()[0]);
    site.documents.clear();
    site.ledgers.files.clear();
    await site.start();
    await site.wait(minute);
    expect(site.view().warnings).toEqual([expect.stringMatching(/a disk or address without a server/)]);
    await site.do(site.pools.remove('web'));
    expect(['volume', 'ipblock'].flatMap((kind) => site.cloud.resources(kind))).toEqual([]);
  });

  it('calls no node healthy when nothing says whether it should have joined a cluster', async () => {
    const site = await withPool({ size: 1, join }, { cluster: fakeCluster() });
    await site.run(site.pools.stop());
    site.documents.clear();
    await site.start();
    await site.wait(minute);
    expect(site.nodes()).toMatchObject([{ state: 'running', health: 'unknown' }]);
  });

  it('reads a new server by its id while the list lags behind', async () => {
    const site = createSite();
    await site.start();
    await site.run(site.pools.apply(template({ size: 1 })));
    await site.until(() => site.servers().length === 1);
    site.wrongReply = ({ method, url }) =>
      method === 'GET' && /\/servers\?/.test(url)
        ? { status: 200, headers: {}, body: '{"items":[]}' }
        : undefined;
    await site.until(() => site.states()[0] === 'running');
    await site.run(site.pools.look());
    expect([site.view().cloud.error, site.nodes()[0].health]).toEqual([undefined, 'healthy']);
  });
});
