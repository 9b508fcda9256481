import { describe, expect, test } from 'vitest';
import { createStage, otherKey, privateKey, ssh, tempFile } from '../helpers/features.ts';
import { publicKey } from '../helpers/world.ts';

describe('images', () => {
  test.each([
    ['an alias in any letter case', ' Ubuntu:22.04 ', 'ubuntu-22.04-server-cloudimg-amd64'],
    ['an exact name that a longer one contains', 'ubuntu-20.04-amd64', 'ubuntu-20.04-amd64'],
    ['part of one name', 'Debian-12', 'debian-12-genericcloud-amd64'],
    ['part of a name that a CD shares', 'ubuntu-24.04', 'ubuntu-24.04-server-cloudimg-amd64'],
  ])('are found by %s', async (_, image, name) => {
    const stage = createStage();
    await stage.make({ image, diskType: 'SSD Premium' });
    expect(stage.all('volume')[0].image).toBe(stage.imageId(name));
  });

  test('are found by id', async () => {
    const stage = createStage();
    const id = stage.imageId('ubuntu-20.04-amd64');
    await stage.make({ image: id.toUpperCase() });
    expect(stage.all('volume')[0].image).toBe(id);
  });

  test.each([
    ['a private image', { image: 'private-linux' }],
    ['a snapshot', { image: 'golden-snapshot', sshInCloudInit: true }],
  ])('%s gets its keys through cloud-init alone', async (_, options) => {
    const stage = createStage();
    await stage.make({ ...options, sshPublicKeys: [otherKey] });
    expect(stage.cloud.resources('volume')[0].hidden.sshKeys ?? []).toEqual([]);
    expect(stage.userData()).toContain(publicKey);
    expect(stage.userData()).toContain(otherKey);
  });

  test('one without cloud-init is used with a key that it admits, and gets no user data', async () => {
    const stage = createStage();
    const { config } = await stage.make({ image: 'private-linux-plain', sshKeyPath: tempFile(privateKey) });
    expect(stage.userData()).toBe('');
    expect(config.SSHKey).toMatch(/^ecdsa-sha2-nistp256 /);
  });

  test('de/fra/2 takes its images and its address from de/fra', async () => {
    const stage = createStage();
    await stage.make({ location: 'DE/FRA/2', image: 'debian-12' });
    expect([stage.all('datacenter')[0].location, stage.all('ipblock')[0].location]).toEqual([
      'de/fra/2',
      'de/fra',
    ]);
    expect(stage.all('volume')[0].image).toBe(
      stage.imageId('debian-12-genericcloud-amd64', 'images', 'de/fra'),
    );
  });
});

describe('server types', () => {
  test.each([
    [
      'CUBE',
      { template: 'basic cube s', cores: 8, diskSize: 10, nicMultiQueue: true },
      { cores: 2, ram: 4096 },
    ],
    ['VCPU', { cores: 8 }, { cores: 8, ram: 2048 }],
  ])(
    '%s is made from a template that fills in every field, with a warning',
    async (serverType, options, size) => {
      const stage = createStage({ underHost: true });
      const { warnings } = await stage.make({ serverType, cpuFamily: 'INTEL_SKYLAKE', ...options });
      expect(stage.all('server')[0]).toMatchObject({ type: serverType, ...size });
      expect(warnings).toContain(`--ionoscloud-cpu-family: has no effect on a server of type ${serverType}`);
    },
  );

  test.each(['nothing', 'everything'] as const)(
    'fallbacks try each zone of a family in turn, when a failed try leaves %s',
    async (failedCreateLeaves) => {
      const stage = createStage({ unknowns: { failedCreateLeaves } });
      stage.cloud.exhaustCapacity({ cpuFamily: 'INTEL_XEON' });
      stage.cloud.exhaustCapacity({ zone: 'ZONE_1' });
      const { config } = await stage.make({
        cpuFamily: 'intel xeon',
        fallbackCpuFamilies: ['amd-epyc'],
        serverAvailabilityZone: 'zone 1',
        fallbackZones: ['zone_2'],
      });
      expect(stage.said.flatMap((line) => /trying (.*)/.exec(line)?.[1] ?? [])).toEqual([
        'ZONE_2 with INTEL_XEON',
        'ZONE_1 with AMD_EPYC',
        'ZONE_2 with AMD_EPYC',
      ]);
      expect(['server', 'volume', 'ipblock'].map((kind) => stage.all(kind).length)).toEqual([1, 1, 1]);
      await stage.run(stage.remove(config));
      expect(stage.inventory()).toEqual([]);
    },
  );
});

