/**
 * A program written against release 0.1.0. It is never run: `npm run typecheck` compiles it, and fails when a
 * released type, member or argument goes or changes. Add to it, but change nothing that is here.
 */
import * as api from '../../cloud-client/index.ts';
import * as driver from '../../driver/index.ts';

/** Compiles only while each released value is still a valid `Wide`. */
type Fits<Narrow extends Wide, Wide> = [Narrow, Wide];
type Base<Id> = { id: Id; name: string; state: string; createdDate: string; createdBy: string };

// What the library returns. `Required` makes an optional member count, whose loss would otherwise compile.
export type Results = [
  Fits<api.Base<string>, Base<string>>,
  Fits<api.Accepted<api.Lan>, { resource: api.Lan; requestId: api.RequestId }>,
  Fits<api.Contract, { contractNumber: string; limits: Partial<Record<string, number>> }>,
  Fits<
    Required<api.Datacenter>,
    Base<api.DatacenterId> & {
      description: string;
      location: string;
      cpuFamilies: string[];
      version: number;
      contents: Record<string, string[]>;
    }
  >,
  Fits<
    api.Image,
    Base<api.ImageId> & {
      location: string;
      public: boolean;
      imageType: string;
      aliases: string[];
      cloudInit: string;
      size: number;
    }
  >,
  Fits<api.IpBlock, Base<api.IpBlockId> & { location: string; ips: string[] }>,
  Fits<
    Required<api.IpBlock['consumers'][number]>,
    { ip: string; serverId: api.ServerId; datacenterId: api.DatacenterId; nicId: api.NicId }
  >,
  Fits<api.Label, { key: string; value: string }>,
  Fits<api.ResourceLabel, api.Label & { resourceType: string; resourceId: string }>,
  Fits<
    Required<api.Lan>,
    Base<api.LanId> & {
      public: boolean;
      ipv4CidrBlock: string;
      ipv6CidrBlock: string;
      crossConnect: string;
      nics: { id: api.NicId }[];
    }
  >,
  Fits<api.LoadBalancer, Base<string> & { lans: api.LanId[]; ips: string[] }>,
  Fits<
    Required<api.Location>,
    {
      id: string;
      imageAliases: string[];
      features: string[];
      cpuArchitecture: { cpuFamily: string; maxCores: number; maxRam: number }[];
      metroRegion: string;
    }
  >,
  Fits<
    api.NatGateway,
    Base<api.NatGatewayId> & {
      publicIps: string[];
      lans: api.NatLan[];
      ruleCount: number;
      flowLogCount: number;
    }
  >,
  Fits<api.Nic, Base<api.NicId> & { lan: api.LanId | undefined; ips: string[]; ipv6Ips: string[] }>,
  Fits<
    api.RequestStatus,
    { status: string; message: string; targets: { id: string; type: string; path: string }[] }
  >,
  Fits<
    api.LoggedRequest,
    api.RequestStatus & { id: api.RequestId } & Record<
        'method' | 'url' | 'path' | 'body' | 'userAgent' | 'createdDate',
        string
      >
  >,
  Fits<api.SecurityGroup, Base<api.SecurityGroupId> & { rules: { protocol: string; type: string }[] }>,
  Fits<
    api.Server,
    Base<api.ServerId> &
      Record<'type' | 'vmState' | 'cpuFamily' | 'availabilityZone', string> & {
        cores: number;
        ram: number;
        volumes: api.Volume[];
        nics: api.Nic[];
      }
  >,
  Fits<api.Snapshot, Base<api.ImageId> & { location: string; size: number }>,
  Fits<api.Template, Base<api.TemplateId> & { cores: number; ram: number; storageSize: number }>,
  Fits<Required<api.Volume>, Base<api.VolumeId> & { size: number; type: string; bootServer: api.ServerId }>,
  Fits<
    Required<api.HttpRequest>,
    { method: string; url: string; headers: Record<string, string>; body: string; signal: AbortSignal }
  >,
  Fits<
    Required<api.CloudError>,
    Record<'method' | 'path' | 'apiMessage' | 'detail', string> & {
      kind: api.CloudErrorKind;
      status: number;
      requestId: api.RequestId;
      retryAfterMs: number;
      permanent: boolean;
    }
  >,
  Fits<
    Required<driver.Entry>,
    Record<
      | 'kind'
      | 'origin'
      | 'state'
      | 'name'
      | 'id'
      | 'datacenterId'
      | 'createdDate'
      | 'requestId'
      | 'note'
      | 'at',
      string
    >
  >,
  Fits<
    Required<driver.LedgerData>,
    Record<'owner' | 'installation' | 'pool' | 'machine' | 'createdAt' | 'phase' | 'outcome', string> & {
      revision: number;
      entries: driver.Entry[];
    }
  >,
  Fits<Required<driver.Line>, Record<'action' | 'kind' | 'name' | 'id' | 'reason', string>>,
  Fits<Required<driver.Preview>, { lines: driver.Line[]; warnings: string[]; userData: string }>,
  Fits<Required<driver.Problem>, { option: keyof driver.Options; message: string; quota: boolean }>,
  Fits<
    Required<driver.Finding>,
    Record<'owner' | 'name' | 'reason' | 'error', string> & { lines: driver.Line[] }
  >,
  Fits<driver.GcReport, Record<'orphans' | 'deferred' | 'unknown', driver.Finding[]>>,
  Fits<Required<driver.Recovery>, Record<'owner' | 'name' | 'serverId' | 'address' | 'skipped', string>>,
  Fits<
    driver.MachineConfig,
    Record<
      | 'MachineName'
      | 'StorePath'
      | 'IPAddress'
      | 'SSHKeyPath'
      | 'DatacenterId'
      | 'LanId'
      | 'NatId'
      | 'ServerId'
      | 'VolumeId'
      | 'NicId'
      | 'IpBlockId',
      string
    >
  >,
  Fits<driver.StoredMachine, { name: string; machine: driver.Machine } | { name: string; error: Error }>,
  Fits<driver.CheckError, Error & { problems: driver.Problem[] }>,
  Fits<driver.CreateError, Error & { rolledBack: boolean; receipt: driver.Line[] }>,
  Fits<driver.RemovalError, Error & { receipt: driver.Line[] }>,
  Fits<driver.ServerGoneError | driver.TimeoutError, Error>,
];

