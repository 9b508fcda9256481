import { describe, expect, it } from 'vitest';
import { revisionOf } from '../../../service/pools/model/revision.ts';
import { fakeCluster, join, minute, template, withPool } from './harness.ts';

const cores = (site) => site.servers().map(({ properties }) => properties.cores);
const images = (site) => site.cloud.resources('volume').map(({ properties }) => properties.image);
const moveAlias = (site) =>
  site.cloud.addImage({ name: 'ubuntu-next', location: 'us/las', imageAliases: ['ubuntu:latest'] });

async function outdatedPool(size = 3) {
  const cluster = fakeCluster();
  const site = await withPool({ size, join }, { cluster });
  await site.do(site.pools.apply(template({ size, join, machine: { cores: 4 } })));
  return { site, cluster, old: site.nodes().map(({ providerId }) => providerId) };
}

describe('a changed template', () => {
  it('marks nodes as outdated and replaces none until asked', async () => {
    const { site } = await outdatedPool();
    await site.wait(5 * minute);
    expect(site.nodes().map(({ outdated }) => outdated)).toEqual([true, true, true]);
    expect(await site.ask(site.pools.roll('web', { dryRun: true }))).toHaveLength(4);
    expect([cores(site), site.view().rollout]).toEqual([[2, 2, 2], undefined]);
  });

  it.each([1, 2])('is rolled out %i at a time, new before old, each drained first', async (batch) => {
    const { site, cluster, old } = await outdatedPool();
    const seen = [];
    cluster.onDrain = async (id) => {
      await site.clock.sleep(minute);
      seen.push(site.servers().some((server) => id.endsWith(server.id) && !server.busy));
    };
    await site.run(site.pools.roll('web', { batch }));
    const [running, servers] = [[], []];
    await site.until(() => {
      running.push(site.states().filter((state) => state === 'running').length);
      servers.push(site.servers().length);
      return site.view().settled;
    });
    expect([Math.min(...running), Math.max(...servers)]).toEqual([3, 3 + batch]);
    expect([seen, cluster.drained.sort(), cluster.deleted.sort()]).toEqual([
      [true, true, true],
      old.sort(),
      old,
    ]);
    expect([cores(site), site.view().rollout, site.serversEverMade().length]).toEqual([
      [4, 4, 4],
      undefined,
      6,
    ]);
    site.expectExactly(3);
  });

  it('pauses when a new node never becomes ready, keeps the old ones, and resumes on request', async () => {
    const { site, cluster, old } = await outdatedPool();
    cluster.exists = (id) => old.includes(id);
    await site.do(site.pools.roll('web'));
    await site.restart();
    await site.wait(30 * minute);
    expect(site.view().rollout.paused).toMatch(/failed: no Node/);
    expect([site.states().sort(), cores(site)]).toEqual([
      ['failed', 'running', 'running', 'running'],
      [2, 2, 2],
    ]);
    expect([site.serversEverMade().length, old.filter((id) => cluster.cordoned.has(id))]).toEqual([4, []]);
    cluster.exists = () => true;
    await site.do(site.pools.roll('web'));
    expect(cores(site)).toEqual([4, 4, 4]);
    site.expectExactly(3);
  });

  it("loses no old node when the autoscaler deletes a rollout's failed one", async () => {
    const { site } = await outdatedPool(2);
    site.cloud.exhaustCapacity();
    await site.do(site.pools.roll('web'));
    await site.do(
      site.pools.removeNodes('web', [site.nodes().find(({ state }) => state === 'failed').owner]),
    );
    await site.wait(5 * minute);
    site.expectExactly(2);
    expect(site.view()).toMatchObject({ target: 2, rollout: { paused: expect.any(String) } });
  });

  it('waits for a node that will not drain, until the pool is removed', async () => {
    const { site, cluster } = await outdatedPool(2);
    cluster.onDrain = (_id, signal) => site.clock.sleep(Number.POSITIVE_INFINITY, signal);
    await site.run(site.pools.roll('web'));
    await site.wait(25 * minute);
    expect(cores(site)).toEqual([2, 2, 4]);
    expect(site.nodes()[0]).toMatchObject({
      state: 'deleting',
      error: { message: expect.stringMatching(/draining/) },
    });
    await site.run(site.pools.remove('web'));
    await site.until(() => !site.view(), 2 * minute);
    site.expectExactly(0);
  });

  it('ends a rollout when the template changes again, and going back outdates nothing', async () => {
    const { site, old } = await outdatedPool(2);
    await site.run(site.pools.roll('web'));
    await site.wait(10_000);
    await site.do(site.pools.apply(template({ size: 2, join })));
    expect(site.nodes()).toMatchObject(old.map((providerId) => ({ providerId, outdated: false })));
    site.expectExactly(2);
  });
});

describe('the revision', () => {
  it('keeps its value from release to release', () => {
    expect(revisionOf(template({ machine: { ram: 4096, cores: 4 }, join }))).toMatchInlineSnapshot(
      `"cc885791ab"`,
    );
  });

  it('ignores size, key order, stated defaults and where the token is kept', () => {
    const { tokenEnv: _, ...rest } = join;
    const same = {
      size: 2,
      parallel: 1,
      machine: { cores: '4', ram: 4096, diskSize: 50 },
      join: { ...rest, tokenFile: '/token' },
    };
    const revision = revisionOf(template({ machine: { ram: 4096, cores: 4 }, join }));
    expect(revisionOf(template(same))).toBe(revision);
    expect(revisionOf(template({ ...same, join: { ...join, labels: { a: 'b' } } }))).not.toBe(revision);
  });

  it('stays as stored when another release computed it', async () => {
    const site = await withPool({ size: 1 });
    const { revision } = site.view();
    for (const [path, text] of site.documents) site.documents.set(path, text.replaceAll(revision, 'earlier'));
    await site.restart();
    await site.do(site.pools.apply(template({ size: 1, max: 5 })));
    expect(site.nodes()).toMatchObject([{ revision: 'earlier', outdated: false }]);
  });

  it('pins the image, so that a moved alias reaches the next revision only', async () => {
    const site = await withPool({ size: 1 });
    const [pinned] = images(site);
    const moved = moveAlias(site);
    await site.restart();
    await site.do(site.pools.apply(template({ size: 2 })));
    expect([images(site), site.nodes().map(({ outdated }) => outdated)]).toEqual([
      [pinned, pinned],
      [false, false],
    ]);
    await site.do(site.pools.apply(template({ size: 3, machine: { cores: 4 } })));
    expect(images(site)).toEqual([pinned, pinned, moved]);
  });

  it('says what to do when the pinned image is withdrawn, and doing so replaces nothing', async () => {
    const site = await withPool({ size: 1 });
    const [pinned] = images(site);
    const moved = moveAlias(site);
    site.cloud.removeImage(pinned);
    await site.do(site.pools.setSize('web', 2));
    expect(site.nodes()[1].error.message).toMatch(/no longer on offer. Apply the pool file again/);
    await site.do(site.pools.apply(template({ size: 1 })));
    expect([images(site), site.nodes().map(({ outdated }) => outdated)]).toEqual([
      [pinned, moved],
      [false, false],
    ]);
  });
});
