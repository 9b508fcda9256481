/** What is stated gets built, or is refused before any write. */
import { describe, expect, test } from 'vitest';
import { Machine } from '../../driver/index.ts';
import { createStage, type Stage, tempFile } from '../helpers/features.ts';
import { endpoint } from '../helpers/world.ts';

const nat = { privateLan: true, createNat: true, hostAddress: 'private' };
const rancher = () => ({ rancherProvisionUserData: tempFile('#cloud-config\n') });
const ports = (stage: Stage) => stage.all('firewall-rule').map(({ portRangeStart }) => portRangeStart);

function withGateway(stage: Stage, datacenter) {
  const lans = [{ id: Number(stage.lan(datacenter, 'theirs').id), gatewayIps: ['10.1.0.1/24'] }];
  const properties = { name: 'docker-machine-nat', publicIps: [stage.reserve()], lans };
  stage.person.create(`${datacenter.path}/natgateways`, properties);
}

const conflicts = {
  location: {
    options: () => ({ location: 'de/fra' }),
    says: 'exists in us/las, not de/fra',
    builds: (stage) => expect(stage.all('datacenter')).toMatchObject([{ location: 'us/las' }]),
  },
  privateLan: {
    arrange: (stage, datacenter) => stage.lan(datacenter, 'docker-machine-lan', { public: true }),
    options: () => ({ privateLan: true }),
    says: 'exists and is public',
    builds: (stage) => expect(stage.all('lan')).toMatchObject([{ public: true }]),
  },
  additionalLans: {
    arrange: (stage, datacenter) => stage.lan(datacenter, 'storage'),
    options: () => ({ additionalLans: ['storgae'] }),
    says: 'did you mean "storage"?',
    builds: (stage) => expect(stage.all('nic')).toHaveLength(1),
  },
  firewallRules: {
    options: () => ({ firewallRules: ['TCP:443'] }),
    says: 'add TCP:22:SOURCE and TCP:2376:SOURCE',
    builds: (stage) => expect(ports(stage)).toEqual([443, 22, 2376]),
  },
  natName: {
    options: () => ({ privateLan: true, natName: 'egress' }),
    says: 'there is no NAT gateway "egress"',
    builds: (stage) => expect(stage.all('natgateway')).toEqual([]),
  },
  natPublicIps: {
    arrange: withGateway,
    options: (stage) => ({ ...nat, natPublicIps: [stage.reserve()] }),
    says: 'exists without 127.',
    builds: (stage) => expect(stage.all('natgateway')).toHaveLength(1),
  },
  natLansToGateways: {
    options: () => ({ ...nat, natLansToGateways: '1=10.0.0.1:7=10.0.7.1' }),
    says: 'there is no LAN 7',
    builds: (stage) => expect(stage.all('natgateway')[0].lans).toHaveLength(1),
  },
};

