/** The labels on a pool's servers say which cluster they are in, when the store no longer does. */
import { describe, expect, test } from 'vitest';
import { asRestored } from '../../../service/pools/index.ts';
import { createSite, emptyCluster, fakeCluster, join, minute, template, withPool } from './harness.ts';

const scaleTo = (site, size) => site.do(site.pools.setSize('web', size));
const reasons = (site) => site.view().conditions.map(({ reason }) => reason);

const copyOf = (site) => new Map(site.documents);
const backupOf = (site) =>
  [...site.documents].map(([path, text]) => [
    path,
    JSON.stringify(asRestored(path.split('/')[0], JSON.parse(text))),
  ]);
const loseRecords = (site) => site.documents.clear();

function putBack(site, documents) {
  loseRecords(site);
  for (const [path, text] of documents) site.documents.set(path, text);
}

function loseInstallation(site) {
  loseRecords(site);
  site.ledgers.files.clear();
  site.ledgers.installation = site.ledgers.storedInstallation = async () => 'newstore';
}

/** A pool that was built without its cluster, and then shown it. Its process has ended. */
async function shownOnce(given = {}) {
  const cluster = fakeCluster();
  const site = await withPool({ size: 2, ...given });
  const earlier = { backup: backupOf(site), copy: copyOf(site) };
  await site.restart({ cluster });
  await site.wait(minute);
  await site.run(site.pools.stop());
  return { cluster, site, earlier };
}

/** The next process has no cluster. */
async function afterLoss(loss, given = {}) {
  const { cluster, site, earlier } = await shownOnce(given);
  loss(site, earlier);
  await site.start();
  await site.do(site.pools.apply(template(given), { adopt: loss === loseInstallation }));
  return { cluster, site };
}

describe('a pool without join', () => {
  test.each([
    ['its record is lost', (site) => site.documents.delete('pool/web')],
    ["its nodes' records are lost too", loseRecords],
    ['another installation has adopted it', loseInstallation],
    ['a backup from before it knew its cluster is restored', (site, { backup }) => putBack(site, backup)],
    ['a copy of that time is put back', (site, { copy }) => putBack(site, copy)],
  ])('drains its nodes after %s', async (_, loss) => {
    const { cluster, site } = await afterLoss(loss);
    await expect(scaleTo(site, 1)).rejects.toThrow(/undrained.*has no cluster/);
    await site.restart({ cluster: emptyCluster('cluster-2') });
    await site.wait(minute);
    await expect(scaleTo(site, 1)).rejects.toThrow(/undrained.*no Node of the pool/);
    await site.restart({ cluster });
    await site.wait(minute);
    await scaleTo(site, 1);
    expect([cluster.drained.length, site.servers().length]).toEqual([1, 1]);
  });

  test.each([
    ['a stop', () => ({ type: 'power', power: 'off' })],
    ["a node's removal", (site) => ({ type: 'removeNodes', nodes: [site.nodes()[0].name] })],
  ])(
    'refuses %s at the very start of a service, whether or not the labels can be read',
    async (_, request) => {
      const { site, earlier } = await shownOnce();
      const ask = () => site.ask(site.pools.request('web', request(site)));
      putBack(site, earlier.copy);
      site.wrongReply = ({ url }) => url.includes('/ipblocks') && { status: 500, headers: {}, body: '' };
      await site.start();
      await expect(ask()).rejects.toThrow(/undrained.*the account cannot be searched/);
      site.wrongReply = undefined;
      await site.restart();
      await expect(ask()).rejects.toThrow(/undrained.*has no cluster/);
    },
  );

  test('leaves its cluster at the first --adopt --new-cluster', async () => {
    const { site } = await shownOnce();
    const apply = () => site.do(site.pools.apply(template(), { adopt: true, newCluster: true }));
    loseInstallation(site);
    await site.start();
    expect(await apply()).toContainEqual({
      action: 'update',
      detail: 'from its former cluster to no cluster',
    });
    expect(await apply()).toEqual([]);
    await expect(scaleTo(site, 1)).rejects.toThrow(/deleted undrained/);
  });

  test('takes later nodes to have joined too, also after it has been empty', async () => {
    const { site } = await afterLoss(loseRecords);
    await site.do(site.pools.request('web', { type: 'scale', size: 0, noDrain: true }));
    await site.restart();
    await scaleTo(site, 1);
    await site.run(site.pools.stop());
    loseRecords(site);
    await site.start();
    await site.do(site.pools.apply(template()));
    await expect(scaleTo(site, 0)).rejects.toThrow(/deleted undrained/);
  });

  test('needs no drain for new nodes once it is told that it has left its cluster', async () => {
    const { site } = await afterLoss(loseRecords);
    const changes = await site.do(site.pools.apply(template(), { newCluster: true }));
    expect(changes.map(({ detail }) => detail)).toEqual(['from its former cluster to no cluster']);
    await scaleTo(site, 3);
    await site.do(site.pools.request('web', { type: 'removeNodes', nodes: [site.nodes()[2].name] }));
    await expect(scaleTo(site, 1)).rejects.toThrow(/deleted undrained/);
  });

  test('makes no replacement for an old node that it could not drain', async () => {
    const { site } = await afterLoss(loseRecords, { maxAge: '1h' });
    await site.wait(70 * minute);
    expect(site.serversEverMade()).toHaveLength(2);
  });

  test('needs no drain after a loss if it never had a cluster, whatever its user data', async () => {
    const plain = { machine: { cloudInit: '#!/bin/sh\ntrue' } };
    const site = await withPool({ ...plain, size: 2 });
    await site.run(site.pools.stop());
    loseRecords(site);
    await site.start();
    await site.do(site.pools.apply(template(plain)));
    await scaleTo(site, 1);
    site.expectExactly(1);
  });
});

