import { describe, expect, test, vi } from 'vitest';
import { waitForCloudInit } from '../../../driver/lifecycle/cloud-init-wait.ts';
import { optionTable } from '../../../driver/options/table.ts';
import { createStage, otherKey, privateKey, type Stage, ssh, tempFile } from '../../helpers/features.ts';
import { publicKey } from '../../helpers/world.ts';

vi.mock('../../../driver/lifecycle/cloud-init-wait.ts', () => ({ waitForCloudInit: vi.fn(async () => {}) }));

interface Case {
  value: unknown;
  /** The other options that it needs. */
  beside?: object;
  /** `see` reads the cloud or the host's config, and must give `is` with the option and something else without. */
  see(made: { config; failure?: string }): unknown;
  is: unknown;
}

const nat = { privateLan: true, createNat: true };
const script = '#cloud-config\nruncmd:\n  - sh /usr/local/custom_script/install.sh\n';
const property = (stage: Stage, kind, name, value, beside = {}): Case => ({
  value,
  beside,
  see: () => stage.all(kind)[0][name],
  is: value,
});
const inUserData = (stage: Stage, value, text, beside = {}): Case => ({
  value,
  beside,
  see: () => stage.userData().includes(text),
  is: true,
});
const maker = (stage: Stage) => stage.cloud.resources('server')[0]?.made.user;
const openPorts = (stage: Stage) => stage.all('firewall-rule').map(({ portRangeStart }) => portRangeStart);
const gatewayIn = (stage: Stage, name) => {
  const datacenter = stage.datacenter();
  return stage.person.create(`${datacenter.path}/natgateways`, { name, publicIps: [stage.reserve()] });
};

