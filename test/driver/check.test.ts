import { describe, expect, test } from 'vitest';
import { createStage, privateKey, ssh, tempFile } from '../helpers/features.ts';

const someId = '11111111-2222-4333-8444-555555555555';
const nat = { privateLan: true, createNat: true };

function forbidding(stage, path: RegExp) {
  const body = JSON.stringify({
    httpStatus: 403,
    messages: [{ errorCode: '315', message: 'Access Denied' }],
  });
  return stage.process({
    intercept: async (request, deliver) =>
      request.method === 'GET' && path.test(new URL(request.url).pathname)
        ? { status: 403, headers: { 'content-type': 'application/json' }, body }
        : deliver(request),
  });
}

describe('the check', () => {
  test('lists every problem at once, with its flag, and writes nothing', async () => {
    const stage = createStage();
    const machine = stage.define('web1', {
      location: 'de/frx',
      image: 'ubunto:latest',
      cpuFamily: 'AMD_EPIC',
      ram: 4,
      diskType: 'NVMe',
      cloudInitB64: '%%%',
      ...nat,
      natRules: ['a:b'],
    });
    const { message } = await stage.check(machine).catch((error) => error);
    expect(message.split('\n').map((line) => line.trim())).toEqual([
      '7 problems:',
      '--ionoscloud-ram: 4 MB is not a multiple of 256; did you mean 4096?',
      '--ionoscloud-disk-type: "NVMe" is not valid; choices: HDD, SSD, SSD Standard, SSD Premium',
      expect.stringMatching(/^--ionoscloud-nat-rules: "a:b" is not name:type:protocol/),
      expect.stringMatching(/^--ionoscloud-location: .*did you mean "de\/fra"/),
      expect.stringMatching(/^--ionoscloud-cpu-family: .*did you mean "AMD_EPYC"/),
      expect.stringMatching(/^--ionoscloud-image: .*did you mean "ubuntu:latest"/),
      expect.stringMatching(/^--ionoscloud-cloud-init-b64: .*base64/),
    ]);
    expect(stage.writes()).toEqual([]);
  });

  test.each([
    [{ image: 'ubuntu-20.04' }, /^image: .*fits 2 images; give one by id/],
    [{ image: someId }, /^image: .*public ids change monthly/],
    [{ image: 'ubuntu:24.04_iso' }, /^image: .*installation CD/],
    [{ image: 'windows:2022', cloudInit: '#!/bin/sh\ntrue' }, /^image: windows:2022 has no cloud-init/],
    [{ image: 'golden-snapshot' }, /^image: .*--ionoscloud-ssh-in-cloud-init/],
    [{ image: 'private-linux-plain' }, /^image: .*--ionoscloud-ssh-key-path/],
    [{ image: 'private-linux', imagePassword: 'Secret1234' }, /^imagePassword: only a public image/],
    [{ diskSize: 2 }, /^diskSize: ubuntu:latest needs at least 3 GB/],
    [{ cpuFamily: 'INTEL_SKYLAKE' }, /^cpuFamily: .*choices: INTEL_XEON, INTEL_ICELAKE, AMD_EPYC/],
    [{ fallbackCpuFamilies: ['ARM'] }, /^fallbackCpuFamilies: "ARM"/],
    [{ fallbackZones: ['ZONE_3'] }, /^fallbackZones: .*choices: AUTO, ZONE_1, ZONE_2/],
    [{ serverType: 'CUBE', template: 'Basic Cube XXS' }, /^template: .*did you mean "Basic Cube XS"/],
    [{ diskType: 'sdd' }, /^diskType: "sdd" is not valid; choices: HDD, SSD,/],
    [{ timeout: '0s' }, /^timeout: must be more than 0/],
    [{ cloudInit: '#cloud-config\na: [' }, /^cloudInit: is not valid YAML .*at line 2/],
    [{ ...nat, waitForCloudInit: true }, /^waitForCloudInit: would dial the NAT gateway/],
    [
      { ...nat, waitForCloudInit: true, hostAddress: 'public' },
      /^waitForCloudInit: would dial the NAT gateway/,
    ],
    [{ cores: 0 }, /^cores: must be at least 1/],
    [{ additionalDisks: ['100'] }, /^additionalDisks: .*TYPE:SIZE/],
    [{ additionalDisks: ['DAS:10'] }, /^additionalDisks: "DAS" is not valid/],
    [{ additionalDisks: Array(23).fill('HDD:1') }, /^additionalDisks: .*at most 24/],
    [{ labels: ['Team=CI'] }, /^labels: .*a-z and 0-9/],
    [{ labels: ['im1keepdc=x'] }, /^labels: .*the driver's own/],
    [{ datacenterId: 'production' }, /^datacenterId: .*--ionoscloud-datacenter-name/],
    [{ datacenterId: someId }, /^datacenterId: this account can see no datacenter/],
    [{ lanId: '4' }, /^lanId: the datacenter has no LAN 4/],
    [{ nicIps: ['203.0.113.9'] }, /^nicIps: .*none of the IP blocks/],
    [{ nicIps: ['10.0.0.256'] }, /^nicIps: .*not an IPv4 address/],
    [{ hostAddress: 'private' }, /^hostAddress: .*no private LAN/],
    [{ hostAddress: 'ipv6' }, /^hostAddress: ipv6 needs --ionoscloud-ipv6/],
    [{ reportPrivateIp: true }, /^reportPrivateIp: .*no private LAN/],
    [{ firewallRules: ['TCP:90-80'] }, /^firewallRules: .*run backwards/],
    [{ firewallRules: ['ICMP:8'] }, /^firewallRules: .*only TCP and UDP/],
    [{ securityGroups: ['web'] }, /^securityGroups: "web" is no group/],
    [{ createNat: true }, /^createNat: .*set --ionoscloud-private-lan/],
    [{ ...nat, natFlowlogs: ['a:ALL:UP:b'] }, /^natFlowlogs: .*choices: INGRESS/],
    [{ ...nat, natLansToGateways: 'one=10.0.0.1' }, /^natLansToGateways: /],
    [{ ...nat, natRules: ['a:SNAT:ICMP::::1:2'] }, /^natRules: .*ICMP has no ports/],
    [{ ...nat, natRules: ['a:SNAT:TCP:203.0.113.9::::'] }, /^natRules: .*not among/],
    [{ sshPort: '1e30' }, /^sshPort: .*not a port/],
    [{ sshUser: 'a b' }, /^sshUser: /],
    [{ sshKeyPath: '/no/such/key' }, /^sshKeyPath: .*does not exist/],
    [{ timeout: '20' }, /^timeout: .*with a unit/],
  ])('refuses %j', async (options, problem) => {
    expect(await createStage().problems(options)).toEqual([expect.stringMatching(problem)]);
  });

  test.each([
    [{ coresPerContract: 1 }, {}, /^cores: .*1 of 1 left, and the machine needs 2/],
    [{ ramPerServer: 1024 }, {}, /^ram: the contract allows at most 1024 MB/],
    [
      { ssdLimitPerContract: 10_240 },
      { additionalDisks: ['SSD:6', 'SSD Premium:6'] },
      /^additionalDisks: .*needs 12/,
    ],
    [{ natGatewayLimitTotal: 0 }, nat, /^createNat: .*NAT gateways/],
  ])('minds the quota %j', async (quotas, options, problem) => {
    expect(await createStage({ quotas }).problems(options)).toEqual([expect.stringMatching(problem)]);
  });

  test('knows where an address is reserved and who has it', async () => {
    const stage = createStage();
    const [elsewhere, taken, free] = [stage.reserve('de/txl'), stage.reserve(), stage.reserve()];
    const { config } = await stage.make({ nicIps: [taken] });
    expect(await stage.problems({ nicIps: [taken, elsewhere] })).toEqual([
      `nicIps: ${taken} is in use by server ${config.ServerId}`,
      `nicIps: ${elsewhere} is reserved in de/txl`,
    ]);
    expect(await stage.problems({ nicIps: [free, taken] }), 'a failover address').toEqual([]);
  });

  test('warns of a token that is about to expire, and refuses one that has', async () => {
    const stage = createStage();
    const token = stage.cloud.accounts.issueToken(undefined, { ttlSeconds: 3600 });
    const { warnings } = await stage.check(stage.define('web1', { token, nicDhcp: true }));
    expect(warnings).toEqual([expect.stringContaining('expires at 2026-01-05T11:00:00')]);
    await stage.run(stage.clock.sleep(3_600_000));
    expect(await stage.problems({ token, cores: 0 })).toEqual([
      expect.stringMatching(/^cores/),
      'token: the token expired at 2026-01-05T11:00:00.000Z',
    ]);
  });

  test('takes values as people type them', async () => {
    const stage = createStage();
    const { config } = await stage.make({
      token: `\uFEFF${stage.cloud.token}\r\n`,
      endpoint: ' http://127.0.0.1:1/cloudapi/v6/ ',
      location: ' DE/TXL ',
      serverType: 'enterprise ',
      cpuFamily: 'auto',
      diskType: 'ssd_premium',
      additionalDisks: [' ssd : 10 GB, hdd:20', ''],
      labels: [' team = ci '],
      nicIps: [''],
      timeout: '1h 30 min',
    });
    expect(stage.all('volume').map(({ type, size }) => `${type} ${size}`)).toEqual([
      'SSD Premium 50',
      'SSD 10',
      'HDD 20',
    ]);
    expect(config).toMatchObject({
      Token: stage.cloud.token,
      Endpoint: 'http://127.0.0.1:1/cloudapi/v6',
      Location: 'de/txl',
      ServerType: 'ENTERPRISE',
    });
  });

  test.each([
    { token: 'hush-hush' },
    { token: 'hush\nhush' },
    { token: '', username: 'ada', password: 'hush-hush' },
    { endpoint: 'http://ada:hush@127.0.0.1:1' },
    { contractNumber: 'hush' },
    { imagePassword: 'hush' },
    { cloudInit: '#cloud-config\npassword: [hush' },
    { cloudInitB64: 'hush%' },
    { sshKeyPath: '-----BEGIN hush' },
    { sshPublicKeys: ['hush'] },
  ])('refuses %j without repeating it', async (options) => {
    const problems = await createStage().problems(options);
    expect(problems).toHaveLength(1);
    expect(problems[0]).not.toContain('hush');
  });

  test('makes three calls for a new network and five for an existing one', async () => {
    const stage = createStage();
    const calls = async () => {
      const before = stage.cloud.callCount;
      await stage.problems();
      return stage.cloud.callCount - before;
    };
    expect(await calls()).toBe(3);
    await stage.make();
    expect(await calls()).toBe(5);
  });
});

describe('a check that the account may not read is skipped', () => {
  const given = {
    contracts: () => ({}),
    locations: () => ({ location: 'de/fra/2', cpuFamily: 'amd_epyc' }),
    images: (stage) => ({ image: stage.imageId('ubuntu-20.04-amd64') }),
    snapshots: (stage) => ({
      image: stage.imageId('golden-snapshot', 'snapshots'),
      sshKeyPath: tempFile(privateKey),
    }),
    ipblocks: (stage) => ({ nicIps: [stage.reserve()] }),
    templates: (stage) => ({ serverType: 'CUBE', template: stage.person.get('/templates').items[1].id }),
    securitygroups: (stage) => ({ securityGroups: [stage.group(stage.datacenter(), 'web', ssh).id] }),
    natgateways: (stage) => ({ privateLan: true, datacenterId: stage.datacenter().id }),
  };

  test.each(Object.keys(given))('%s', async (collection) => {
    const stage = createStage();
    const { machine } = await stage.make(
      given[collection](stage),
      forbidding(stage, new RegExp(`/${collection}$`)),
    );
    expect(await stage.run(machine.state())).toBe('Running');
  });

  test('but a name that cannot be looked up asks for the id', async () => {
    const stage = createStage();
    expect(await stage.problems({ serverType: 'CUBE' }, forbidding(stage, /templates$/))).toEqual([
      'template: this account may not list templates; give the id of one',
    ]);
  });
});
