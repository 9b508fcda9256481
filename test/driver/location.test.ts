import { expect, test } from 'vitest';
import { revisionOf } from '../../service/pools/model/revision.ts';
import { readTemplate } from '../../service/template/index.ts';
import { createCli } from '../helpers/cli.ts';
import { createSite } from '../service/pools/harness.ts';

test('the command builds in the location that it is given, with DHCP unless that is turned off', async () => {
  const { run, cloud } = createCli();
  await run('create a --location de/fra');
  await run('create b --location es/vit --no-nic-dhcp');
  await run('create c --location es/vit', { env: { IONOSCLOUD_NIC_DHCP: 'false' } });
  const read = (kind, name) => cloud.resources(kind).map(({ properties }) => properties[name]);
  expect(read('datacenter', 'location')).toEqual(['de/fra', 'es/vit']);
  expect(read('nic', 'dhcp')).toEqual([true, false, false]);
});

test('a template keeps a default location that it states, which changes no revision and no pool', async () => {
  const read = (machine) => readTemplate({ name: 'web', max: 1, machine }).template;
  const [stated, unstated] = [read({ location: 'US/las' }), read({})];
  expect(stated.machine).toEqual({ location: 'us/las' });
  expect(read({ kind: 'IonoscloudConfig', location: 'us/las' }).machine).toEqual({});
  expect(revisionOf(stated)).toBe(revisionOf(unstated));
  const site = createSite();
  await site.start({ passive: true });
  await site.clock.run(site.pools.apply(unstated));
  expect((await site.clock.run(site.pools.apply(stated))).changes).toEqual([]);
});
