import { hostsPerSubnet } from '../model/addresses.ts';
import type { Draft } from '../model/build.ts';
import { cpuFamilies, metroRegion, offeredTemplates } from '../model/catalog.ts';
import { addressesOf, lansOf, link } from '../model/links.ts';
import { usersOfAddress } from '../model/network.ts';
import { invalid, Refusal, refused } from '../model/refusal.ts';
import { type Kind, listOf, type Properties, type Resource } from '../model/types.ts';
import { checkLimit } from '../model/usage.ts';
import { type Exchange, mayAccess } from './exchange.ts';

/** Where in a body, and in the cloud, a draft stands. */
export interface Site {
  exchange: Exchange;
  /** The place of its properties, as error messages spell it. */
  at: string;
  datacenter?: Resource;
  owner?: Draft | Resource;
  /** The resource that a PATCH changes. */
  existing?: Resource;
}

export const required = (at: string, name: string): Refusal => invalid(at, `Attribute '${name}' is required`);

export function notAmong(at: string, value: unknown, allowed: readonly string[]): Refusal {
  return new Refusal(
    422,
    '109',
    `[${at}] Attribute value '${value}' not allowed. Expected one of [${allowed.join(', ')}]`,
  );
}

const templateOf = (server: Properties): Properties | undefined =>
  offeredTemplates.find(({ id }) => id === server.templateUuid)?.properties;

function checkServer({ properties }: Draft, { at, datacenter, existing }: Site): void {
  const families = cpuFamilies(datacenter?.properties.location);
  const forbid = (names: string[], type: string): void => {
    const name = names.find((field) => properties[field] !== existing?.properties[field]);
    if (name) throw refused(`[VDC-5-1921] The attribute '${name}' must not be provided for ${type} servers.`);
  };
  if (properties.type === 'CUBE') {
    forbid(['cores', 'ram', 'cpuFamily', 'nicMultiQueue'], 'Cube');
    if (properties.templateUuid === undefined) throw required(at, 'templateUuid');
    const template = templateOf(properties);
    if (!template) throw invalid(`${at}.templateUuid`, 'The template does not exist');
    if (properties.availabilityZone !== 'AUTO')
      throw notAmong(`${at}.availabilityZone`, properties.availabilityZone, ['AUTO']);
    Object.assign(properties, { cores: template.cores, ram: template.ram });
  } else {
    forbid(
      properties.type === 'VCPU' ? ['cpuFamily', 'templateUuid'] : ['templateUuid'],
      String(properties.type),
    );
    for (const name of ['cores', 'ram']) if (properties[name] === undefined) throw required(at, name);
    if (Number(properties.ram) % 256 !== 0)
      throw invalid(`${at}.ram`, 'RAM of requested server is not a multiple of 256');
  }
  properties.cpuFamily ??= families[0];
  if (!families.includes(String(properties.cpuFamily)))
    throw notAmong(`${at}.cpuFamily`, properties.cpuFamily, families);
}

function checkVolume(draft: Draft, site: Site): void {
  const { properties, hidden } = draft;
  const { at, owner, existing } = site;
  if (existing) {
    if (Number(properties.size) < Number(existing.properties.size))
      throw invalid(`${at}.size`, 'A volume cannot shrink');
    return;
  }
  if (properties.type === 'DAS') {
    const template = owner && !('key' in owner) ? templateOf(owner.properties) : undefined;
    if (!template)
      throw invalid(`${at}.type`, 'A DAS volume can only be created together with its Cube server');
    if (properties.size !== undefined)
      throw refused("The attribute 'size' must not be provided for DAS volumes.");
    properties.size = template.storageSize;
    hidden.templateDisk = true;
  }
  if (properties.size === undefined) throw required(at, 'size');
  checkImage(draft, site);
  hidden.sshKeys = listOf(properties.sshKeys);
  hidden.imagePassword = properties.imagePassword as string | undefined;
  Object.assign(properties, { sshKeys: null, imagePassword: null, imageAlias: null });
}

function checkImage({ properties }: Draft, { at, datacenter, exchange }: Site): void {
  const { image: id, imageAlias: alias, userData } = properties;
  const hasKeys = listOf(properties.sshKeys).length > 0;
  const hasLogin = hasKeys || properties.imagePassword !== undefined;
  if (id !== null && alias !== undefined)
    throw invalid(at, "Only one of 'image' and 'imageAlias' may be provided");
  const region = metroRegion(datacenter?.properties.location);
  const offer = exchange.world.images.find(
    (image) =>
      image.properties.location === region &&
      (image.id === id || listOf<unknown>(image.properties.imageAliases).includes(alias)),
  );
  if (!offer) {
    if (hasKeys) throw invalid(`${at}.sshKeys`, 'An image template not found to use SSH keys.');
    if (id !== null || alias !== undefined)
      throw invalid(`${at}.image`, 'The image is not available in this location');
    if (properties.licenceType === undefined)
      throw invalid(at, "One of 'image', 'imageAlias' and 'licenceType' is required");
    if (hasLogin || userData) throw invalid(at, 'A password or user data needs an image');
    return;
  }
  const image = offer.properties;
  if (image.imageType === 'CDROM') throw invalid(`${at}.image`, 'A CDROM image cannot be used for a volume');
  if (image.public && !hasLogin) throw invalid(at, "A public image needs 'imagePassword' or 'sshKeys'");
  if (!image.public && hasLogin)
    throw invalid(at, "'imagePassword' and 'sshKeys' are only allowed with public images");
  if (userData && image.cloudInit === 'NONE')
    throw invalid(`${at}.userData`, 'The image does not support cloud-init');
  if (Number(properties.size) < Number(image.size))
    throw invalid(`${at}.size`, `The image needs at least ${image.size} GB`);
  Object.assign(properties, { image: offer.id, licenceType: image.licenceType });
}

