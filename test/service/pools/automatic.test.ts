/** What a pool begins by itself: the rollout of a change, and growth for a schedule. */
import { describe, expect, test } from 'vitest';
import { backUp } from './backup.ts';
import { createSite, fakeCluster, join, minute, template, withPool } from './harness.ts';

const hour = 60 * minute;
const automatic = (cores: number, more = {}) => ({
  size: 2,
  rollout: { automatic: true },
  machine: { cores },
  ...more,
});
const coresOf = (site) => site.servers().map(({ properties }) => properties.cores);
const apply = (site, given, options = {}) => site.do(site.pools.apply(template(given), options));
const reasons = (site) =>
  site.view().conditions.map(({ type, status, reason }) => `${type} ${status} ${reason}`);

/** A daily schedule that opens in one to two hours. */
function openingSoon(site, duration: string) {
  const opensAt = (Math.floor(site.clock.now() / hour) + 2) * hour;
  return { opensAt, hours: { schedule: `0 ${new Date(opensAt).getUTCHours()} * * *`, duration } };
}

describe('rollout.automatic', () => {
  test('replaces the nodes that a change outdates, as its plan says', async () => {
    const site = await withPool(automatic(1));
    const plan = await apply(site, automatic(3), { dryRun: true });
    expect(plan.filter(({ action }) => action === 'replace')).toHaveLength(2);
    expect(coresOf(site)).toEqual([1, 1]);
    await apply(site, automatic(3));
    expect([coresOf(site), reasons(site)]).toEqual([[3, 3], ['Ready True AsAsked']]);
  });

  test('leaves the nodes that were outdated before', async () => {
    const site = await withPool({ size: 1, machine: { cores: 1 } });
    await apply(site, { size: 2, machine: { cores: 2 } });
    await apply(site, automatic(3));
    expect(coresOf(site)).toEqual([1, 3]);
  });

  test('replaces nothing when another source takes the pool over', async () => {
    const site = await withPool(automatic(1));
    await apply(site, automatic(3), { file: '/pools.yaml', unattended: true });
    await site.wait(5 * minute);
    expect(coresOf(site)).toEqual([1, 1]);
  });

  test('pauses on a failure, and going back undoes it', async () => {
    const cluster = fakeCluster();
    const joining = (cores) => automatic(cores, { join, joinTimeout: '1m' });
    const site = await withPool(joining(1), { cluster });
    const isAmongFirstThree = (id) =>
      site
        .serversEverMade()
        .slice(0, 3)
        .some((server) => id.endsWith(server.id));
    cluster.joins = isAmongFirstThree;
    await apply(site, joining(3));
    expect([coresOf(site), site.view().rollout.paused]).toEqual([[1, 3], expect.stringContaining('failed')]);
    cluster.joins = () => true;
    await apply(site, joining(1));
    expect([coresOf(site), reasons(site)]).toEqual([[1, 1], ['Ready True AsAsked']]);
  });

  test('waits for its window, also over a restart, and says so', async () => {
    const site = await withPool(automatic(1));
    const { opensAt, hours: window } = openingSoon(site, '1m');
    const plan = await apply(site, automatic(3, { window }));
    expect(plan.filter(({ deferred }) => deferred)).toHaveLength(2);
    await site.restart();
    await site.wait(opensAt - site.clock.now() - minute);
    expect([coresOf(site), reasons(site)]).toEqual([
      [1, 1],
      ['Ready True AsAsked', 'Drifted True Window'],
    ]);
    await site.wait(2 * minute);
    await site.settle();
    expect(coresOf(site)).toEqual([1, 3]);
  });

  test('stays paused after the batch of a window, also for pool node replace', async () => {
    const site = await withPool(automatic(1));
    const window = { schedule: '0 * * * *', duration: '2h' };
    await site.ask(site.pools.apply(template(automatic(3, { window }))));
    await site.until(() => site.servers().length === 3);
    await site.do(site.pools.roll('web', { pause: true, by: 'ops' }));
    await site.wait(5 * minute);
    expect([coresOf(site), site.view().rollout?.pausedBy]).toEqual([[1, 3], 'ops']);
    await expect(site.ask(site.pools.replaceNode('web', site.nodes()[1].name))).rejects.toThrow(/is paused/);
    await site.do(site.pools.roll('web'));
    expect(coresOf(site)).toEqual([3, 3]);
  });

  async function copyRecordBack(site) {
    const old = site.documents.get('pool/web');
    await site.do(site.pools.setSize('web', 3));
    await site.run(site.pools.stop());
    site.documents.set('pool/web', old);
  }

  test.each([
    ['store restore', (site) => backUp(site)()],
    ['the pool', copyRecordBack],
    ['ops', (site) => site.do(site.pools.roll('web', { pause: true, by: 'ops' }))],
  ])('is paused by %s, although it had yet to begin', async (pausedBy, pause) => {
    const site = await withPool(automatic(1));
    const { opensAt, hours: window } = openingSoon(site, '1h');
    await apply(site, automatic(3, { window }));
    await pause(site);
    await site.run(site.pools.stop());
    await site.wait(opensAt - site.clock.now());
    await site.start();
    await site.wait(5 * minute);
    expect([coresOf(site).slice(0, 2), site.view().rollout?.pausedBy]).toEqual([[1, 1], pausedBy]);
    await site.do(site.pools.roll('web'));
    expect(coresOf(site)).not.toContain(1);
  });

  test('begins nothing that it could not drain', async () => {
    const site = await withPool(automatic(1, { join }));
    await apply(site, automatic(3, { join }));
    expect([coresOf(site), site.view().holds]).toEqual([
      [1, 1],
      [expect.stringMatching(/pool roll.*no cluster/)],
    ]);
  });
});

test('a schedule raises min and the target for its hours, and its end takes no node', async () => {
  const site = createSite();
  const { opensAt, hours } = openingSoon(site, '30m');
  await site.start();
  await apply(site, {
    schedules: [
      { ...hours, min: 2 },
      { ...hours, min: 1 },
    ],
  });
  await site.wait(opensAt - site.clock.now() - minute);
  expect(site.view()).toMatchObject({ min: 0, target: 0 });
  await site.wait(10 * minute);
  site.expectExactly(2);
  await expect(site.ask(site.pools.setSize('web', 1))).rejects.toThrow(
    /from 2 to 10 while its schedule is open/,
  );
  await site.wait(30 * minute);
  expect(site.view()).toMatchObject({ min: 0, target: 2 });
  await site.do(site.pools.setSize('web', 0));
  expect(site.servers()).toEqual([]);
});