const cases: Record<string, (stage: Stage) => Case> = {
  token(stage) {
    const { token, email } = stage.cloud.accounts.addUser();
    return { value: token, see: () => maker(stage), is: email };
  },
  username(stage) {
    const { email, password } = stage.cloud.accounts.addUser();
    return { value: email, beside: { token: '', password }, see: () => maker(stage), is: email };
  },
  password(stage) {
    const { email, password } = stage.cloud.accounts.addUser();
    return { value: password, beside: { token: '', username: email }, see: () => maker(stage), is: email };
  },
  endpoint: (stage) => ({ value: 'http://127.0.0.1:2', see: () => [...stage.hosts], is: ['127.0.0.1:2'] }),
  contractNumber: (stage) => ({
    value: '7002',
    beside: { token: stage.cloud.accounts.addUser({ contracts: [7001, 7002] }).token },
    see: () => stage.cloud.resources('server')[0]?.contract,
    is: 7002,
  }),

  serverType: (stage) => property(stage, 'server', 'type', 'VCPU'),
  cores: (stage) => property(stage, 'server', 'cores', 6),
  ram: (stage) => property(stage, 'server', 'ram', 4352),
  cpuFamily: (stage) => property(stage, 'server', 'cpuFamily', 'AMD_EPYC'),
  template: (stage) => ({
    value: 'Basic Cube M',
    beside: { serverType: 'CUBE' },
    see: () => [stage.all('server')[0].cores, stage.all('volume')[0].type, stage.all('volume')[0].size],
    is: [4, 'DAS', 240],
  }),
  serverAvailabilityZone: (stage) => property(stage, 'server', 'availabilityZone', 'ZONE_2'),
  fallbackZones(stage) {
    stage.cloud.exhaustCapacity({ zone: 'ZONE_1' });
    return {
      value: ['ZONE_2'],
      beside: { serverAvailabilityZone: 'ZONE_1' },
      see: () => stage.all('server').map(({ availabilityZone }) => availabilityZone),
      is: ['ZONE_2'],
    };
  },
  fallbackCpuFamilies(stage) {
    stage.cloud.exhaustCapacity({ cpuFamily: 'INTEL_XEON' });
    return {
      value: ['AMD_EPYC'],
      beside: { cpuFamily: 'INTEL_XEON' },
      see: () => stage.all('server').map(({ cpuFamily }) => cpuFamily),
      is: ['AMD_EPYC'],
    };
  },
  labels: (stage) => ({
    value: ['team=ci', 'tier=2'],
    see: () => stage.cloud.resources('server')[0].labels,
    is: { team: 'ci', tier: '2' },
  }),

  image: (stage) => ({
    ...property(stage, 'volume', 'image', 'debian:12'),
    is: stage.imageId('debian-12-genericcloud-amd64'),
  }),
  imagePassword: (stage) => ({
    value: 'Secret1234',
    see: () => stage.cloud.resources('volume')[0].hidden.imagePassword,
    is: 'Secret1234',
  }),
  diskSize: (stage) => property(stage, 'volume', 'size', 77),
  diskType: (stage) => property(stage, 'volume', 'type', 'SSD Premium'),
  volumeAvailabilityZone: (stage) => property(stage, 'volume', 'availabilityZone', 'ZONE_3'),
  additionalDisks: (stage) => ({
    value: ['SSD Standard:20', 'HDD:30', 'HDD:30'],
    see: ({ config }) =>
      stage
        .all('volume')
        .map(({ type, size, bootServer }) => `${type} ${size} ${bootServer === config.ServerId}`),
    is: ['HDD 50 true', 'SSD Standard 20 true', 'HDD 30 true', 'HDD 30 true'],
  }),

  location: (stage) => property(stage, 'datacenter', 'location', 'de/txl'),
  datacenterId(stage) {
    const { id } = stage.datacenter('theirs');
    return { value: id, see: () => stage.cloud.resources('server')[0].datacenter, is: id };
  },
  datacenterName: (stage) => property(stage, 'datacenter', 'name', 'Team Ä & co'),
  keepDatacenter: (stage) => ({
    value: true,
    see: ({ config }) => stage.run(stage.remove(config)).then(stage.inventory),
    is: ['datacenter docker-machine-data-center'],
  }),

  lanId(stage) {
    const datacenter = stage.datacenter();
    stage.lan(datacenter, 'docker-machine-lan');
    return { ...property(stage, 'nic', 'lan', stage.lan(datacenter, 'theirs').id), is: 2 };
  },
  lanName: (stage) => property(stage, 'lan', 'name', 'front end'),
  privateLan: (stage) => ({
    value: true,
    see: () => [stage.all('lan')[0].public, stage.all('ipblock').length],
    is: [false, 0],
  }),
  additionalLans(stage) {
    const datacenter = stage.datacenter();
    for (const name of ['storage', 'other', 'backup']) stage.lan(datacenter, name);
    return { value: ['backup', 'storage'], see: () => stage.all('nic').map(({ lan }) => lan), is: [4, 1, 3] };
  },
  additionalLansIds(stage) {
    const datacenter = stage.datacenter();
    for (const name of ['storage', 'other', 'backup']) stage.lan(datacenter, name);
    return {
      value: ['3', ' 2', '3'],
      beside: { additionalLans: ['other', 'storage'] },
      see: () => stage.all('nic').map(({ lan }) => lan),
      is: [4, 3, 2, 1],
    };
  },
  additionalNicsDhcp(stage) {
    const datacenter = stage.datacenter();
    for (const name of ['storage', 'other', 'backup']) stage.lan(datacenter, name);
    return {
      value: ['1=false', ' 2 = true '],
      beside: { nicDhcp: true, additionalLans: ['storage', 'other', 'backup'] },
      see: () => stage.all('nic').map(({ dhcp }) => dhcp),
      is: [true, false, true, true],
    };
  },
  nicDhcp: (stage) => property(stage, 'nic', 'dhcp', false),
  nicIps(stage) {
    const ip = stage.reserve();
    return {
      value: [ip],
      see: ({ config }) => [stage.all('nic')[0].ips, config.IPAddress, stage.all('ipblock').length],
      is: [[ip], ip, 1],
    };
  },
  nicMultiQueue: (stage) => property(stage, 'server', 'nicMultiQueue', true),
  ipv6: (stage) => ({
    value: true,
    see: ({ config }) => Boolean(stage.all('nic')[0].ipv6Ips?.includes(config.IPv6Address)),
    is: true,
  }),
  hostAddress: (stage) => ({
    value: 'private',
    beside: nat,
    see: ({ config }) => config.IPAddress === stage.all('nic')[0].ips[0],
    is: true,
  }),
  reportPrivateIp(stage) {
    stage.lan(stage.datacenter(), 'cluster');
    return {
      value: true,
      beside: { additionalLans: ['cluster'] },
      see: ({ config }) => config.PrivateIPAddress === stage.all('nic')[1].ips[0],
      is: true,
    };
  },
  waitForIpChange(stage) {
    stage.clock.sleep(200_000).then(() => {
      for (const { id } of stage.cloud.resources('nic')) stage.cloud.changeAddress(id, '10.9.8.7');
    });
    return {
      value: true,
      beside: { privateLan: true },
      see: ({ config }) => config.IPAddress,
      is: '10.9.8.7',
    };
  },
  waitForIpChangeTimeout: (stage) => ({
    value: 30,
    beside: { waitForIpChange: true },
    see: ({ failure }) => [failure, stage.inventory()],
    is: ["the NIC's address did not change within 30 s. It was rolled back", []],
  }),

  firewallRules: (stage) => ({
    value: ['tcp:443'],
    see: () => [stage.all('nic')[0].firewallActive, openPorts(stage)],
    is: [true, [443]],
  }),
  securityGroups(stage) {
    const { id } = stage.group(stage.datacenter(), 'Web', ssh);
    return { value: ['web'], see: () => stage.cloud.resources('server')[0].hidden.groups, is: [id] };
  },
  allowSshLockout: (stage) => ({
    value: true,
    beside: { firewallRules: ['TCP:443'], waitForCloudInit: true },
    see: () => openPorts(stage),
    is: [443],
  }),

  createNat: (stage) => ({
    value: true,
    beside: { privateLan: true },
    see: ({ config }) =>
      stage
        .all('natgateway')
        .map(({ name, lans, publicIps }) => [name, lans, publicIps[0] === config.IPAddress]),
    is: [
      ['docker-machine-nat', [{ id: 1, gatewayIps: [expect.stringMatching(/\.1\/23$/), '10.0.0.1'] }], true],
    ],
  }),
  natId: (stage) => ({
    value: gatewayIn(stage, 'theirs').id,
    beside: { privateLan: true },
    see: () => stage.all('natgateway')[0].lans.map(({ id }) => id),
    is: [1],
  }),
  natName: (stage) => ({
    value: gatewayIn(stage, 'theirs').properties.name,
    beside: { privateLan: true },
    see: () => stage.all('natgateway')[0].lans.map(({ id }) => id),
    is: [1],
  }),
  natPublicIps: (stage) =>
    property(stage, 'natgateway', 'publicIps', [stage.reserve(), stage.reserve()], nat),
  natLansToGateways(stage) {
    stage.lan(stage.datacenter(), 'theirs');
    return {
      ...property(stage, 'natgateway', 'lans', '1=10.0.0.1,10.0.0.2:2=10.0.0.10', nat),
      is: [
        { id: 1, gatewayIps: ['10.0.0.1', '10.0.0.2'] },
        { id: 2, gatewayIps: ['10.0.0.10'] },
      ],
    };
  },
  natRules: (stage) => ({
    value: ['web:SNAT:TCP::10.0.1.0/24:10.0.2.0/24:100:500'],
    beside: nat,
    see: () => stage.all('natgateway-rule')[1],
    is: {
      name: 'web',
      type: 'SNAT',
      protocol: 'TCP',
      publicIp: expect.toSatisfy((ip) => ip === stage.all('ipblock')[0].ips[0]),
      sourceSubnet: '10.0.1.0/24',
      targetSubnet: '10.0.2.0/24',
      targetPortRange: { start: 100, end: 500 },
    },
  }),
  skipDefaultNatRules: (stage) => ({
    value: true,
    beside: nat,
    see: () => stage.all('natgateway-rule'),
    is: [],
  }),
  natFlowlogs: (stage) => ({
    value: ['audit:rejected:egress:my-bucket'],
    beside: nat,
    see: () => stage.all('flow-log'),
    is: [{ name: 'audit', action: 'REJECTED', direction: 'EGRESS', bucket: 'my-bucket' }],
  }),

  sshUser: (stage) => ({
    value: 'deploy',
    see: ({ config }) => [
      config.SSHUser,
      /name"?: "?deploy/.test(stage.userData()),
      stage.userData().includes(publicKey),
    ],
    is: ['deploy', true, true],
  }),
  sshPort: () => ({
    value: '2222',
    see: ({ config }) => config.SSHPort,
    is: 2222,
  }),
  sshInCloudInit: (stage) => inUserData(stage, true, publicKey),
  sshKeyPath: (stage) => ({
    value: tempFile(privateKey),
    see: () => stage.cloud.resources('volume')[0].hidden.sshKeys.map((key) => key.split(' ')[0]),
    is: ['ecdsa-sha2-nistp256'],
  }),
  sshPublicKeys: (stage) => ({
    value: [otherKey],
    see: () => stage.cloud.resources('volume')[0].hidden.sshKeys,
    is: [publicKey, otherKey],
  }),

  cloudInit: (stage) => inUserData(stage, '#cloud-config\npackages: [jq]\n', 'packages: [jq]'),
  cloudInitB64: (stage) => inUserData(stage, btoa('#!/bin/sh\necho hello\n'), 'echo hello'),
  appendRkeCloudInit: (stage) =>
    inUserData(stage, true, 'custom_script/install.sh', { rancherProvisionUserData: tempFile(script) }),
  rancherProvisionUserData: (stage) =>
    inUserData(stage, tempFile(script), 'custom_script/install.sh', { appendRkeCloudInit: true }),
  csiConfig: (stage) => inUserData(stage, true, '/etc/ie-csi/cfg.json'),
  waitForCloudInit(stage) {
    vi.mocked(waitForCloudInit).mockImplementation(async ({ address, user, port }) => {
      throw new Error(`asked ${user}:${port} at its address: ${address === stage.all('nic')[0].ips[0]}`);
    });
    return {
      value: true,
      see: ({ failure }) => failure,
      is: 'asked root:22 at its address: true. It was rolled back',
    };
  },

  timeout: () => ({
    value: '30s',
    see: ({ failure }) => failure,
    is: expect.stringMatching(/creating web1 .*30 s/),
  }),
};

async function observe(name: string, { withOption }: { withOption: boolean }) {
  const stage = { ...createStage(), hosts: new Set() };
  const { value, beside, see, is } = cases[name](stage);
  const runtime = stage.process({
    intercept(request, deliver) {
      stage.hosts.add(new URL(request.url).host);
      return deliver(request);
    },
  });
  const made = await stage
    .make({ ...beside, ...(withOption && { [name]: value }) }, runtime)
    .catch((error) => ({ config: {}, failure: error.message }));
  // Create does not wait for the LAN's rename.
  stage.cloud.settle();
  return { seen: await see(made), is, failure: 'failure' in made ? made.failure : undefined };
}

describe('every option has its effect, which is missing without it', () => {
  test.each(optionTable.map(({ name }) => name))('%s', async (name) => {
    expect(cases, 'a new option needs a case here').toHaveProperty(name);
    const given = await observe(name, { withOption: true });
    expect(given.seen, given.failure).toEqual(given.is);
    const left = await observe(name, { withOption: false });
    expect(left.seen).not.toEqual(left.is);
  });
});