/** The addresses that a draft adds to what the resource has. */
function newAddresses({ properties }: Draft, { existing }: Site): string[] {
  const before = existing ? addressesOf(existing.properties) : [];
  return addressesOf(properties).filter((address) => !before.includes(address));
}

function checkReserved(draft: Draft, site: Site): void {
  const { exchange, at, datacenter } = site;
  const region = metroRegion(datacenter?.properties.location);
  for (const address of newAddresses(draft, site)) {
    const blocks = exchange.world.linked(link.reserving(address));
    if (!blocks.some((block) => block.properties.location === region && mayAccess(exchange, block))) {
      throw invalid(at, `The IP ${address} is not reserved in ${region}`);
    }
    if (usersOfAddress(exchange.world, address).length > 0)
      throw invalid(at, `The IP ${address} is already in use`);
  }
}

function checkNic(draft: Draft, site: Site): void {
  const { world } = site.exchange;
  const key = site.datacenter?.key;
  const { lan } = draft.properties;
  if (world.lan(key, lan)?.properties.public) {
    checkReserved(draft, site);
    return;
  }
  for (const address of newAddresses(draft, site)) {
    if (!world.addresses.distinct) break;
    if (world.linked(link.reserving(address)).length > 0) {
      throw invalid(`${site.at}.ips`, `The public IP ${address} cannot be used on a private LAN`);
    }
    if (
      usersOfAddress(world, address).some((user) => user.datacenter === key && user.properties.lan === lan)
    ) {
      throw invalid(`${site.at}.ips`, `The IP ${address} is already in use`);
    }
  }
  const needsLease = !site.existing && addressesOf(draft.properties).length === 0;
  if (needsLease && world.linked(link.onLan(key, lan)).length >= hostsPerSubnet) {
    throw refused(`LAN ${lan} has no free address.`);
  }
}

function lansIn({ properties }: Draft, { exchange, at, datacenter }: Site): Resource[] {
  return lansOf(properties).map((id) => {
    const lan = exchange.world.lan(datacenter?.key, id);
    if (!lan) throw invalid(at, `LAN ${id} does not exist`);
    return lan;
  });
}

function checkBalancer(draft: Draft, site: Site): void {
  if (lansIn(draft, site)[0]?.properties.public !== false) checkReserved(draft, site);
}

/** The rules that span fields or resources. A check may complete its draft, and changes nothing else. */
export const checksByKind: Partial<Record<Kind, (draft: Draft, site: Site) => void>> = {
  server: checkServer,
  volume: checkVolume,
  nic: checkNic,
  loadbalancer: checkBalancer,
  networkloadbalancer: checkBalancer,
  applicationloadbalancer: checkBalancer,
  natgateway(draft, site) {
    if (addressesOf(draft.properties).length === 0) throw required(site.at, 'publicIps');
    checkReserved(draft, site);
    const lans = lansIn(draft, site);
    if (lans.length > 6) throw invalid(`${site.at}.lans`, 'A NAT gateway connects at most 6 LANs');
    if (lans.some((lan) => lan.properties.public))
      throw invalid(`${site.at}.lans`, 'Only private LANs can be connected');
  },
  'natgateway-rule'({ properties }, { at, owner }) {
    if (!listOf<unknown>(owner?.properties.publicIps).includes(properties.publicIp)) {
      throw invalid(`${at}.publicIp`, "The IP is not one of the NAT gateway's public IPs");
    }
    if (properties.protocol === 'ICMP' && Object.values(properties.targetPortRange ?? {}).some(Boolean)) {
      throw invalid(`${at}.targetPortRange`, 'A port range is not allowed with protocol ICMP');
    }
  },
  'firewall-rule'({ properties: { portRangeStart: start, portRangeEnd: end, protocol } }, { at }) {
    if (start === null && end === null) return;
    if (protocol !== 'TCP' && protocol !== 'UDP')
      throw invalid(at, `A port range is not allowed with protocol ${protocol}`);
    if (start === null || Number(start) > Number(end))
      throw invalid(at, 'A port range needs a start, and an end not below it');
  },
  lan({ properties }, { at, exchange }) {
    if (properties.pcc && exchange.world.get(properties.pcc)?.kind !== 'pcc') {
      throw invalid(`${at}.pcc`, 'The cross connect does not exist');
    }
  },
  'security-group'(_draft, { exchange: { world }, datacenter, existing }) {
    if (!datacenter || existing) return;
    checkLimit(world.quotas, 'securityGroupsPerVdc', world.children(datacenter, 'security-group').length + 1);
  },
};