test('nodes that were made with join are drained under an older template that has none', async () => {
  const { site } = await shownOnce({ join });
  loseRecords(site);
  await site.start();
  await site.do(site.pools.apply(template()));
  await expect(scaleTo(site, 1)).rejects.toThrow(/deleted undrained/);
});

test('nodes that were left in a former cluster need --no-drain after a loss too', async () => {
  const { site } = await shownOnce();
  const old = site.servers().map(({ id }) => `ionos://${id}`);
  const cluster = Object.assign(fakeCluster('cluster-2'), { exists: (id) => !old.includes(id) });
  await site.start({ cluster });
  await site.do(site.pools.apply(template({ size: 3 }), { newCluster: true }));
  await site.run(site.pools.stop());
  loseRecords(site);
  await site.start({ cluster });
  await site.do(site.pools.apply(template()));
  expect(reasons(site)).toContain('FormerCluster');
  await expect(scaleTo(site, 1)).rejects.toThrow(/undrained, since their cluster is not the pool's/);
});

test('a node that has moved to the new cluster is labelled with that', async () => {
  const { site } = await shownOnce({ size: 1 });
  await site.start({ cluster: fakeCluster('cluster-2') });
  await site.do(site.pools.apply(template({ size: 1 }), { newCluster: true }));
  const [{ id, parent }] = site.servers();
  const labels = site.cloud.outsider().call('GET', `/datacenters/${parent}/servers/${id}/labels?depth=1`);
  expect(JSON.stringify(labels)).toMatch(/"im1cluster","value":"cluster2"/);
});

test("a node's label overrules a backup from before it moved", async () => {
  const { cluster, site } = await shownOnce();
  const backup = backupOf(site);
  await site.start({ cluster: fakeCluster('cluster-2') });
  await site.do(site.pools.apply(template({ size: 2 }), { newCluster: true }));
  await site.run(site.pools.stop());
  putBack(site, backup);
  cluster.exists = () => false;
  await site.start({ cluster });
  await site.wait(minute);
  await expect(scaleTo(site, 1)).rejects.toThrow(/undrained, since their cluster is not the pool's/);
});

test('labels overrule the cluster that a backup only expected', async () => {
  const first = emptyCluster();
  const site = await withPool({ size: 2 }, { cluster: first });
  const backup = backupOf(site);
  const cluster = fakeCluster('cluster-2');
  await site.restart({ cluster, reachCluster: async () => first });
  await site.do(site.pools.apply(template({ size: 2 }), { newCluster: true }));
  await site.run(site.pools.stop());
  putBack(site, backup);
  await site.start({ cluster, reachCluster: async () => first });
  await site.wait(minute);
  await scaleTo(site, 1);
  expect(cluster.drained).toHaveLength(1);
});

test('adopted nodes are those of the former cluster under --new-cluster, even without a label', async () => {
  const site = await withPool({ size: 2, join });
  await site.run(site.pools.stop());
  loseInstallation(site);
  await site.start({ cluster: emptyCluster('cluster-2') });
  await site.do(site.pools.apply(template({ join }), { adopt: true, newCluster: true }));
  await expect(scaleTo(site, 1)).rejects.toThrow(/undrained, since their cluster is not the pool's/);
});

test('a label that is refused shows, holds no rollout up, and is written once it can be', async () => {
  const site = createSite({ cluster: fakeCluster() });
  const body = '{"httpStatus":403,"messages":[{"errorCode":"451","message":"Access Denied"}]}';
  site.wrongReply = ({ body: sent }) =>
    String(sent).includes('im1cluster') ? { status: 403, headers: {}, body } : undefined;
  await site.start();
  await site.do(site.pools.apply(template({ size: 2 })));
  await site.do(site.pools.request('web', { type: 'roll', all: true }));
  site.expectExactly(2);
  expect([site.serversEverMade().length, reasons(site)]).toEqual([
    4,
    expect.arrayContaining(['CannotLabel']),
  ]);
  site.wrongReply = undefined;
  await site.wait(70 * minute);
  expect(reasons(site)).not.toContain('CannotLabel');
  await site.run(site.pools.stop());
  loseRecords(site);
  await site.start({ cluster: undefined });
  await site.do(site.pools.apply(template()));
  await expect(scaleTo(site, 1)).rejects.toThrow(/deleted undrained/);
});
