/**
 * Every machine option, once. Flags, environment variables, CLI options, template fields, stored config
 * keys and the reference page all come from here. A row's key is the option's Rancher field name.
 */

interface Row<Type extends string, Value> {
  type: Type;
  /** The key in the host's config.json. */
  configKey: string;
  default: Value;
  usage: string;
}

export type OptionRow =
  Row<'string', string> | Row<'int', number> | Row<'bool', boolean> | Row<'stringSlice', string[]>;

const text = (configKey: string, usage: string, fallback = ''): Row<'string', string> => ({
  type: 'string',
  configKey,
  default: fallback,
  usage,
});
const int = (configKey: string, usage: string, fallback: number): Row<'int', number> => ({
  type: 'int',
  configKey,
  default: fallback,
  usage,
});
const toggle = (configKey: string, usage: string): Row<'bool', boolean> => ({
  type: 'bool',
  configKey,
  default: false,
  usage,
});
const list = (configKey: string, usage: string): Row<'stringSlice', string[]> => ({
  type: 'stringSlice',
  configKey,
  default: [],
  usage,
});

// Rancher stores flag defaults and may replace nodes when they change. So an option that IONOS's Go
// driver has keeps its type and default, and every other one is empty or false, numbers included.
const groups = {
  Account: {
    token: text('Token', 'API token; wins over username and password'),
    username: text('Username', 'Account name, for password authentication'),
    password: text('Password', 'Account password'),
    endpoint: text('Endpoint', 'API address (default: the public IONOS Cloud API)'),
    contractNumber: text('ContractNumber', 'Contract to use, for users who have several'),
  },
  Server: {
    serverType: text('ServerType', 'ENTERPRISE, VCPU or CUBE', 'ENTERPRISE'),
    cores: int('Cores', 'Number of cores (not for CUBE)', 2),
    ram: int('Ram', 'Memory in MB, a multiple of 256 (not for CUBE)', 2048),
    cpuFamily: text('CpuFamily', 'CPU family of an ENTERPRISE server (default: IONOS chooses)'),
    template: text('Template', 'Name or id of the template of a CUBE', 'Basic Cube XS'),
    serverAvailabilityZone: text('ServerAvailabilityZone', 'AUTO, ZONE_1 or ZONE_2', 'AUTO'),
    fallbackZones: list('FallbackZones', 'Zone to try next when capacity runs out'),
    fallbackCpuFamilies: list('FallbackCpuFamilies', 'CPU family to try next when every zone has run out'),
    labels: list('Labels', 'Label for the server, as key=value in lower-case letters and digits'),
  },
  Disks: {
    image: text('Image', 'Alias, id or name of an image, or id or name of a snapshot', 'ubuntu:latest'),
    imagePassword: text('ImagePassword', 'Root password for a public image: 8 to 50 letters and digits'),
    diskSize: int('DiskSize', 'Size of the boot disk in GB (not for CUBE)', 50),
    diskType: text('DiskType', 'HDD, SSD, SSD Standard or SSD Premium (not for CUBE)', 'HDD'),
    volumeAvailabilityZone: text('VolumeAvailabilityZone', 'AUTO, ZONE_1, ZONE_2 or ZONE_3', 'AUTO'),
    additionalDisks: list('AdditionalDisks', 'Further empty disk, as TYPE:SIZE with the size in GB'),
  },
  Datacenter: {
    location: text('Location', 'Where the machine is built', 'us/las'),
    datacenterId: text('DatacenterId', 'Use this datacenter, which is then never deleted'),
    datacenterName: text(
      'DatacenterName',
      'Use the datacenter of this name, or make it',
      'docker-machine-data-center',
    ),
    keepDatacenter: toggle(
      'KeepDatacenter',
      'Never delete a datacenter, even an empty one that the driver made',
    ),
  },
  Network: {
    lanId: text('LanId', 'Use this LAN, which is then never deleted'),
    lanName: text('LanName', 'Use the LAN of this name, or make it', 'docker-machine-lan'),
    privateLan: toggle('PrivateLan', 'Put the machine on a private LAN'),
    additionalLans: list('AdditionalLans', 'Name of a further existing LAN to connect to'),
    // The Go driver reads `AdditionalLansIds` as numbers and `AdditionalNicsDhcp` as a map, so these have other keys.
    additionalLansIds: list(
      'GivenAdditionalLanIds',
      'Id of a further LAN to connect to, which is then never deleted',
    ),
    additionalNicsDhcp: list(
      'GivenAdditionalNicsDhcp',
      'DHCP for the NIC on a further LAN, as LAN_ID=false or LAN_ID=true (default: on)',
    ),
    nicDhcp: toggle(
      'NicDhcp',
      'Turn on DHCP for the first NIC (on by default for ionos-machine create and new pools)',
    ),
    nicIps: list('NicIps', 'Fixed address for the first NIC; on a public LAN, one that you have reserved'),
    nicMultiQueue: toggle('NicMultiQueue', 'Turn on multi-queue for the NICs (not for CUBE)'),
    ipv6: toggle('Ipv6', 'Give the machine an IPv6 address, and a new LAN an IPv6 block'),
    hostAddress: text(
      'HostAddress',
      "Address that the host dials: public, private or ipv6 (default: the NAT gateway's, else the first NIC's)",
    ),
    reportPrivateIp: toggle('ReportPrivateIp', "Store PrivateIPAddress, which Rancher makes the node's IP"),
    waitForIpChange: toggle(
      'WaitForIpChange',
      "Wait until your own DHCP server changes the first NIC's address",
    ),
    waitForIpChangeTimeout: int('WaitForIpChangeTimeout', 'Seconds to wait for that change', 600),
  },
  Firewall: {
    firewallRules: list(
      'FirewallRules',
      'Inbound traffic to allow on the first NIC, as PROTOCOL[:PORTS[:SOURCE]]; the rest is blocked',
    ),
    securityGroups: list('SecurityGroups', 'Name or id of an existing security group for the server'),
    allowSshLockout: toggle(
      'AllowSshLockout',
      'Build even if the host, or the wait for cloud-init, could not reach the machine',
    ),
  },
  'NAT gateway': {
    createNat: toggle('CreateNat', 'Make the NAT gateway unless one of that name exists'),
    natId: text('NatId', 'Use this NAT gateway, which is then never deleted'),
    natName: text('NatName', 'On a private LAN, use the NAT gateway of this name', 'docker-machine-nat'),
    natPublicIps: list('NatPublicIps', 'Reserved address for a new gateway (default: one is reserved)'),
    natLansToGateways: text(
      'NatLansToGateways',
      "LANs of a new gateway and its addresses there, as 1=10.0.0.1,10.0.0.2:2=10.0.0.10 (default: the first address of the machine's LAN, and 10.0.0.1)",
    ),
    natRules: list(
      'NatRules',
      'Rule for a new gateway, as name:type:protocol:public_ip:source_subnet:target_subnet:port_start:port_end',
    ),
    skipDefaultNatRules: toggle(
      'SkipDefaultNatRules',
      'Leave out the rule that lets all outbound traffic through',
    ),
    natFlowlogs: list('NatFlowlogs', 'Flow log for a new gateway, as name:action:direction:bucket'),
  },
  Login: {
    sshUser: text('SSHUser', 'User to log in as; any but root is added through cloud-init', 'root'),
    sshPort: text('SSHPort', "Port that the guest's SSH server listens on (default: 22)"),
    sshInCloudInit: toggle('SSHInCloudInit', 'Deliver the SSH key through cloud-init'),
    sshKeyPath: text('ExistingSSHKeyPath', 'Use a copy of this unencrypted private key, not a new one'),
    sshPublicKeys: list('SSHPublicKeys', 'Further public key to admit, as the text of its .pub file'),
  },
  'User data': {
    cloudInit: text('CloudInit', 'User data, as text'),
    cloudInitB64: text('CloudInitB64', 'User data, in base64; wins over the text'),
    appendRkeCloudInit: toggle(
      'AppendRKECloudInit',
      "Run Rancher's install script from cloud-init, not over SSH",
    ),
    rancherProvisionUserData: text(
      'RKEProvisionUserData',
      'Set by Rancher: the file with its install script',
    ),
    csiConfig: toggle(
      'CsiConfig',
      "Write /etc/ie-csi/cfg.json, which IONOS's CSI driver needs on every node",
    ),
    waitForCloudInit: toggle('WaitForCloudInit', 'Finish only when cloud-init has, and fail when it fails'),
  },
  Time: {
    timeout: text(
      'Timeout',
      'Time allowed for a create, a removal or a power change, as 90s, 20m or 2h (default: 55m)',
    ),
  },
};

