/** One bad datacenter or pool holds up no other. */
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { usualRateLimits } from '../../../sandbox/settings.ts';
import * as decisions from '../../../service/pools/core/decide.ts';
import * as tasks from '../../../service/pools/core/tasks.ts';
import { memoryLedgers } from '../../helpers/world.ts';
import { createSite, minute, template } from './harness.ts';

const second = 1000;
const poolIn = (name, more = {}) => template({ name, size: 1, machine: { datacenterName: name }, ...more });
const idOf = (site, name) => site.cloud.resources('datacenter').find((one) => one.name === name).id;

function addStranger(site, name) {
  const owner = site.cloud.as();
  const { path } = owner.create('/datacenters', { name, location: 'de/fra' });
  owner.create(`${path}/lans`, { name, public: false });
  owner.create(`${path}/servers`, { name, cores: 1, ram: 1024 });
}

const silentFor = (ms) => (site, signal) =>
  site.clock.sleep(ms, signal).then(() => Promise.reject(new Error('no whole reply')));
const outages = {
  'answers 500': () => ({ status: 500, headers: {}, body: '' }),
  'never answers': silentFor(60 * minute),
};

function breakDatacenter(site, name, outage) {
  const path = `/datacenters/${idOf(site, name)}`;
  site.wrongReply = ({ url, signal }) => (url.includes(path) ? outages[outage](site, signal) : undefined);
}

function slowDown(site, name) {
  const [otherwise, slow] = [site.wrongReply, `/datacenters/${idOf(site, name)}/lans`];
  const delayed = ({ method, url, headers, signal }) =>
    site.clock
      .sleep(10 * second, signal)
      .then(() => site.cloud.handle({ method, headers, url: url.slice(url.indexOf('/cloudapi')) }));
  site.wrongReply = (call) => (call.url.includes(slow) ? delayed(call) : otherwise?.(call));
}

async function timed(site, work) {
  const began = site.clock.now();
  await site.clock.run(work);
  return site.clock.now() - began;
}

/** The pools `web` and `api`, each in a datacenter of its name, beside a stranger's. */
async function withTwoPools() {
  const site = createSite();
  addStranger(site, 'stranger');
  await site.start();
  await site.do(Promise.all(['web', 'api'].map((name) => site.pools.apply(poolIn(name)))));
  return site;
}

const settle = (site, name) => site.until(() => site.view(name)?.settled ?? true, 10 * minute);

it('searches 150 datacenters once for three new pools', async () => {
  const site = createSite({ latencyMs: 1000 });
  for (let count = 0; count < 150; count++) addStranger(site, `other-${count}`);
  const calls = site.cloud.calls.length;
  await site.start();
  for (const name of ['one', 'two', 'three']) {
    await site.ask(site.pools.apply(poolIn(name, { size: 0 })));
    await site.wait(5 * second);
  }
  await site.wait(minute);
  const inDatacenters = site.cloud.calls.slice(calls).filter(({ path }) => path.startsWith('/datacenters/'));
  expect(inDatacenters).toHaveLength(300);
});