// Names that a caller passes, or compares a result with.
export type Names = [
  Fits<
    | 'unauthorized'
    | 'forbidden'
    | 'absent'
    | 'refused'
    | 'throttled'
    | 'unavailable'
    | 'unknown-outcome'
    | 'request-failed'
    | 'request-vanished',
    api.CloudErrorKind
  >,
  Fits<'loadbalancers' | 'networkloadbalancers' | 'applicationloadbalancers', api.LoadBalancerKind>,
  Fits<'start' | 'stop' | 'reboot' | 'suspend' | 'resume', api.PowerAction>,
  Fits<'start' | 'stop' | 'restart', driver.PowerChange>,
  Fits<'None' | 'Running' | 'Paused' | 'Stopped' | 'Starting' | 'Error', driver.PowerState>,
  Fits<'create' | 'borrow' | 'delete' | 'keep' | 'left', driver.Line['action']>,
  Fits<
    | 'datacenter'
    | 'lan'
    | 'ipBlock'
    | 'server'
    | 'volume'
    | 'natGateway'
    | 'gatewayIpBlock'
    | 'natLink'
    | 'label',
    driver.Entry['kind']
  >,
  Fits<'intended' | 'pending' | 'present' | 'deleting' | 'gone', driver.Entry['state']>,
  Fits<'checked' | 'creating' | 'ready' | 'removing' | 'removed', driver.LedgerData['phase']>,
];

const text = 'text';
const { signal } = new AbortController();

// What a caller implements. A new required member would break these.
const clock: api.Clock = { now: () => 0, sleep: async (_ms: number, _signal?: AbortSignal) => {} };
const logger: api.Logger = { debug(_fields: object, _message: string) {} };
const send: api.Send = async (): Promise<api.HttpReply> => ({ status: 200, headers: {}, body: text });
const ledgers: driver.LedgerStore = {
  installation: async (proposal: string) => proposal,
  owners: async () => [text],
  load: async (_owner: string) => 'damaged',
  save: async (_ledger: driver.LedgerData) => {},
  delete: async (_owner: string) => {},
  cancel: async (_owner: string) => {},
  isCancelled: async (_owner: string) => false,
};
const runtime: driver.Runtime = {
  clock,
  logger,
  ledgers,
  random: Math.random,
  env: process.env,
  keys: { provide: async (_path: string, existing) => existing ?? { privateKey: text, publicKey: text } },
  connect: ({ endpoint, credentials, contractNumber }) =>
    api.createCloud({ endpoint, credentials, contractNumber }),
  say(_line: string) {},
};

