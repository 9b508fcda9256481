import { describe, expect, it } from 'vitest';
import { collectGarbage, HostStore } from '../../../driver/index.ts';
import { endpoint } from '../../helpers/world.ts';
import { fakeCluster, join, joinToken, minute, template, withPool } from './harness.ts';

const identities = (site) =>
  site.nodes().map(({ name, owner, serverId, address }) => ({ name, owner, serverId, address }));
const powerStates = (site) => site.servers().map(({ properties }) => properties.vmState);
const userDataOf = ({ hidden, properties }) =>
  Buffer.from(hidden.userData ?? properties.userData, 'base64').toString();

describe('stopping and starting', () => {
  it('keeps four names, ids, addresses and keys through rounds that overlap and are interrupted', async () => {
    const site = await withPool({ size: 4 });
    const [before, keys] = [identities(site), new Map(site.keys)];
    for (const field of ['name', 'serverId', 'address'])
      expect(new Set(before.map((node) => node[field])).size).toBe(4);
    expect(new Set(site.cloud.resources('volume').map(({ hidden }) => hidden.sshKeys.join())).size).toBe(4);
    for (const interruptMs of [0, 100, 2000]) {
      await site.do(site.pools.setPower('web', 'off'));
      expect([site.states(), powerStates(site)]).toEqual([
        Array(4).fill('stopped'),
        Array(4).fill('SHUTOFF'),
      ]);
      for (const power of ['on', 'off']) {
        await site.run(site.pools.setPower('web', power));
        await site.wait(interruptMs);
      }
      await site.restart();
      await site.do(site.pools.setPower('web', 'on'));
      site.expectExactly(4);
      expect(identities(site)).toEqual(expect.arrayContaining(before));
    }
    expect([site.keys, site.serversEverMade().length]).toEqual([keys, 4]);
  });

  it('reports a start that finds no capacity, and tries the same server again', async () => {
    const site = await withPool({ size: 1 });
    await site.do(site.pools.setPower('web', 'off'));
    const restore = site.cloud.exhaustCapacity();
    await site.do(site.pools.setPower('web', 'on'));
    expect(site.nodes()).toMatchObject([{ state: 'starting', error: { kind: 'capacity' } }]);
    restore();
    await site.until(() => site.states()[0] === 'running');
    expect([site.nodes()[0].error, site.serversEverMade().length]).toEqual([undefined, 1]);
  });

  it('makes no node while the pool is stopped, and can still shrink it', async () => {
    const site = await withPool({ size: 2 });
    await site.do(site.pools.setPower('web', 'off'));
    await site.do(site.pools.setSize('web', 1));
    await site.do(site.pools.setSize('web', 3));
    expect(powerStates(site)).toEqual(['SHUTOFF']);
    await site.do(site.pools.setPower('web', 'on'));
    site.expectExactly(3);
  });

  it("removes every node's every volume, and leaves one that someone else attached", async () => {
    const site = await withPool({ size: 4, machine: { additionalDisks: ['HDD:10', 'SSD:20'] } });
    expect(site.cloud.resources('volume')).toHaveLength(12);
    const path = `/datacenters/${site.cloud.resources('datacenter')[0].id}`;
    const outsider = site.cloud.outsider();
    const { id } = outsider.create(`${path}/volumes`, {
      name: 'pvc-1',
      size: 1,
      type: 'HDD',
      licenceType: 'OTHER',
    });
    outsider.call('POST', `${path}/servers/${site.nodes()[1].serverId}/volumes`, { id });
    await site.do(site.pools.setPower('web', 'off'));
    await site.do(site.pools.remove('web'));
    expect(site.cloud.resources('volume').map(({ name }) => name)).toEqual(['pvc-1']);
    expect([site.servers(), site.keys.size, [...site.documents.keys()]]).toEqual([[], 0, ['history/web']]);
  });
});

