import { expect, test } from 'vitest';
import { createPluginDriver } from '../../driver/plugin.ts';
import { createWorld, endpoint } from '../helpers/world.ts';

test.each([
  ['before', 'lost-before'],
  ['after', 'lost-after'],
] as const)(
  'the incident: reserving an address ends in EOF %s it takes effect, and the production datacenter is untouched',
  async (_, kind) => {
    const world = createWorld();
    const { cloud } = world;
    const owner = cloud.as();
    const production = owner.create('/datacenters', { name: 'production', location: 'de/fra' });
    owner.create(`${production.path}/lans`, { name: 'docker-machine-lan', public: true });
    owner.create(
      `${production.path}/servers`,
      { name: 'database', cores: 4, ram: 4096 },
      {
        volumes: [{ properties: { name: 'data', type: 'HDD', size: 100, licenceType: 'LINUX' } }],
        nics: [{ properties: { name: 'database', lan: 1 } }],
      },
    );
    const asItWas = structuredClone(cloud.resources());

    // The outage starts with that call and outlasts the create, so its own rollback cannot help.
    const eof = cloud.inject({ when: { method: 'POST', path: '/ipblocks' }, kind, times: 1 });
    const outage = cloud.inject({ when: () => eof.hits > 0, kind: 'lost-before', times: Infinity });
    const creating = createPluginDriver({ say() {} }, world.process());
    creating.setConfigRaw(JSON.stringify({ MachineName: 'worker1', StorePath: '/store' }));
    creating.setConfigFromFlags({
      'ionoscloud-token': cloud.token,
      'ionoscloud-endpoint': endpoint,
      'ionoscloud-datacenter-id': production.id,
    });
    await world.run(creating.preCreateCheck());
    const saved = creating.getConfigRaw();
    await expect(world.run(creating.create())).rejects.toThrow(/Remove worker1 to finish the rollback/);
    outage.release();
    expect(JSON.parse(saved)).toMatchObject({ ServerId: '', VolumeId: '', LanId: '', IpBlockId: '' });
    expect(cloud.resources('ipblock')).toHaveLength(kind === 'lost-after' ? 1 : 0);

    const removing = createPluginDriver({ say() {} }, world.process());
    removing.setConfigRaw(saved);
    await world.run(removing.remove());

    expect(cloud.resources()).toEqual(asItWas);
    const deletes = cloud.calls.filter(({ method }) => method === 'DELETE');
    expect(deletes.filter(({ onCollection }) => onCollection)).toEqual([]);
    expect(deletes.map(({ path }) => path.split('/')[1])).toEqual(kind === 'lost-after' ? ['ipblocks'] : []);
  },
);