describe('under a host', () => {
  test.each(Object.keys(conflicts))(
    '%s that cannot be had is refused, until the datacenter has the label that the refusal names',
    async (option) => {
      const { arrange, options, says, builds } = conflicts[option];
      const stage = createStage({ underHost: true });
      const datacenter = stage.datacenter();
      arrange?.(stage, datacenter);
      const given = { nicDhcp: true, ...options(stage) };
      const problems = await stage.problems(given);
      expect(problems).toEqual([expect.stringMatching(`^${option}: `)]);
      expect(problems[0]).toContain(says);
      expect(stage.writes()).toEqual([]);

      const [, id, key, value] = /label datacenter (\S+) with ([a-z0-9]{1,63})=(\w+)/.exec(problems[0]);
      stage.person.create(`/datacenters/${id}/labels`, { key, value });
      const before = stage.inventory();
      const { warnings, config } = await stage.make(given);
      expect(warnings).toHaveLength(1);
      builds(stage);
      await stage.run(stage.remove(config));
      expect(stage.inventory()).toEqual(before);
      expect(stage.all('label'), 'the next node needs it too').toMatchObject([{ key, value }]);
    },
  );

  test("a label excuses its own option alone, and only a host's machines", async () => {
    for (const underHost of [true, false]) {
      const stage = createStage({ underHost });
      const { path } = stage.datacenter();
      stage.person.create(`${path}/labels`, { key: 'im1excuseadditionallans', value: 'true' });
      const problems = await stage.problems({ additionalLans: ['x'], privateLan: true, natName: 'y' });
      expect(problems.map((line) => line.split(':')[0])).toEqual(
        underHost ? ['natName'] : ['additionalLans', 'natName'],
      );
    }
  });

  test.each([
    ['location', { location: 'de/fra' }, { Location: 'us/las' }],
    ['privatelan', { privateLan: true }, { IsLanPrivate: false }],
  ])(
    'a cluster with the label for %s stays together when a fitting namesake appears',
    async (key, options, built) => {
      const stage = createStage({ underHost: true });
      const { config } = await stage.make();
      await stage.run(stage.clock.sleep(3_600_000));
      const given = { token: stage.cloud.token, endpoint, ...options };
      await stage.run(
        Machine.define({ name: 'direct', storePath: '/store', options: given }, stage.process()).create(),
      );
      expect((await stage.make(options)).config).not.toMatchObject(built);

      stage.person.create(`/datacenters/${config.DatacenterId}/labels`, {
        key: `im1excuse${key}`,
        value: 'true',
      });
      expect((await stage.make(options)).config).toMatchObject(built);
    },
  );

  test('a datacenter that is gone can be made again with the label', async () => {
    const stage = createStage({ underHost: true });
    const options = { firewallRules: ['TCP:443'] };
    const [problem] = await stage.problems(options);
    const [, name, location, key] = /make datacenter "(.+)" in (\S+) and label it with (\w+)=true/.exec(
      problem,
    );
    stage.person.create(`${stage.datacenter(name, location).path}/labels`, { key, value: 'true' });
    expect(await stage.problems(options)).toEqual([]);
  });

  test('making the missing LAN is a remedy too', async () => {
    const stage = createStage({ underHost: true });
    const options = { additionalLans: ['storage'] };
    expect(await stage.problems(options)).toEqual([
      expect.stringContaining('make datacenter "docker-machine-data-center" in us/las and that LAN first'),
    ]);
    stage.lan(stage.datacenter(), 'storage');
    await stage.make(options);
    expect(stage.all('nic')).toHaveLength(2);
  });

  test('what it sends unasked is not stated, and a chosen datacenter decides', async () => {
    const stage = createStage({ underHost: true });
    stage.lan(stage.datacenter(undefined, 'de/fra'), 'docker-machine-lan');
    const { id } = stage.datacenter('ours', 'gb/lhr');
    const { config } = await stage.make({ location: 'us/las', privateLan: false });
    expect(config).toMatchObject({ Location: 'de/fra', IsLanPrivate: true });
    for (const chosen of [{ datacenterName: 'ours' }, { datacenterId: id }]) {
      const { warnings } = await stage.check(stage.define('b', { location: 'de/txl', ...chosen }));
      expect(warnings).toEqual([expect.stringContaining('exists in gb/lhr, not de/txl')]);
    }
  });

  test.each([
    ['abcde12345', undefined],
    ['chosen12345', 'chosen12345'],
  ])(
    "the root password %s is set only if it is not the Go driver's former default",
    async (imagePassword, set) => {
      const stage = createStage({ underHost: true });
      await stage.make({ imagePassword, sshInCloudInit: true });
      expect(stage.cloud.resources('volume')[0].hidden.imagePassword).toBe(set);
    },
  );

  test('a gateway that the host would dial, or that would cut off a Rancher node, is refused', async () => {
    const stage = createStage({ underHost: true });
    const behind = { privateLan: true, createNat: true };
    expect(await stage.problems(behind)).toEqual([
      expect.stringMatching(/^hostAddress: the host would dial/),
    ]);
    const fromCloudInit = { ...behind, ...rancher(), appendRkeCloudInit: true };
    expect(await stage.problems(fromCloudInit)).toEqual([]);
    const noRule = { ...fromCloudInit, skipDefaultNatRules: true };
    expect(await stage.problems(noRule)).toEqual([expect.stringContaining('lets nothing out')]);
    withGateway(stage, stage.datacenter());
    expect(await stage.problems(noRule)).toEqual([]);
  });
});