describe('healing', () => {
  it('replaces a vanished node with new disks, the same options and the token of the day', async () => {
    const site = await withPool({
      size: 2,
      machine: { ram: 4096 },
      join: { ...join, labels: { tier: 'gold' } },
    });
    const [gone, kept] = site.nodes();
    const disks = site.cloud.resources('volume');
    expect(userDataOf(disks[0])).toContain(joinToken);
    site.env.JOIN_TOKEN = 'rotated0123456789';
    await site.restart();
    site.vanish(gone);
    await site.until(() => !site.pools.findNode(gone.name));
    await site.settle();
    site.expectExactly(2);
    expect(site.nodes()).toMatchObject([{ serverId: kept.serverId, outdated: false }, { outdated: false }]);
    expect(site.servers().map(({ properties }) => properties.ram)).toEqual([4096, 4096]);
    const fresh = site.cloud.resources('volume').filter(({ id }) => !disks.some((disk) => disk.id === id));
    expect(fresh.map(userDataOf)).toEqual([expect.stringMatching(/rotated0123456789/)]);
    expect(userDataOf(fresh[0])).toContain('tier=gold');
    expect([...site.documents.values(), ...site.ledgers.files.values()].join()).not.toMatch(/sesame|rotated/);
  });

  it.each(['5xx-before', 'proxy-404', 'lost-before', 'refused'])(
    'replaces nothing while the API answers %s',
    async (kind) => {
      const site = await withPool({ size: 2 });
      const writes = site.cloudWrites().length;
      const fault = site.cloud.inject({ when: { method: 'GET' }, kind, times: Number.POSITIVE_INFINITY });
      await site.wait(6 * minute);
      expect(site.warnings).toContain('cannot check nodes');
      fault.release();
      await site.wait(3 * minute);
      expect(site.cloudWrites()).toHaveLength(writes);
      site.expectExactly(2);
    },
  );

  it('replaces nothing when the credential cannot see the nodes', async () => {
    const site = await withPool({ size: 1 });
    const { token } = site.cloud.accounts.addUser({ email: 'intern@example.com', administrator: false });
    await site.restart({ access: { token, endpoint } });
    await site.wait(2 * minute);
    expect(site.warnings).toContain('cannot check nodes');
    site.expectExactly(1);
  });

  it('starts a node that someone else stopped', async () => {
    const site = await withPool({ size: 1 });
    site.cloud
      .outsider()
      .call(
        'POST',
        `/datacenters/${site.cloud.resources('datacenter')[0].id}/servers/${site.nodes()[0].serverId}/stop`,
      );
    expect(powerStates(site)).toEqual(['SHUTOFF']);
    await site.wait(minute);
    site.expectExactly(1);
    expect(site.serversEverMade()).toHaveLength(1);
  });

  it("has gc take a pool's nodes for living", async () => {
    const site = await withPool({ size: 1 });
    const ledgers = { ...site.ledgers, storedInstallation: () => site.ledgers.installation('') };
    const store = new HostStore('/no/such/store', site.process({ ledgers }));
    store.list = async () => [];
    const report = await site.run(
      collectGarbage(store, { access: { token: site.cloud.token, endpoint }, minAgeMs: 0, pools: ['web'] }),
    );
    expect(report).toEqual({ orphans: [], deferred: [], unknown: [] });
  });

  it.each([2, 0])('loses nothing to the gc of another store, at size %i', async (size) => {
    const site = await withPool({ size: 2, machine: { privateLan: true, createNat: true } });
    await site.do(site.pools.setSize('web', size));
    await site.run(site.pools.stop());
    await site.wait(120 * minute);
    const store = new HostStore('/no/such/store', site.process());
    store.list = async () => [];
    const writes = site.cloudWrites().length;
    const hostList = { prefix: 'web', names: ['other'], listedAt: site.clock.now() };
    const access = { token: site.cloud.token, endpoint };
    const report = await site.run(collectGarbage(store, { access, delete: true, minAgeMs: 0, hostList }));
    // The nodes, and the hold.
    expect([report.unknown.length, report.orphans, site.cloudWrites().length]).toEqual([
      size + 1,
      [],
      writes,
    ]);
  });

  it('loses no protected node to the gc of another store that names it, and a running one only with noDrain', async () => {
    const site = await withPool({ size: 2 });
    const [running, stopped] = site.nodes();
    const store = Object.assign(new HostStore('/no/such/store', site.process()), { list: async () => [] });
    const access = { token: site.cloud.token, endpoint };
    const gc = ({ owner }, noDrain = false) =>
      site.run(collectGarbage(store, { access, delete: true, owners: [owner], noDrain }));
    await site.do(site.pools.protectNode('web', running.name, true));
    await expect(gc(running, true)).rejects.toThrow(/protected node/);
    await site.do(site.pools.protectNode('web', running.name, false));
    await site.run(site.pools.stop());
    await expect(gc(running)).rejects.toThrow(/running node.*pool node rm web-.*--no-drain/);
    site.powerOff(stopped);
    await site.wait(minute);
    expect(site.servers()).toHaveLength(2);
    await gc(stopped);
    await gc(running, true);
    expect(site.servers()).toEqual([]);
  });
});

