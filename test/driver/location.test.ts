import { expect, test } from 'vitest';
import { Machine } from '../../driver/index.ts';
import { revisionOf } from '../../service/pools/store/revision.ts';
import { readTemplate } from '../../service/template/index.ts';
import { createCli } from '../cli/support.ts';
import { createSite } from '../service/pools/harness.ts';
import { endpoint } from '../support/world.ts';
import { createStage } from './features.support.ts';

test.each([
  ['es/vit', /exists in de\/fra, not es\/vit; choose another --ionoscloud-datacenter-name/],
  ['us/las', /exists in de\/fra, not us\/las/],
  ['de/fraa', /"de\/fraa" is not a location/],
])(
  'the stated location %s is refused beside a datacenter in de/fra, if strict',
  async (location, message) => {
    const stage = createStage();
    stage.datacenter(undefined, 'de/fra');
    const check = (strictLocation, given) => {
      const options = { token: stage.cloud.token, endpoint, nicDhcp: true, ...given };
      return stage.check(
        Machine.define({ name: 'a', storePath: '/s', options, strictLocation }, stage.process()),
      );
    };
    await expect(check(true, { location })).rejects.toThrow(message);
    expect((await check(false, { location })).warnings).toHaveLength(location === 'us/las' ? 0 : 1);
    for (const given of [{}, { location: ' DE/fra' }])
      expect((await check(true, given)).warnings).toEqual([]);
  },
);

test('the command line is strict about the location', async () => {
  const { run } = createCli();
  await run('create a --location de/fra');
  expect(await run('create b --location es/vit')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('exists in de/fra'),
  });
  expect((await run('create b --dry-run')).code).toBe(0);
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