describe('outside a host', () => {
  test('the default names stand for one datacenter in each location, and one LAN of each kind', async () => {
    const stage = createStage();
    const wishes = ['de/txl', 'us/las'].flatMap((location) =>
      [true, false].map((privateLan) => ({ location, privateLan })),
    );
    const configs = [];
    // First all at once into an empty account, and then beside what those made.
    for (const round of ['a', 'b']) {
      const machines = wishes.map((wish, index) => stage.define(`${round}${index}`, wish));
      for (const machine of machines) await stage.check(machine);
      await stage.run(Promise.all(machines.map((machine) => machine.create())));
      const made = machines.map((machine) => machine.config());
      expect(
        made.map(({ Location, IsLanPrivate }) => ({ location: Location, privateLan: IsLanPrivate })),
      ).toEqual(wishes);
      configs.push(...made);
    }
    expect(['datacenter', 'lan', 'ipblock'].map((kind) => stage.all(kind).length)).toEqual([2, 4, 4]);
    for (const config of configs) await stage.run(stage.remove(config));
    expect(stage.inventory()).toEqual([]);
  });

  test('a further LAN of the default name is the one of the other kind', async () => {
    const stage = createStage();
    const datacenter = stage.datacenter();
    for (const isPublic of [true, false]) stage.lan(datacenter, 'docker-machine-lan', { public: isPublic });
    await stage.make({ additionalLans: ['docker-machine-lan'] });
    expect(stage.all('nic').map(({ lan }) => lan)).toEqual([1, 2]);
  });

  test('with no location given, the machine joins the default datacenter wherever it is', async () => {
    const stage = createStage();
    stage.datacenter(undefined, 'de/fra');
    expect((await stage.make()).config.Location).toBe('de/fra');
  });

  test('with no location given, it does not move to a later one in the default location', async () => {
    const stage = createStage();
    await stage.make({ location: 'de/fra' });
    await stage.run(stage.clock.sleep(3_600_000));
    expect((await stage.make({ location: 'us/las' })).config.Location).toBe('us/las');
    expect((await stage.make()).config.Location).toBe('de/fra');
  });

  test('a datacenter or LAN that was chosen must fit the other options', async () => {
    const stage = createStage();
    const datacenter = stage.datacenter('ours', 'gb/lhr');
    const lan = stage.lan(datacenter, 'front', { public: true });
    for (const chosen of [
      { datacenterName: 'ours', lanName: 'front' },
      { datacenterId: datacenter.id, lanId: lan.id },
    ]) {
      expect(await stage.problems({ ...chosen, location: 'us/las', privateLan: true })).toEqual([
        expect.stringMatching(/^privateLan: LAN 1 \("front"\) exists and is public; choose another \S+$/),
        expect.stringMatching(/^location: .*exists in gb\/lhr, not us\/las; .*leave the location out$/),
      ]);
    }
    expect(await stage.problems({ datacenterName: 'ours', location: 'gb/lhx' })).toEqual([
      expect.stringContaining('"gb/lhx" is not a location'),
    ]);
  });

  test('an option that would have no effect is refused', async () => {
    expect(await createStage().problems({ template: 'Basic Cube S' })).toEqual([
      'template: has no effect on a server of type ENTERPRISE; leave it out',
    ]);
  });

  test.each([
    [{}, true],
    [{ nicDhcp: false }, false],
    [{ waitForIpChange: true }, false],
  ])('with %j, DHCP is on: %s', (options, isOn) => {
    expect(createStage().define('a', options).config().NicDhcp).toBe(isOn);
  });
});