export async function useDriver(): Promise<unknown[]> {
  const access = { token: text, username: text, password: text, endpoint: text, contractNumber: text };
  const options: Partial<driver.Options> = { ...access, cores: 4, nicDhcp: true, labels: [text] };
  const definition: driver.MachineDefinition = {
    name: text,
    storePath: text,
    options,
    pool: text,
    owner: text,
    extraCloudConfig: text,
  };
  const gc: driver.GcOptions = {
    access,
    delete: true,
    minAgeMs: 1,
    limit: 1,
    owners: [text],
    keepDatacenters: true,
    signal,
  };
  const recover: driver.RecoverOptions = { access, owners: [text], dryRun: true, signal };
  const store = new driver.HostStore(text, { clock });
  const machine = driver.Machine.define(definition, runtime);
  return [
    new driver.HostStore(text),
    driver.Machine.define({ name: text, storePath: store.path }, store.runtime),
    driver.Machine.fromConfig(machine.config() satisfies driver.MachineConfig, { clock }),
    [machine.name, machine.owner, await machine.pinnedImage({ signal })] satisfies string[],
    [await machine.check(), await machine.check({ signal, dryRun: true })] satisfies driver.Preview[],
    [await machine.create(), await machine.create({ signal, halt: signal })],
    [await machine.power('stop'), await machine.power('start', { signal })],
    [await machine.state(), await machine.state({ signal })] satisfies driver.PowerState[],
    (await driver.Machine.states([machine], { signal })) satisfies (driver.PowerState | Error)[],
    (await machine.ledger()) satisfies driver.LedgerData,
    (await machine.remove({ signal, dryRun: true, after: await machine.remove() })) satisfies driver.Line[],
    [await machine.complete(), await store.has(text)] satisfies boolean[],
    [await store.add(machine), await store.save(machine), await store.delete(text)],
    (await store.list()) satisfies driver.StoredMachine[],
    (await store.load(text)) satisfies driver.Machine | undefined,
    (await driver.collectGarbage(store, gc)) satisfies driver.GcReport,
    (await driver.recoverMachines(store, recover)) satisfies driver.Recovery[],
    new driver.CheckError([{ option: 'cores', message: text, quota: true }]),
    new driver.CreateError(text, new driver.ServerGoneError(text), { receipt: [] }),
    new driver.RemovalError(text, [], [text]),
  ];
}

