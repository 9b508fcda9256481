import { pino } from 'pino';
import { expect, test } from 'vitest';
import { watchCloud } from '../../service/cloud-health.ts';
import { createMetrics } from '../../service/metrics.ts';
import { PoolFiles } from '../../service/pool-files.ts';
import { createSite, fakeCluster, join, minute, template } from './pools/harness.ts';

function metricsOf(site) {
  const logger = pino({ level: 'silent' });
  return createMetrics({
    pools: () => site.pools,
    cloud: watchCloud('/store', {}, logger),
    files: new PoolFiles([], site.clock, logger),
    now: site.clock.now,
  });
}

test("the age of clean-ups counts a failed node's server until it is gone, and from the failure on", async () => {
  const cluster = Object.assign(fakeCluster(), { joins: () => false });
  const site = createSite({ cluster });
  await site.start();
  const { registry } = metricsOf(site);
  const age = async () => Number(/cleanup_age_seconds{pool="web"} (.*)/.exec(await registry.metrics())[1]);
  const refusal = site.cloud.inject({
    when: { method: 'DELETE', path: /servers/ },
    kind: 'refused',
    times: Infinity,
  });
  await site.clock.run(site.pools.apply(template({ size: 1, join })));
  await site.until(() => site.states()[0] === 'joining');
  expect(await age()).toBe(0);

  await site.until(() => site.states()[0] === 'failed');
  cluster.joins = () => true;
  await site.wait(10_000);
  expect(site.states()).toEqual(['failed']);
  expect(await age()).toBeCloseTo(10, -0.5);
  await site.wait(2 * minute);
  expect(await age()).toBeCloseTo(130, -0.5);

  refusal.release();
  await site.until(() => site.states().join() === 'running');
  expect(await age()).toBe(0);
});