describe('a firewall', () => {
  test('has the stated rules and no other', async () => {
    const stage = createStage();
    const { warnings } = await stage.make({ firewallRules: ['TCP:443'] });
    expect(ports(stage)).toEqual([443]);
    expect(warnings).toEqual([expect.stringContaining('nobody can log in over SSH')]);
  });

  const callers = {
    docker: () => ({}),
    Rancher: rancher,
    'Rancher with cloud-init': () => ({ ...rancher(), appendRkeCloudInit: true }),
    'no host': () => ({}),
  };
  test.each([
    ['docker', ['TCP:443'], {}, '22 or 2376, which the host needs'],
    ['docker', ['TCP:22', 'UDP:2376'], {}, '2376, which'],
    ['docker', ['TCP:22', 'TCP:2376'], { sshPort: '2222' }, '2222, which'],
    ['docker', ['TCP:1-3000:203.0.113.0/24'], {}],
    ['docker', ['ANY::10.0.0.0/8'], {}, '22 or 2376'],
    ['docker', ['ANY::10.0.0.0/8'], { privateLan: true }],
    ['docker', ['TCP:1-3000:2001:db8::/32'], { ipv6: true }, '22 or 2376, which'],
    ['docker', ['TCP:1-3000:203.0.113.7'], { ipv6: true, hostAddress: 'ipv6' }, '22 or 2376 over IPv6'],
    ['docker', ['TCP:443'], { allowSshLockout: true }],
    ['Rancher', ['TCP:443'], {}, '22, which the host needs'],
    ['Rancher', ['TCP:22'], {}],
    ['Rancher with cloud-init', ['TCP:443'], {}],
    ['Rancher with cloud-init', ['TCP:443'], { waitForCloudInit: true }, '22, which --ionoscloud-wait-for'],
    ['no host', ['TCP:443'], { waitForCloudInit: true }, '22, which --ionoscloud-wait-for'],
  ])('under %s, with %j and %j, lacks: %s', async (caller, firewallRules, options, lacks = undefined) => {
    const stage = createStage({ underHost: caller !== 'no host' });
    expect(await stage.problems({ firewallRules, ...options, ...callers[caller]() })).toEqual(
      lacks ? [expect.stringContaining(`firewallRules: none admits TCP port ${lacks}`)] : [],
    );
  });

  test("is not in the host's way when a security group admits it, or it dials another NIC", async () => {
    const stage = createStage({ underHost: true });
    const datacenter = stage.datacenter();
    stage.group(datacenter, 'hosts', { protocol: 'TCP', portRangeStart: 22, portRangeEnd: 2376 });
    stage.lan(datacenter, 'back');
    for (const way of [{ securityGroups: ['hosts'] }, { additionalLans: ['back'], hostAddress: 'private' }])
      expect(await stage.problems({ firewallRules: ['TCP:443'], ...way })).toEqual([]);
  });
});

describe('what the API would refuse is named first:', () => {
  test("a GPU server's template for a CUBE", async () => {
    const stage = createStage();
    const runtime = stage.process({
      async intercept(request, deliver) {
        const reply = await deliver(request);
        if (!request.url.includes('/templates')) return reply;
        const list = JSON.parse(reply.body);
        Object.assign(list.items[1].properties, { name: 'H200-S', gpus: [{ count: 1 }] });
        return { ...reply, body: JSON.stringify(list) };
      },
    });
    expect(await stage.problems({ serverType: 'CUBE', template: 'H200-S' }, runtime)).toEqual([
      expect.stringMatching(/^template: "H200-S" is a GPU server's template, not a CUBE's; (?!.*H200)/),
    ]);
  });

  test.each([
    [nat, false, true],
    [{}, false, true],
    [{ privateLan: true }, false, false],
    [nat, true, false],
  ])('a missing privilege for %j (administrator: %s): %s', async (options, administrator, isNamed) => {
    const stage = createStage();
    const identity = { privileges: ['DATA_CENTER_CREATE', 'IP_BLOCK_RESERVE'] };
    const token = `h.${Buffer.from(JSON.stringify({ identity })).toString('base64url')}.s`;
    stage.cloud.accounts.addUser({ administrator, token });
    expect((await stage.check(stage.define('a', { token, ...options }))).warnings).toEqual(
      isNamed ? [expect.stringContaining('lacks CREATE_INTERNET_ACCESS')] : [],
    );
  });
});

test("the CSI driver's file names the datacenter, unless the user data has its own", async () => {
  const stage = createStage();
  const { config } = await stage.make({ csiConfig: true });
  expect(stage.userData()).toContain(`{"datacenter-id":"${config.DatacenterId}"}`);
  const other = createStage();
  await other.make({
    csiConfig: true,
    cloudInit: 'write_files: [{ path: /etc/ie-csi/cfg.json, content: x }]',
  });
  expect(other.userData()).not.toContain('datacenter-id');
});