export async function useCloudClient(): Promise<unknown[]> {
  const credentials: api.Credential[] = [{ token: text }, { username: text, password: text }];
  const options: api.CloudOptions = {
    endpoint: api.normalizeEndpoint(text),
    credentials,
    contractNumber: 1,
    userAgent: text,
    clock: api.systemClock,
    random: Math.random,
    logger,
    env: process.env,
    send,
  };
  const scope: api.Scope = { signal, tag: text, urgent: true };
  const cloud: api.Cloud = api.createCloud(options).with(scope);
  const [datacenter, lan, server] = [
    api.datacenterId.parse(text),
    api.lanId.parse(text),
    api.serverId.parse(text),
  ];
  const [volume, block, gateway] = [
    api.volumeId.parse(text),
    api.ipBlockId.parse(text),
    api.natGatewayId.parse(text),
  ];
  const request = api.requestId.parse(text);

  const disk: api.NewVolume = {
    name: text,
    type: text,
    size: 1,
    availabilityZone: text,
    image: text,
    imageAlias: text,
    licenceType: text,
    imagePassword: text,
    sshKeys: [text],
    userData: text,
    bootOrder: text,
  };
  const rule: api.NewFirewallRule = {
    name: text,
    protocol: text,
    portRangeStart: 1,
    portRangeEnd: 1,
    sourceIp: text,
    ipVersion: text,
  };
  const nic: api.NewNic = { name: text, lan, dhcp: true, ips: [text], firewallRules: [rule] };
  const newServer: api.NewServer = {
    name: text,
    type: text,
    cores: 1,
    ram: 1,
    cpuFamily: text,
    availabilityZone: text,
    templateUuid: text,
    nicMultiQueue: true,
    volumes: [disk, { name: text, type: text }],
    nics: [nic],
  };
  const natRule: api.NatRule = {
    name: text,
    type: text,
    protocol: text,
    publicIp: text,
    sourceSubnet: text,
    targetSubnet: text,
    ports: { start: 1, end: 1 },
  };
  const flowLog: api.FlowLog = { name: text, action: text, direction: text, bucket: text };
  const lans: api.NatLan[] = [{ id: lan, gatewayIps: [text] }];
  const newGateway: api.NewNatGateway = {
    name: text,
    publicIps: [text],
    lans,
    rules: [natRule],
    flowLogs: [flowLog],
  };
  const filter: api.RequestFilter = {
    status: text,
    method: text,
    url: text,
    body: text,
    headers: text,
    createdAfter: 1,
  };
  const targets: api.LabelTarget[] = [
    { kind: 'datacenter', id: datacenter },
    { kind: 'server', datacenterId: datacenter, id: server },
    { kind: 'volume', datacenterId: datacenter, id: volume },
    { kind: 'ipBlock', id: block },
  ];
  for (const target of targets) {
    (await cloud.labels.list(target)) satisfies api.Label[];
    await cloud.labels.set(target, text, text);
    await cloud.labels.remove(target, text);
  }
  return [
    cloud.credential() satisfies api.Credential,
    cloud.crowding() satisfies number,
    api.hasKind(new api.CloudError({ kind: 'absent', method: text, path: text }), 'absent', 'refused'),
    (await cloud.users.canAdminister()) satisfies boolean,
    (await cloud.contracts.list()) satisfies api.Contract[],
    (await cloud.datacenters.list({ name: text, depth: 2 })) satisfies api.Datacenter[],
    (await cloud.images.list()) satisfies api.Image[],
    (await cloud.ipBlocks.list({ name: text })) satisfies api.IpBlock[],
    (await cloud.labels.listAll({ key: text })) satisfies api.ResourceLabel[],
    (await cloud.lans.list(datacenter)) satisfies api.Lan[],
    (await cloud.loadBalancers.list(datacenter, 'loadbalancers')) satisfies api.LoadBalancer[],
    (await cloud.locations.list()) satisfies api.Location[],
    (await cloud.natGateways.list(datacenter)) satisfies api.NatGateway[],
    (await cloud.requests.list(filter)) satisfies api.LoggedRequest[],
    (await cloud.securityGroups.list(datacenter)) satisfies api.SecurityGroup[],
    (await cloud.servers.list(datacenter)) satisfies api.Server[],
    (await cloud.snapshots.list()) satisfies api.Snapshot[],
    (await cloud.templates.list()) satisfies api.Template[],
    (await cloud.volumes.list(datacenter)) satisfies api.Volume[],
    (await cloud.datacenters.get(datacenter, { depth: 1 })) satisfies api.Datacenter | undefined,
    (await cloud.ipBlocks.get(block)) satisfies api.IpBlock | undefined,
    (await cloud.lans.get(datacenter, lan)) satisfies api.Lan | undefined,
    (await cloud.natGateways.get(datacenter, gateway)) satisfies api.NatGateway | undefined,
    (await cloud.nics.get(datacenter, server, api.nicId.parse(text))) satisfies api.Nic | undefined,
    (await cloud.requests.status(request)) satisfies api.RequestStatus | undefined,
    (await cloud.servers.get(datacenter, server)) satisfies api.Server | undefined,
    (await cloud.volumes.get(datacenter, volume)) satisfies api.Volume | undefined,
    (await cloud.datacenters.create({
      name: text,
      description: text,
      location: text,
    })) satisfies api.Accepted<api.Datacenter>,
    (await cloud.ipBlocks.create({
      name: text,
      location: text,
      size: 1,
    })) satisfies api.Accepted<api.IpBlock>,
    (await cloud.lans.create(datacenter, {
      name: text,
      public: true,
      ipv6: true,
    })) satisfies api.Accepted<api.Lan>,
    (await cloud.natGateways.create(datacenter, newGateway)) satisfies api.Accepted<api.NatGateway>,
    (await cloud.servers.create(datacenter, newServer)) satisfies api.Accepted<api.Server>,
    await cloud.servers.setSecurityGroups(datacenter, server, [api.securityGroupId.parse(text)]),
    [await cloud.requests.wait(request), await cloud.requests.wait(request, { expectedMs: 1 })],
    [
      await cloud.lans.rename(datacenter, lan, text),
      await cloud.natGateways.update(datacenter, gateway, { name: text, lans }),
      await cloud.servers.power(datacenter, server, 'start'),
      await cloud.datacenters.delete(datacenter),
      await cloud.ipBlocks.delete(block),
      await cloud.lans.delete(datacenter, lan),
      await cloud.natGateways.delete(datacenter, gateway),
      await cloud.servers.delete(datacenter, server),
      await cloud.volumes.delete(datacenter, volume),
    ] satisfies api.RequestId[],
  ];
}
