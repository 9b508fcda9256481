import { afterEach, describe, expect, it, vi } from 'vitest';
import * as views from '../../../service/pools/core/views.ts';
import { minute, withPool } from './harness.ts';

afterEach(() => vi.restoreAllMocks());

/** A pool whose views are all built, and which ones are built from now on. */
async function watchedPool() {
  const site = await withPool({ size: 4 });
  await site.wait(minute);
  const before = site.nodes();
  const [ofNode, ofPool] = [vi.spyOn(views, 'viewOfNode'), vi.spyOn(views, 'viewOfPool')];
  const built = () => ({
    nodes: ofNode.mock.calls.map(([{ name }]) => name),
    pools: ofPool.mock.calls.length,
  });
  return { site, before, built };
}

describe('the views of a pool', () => {
  it('are built only when asked for, and only for the node that has changed', async () => {
    const { site, before, built } = await watchedPool();
    const [changed, ...others] = before;
    site.powerOff(changed);
    await site.wait(2 * minute);
    expect(built()).toEqual({ nodes: [], pools: 0 });

    expect(site.pools.findNode(changed.name)).not.toBe(changed);
    expect(built()).toEqual({ nodes: [changed.name], pools: 0 });

    for (const other of others) expect(site.nodes()).toContain(other);
    expect(built()).toEqual({ nodes: [changed.name], pools: 1 });
  });

  it("keep every node's view through readings that show nothing new", async () => {
    const { site, before, built } = await watchedPool();
    const { checkedAt } = site.view().cloud;
    await site.wait(2 * minute);
    expect(site.view().cloud.checkedAt).not.toBe(checkedAt);
    expect(site.nodes()).toEqual(before);
    expect(built().nodes).toEqual([]);
  });
});