describe('NAT gateways', () => {
  test.each(['natId', 'natName'])('one borrowed by %s is left as it was found', async (option) => {
    const stage = createStage();
    const datacenter = stage.datacenter();
    const lans = [{ id: Number(stage.lan(datacenter, 'theirs').id), gatewayIps: ['10.1.0.1/24'] }];
    const publicIps = [stage.reserve()];
    const { id } = stage.person.create(`${datacenter.path}/natgateways`, { name: 'egress', publicIps, lans });
    const facts = () => [stage.inventory(), stage.all('natgateway'), stage.cloud.resources('label')];
    const before = facts();

    const { config } = await stage.make({ privateLan: true, [option]: option === 'natId' ? id : 'egress' });
    expect(stage.all('natgateway')[0].lans.map((lan) => lan.id)).toEqual([1, 2]);
    expect(config.IPAddress).toBe(publicIps[0]);
    await stage.run(stage.remove(config));
    expect(facts()).toEqual(before);
  });

  test("a new one serves the machine's own LAN and subnet, and spares the addresses it was given", async () => {
    const stage = createStage();
    stage.lan(stage.datacenter(), 'theirs');
    const ip = stage.reserve();
    const before = stage.inventory();
    const { config } = await stage.make({
      privateLan: true,
      nicIps: ['10.7.0.5'],
      createNat: true,
      natPublicIps: [ip],
      natRules: [' dns : snat : udp ::::53:'],
      natFlowlogs: ['audit:ALL:INGRESS:bucket'],
    });
    expect(stage.all('natgateway')[0].lans.map(({ id }) => id)).toEqual([2]);
    expect(stage.all('natgateway-rule')).toMatchObject([
      { protocol: 'ALL', sourceSubnet: '10.7.0.0/24', publicIp: ip },
      { protocol: 'UDP', sourceSubnet: '10.7.0.0/24', publicIp: ip, targetPortRange: { start: 53, end: 53 } },
    ]);
    await stage.run(stage.remove(config));
    expect(stage.inventory()).toEqual(before);
  });

  test('their options cannot fail a hosted machine that makes none', async () => {
    const { warnings } = await createStage({ underHost: true }).make({
      nicDhcp: true,
      natRules: ['left over'],
    });
    expect(warnings).toEqual(['--ionoscloud-nat-rules: has no effect without --ionoscloud-create-nat']);
  });
});

describe('the firewall', () => {
  test.each([
    [['TCP:22:203.0.113.0/24'], {}, ['TCP 22 203.0.113.0/24']],
    [['ANY::10.0.0.0/8'], {}, ['ANY 10.0.0.0/8']],
    [['tcp:1-3000, icmp'], {}, ['TCP 1', 'ICMP']],
    [['TCP:22:2001:db8::/32'], { ipv6: true }, ['TCP 22 2001:db8::/32 IPv6']],
    [['TCP:22:203.0.113.7', 'TCP:80'], { ipv6: true }, ['TCP 22 203.0.113.7', 'TCP 80', 'TCP 80 IPv6']],
  ])('has the rules %j with %j', async (firewallRules, options, expected) => {
    const stage = createStage();
    await stage.make({ firewallRules, ...options });
    const rules = stage
      .all('firewall-rule')
      .map((rule) =>
        [rule.protocol, rule.portRangeStart, rule.sourceIp, rule.ipVersion].filter(Boolean).join(' '),
      );
    expect(rules).toEqual(expected);
  });

  test.each([
    ['other ports', { protocol: 'TCP', portRangeStart: 443, portRangeEnd: 443 }],
    ['outbound SSH', { ...ssh, type: 'EGRESS' }],
    ['SSH over IPv6', { ...ssh, sourceIp: '2001:db8::/32' }],
  ])('a security group that admits only %s needs consent, and outlives the machine', async (_, rule) => {
    const stage = createStage({ underHost: true });
    const securityGroups = [stage.group(stage.datacenter(), 'web', rule).id];
    expect(await stage.problems({ securityGroups })).toEqual([
      expect.stringContaining('none admits TCP port 22'),
    ]);
    const { config } = await stage.make({ securityGroups, allowSshLockout: true });
    await stage.run(stage.remove(config));
    expect(stage.inventory()).toContain('security-group web');
  });
});

describe("the host's address", () => {
  test.each([
    ['', 0, 'ips'],
    ['Private', 0, 'ips'],
    ['public', 1, 'ips'],
    ['IPv6', 0, 'ipv6Ips'],
  ])('with %j is that of NIC %i, also after a stop', async (hostAddress, nic, key) => {
    const stage = createStage();
    stage.lan(stage.datacenter(), 'internet', { public: true });
    const { machine, config } = await stage.make({
      privateLan: true,
      ipv6: true,
      additionalLans: ['internet'],
      hostAddress,
    });
    expect(config.IPAddress).toBe(stage.all('nic')[nic][key][0]);
    expect(config).not.toHaveProperty('PrivateIPAddress');
    await stage.run(machine.power('stop'));
    await stage.run(machine.power('start'));
    expect(machine.config().IPAddress).toBe(stage.all('nic')[nic][key][0]);
  });
});
