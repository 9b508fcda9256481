/** New pools are held to their templates. Those that an earlier release stored go on as they were. */
import { describe, expect, test } from 'vitest';
import { revisionOf } from '../../../service/pools/model/revision.ts';
import { createSite, minute, template, withPool } from './harness.ts';

const dhcpOf = (site) => site.cloud.resources('nic').map(({ properties }) => properties.dhcp);
const apply = (site, machine, more = {}) =>
  site.do(site.pools.apply(template({ size: 1, machine, ...more })));

/** Leaves the store as an earlier release would have, had it built these nodes from this `machine` block. */
async function storedEarlier(site, machine) {
  await site.clock.run(site.pools.stop());
  const { excused, ...record } = JSON.parse(site.documents.get('pool/web'));
  const written = { ...record.template, machine };
  const revision = revisionOf(written);
  site.documents.set('pool/web', JSON.stringify({ ...record, version: 2, template: written }));
  for (const [path, text] of site.documents)
    site.documents.set(path, text.replaceAll(record.revision, revision));
  await site.start();
  await site.settle();
  return revision;
}

async function heal(site) {
  const [lost] = site.nodes();
  site.vanish(lost);
  const isWhole = () => site.states().join() === 'running,running';
  await site.until(() => isWhole() && site.nodes().every(({ name }) => name !== lost.name), 60 * minute);
}

describe('DHCP', () => {
  test('is on in a new pool, whether or not the file says so, until it is turned off', async () => {
    const site = await withPool({ size: 1 });
    expect(dhcpOf(site)).toEqual([true]);
    for (const machine of [{ nicDhcp: true }, {}]) expect(await apply(site, machine)).toEqual([]);
    await apply(site, { nicDhcp: false });
    expect(site.nodes()).toMatchObject([{ outdated: true }]);
    await site.restart();
    await site.do(site.pools.roll('web', {}));
    expect(dhcpOf(site)).toEqual([false]);
  });

  test("follows a Rancher export's", async () => {
    expect(
      dhcpOf(await withPool({ size: 1, machine: { kind: 'IonoscloudConfig', nicDhcp: false } })),
    ).toEqual([false]);
  });

  test.each([[{}], [{ nicDhcp: false }]])(
    'stays off in a stored pool whose file says %j',
    async (machine) => {
      const site = await withPool({ size: 1, machine: { nicDhcp: false } });
      const revision = await storedEarlier(site, {});
      expect(await apply(site, machine)).toEqual([]);
      await apply(site, machine, { size: 2 });
      expect(dhcpOf(site)).toEqual([false, false]);

      await site.clock.run(site.pools.stop());
      site.documents.delete('pool/web');
      await site.start();
      await apply(site, machine, { size: 2 });
      expect(site.view(), 'after its record was lost').toMatchObject({
        revision,
        nodes: Array(2).fill({ outdated: false }),
      });
    },
  );
});

test('pools with the default names are each built where they say, and on their kind of LAN', async () => {
  const site = createSite();
  await site.start();
  const machines = {
    a: { location: 'de/txl' },
    b: { location: 'us/las', privateLan: true },
    c: { location: 'us/las' },
  };
  for (const [name, machine] of Object.entries(machines))
    await site.ask(site.pools.apply(template({ name, size: 1, machine })));
  await site.settle();
  const configs = site.stored('node').map((path) => JSON.parse(site.documents.get(path)).config);
  expect(
    configs.map((each) => `${each.MachineName[0]} ${each.Location} ${each.IsLanPrivate}`).sort(),
  ).toEqual(['a de/txl false', 'b us/las true', 'c us/las false']);
});

describe('a stored pool that was built against its template', () => {
  const against = {
    location: 'de/fra',
    privateLan: true,
    additionalLans: ['storgae'],
    nicDhcp: true,
    firewallRules: ['TCP:443'],
    waitForCloudInit: true,
  };

  test('goes on replacing its nodes where they are, opens no port for that, and keeps its revision', async () => {
    const site = await withPool({ size: 2 });
    const revision = await storedEarlier(site, against);
    expect(await apply(site, against, { size: 2 })).toEqual([]);
    await heal(site);
    expect(site.view().revision).toBe(revision);
    expect(site.cloud.resources('datacenter')).toMatchObject([{ properties: { location: 'us/las' } }]);
    expect(site.cloud.resources('lan')).toHaveLength(1);
    expect(site.cloud.resources('firewall-rule')).toMatchObject([{ properties: { portRangeStart: 443 } }]);
  });

  test.each([{ location: 'de/fra' }, { privateLan: true }])(
    'stays where it is when another pool gets %j',
    async (machine) => {
      const site = await withPool({ size: 2 });
      await storedEarlier(site, { ...machine, nicDhcp: true });
      await site.wait(15 * minute);
      await apply(site, machine, { name: 'other' });
      await heal(site);
      for (const { owner } of site.nodes())
        expect(JSON.parse(site.documents.get(`node/${owner}`)).config).toMatchObject({
          Location: 'us/las',
          IsLanPrivate: false,
        });
    },
  );

  test('goes on replacing its nodes although it has an option without effect', async () => {
    const site = await withPool({ size: 2 });
    await storedEarlier(site, { template: 'Basic Cube S' });
    await heal(site);
    expect(site.serversEverMade()).toHaveLength(3);
  });

  test('is held to an option once that is changed, and to no other', async () => {
    const site = await withPool({ size: 2 });
    await storedEarlier(site, against);
    await apply(site, { ...against, cores: 4 }, { size: 2 });
    await site.restart();
    await expect(apply(site, { ...against, additionalLans: ['backup'] })).rejects.toThrow(
      /^web: [^\n]*there is no LAN "backup"[^\n]*$/,
    );
  });

  test('gets the stated location and kind of LAN when it has no node elsewhere', async () => {
    const site = await withPool({ size: 0 });
    const person = site.cloud.outsider();
    person.create('/datacenters', { name: 'docker-machine-data-center', location: 'gb/lhr' });
    await storedEarlier(site, { location: 'de/fra', privateLan: true });
    await site.do(site.pools.apply(template({ name: 'other', size: 1, machine: { location: 'de/fra' } })));
    await site.do(site.pools.setSize('web', 1));
    const { config } = JSON.parse(site.documents.get(`node/${site.nodes()[0].owner}`));
    expect(config).toMatchObject({ Location: 'de/fra', IsLanPrivate: true });
  });
});
