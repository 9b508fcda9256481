/** A restored backup deletes and stops no working node, whatever was being asked at its time. */
import { describe, expect, it } from 'vitest';
import { backUp } from './backup.ts';
import { denial } from './denial.ts';
import { fakeCluster, join, minute, template, withPool } from './harness.ts';

const running = (site) =>
  site
    .servers()
    .filter(({ properties }) => properties.vmState === 'RUNNING')
    .map(({ id }) => id);

async function expectNoLoss(site, restore, given = {}) {
  const before = running(site);
  await restore();
  await site.start(given);
  await site.wait(7 * minute);
  expect(running(site)).toEqual(before);
  expect(site.view()).toMatchObject({
    target: before.length,
    nodes: before.map(() => ({ state: 'running' })),
  });
  expect(site.view().conditions[0]).toMatchObject({ type: 'Ready', status: 'True' });
}

/** The pool believes that its two servers are missing, for less long than it takes them to count as vanished. */
async function expectNoLossToDenial(site, begin = () => {}) {
  const before = running(site);
  site.wrongReply = denial({ volumes: true });
  await site.start();
  await begin();
  await site.until(() => site.nodes().some(({ health }) => health === 'unhealthy'), minute);
  await site.wait(10_000);
  expect(site.states()).toEqual(['running', 'running']);
  site.wrongReply = undefined;
  await site.wait(3 * minute);
  expect([running(site), site.view().target]).toEqual([before, 2]);
}

describe('a backup from the middle of', () => {
  it.each([
    ['a scale-down', (pools) => pools.setSize('web', 1)],
    ["a node's removal", (pools, [node]) => pools.removeNodes('web', [node.name])],
    ["the pool's removal", (pools) => pools.remove('web')],
    ['a stop', (pools) => pools.setPower('web', 'off')],
    ['a rollout', (pools) => pools.roll('web', { all: true })],
    ["a node's replacement", (pools, [node]) => pools.replaceNode('web', node.name)],
  ])('%s leaves every node working', async (_, ask) => {
    const cluster = fakeCluster();
    const site = await withPool({ size: 2, join }, { cluster });
    cluster.onDrain = (_id, signal) => site.clock.sleep(60 * minute, signal);
    await site.run(ask(site.pools, site.nodes()));
    await site.until(() => cluster.cordoned.size > 0);
    cluster.onDrain = async () => {};
    await expectNoLoss(site, backUp(site));
    expect(cluster.cordoned.size).toBe(0);
  });

  it('a delete that never reached the server keeps the node, and gc has no reason to finish it', async () => {
    const site = await withPool({ size: 1 });
    site.wrongReply = ({ method }) => (method === 'GET' ? undefined : { status: 503, headers: {}, body: '' });
    await site.run(site.pools.setSize('web', 0));
    const phases = () => [...site.ledgers.files.values()].map((text) => JSON.parse(text).phase);
    await site.until(() => phases()[0] === 'removing');
    await site.run(site.pools.stop());
    site.wrongReply = undefined;
    await expectNoLoss(site, backUp(site));
    expect(phases()).toEqual(['ready']);
  });

  it('a create with steps after the server keeps the node, as outdated', async () => {
    const site = await withPool({ machine: { labels: ['team=web'] } });
    await site.run(site.pools.setSize('web', 1));
    await site.until(() => site.servers().length === 1);
    const restore = backUp(site);
    await site.settle();
    await expectNoLoss(site, restore);
    expect(site.nodes()[0].outdated).toBe(true);
  });

  it('a create whose node has been replaced since does not count that node twice', async () => {
    const site = await withPool();
    await site.run(site.pools.setSize('web', 1));
    await site.until(() => site.servers().length === 1);
    const restore = backUp(site);
    await site.settle();
    await site.do(site.pools.roll('web', { all: true }));
    await expectNoLoss(site, restore);
  });
});