// Names that only some releases of the Go driver have. Rancher drops a field that the driver lacks, and then
// replaces the pool's nodes, so these stay. former.ts puts their values under the current names.
const formerNames = {
  userData: 'cloudInit',
  userDataB64: 'cloudInitB64',
  sshInUserData: 'sshInCloudInit',
  appendRkeUserdata: 'appendRkeCloudInit',
} as const;

type Intersection<Union> = (Union extends unknown ? (all: Union) => void : never) extends (
  all: infer All,
) => void
  ? All
  : never;
type Table = Intersection<(typeof groups)[keyof typeof groups]>;

export type OptionName = keyof Table;
/** Options as they were typed: not yet trimmed or judged. */
export type Options = { [Name in OptionName]: Table[Name] extends { default: infer Value } ? Value : never };

export type Option = OptionRow & {
  name: OptionName;
  group: string;
  /** Without the leading dashes. */
  flag: string;
  envVar: string;
};

type FormerName = keyof typeof formerNames;
export type FormerOption = OptionRow & Omit<Option, 'name'> & { name: FormerName; current: OptionName };

export function flagOf(name: OptionName | FormerName): string {
  return `ionoscloud-${name.replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`)}`;
}

function envVarOf(name: OptionName | FormerName): string {
  // The Go driver spells this one in mixed case, and users' environments follow it.
  return name === 'lanName' ? 'IONOSCLOUD_LAN_Name' : flagOf(name).replaceAll('-', '_').toUpperCase();
}

export const optionTable: readonly Option[] = Object.entries(groups).flatMap(([group, rows]) =>
  (Object.entries(rows) as [OptionName, OptionRow][]).map(([name, row]) => ({
    ...row,
    name,
    group,
    flag: flagOf(name),
    envVar: envVarOf(name),
  })),
);

export const formerOptions: readonly FormerOption[] = optionTable.flatMap((option) =>
  (Object.keys(formerNames) as FormerName[])
    .filter((name) => formerNames[name] === option.name)
    .map((name) => ({
      ...option,
      name,
      current: option.name,
      flag: flagOf(name),
      envVar: envVarOf(name),
      usage: `Former name of --${option.flag}`,
    })),
);

/** Former names come last: Rancher hands its install script to the first flag with `user-data` in its name. */
export const acceptedOptions: readonly (Option | FormerOption)[] = [...optionTable, ...formerOptions];

export const defaultOptions: Readonly<Options> = Object.fromEntries(
  optionTable.map((option) => [option.name, option.default]),
) as Options;