describe.each(Object.keys(outages))('a datacenter that %s', (outage) => {
  it("is only a warning to a pool that has nothing there, and the pool's removal says what it did not see", async () => {
    const site = createSite();
    addStranger(site, 'stranger');
    breakDatacenter(site, 'stranger', outage);
    await site.start();
    const applied = site.pools.apply(poolIn('web'));
    expect(await timed(site, applied)).toBeLessThan(5 * second);
    expect((await applied).warnings.join()).toMatch(/datacenter "stranger" .* cannot be searched/);
    await settle(site, 'web');
    expect(site.view().conditions).toMatchObject([
      { type: 'Ready', status: 'True' },
      { type: 'Warning', reason: 'Unsearched' },
    ]);
    await site.ask(site.pools.remove('web'));
    await site.until(() => !site.view(), 2 * minute);
    expect(site.pools.events('web').at(-1).detail).toMatch(
      /^nothing .* was found, but datacenter "stranger"/,
    );
  });

  it('holds up no pool in another location, although both have the default name', async () => {
    const site = createSite();
    addStranger(site, 'docker-machine-data-center');
    breakDatacenter(site, 'docker-machine-data-center', outage);
    await site.start();
    await site.ask(site.pools.apply(template({ size: 1, machine: { location: 'de/txl' } })));
    await settle(site, 'web');
    expect(site.states('web')).toEqual(['running']);
    // What a cancelled create has made is searched for by the datacenter's name.
    await site.ask(site.pools.setSize('web', 2));
    await site.until(() => site.servers().length === 3);
    await site.ask(site.pools.setSize('web', 1));
    await settle(site, 'web');
    expect([site.states('web'), site.servers().length]).toEqual([['running'], 2]);
  });

  it('holds up the pools that have nodes or would build there, until it answers', async () => {
    const site = await withTwoPools();
    breakDatacenter(site, 'api', outage);
    await site.restart();
    const refused = [poolIn('api', { size: 2 }), poolIn('new', { machine: { datacenterName: 'api' } })].map(
      (pool) => site.pools.apply(pool).catch(({ message }) => message),
    );
    expect(await timed(site, site.pools.apply(poolIn('web', { size: 2 })))).toBeLessThan(5 * second);
    await site.ask(site.pools.setSize('api', 2));
    for (const message of await site.clock.run(Promise.all(refused)))
      expect(message).toMatch(/datacenter "api" .* cannot be searched/);
    await site.wait(minute);
    expect([site.states('web'), site.states('api')]).toEqual([
      ['running', 'running'],
      ['running', 'creating'],
    ]);
    expect(site.nodes('api')[1].progress).toBe('Waiting for its turn');
    site.wrongReply = undefined;
    await site.until(() => site.states('api').join() === 'running,running', 10 * minute);
    expect(site.view().warnings).toEqual([]);
  });

  it("does not delay the replacement of another pool's lost server", async () => {
    const replacedAfter = async (isBroken) => {
      const site = await withTwoPools();
      if (isBroken) breakDatacenter(site, 'api', outage);
      const [lost] = site.nodes();
      site.cloud.outsider().delete(`/datacenters/${idOf(site, 'web')}/servers/${lost.serverId}`);
      const began = site.clock.now();
      await site.until(() =>
        site.nodes().some(({ name, state }) => name !== lost.name && state === 'running'),
      );
      expect(site.view().cloud.error).toBeUndefined();
      return site.clock.now() - began;
    };
    expect(await replacedAfter(true)).toBeLessThan((await replacedAfter(false)) + 10 * second);
  });

  it('costs a command on another pool 3 s, and fails one on its own pool', async () => {
    const site = await withTwoPools();
    breakDatacenter(site, 'api', outage);
    await site.restart({ passive: true });
    expect(await timed(site, site.pools.readAll(['web']))).toBeLessThan(4 * second);
    expect(site.view().cloud).toEqual({ checkedAt: expect.any(String) });
    await expect(site.clock.run(site.pools.readAll(['api']))).rejects.toThrow('"api"');
  });
});

it('dates no reading by which nothing was read, when the nodes begin to go before its turn', async () => {
  const site = await withTwoPools();
  await site.wait(2 * second);
  // A datacenter's next reading waits until a second after this one.
  await site.clock.run(site.pools.readAll(['web']));
  const { checkedAt } = site.view().cloud;
  site.wrongReply = outages['answers 500'];
  await site.ask(site.pools.remove('web'));
  await site.wait(5 * second);
  expect(site.view().cloud.checkedAt).toBe(checkedAt);
});