describe('a restored pool', () => {
  it('whose nodes have all been replaced since settles within one command', async () => {
    const site = await withPool({ size: 2 });
    const restore = backUp(site);
    await site.do(site.pools.roll('web', { all: true }));
    await expectNoLoss(site, restore, { only: 'web' });
  });

  it('whose nodes are all gone waits them out within one command, and does as its plan says', async () => {
    const site = await withPool({ size: 3 });
    const restore = backUp(site);
    await site.do(site.pools.setSize('web', 0));
    await restore();
    await site.start({ passive: true });
    await site.run(site.pools.readAll());
    const { changes } = site.pools.planAfterRestore('web');
    expect(changes.map(({ action }) => action)).toEqual(['restore', 'replace', 'replace', 'replace']);
    site.pools.drive('web');
    await site.settle();
    site.expectExactly(3);
  });

  it('whose nodes are all gone can be removed', async () => {
    const site = await withPool({ size: 2 });
    const restore = backUp(site);
    await site.do(site.pools.remove('web'));
    await restore();
    await site.start({ only: 'web' });
    await site.do(site.pools.remove('web'));
    expect([site.pools.list(), site.cloud.resources(), site.serversEverMade().length]).toEqual([[], [], 2]);
  });

  it('plans to call off what its backup had asked for, and says when it cannot know', async () => {
    const site = await withPool({ size: 1 });
    await site.restart({ passive: true });
    await site.run(site.pools.setPower('web', 'off'));
    await site.run(site.pools.remove('web'));
    await backUp(site)();
    await site.start({ passive: true });
    expect(site.pools.planAfterRestore('web')).toEqual({
      changes: [],
      warnings: [expect.stringMatching(/not known/)],
    });
    await site.run(site.pools.readAll());
    expect(site.pools.planAfterRestore('web').changes.map(({ detail }) => detail)).toEqual([
      'target 0',
      "the pool's removal is called off; pool rm begins it again",
      'power on, as its servers are',
      'target 0 to 1',
    ]);
  });

  it('keeps a node that the API denies at first', async () => {
    const site = await withPool({ size: 2 });
    await site.run(site.pools.setSize('web', 0));
    await backUp(site)();
    await expectNoLossToDenial(site);
  });

  it.each([
    ['on', 'off', 0],
    ['off', 'on', 2],
  ])('whose servers are %s keeps a power %s from while the API denied them', async (before, power, count) => {
    const site = await withPool({ size: 2 });
    const restore = backUp(site);
    await site.do(site.pools.setPower('web', before));
    await restore();
    site.wrongReply = denial({ volumes: true });
    await site.start();
    await site.wait(5000);
    await site.run(site.pools.setPower('web', power));
    site.wrongReply = undefined;
    await site.restart();
    await site.wait(3 * minute);
    expect([site.view().power, site.view().target, running(site).length]).toEqual([power, 2, count]);
  });

  it.each([0, 1])(
    'refuses a first scale-down that it cannot drain, and takes --no-drain, with %i servers gone',
    async (gone) => {
      const site = await withPool({ size: 2 + gone, join });
      if (gone) site.vanish(site.nodes()[0]);
      await backUp(site)();
      await site.start({ passive: true });
      await expect(site.ask(site.pools.setSize('web', 1))).rejects.toThrow(/deleted undrained/);
      await site.ask(site.pools.setSize('web', 1, { noDrain: true }));
      site.pools.drive('web');
      await site.settle();
      site.expectExactly(1);
    },
  );

  it('takes no request until the cloud has been read, and then obeys', async () => {
    const site = await withPool({ size: 1 });
    const restore = backUp(site);
    await site.do(site.pools.setSize('web', 3));
    await restore();
    site.wrongReply = () => ({ status: 403, headers: {}, body: '{}' });
    await site.start();
    await expect(site.run(site.pools.changeSize('web', -1))).rejects.toThrow(/restored from a backup/);
    site.wrongReply = undefined;
    await site.do(site.pools.changeSize('web', -1));
    expect([site.view().target, site.servers().length]).toEqual([2, 2]);
  });

  it('is not shrunk by a size that its file lowered long ago, but by the next', async () => {
    const site = await withPool();
    const applyFile = (size) => site.do(site.pools.apply(template({ size }), { unattended: true }));
    await applyFile(2);
    const restore = backUp(site);
    await applyFile(1);
    await site.do(site.pools.setSize('web', 2));
    await restore();
    await site.start();
    await applyFile(1);
    expect(site.servers()).toHaveLength(2);
    await applyFile(0);
    expect(site.servers()).toHaveLength(0);
  });

  it.each([
    ['scale', (pools) => pools.setSize('web', 1), { target: 1 }],
    ['stop', (pools) => pools.setPower('web', 'off'), { power: 'off' }],
  ])('keeps a %s that was given before a crash cut the take-back short', async (_, ask, asked) => {
    const site = await withPool({ size: 1 });
    const restore = backUp(site);
    await site.do(site.pools.setSize('web', 2));
    await restore();
    await site.start({ passive: true });
    await site.run(ask(site.pools));
    await site.restart();
    await site.wait(2 * minute);
    expect(site.view()).toMatchObject(asked);
  });
});

it('a pool whose records are lost keeps the nodes that the API denies at first', async () => {
  const site = await withPool({ size: 2 });
  await site.run(site.pools.stop());
  site.documents.clear();
  await expectNoLossToDenial(site, () => site.run(site.pools.apply(template())));
});
