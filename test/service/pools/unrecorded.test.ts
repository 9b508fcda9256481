/** What is true in the cloud or the cluster, and is missing from the store, from one of the API's lists, or from the last reading. */
import { describe, expect, it } from 'vitest';
import { memoryLedgers } from '../../helpers/world.ts';
import { createSite, fakeCluster, join, minute, template, withPool } from './harness.ts';

const empty = { status: 200, headers: {}, body: '{"items":[]}' };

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
    await site.run(site.pools.readAll());
    await site.run(site.pools.setSize('web', 0));
    site.pools.drive('web');
    await site.settle();
    expect([cluster.drained, cluster.deleted, site.servers()]).toEqual([[providerId], [providerId], []]);
  });

  it.each([
    ['its server is on a private LAN', { privateLan: true }, 0],
    ['one round of lists is empty', {}, 20_000],
  ])('keeps a node that a backup shows in mid-create, although %s', async (_, machine, wrongForMs) => {
    const site = createSite();
    await site.start();
    await site.run(site.pools.apply(template({ size: 1, machine })));
    await site.until(() => site.servers().length === 1);
    await site.run(site.pools.stop());
    await site.wait(5 * minute);
    const until = site.clock.now() + wrongForMs;
    site.wrongReply = ({ url }) =>
      site.clock.now() < until && /\/(servers|volumes)\?/.test(url) ? empty : undefined;
    await site.start();
    await site.wait(2 * minute);
    expect([site.states(), site.serversEverMade().length]).toEqual([['running'], 1]);
  });

  it('finds out whether an interrupted create works before it chooses a surplus node', async () => {
    const site = await withPool({ size: 1 });
    const [first] = site.nodes();
    await site.run(site.pools.setSize('web', 2));
    await site.until(() => site.servers().length === 2);
    await site.restart({ passive: true });
    await site.run(site.pools.setSize('web', 1));
    site.vanish(first);
    await site.wait(5 * minute);
    await site.restart();
    await site.wait(5 * minute);
    expect([site.states(), site.serversEverMade().length]).toEqual([['running'], 2]);
  });

  it('starts a server that was stopped after its create was interrupted', async () => {
    const site = createSite();
    await site.start();
    await site.run(site.pools.apply(template({ size: 1 })));
    await site.until(() => site.servers().length === 1);
    await site.run(site.pools.stop());
    await site.wait(5 * minute);
    site.cloud.outsider().call('POST', `${site.servers()[0].path}/stop`);
    await site.start();
    await site.until(() => site.states()[0] === 'running');
    site.expectExactly(1);
  });

  it('stores no node before its config, so that no backup has it made twice', async () => {
    const site = createSite();
    const configs = [];
    site.before = () =>
      configs.push(...site.stored('node').map((path) => JSON.parse(site.documents.get(path)).config));
    await site.start();
    await site.do(site.pools.apply(template({ size: 1 })));
    expect([configs.length > 0, configs.includes(undefined)]).toEqual([true, false]);
  });

  it('is not called unknown before the account has been searched for it', async () => {
    const site = await withPool({ size: 1 });
    await site.run(site.pools.stop());
    site.documents.clear();
    site.ledgers.files.clear();
    await site.start();
    await site.do(site.pools.remove('web', { noDrain: true }));
    expect(site.servers()).toEqual([]);
  });

  it('scales down a node without a server before one that is not ready', async () => {
    const cluster = fakeCluster();
    const site = await withPool({ size: 2, join, repair: { maxUnhealthy: '2' } }, { cluster });
    const [older, newer] = site.nodes();
    cluster.joins = () => false;
    site.vanish(older);
    await site.run(site.pools.readAll());
    await site.do(site.pools.setSize('web', 1));
    expect(site.nodes().map(({ name }) => name)).toEqual([newer.name]);
  });

  it('adopts a disk whose server and store are gone, and pool rm deletes it', async () => {
    const site = await withPool({ size: 1 });
    await site.run(site.pools.stop());
    site.vanish(site.nodes()[0]);
    site.documents.clear();
    Object.assign(site.ledgers, memoryLedgers());
    await site.start();
    await site.do(site.pools.apply(template(), { adopt: true }));
    // The removal is then asked for before the first search has ended.
    await site.restart();
    await site.do(site.pools.remove('web'));
    expect(site.cloud.resources('volume')).toEqual([]);
  });

  it('is not settled after a request that changes nothing until it has read the cloud, though a write follows', async () => {
    const site = await withPool({ size: 1 });
    const settledAfter = site.pools.setSize('web', 1).then(() => site.view().settled);
    const unchanged = site.pools.setSize('web', 1);
    const write = site.pools.setSize('web', 2);
    await site.run(Promise.all([unchanged, write]));
    expect(await settledAfter).toBe(false);
  });

  it("is not settled while a kept node's removal is about to begin", async () => {
    const cluster = Object.assign(fakeCluster(), { joins: () => false });
    const site = await withPool({ size: 1, join, joinTimeout: '1m', keepFailed: '1h' }, { cluster });
    await site.restart({ passive: true });
    await site.run(site.pools.readAll());
    await site.run(site.pools.remove('web'));
    site.pools.drive('web');
    expect(site.view().settled).toBe(false);
  });

  async function withOnlyDiskLeft() {
    const site = await withPool({ size: 1 });
    await site.run(site.pools.stop());
    site.vanish(site.nodes()[0]);
    site.documents.clear();
    site.ledgers.files.clear();
    await site.start();
    return site;
  }

  it('shows when only a disk is left of it and its store, and pool rm deletes that', async () => {
    const site = await withOnlyDiskLeft();
    await site.wait(minute);
    expect(site.view().warnings).toEqual([expect.stringMatching(/a disk or address without a server/)]);
    await site.do(site.pools.remove('web'));
    expect(['volume', 'ipblock'].flatMap((kind) => site.cloud.resources(kind))).toEqual([]);
  });

  it("removes an earlier pool's disk and address, although pool rm comes before the first search has ended", async () => {
    const site = await withOnlyDiskLeft();
    await site.do(site.pools.apply(template()));
    await site.restart();
    await site.do(site.pools.remove('web'));
    expect(['volume', 'ipblock'].flatMap((kind) => site.cloud.resources(kind))).toEqual([]);
  });

  it('removes the address for a gateway that was never made, when the store is lost', async () => {
    const site = createSite();
    await site.start();
    site.before = () => site.cloud.resources('ipblock').length > 0 && site.lose();
    await site.ask(site.pools.apply(template({ size: 1, machine: { privateLan: true, createNat: true } })));
    await site.until(() => site.cloud.resources('ipblock').length > 0);
    await site.wait(minute);
    site.vanish({ serverId: site.servers()[0].id });
    site.cloud.settle();
    const [datacenter] = site.cloud.resources('datacenter');
    site.cloud
      .outsider()
      .delete(`/datacenters/${datacenter.id}/volumes/${site.cloud.resources('volume')[0].id}`);
    await site.wait(minute);
    site.documents.clear();
    site.ledgers.files.clear();
    site.before = () => {};
    await site.start();
    await site.do(site.pools.apply(template()));
    await site.do(site.pools.remove('web'));
    expect(site.cloud.resources('ipblock')).toEqual([]);
  });

  it('builds where the nodes that it took back were, although their datacenter has been renamed', async () => {
    const site = await withPool({ size: 1 });
    await site.run(site.pools.stop());
    site.cloud.outsider().call('PATCH', site.cloud.resources('datacenter')[0].path, { name: 'renamed' });
    site.cloud.settle();
    site.documents.clear();
    Object.assign(site.ledgers, memoryLedgers());
    await site.start();
    const { place } = await site.run(site.pools.apply(template({ size: 2 }), { adopt: true }));
    expect(place).toContainEqual(expect.objectContaining({ kind: 'datacenter', name: 'renamed' }));
    await site.settle();
    await site.do(site.pools.setSize('web', 0));
    await site.do(site.pools.setSize('web', 2));
    const made = site.cloud.history.filter(({ kind }) => kind === 'datacenter');
    expect([site.servers().length, made.length]).toEqual([2, 1]);
  });

  it('shows the disk of a server that went between the search for marks and the look at it', async () => {
    const site = await withPool({ size: 1 });
    const [node] = site.nodes();
    await site.run(site.pools.stop());
    site.documents.clear();
    site.ledgers.files.clear();
    site.wrongReply = ({ url }) => {
      if (!url.includes(`/servers/${node.serverId}?`)) return;
      site.wrongReply = undefined;
      site.vanish(node);
      site.cloud.settle();
    };
    await site.start();
    await site.wait(minute);
    expect(site.view().warnings).toEqual([expect.stringMatching(/a disk or address without a server/)]);
  });

  it('calls no node healthy when nothing says whether it should have joined a cluster', async () => {
    const site = await withPool({ size: 1, join }, { cluster: fakeCluster() });
    await site.run(site.pools.stop());
    site.documents.clear();
    await site.start();
    await site.wait(minute);
    expect(site.nodes()).toMatchObject([{ state: 'running', health: 'unknown' }]);
  });

  it.each([0, 3000, 6000, 9000])(
    'gives a node all of joinTimeout, with confirmations %i ms out of step',
    async (offsetMs) => {
      const cluster = Object.assign(fakeCluster(), { joins: () => false });
      const site = createSite({ cluster });
      cluster.contact = () => ({ ageMs: (site.clock.monotonic() + offsetMs) % 10_000 });
      await site.start();
      await site.run(site.pools.apply(template({ size: 1, join, joinTimeout: '1m' })));
      await site.until(() => site.states()[0] === 'joining');
      await site.wait(minute - 1000);
      expect(site.states()).toEqual(['joining']);
    },
  );

  it("notices a stopped server in a reading during which the node's record was written", async () => {
    const cluster = Object.assign(fakeCluster(), {
      onDrain: (_, signal) => site.clock.sleep(minute, signal),
    });
    const site = await withPool({ size: 1, join }, { cluster });
    await site.run(site.pools.setSize('web', 0));
    await site.wait(2000);
    site.cloud.outsider().call('POST', `${site.servers()[0].path}/stop`);
    await site.do(site.pools.setSize('web', 1));
    site.expectExactly(1);
  });

  it('forgets why a stop failed once the pool is to run after all', async () => {
    const site = await withPool({ size: 1 });
    site.before = (what) => {
      if (what === 'put node') throw new Error('no space left on device');
    };
    await site.do(site.pools.setPower('web', 'off'));
    expect(site.nodes()[0].error).toBeDefined();
    await site.do(site.pools.setPower('web', 'on'));
    expect(site.nodes()).toMatchObject([{ state: 'running', error: undefined }]);
  });

  it('reads a new server by its id while the list lags behind', async () => {
    const site = createSite();
    await site.start();
    await site.run(site.pools.apply(template({ size: 1 })));
    await site.until(() => site.servers().length === 1);
    site.wrongReply = ({ method, url }) => (method === 'GET' && /\/servers\?/.test(url) ? empty : undefined);
    await site.until(() => site.states()[0] === 'running');
    await site.run(site.pools.readAll());
    expect([site.view().cloud.error, site.nodes()[0].health]).toEqual([undefined, 'healthy']);
  });
});
