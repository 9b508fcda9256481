/** The autoscaler's calls, replayed while something other than the autoscaler changes a pool. */
import { once } from 'node:events';
import { status } from '@grpc/grpc-js';
import { expect, it } from 'vitest';
import { fakeCluster, join, minute, template } from '../pools/harness.ts';
import { ids, refusal, serve } from './harness.ts';

/** A pool of three in a cluster whose drains wait until `release` is called. */
async function withBlockedDrains() {
  const cluster = fakeCluster();
  const budget = new EventTarget();
  cluster.onDrain = (_id, signal) => once(budget, 'allows', { signal });
  const served = await serve({ size: 3, min: 1, join }, { cluster });
  const { site, autoscaler } = served;
  return {
    ...served,
    cluster,
    /** The autoscaler's own sum: the size, less the Nodes that are registered. */
    expectedNodes: async () =>
      (await autoscaler.target('web')) - site.nodes().filter(({ providerId }) => providerId).length,
    async roll(batch) {
      await site.do(site.pools.apply(template({ min: 1, join, joinTimeout: '2m', machine: { cores: 4 } })));
      await site.ask(site.pools.roll('web', { batch }));
    },
    release() {
      cluster.onDrain = async () => {};
      budget.dispatchEvent(new Event('allows'));
    },
  };
}

it("keeps a rollout's empty replacements from scale-down, and expects one Node for one more pod", async () => {
  const { site, autoscaler, cluster, roll, release, expectedNodes } = await withBlockedDrains();
  await roll(3);
  expect(await expectedNodes()).toBe(3);
  await site.until(() => cluster.cordoned.size === 3);
  expect([await autoscaler.groups(), await expectedNodes()]).toEqual([[{ id: 'web', min: 6, max: 13 }], 0]);
  await expect(autoscaler.deleteNodes('web', [site.nodes().at(-1).providerId])).rejects.toMatchObject(
    refusal(status.FAILED_PRECONDITION, 'during its rollout'),
  );

  await autoscaler.increase('web', 1);
  expect([site.view().target, await expectedNodes()]).toEqual([4, 1]);
  await site.ask(site.pools.roll('web', { pause: true }));
  expect(await autoscaler.groups()).toEqual([{ id: 'web', min: 7, max: 13 }]);
  release();
  await site.settle();
  site.expectExactly(4);
  expect(await autoscaler.groups()).toEqual([{ id: 'web', min: 1, max: 10 }]);
});

it('counts a draining node that someone else removed, and not one that it deleted itself', async () => {
  const { site, autoscaler } = await withBlockedDrains();
  const [first, second] = site.nodes();
  await site.ask(site.pools.removeNodes('web', [first.name]));
  expect([await autoscaler.target('web'), await autoscaler.groups()]).toEqual([
    3,
    [{ id: 'web', min: 2, max: 11 }],
  ]);
  await autoscaler.deleteNodes('web', [second.providerId]);
  expect([await autoscaler.target('web'), await autoscaler.groups()]).toEqual([
    2,
    [{ id: 'web', min: 2, max: 11 }],
  ]);
  expect((await autoscaler.instances('web')).map(({ state }) => state)).toEqual([
    'running',
    'deleting',
    'running',
  ]);
});

it('reports a stopped pool at the size that it has, so that no size needs correcting', async () => {
  const { site, autoscaler } = await serve({ size: 1 });
  await site.do(site.pools.setPower('web', 'off'));
  await site.do(site.pools.setSize('web', 2));
  expect([await autoscaler.target('web'), await autoscaler.groups()]).toEqual([
    1,
    [{ id: 'web', min: 1, max: 1 }],
  ]);
  await site.ask(site.pools.setPower('web', 'on'));
  expect([await autoscaler.target('web'), (await autoscaler.instances('web')).length]).toEqual([2, 2]);
});

it('deletes a node under its owner id only until it is built', async () => {
  const { site, autoscaler } = await serve();
  await site.ask(site.pools.setSize('web', 2));
  const [built, unbuilt] = ids(await autoscaler.instances('web'));
  await autoscaler.deleteNodes('web', [unbuilt]);
  await site.settle();
  await expect(autoscaler.deleteNodes('web', [built])).rejects.toMatchObject(
    refusal(status.FAILED_PRECONDITION, `is now ${site.nodes()[0].providerId}`),
  );
  await site.settle();
  site.expectExactly(1);
});

it.each([
  ['leaves it to the pool to give up on', false],
  ['deletes by force', true],
])('pauses a rollout when the autoscaler %s a replacement that never joins', async (_how, force) => {
  const { site, autoscaler, cluster, roll, release, loop } = await withBlockedDrains();
  release();
  const old = site.nodes().map(({ providerId }) => providerId);
  cluster.joins = (id) => old.includes(id);
  await roll(1);
  await site.until(() => site.states().includes('joining'));
  // The autoscaler deletes an unregistered node only while the size is above the minimum.
  expect([await autoscaler.target('web'), (await autoscaler.groups())[0].min]).toEqual([4, 4]);
  if (force) await autoscaler.deleteNodes('web', [site.nodes().at(-1).providerId]);
  await site.until(() => site.view().rollout.paused, 3 * minute);
  await loop();
  await site.until(() => site.nodes().length === 3);
  site.expectExactly(3);
  expect([site.view().target, site.serversEverMade().length]).toEqual([3, 4]);
  expect(await autoscaler.groups()).toEqual([{ id: 'web', min: 1, max: 10 }]);
});

it("shows no group for a pool whose record is lost, and calls its Nodes someone else's", async () => {
  const { site, autoscaler } = await serve({ size: 1 });
  const [{ providerId }] = site.nodes();
  site.documents.delete('pool/web');
  await site.restart();
  await site.settle();
  expect(site.view().recordLost).toBe(true);
  expect([await autoscaler.groups(), await autoscaler.groupOf(providerId)]).toEqual([[], '']);
  await expect(autoscaler.deleteNodes('web', [providerId])).rejects.toMatchObject({
    code: status.FAILED_PRECONDITION,
  });
  await site.do(site.pools.apply(template()));
  expect(await autoscaler.groupOf(providerId)).toBe('web');
});
