import { kindSpecs, lookUp } from '../model/kinds.ts';
import { addressesOf, link } from '../model/links.ts';
import { usersOfAddress } from '../model/network.ts';
import { isObject, type Kind, type Properties, type Resource } from '../model/types.ts';
import type { World } from '../model/world.ts';
import { dateOf, type Exchange, isListed } from './exchange.ts';

type View = (world: World, resource: Resource) => Resource[];

const groups: View = (world, { hidden }) => (hidden.groups ?? []).flatMap((id) => world.get(id) ?? []);
const members =
  (kind: Kind): View =>
  (world, group) =>
    world.linked(link.inGroup(group.key)).filter((member) => member.kind === kind);

/** Collections of things that live elsewhere. */
const views: Partial<Record<Kind, Record<string, View>>> = {
  server: {
    cdroms: () => [],
    volumes: (world, server) => world.linkedOrGone(link.attachedTo(server.key)),
    securitygroups: groups,
  },
  nic: { securitygroups: groups },
  lan: {
    nics: (world, lan) =>
      world.linkedOrGone(link.onLan(lan.datacenter, lan.id)).filter(({ kind }) => kind === 'nic'),
  },
  'security-group': { servers: members('server'), nics: members('nic') },
};

/** All members of one of a resource's collections, whatever the lag; undefined if it has no such collection. */
export function membersOf(world: World, owner: Resource, name: string): Resource[] | undefined {
  const kind = lookUp(kindSpecs[owner.kind].children, name);
  return kind
    ? world.linkedOrGone(link.child(owner.key, kind))
    : lookUp(views[owner.kind], name)?.(world, owner);
}

export function metadataOf({ queue }: Exchange, resource: Resource): Properties {
  const { made, key } = resource;
  const isBusy = queue.isBusy(key) || resource.goneAt !== undefined;
  return {
    etag: key.replaceAll('-', '').slice(0, 24) + resource.version.toString(16).padStart(8, '0'),
    createdDate: dateOf(made.acceptedAt),
    createdBy: made.user,
    createdByUserId: made.userId,
    lastModifiedDate: dateOf(resource.modifiedAt),
    lastModifiedBy: made.user,
    lastModifiedByUserId: made.userId,
    state: isBusy ? 'BUSY' : resource.properties.vmState === 'SHUTOFF' ? 'INACTIVE' : 'AVAILABLE',
  };
}

/** Only NICs show here: the real list has no field for a gateway or a load balancer. */
function ipConsumers(world: World, block: Resource): Properties[] {
  return addressesOf(block.properties).flatMap((ip) =>
    usersOfAddress(world, ip)
      .filter(({ kind }) => kind === 'nic')
      .map((nic) => ({
        ip,
        mac: nic.properties.mac,
        nicId: nic.id,
        serverId: nic.parent,
        serverName: world.get(nic.parent)?.properties.name,
        datacenterId: nic.datacenter,
        datacenterName: world.get(nic.datacenter)?.properties.name,
        k8sNodePoolUuid: null,
        k8sClusterUuid: null,
      })),
  );
}

function propertiesOf(exchange: Exchange, resource: Resource, depth: number): Properties {
  const { world } = exchange;
  const { kind, properties } = resource;
  if (kind === 'ipblock') return { ...properties, ipConsumers: ipConsumers(world, resource) };
  if (kind !== 'server' || !isObject(properties.bootVolume)) return properties;
  const boot = world.unknowns.bootVolumeNull ? undefined : world.get(properties.bootVolume.id);
  return { ...properties, bootVolume: boot ? render(exchange, boot, depth - 1) : null };
}

/** Depth 0 gives properties and closed collections, 1 their members' references, 2 their properties. */
export function render(exchange: Exchange, resource: Resource, depth: number): Properties {
  const { id, kind } = resource;
  const href = exchange.base + resource.path;
  if (depth < 0) return { id, type: kind, href };

  // What was made in one request with its owner appears together with it.
  const shown = (member: Resource): boolean =>
    member.made.requestId === resource.made.requestId || isListed(exchange, member);
  let entities: Properties | undefined;
  for (const name of [...Object.keys(views[kind] ?? {}), ...Object.keys(kindSpecs[kind].children ?? {})]) {
    // The real API leaves these out of a datacenter's entities: they must be listed by themselves.
    if (name === 'applicationloadbalancers') continue;
    const open = depth > 0 ? membersOf(exchange.world, resource, name) : undefined;
    const items = open?.filter(shown).map((member) => render(exchange, member, depth - 2));
    entities ??= {};
    entities[name] = { id: `${id}/${name}`, type: 'collection', href: `${href}/${name}`, items };
  }
  const properties = propertiesOf(exchange, resource, depth);
  return { id, type: kind, href, metadata: metadataOf(exchange, resource), properties, entities };
}