describe('with a cluster', () => {
  it('counts a node as ready when its Node is, and deletes the Node with it', async () => {
    const cluster = fakeCluster();
    const site = await withPool({ join }, { cluster });
    cluster.joins = () => false;
    await site.run(site.pools.setSize('web', 1));
    await site.wait(5 * minute);
    const [{ state, providerId }] = site.nodes();
    expect([state, providerId, site.view().settled]).toEqual([
      'joining',
      `ionos://${site.servers()[0].id}`,
      false,
    ]);
    await site.restart();
    cluster.joins = (id) => id === providerId;
    await site.settle();
    site.expectExactly(1);
    await site.do(site.pools.setSize('web', 0));
    expect(cluster.deleted).toEqual([providerId]);
  });

  it('fails a node that does not join in time, and stops paying for it', async () => {
    const cluster = Object.assign(fakeCluster(), { joins: () => false });
    const site = await withPool({ size: 1, join }, { cluster });
    await site.until(
      () => site.nodes().length === 1 && site.states()[0] === 'failed' && site.servers().length === 0,
    );
    expect(site.nodes()[0].error.message).toMatch(/ready within 15m/);
  });

  it('does not wait for the Node of a pool that joins nothing', async () => {
    const site = await withPool(
      { size: 1 },
      { cluster: Object.assign(fakeCluster(), { joins: () => false }) },
    );
    site.expectExactly(1);
  });
});

describe('applying', () => {
  it('is repeatable, and resets the size only when size itself changed', async () => {
    const site = await withPool({ size: 1 });
    await site.do(site.pools.changeSize('web', 2));
    const writes = site.writes.length;
    expect(await site.do(site.pools.apply(template({ size: 1 })))).toEqual([]);
    expect(site.writes).toHaveLength(writes);
    await site.do(site.pools.apply(template({ size: 1, max: 20, machine: { cores: 4 } })));
    expect(site.view()).toMatchObject({ target: 3, max: 20 });
    await site.do(site.pools.apply(template({ size: 1, max: 2 })));
    expect(site.view().target).toBe(2);
    await site.do(site.pools.apply(template({ size: 0, max: 2 })));
    site.expectExactly(0);
  });

  it('makes one pool when it is applied twice at once', async () => {
    const site = await withPool({ name: 'other' });
    await site.do(Promise.all([1, 2].map(() => site.pools.apply(template({ size: 1 })))));
    site.expectExactly(1);
  });

  it("knows a CUBE's shape before there is a node, and refuses an unknown one", async () => {
    const site = await withPool({ machine: { serverType: 'CUBE', template: 'Basic Cube M' } });
    expect(site.view().shape).toEqual({ cores: 4, ramMb: 8192, diskGb: 240 });
    const misspelt = template({ machine: { serverType: 'CUBE', template: 'Basic Cub L' } });
    await expect(site.run(site.pools.apply(misspelt))).rejects.toThrow(/did you mean "Basic Cube L"/);
  });
});
