import { expect, test } from 'vitest';
import { logHealth } from '../../service/health-log.ts';
import { fakeCluster, join, minute, withPool } from './pools/harness.ts';

test("a node's trouble is logged once, also across an outage of the cluster, and so is its end", async () => {
  const cluster = fakeCluster();
  const site = await withPool({ size: 1, join }, { cluster });
  const log = [];
  const record = (fields, message) => log.push({ ...fields, message });
  void logHealth(site.pools, site.clock, { info: record, warn: record }, new AbortController().signal);
  for (const change of [
    {},
    { joins: () => false },
    { outage: 'no route' },
    { outage: undefined },
    { joins: () => true },
  ]) {
    Object.assign(cluster, change);
    await site.wait(2 * minute);
  }
  const node = { pool: 'web', node: site.nodes()[0].name };
  expect(log).toEqual([
    { ...node, problem: 'its Node is not ready', message: 'a node is unhealthy' },
    {
      pool: 'web',
      problem: 'the cluster cannot be read: no route',
      message: "trouble with a pool's cluster",
    },
    { ...node, message: 'a node is healthy again' },
  ]);
});