describe('after the store was lost', () => {
  async function lostWith(name, outage = 'answers 500') {
    const site = await withTwoPools();
    await site.clock.run(site.pools.stop());
    site.documents.clear();
    site.ledgers.files.clear();
    breakDatacenter(site, name, outage);
    await site.start();
    return site;
  }

  it('an interrupted create that has only its ledger is looked for where that says', async () => {
    const site = createSite();
    addStranger(site, 'stranger');
    await site.start();
    await site.ask(site.pools.apply(poolIn('web')));
    await site.until(() => site.servers().length === 2);
    await site.clock.run(site.pools.stop());
    for (const path of site.stored('node')) site.documents.delete(path);
    breakDatacenter(site, 'stranger', 'answers 500');
    await site.start();
    await site.until(() => site.states().join() === 'running', 10 * minute);
    expect(site.warnings).not.toContain('a job failed');
  });

  it("a pool's addresses lead to the datacenter that cannot be read, so nothing is built twice or deleted", async () => {
    const site = await lostWith('api');
    const writes = site.cloudWrites().length;
    const moved = poolIn('api', { machine: { datacenterName: 'elsewhere' } });
    await expect(site.ask(site.pools.apply(moved))).rejects.toThrow(/datacenter "api" .* cannot be searched/);
    await site.ask(site.pools.remove('api'));
    await site.wait(5 * minute);
    expect([site.view('api').removing, site.cloudWrites().length]).toEqual([true, writes]);
  });

  it('a pool without a template is not forgotten until every datacenter has been searched', async () => {
    const site = await lostWith('stranger');
    await site.ask(site.pools.remove('web', { noDrain: true }));
    await site.wait(5 * minute);
    expect(site.view()).toMatchObject({ nodes: [], holds: [expect.stringContaining('"stranger"')] });
    site.wrongReply = undefined;
    await site.until(() => !site.view(), 10 * minute);
  });

  it('a server that is listed and cannot be read holds up its own pool alone', async () => {
    const site = await lostWith('stranger');
    const { id } = site.servers().find(({ name }) => name.startsWith('api-'));
    site.wrongReply = ({ url }) => (url.includes(id) ? outages['answers 500']() : undefined);
    const moved = poolIn('api', { machine: { datacenterName: 'elsewhere' } });
    await expect(site.ask(site.pools.apply(moved))).rejects.toThrow(/datacenter "api" .* cannot be searched/);
    await site.ask(site.pools.apply(poolIn('web', { size: 2 })));
    await site.until(() => site.states().join() === 'running,running', 5 * minute);
    site.wrongReply = undefined;
    await site.until(() => site.states('api').join() === 'running', 5 * minute);
  });

  it('--adopt takes no address without the server that has it, in a failing or a slow datacenter', async () => {
    const site = await withTwoPools();
    const [{ serverId }] = site.nodes();
    await site.clock.run(site.pools.stop());
    site.documents.clear();
    Object.assign(site.ledgers, memoryLedgers());
    const moved = poolIn('web', { machine: { datacenterName: 'elsewhere' } });
    const adopt = () => site.ask(site.pools.apply(moved, { adopt: true, dryRun: true }));
    breakDatacenter(site, 'web', 'answers 500');
    await site.start();
    await expect(adopt()).rejects.toThrow(/datacenter "web" .* cannot be searched/);
    site.wrongReply = undefined;
    slowDown(site, 'web');
    await site.restart();
    expect(await adopt()).toContainEqual(expect.objectContaining({ detail: `server ${serverId}` }));
  });

  it('a pool in a slow datacenter is found, and does not wait for a silent one', async () => {
    const site = await lostWith('stranger', 'never answers');
    slowDown(site, 'web');
    expect(await timed(site, site.pools.apply(poolIn('web')))).toBeLessThan(minute);
    await settle(site, 'web');
    expect([site.states(), site.serversEverMade().length]).toEqual([['running'], 3]);
  });
});

it("builds a node promptly while another pool's scale-down uses up the write limit", async () => {
  const site = createSite({ rateLimits: { ...usualRateLimits, write: { perMinute: 30, burst: 5 } } });
  await site.start();
  await site.do(site.pools.apply(poolIn('api', { size: 20, max: 20 })));
  await site.do(site.pools.apply(poolIn('web')));
  await site.ask(site.pools.setSize('api', 0));
  await site.wait(10 * second);
  const made = site.serversEverMade().length;
  await site.ask(site.pools.setSize('web', 2));
  await site.until(() => site.serversEverMade().length > made, 25 * second);
  expect(site.nodes('api').length).toBeGreaterThan(10);
});

it('shows an exception on the pool that had it, tries again, and lets the others go on', async () => {
  const site = await withTwoPools();
  await site.restart({ containsExceptions: true });
  const { decide } = decisions;
  const spy = vi.spyOn(decisions, 'decide').mockImplementation((state, ...rest) => {
    if (state.record.template.name === 'api') throw new TypeError('a mistake');
    return decide(state, ...rest);
  });
  onTestFinished(() => spy.mockRestore());
  for (const name of ['api', 'web'])
    await site.ask(site.pools.request(name, { type: 'scale', size: 2 }, { withoutPlan: true }));
  await site.settle();
  expect(site.states('web')).toEqual(['running', 'running']);
  expect(site.view('api').conditions).toMatchObject([
    { type: 'Ready', status: 'False' },
    { type: 'HeldUp', reason: 'InternalError', message: expect.stringContaining('a mistake') },
  ]);
  expect(site.warnings.filter((text) => text.includes('a mistake'))).toHaveLength(1);
  spy.mockRestore();
  await site.until(() => site.states('api').join() === 'running,running', 5 * minute);
  expect(site.view('api').holds).toEqual([]);
});

it('keeps showing an exception at the end of some work, and does not lose that end', async () => {
  const site = await withTwoPools();
  await site.restart({ containsExceptions: true });
  const spy = vi.spyOn(tasks, 'endWork').mockImplementation(() => {
    throw new TypeError('a mistake');
  });
  onTestFinished(() => spy.mockRestore());
  await site.ask(site.pools.request('web', { type: 'scale', size: 2 }, { withoutPlan: true }));
  await site.wait(3 * minute);
  expect(site.view().holds).toEqual([expect.stringContaining('a mistake')]);
  spy.mockRestore();
  await site.until(() => site.states().join() === 'running,running', 30 * minute);
});
