import { expect, test } from 'vitest';
import { createStage } from '../../helpers/features.ts';

function check(options, settings = {}) {
  const stage = createStage(settings);
  const datacenter = stage.datacenter();
  for (const name of ['docker-machine-lan', 'storage'])
    stage.lan(datacenter, name, { public: name !== 'storage' });
  return stage.run(stage.define('web1', options).check());
}

test.each([
  [
    { additionalLansIds: ['storage'] },
    '"storage" is not a number; for a name, use --ionoscloud-additional-lans',
  ],
  [{ additionalLansIds: ['2,7'] }, 'the datacenter has no LAN 7'],
  [{ additionalLansIds: ['2'], additionalNicsDhcp: ['3=false'] }, 'has no effect for LAN 3'],
  ...['2', 'storage=false', '2=maybe', '2=', '2=true=false'].map((item) => [
    { additionalLansIds: ['2'], additionalNicsDhcp: [item] },
    `"${item}" is not a LAN's id and a switch`,
  ]),
])('%j is refused', async (options, message) => {
  await expect(check(options)).rejects.toThrow(message);
});

test('under a host, DHCP for a LAN that has no further NIC is a warning, as with the Go driver', async () => {
  const { warnings } = await check(
    {
      additionalLansIds: ['2'],
      additionalNicsDhcp: ['1=true', '2=0', '9=F'],
    },
    { underHost: true },
  );
  expect(warnings.filter((warning) => warning.includes('nics-dhcp'))).toEqual([
    expect.stringContaining('for LAN 1, where --ionoscloud-nic-dhcp decides'),
    expect.stringContaining('has no effect for LAN 9'),
  ]);
});

test.each(['first', 'last'])(
  "the driver's own LAN stays once it is given by id, when its maker goes %s",
  async (turn) => {
    const stage = createStage();
    const maker = await stage.run(stage.create('db', { lanName: 'storage', privateLan: true }));
    const user = await stage.run(stage.create('web1', { additionalLansIds: [maker.config.LanId] }));
    for (const { config } of turn === 'first' ? [maker, user] : [user, maker])
      await stage.run(stage.remove(config));
    expect(stage.inventory()).toEqual(['datacenter docker-machine-data-center', 'lan storage']);
  },
);
