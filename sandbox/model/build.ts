import { cpuArchitecture, offeredFeatures } from './catalog.ts';
import { link } from './links.ts';
import {
  addImplicitLan,
  configureGateway,
  configureLan,
  configureNic,
  configureTargets,
  nextLanId,
} from './network.ts';
import type { Act, Hidden, Kind, Properties, Resource } from './types.ts';
import type { World } from './world.ts';

/** A resource that a POST asks for and that has passed validation. */
export interface Draft {
  kind: Kind;
  properties: Properties;
  hidden: Hidden;
  nested: Draft[];
  /** Existing volumes that a new server takes. */
  attaches: Resource[];
  implicit?: boolean;
}

export function attach(world: World, server: Resource, volume: Resource): void {
  const taken = world
    .linked(link.attachedTo(server.key))
    .map(({ properties }) => Number(properties.deviceNumber));
  world.update(volume, { bootServer: server.id, deviceNumber: Math.max(0, ...taken) + 1 });
}

/** Fills in what the cloud chooses, on a new or changed resource. */
export function configure(world: World, resource: Resource): void {
  if (resource.kind === 'lan') configureLan(world, resource);
  if (resource.kind === 'nic') configureNic(world, resource);
  if (resource.kind === 'natgateway') configureGateway(world, resource);
  if (resource.kind === 'forwarding-rule') configureTargets(world, resource);
}

/** Puts a draft into the world, unbuilt. Returns all that this made, the draft's own resource first. */
export function place(
  world: World,
  draft: Draft,
  owner: Resource | undefined,
  contract: number,
  act: Act,
): [Resource, ...Resource[]] {
  const { kind, properties, hidden, implicit } = draft;
  const datacenter = world.get(owner?.datacenter);
  // A volume nested in a server belongs to the datacenter, and outlives the server.
  const parent = kind === 'volume' ? datacenter : owner;
  const id = kind === 'lan' && datacenter ? String(nextLanId(world, datacenter)) : undefined;
  if (kind === 'datacenter') {
    Object.assign(properties, {
      features: offeredFeatures,
      cpuArchitecture: cpuArchitecture(properties.location),
    });
  }
  if (kind === 'ipblock') {
    properties.ips = Array.from({ length: Number(properties.size) }, () => world.addresses.publicAddress());
  }
  if (kind === 'nic') properties.mac ??= `02:01${world.ids.hex().replace(/../g, ':$&')}`;
  if (kind === 'server' && datacenter?.properties.defaultSecurityGroupId) {
    hidden.groups ??= [String(datacenter.properties.defaultSecurityGroupId)];
  }

  const resource = world.add({ kind, id, parent, contract, properties, hidden, act, implicit });
  const made: [Resource, ...Resource[]] = [resource];
  const lan = kind === 'nic' && addImplicitLan(world, resource, act);
  if (lan) made.push(lan);
  configure(world, resource);
  if (kind === 'volume' && owner?.kind === 'server') attach(world, owner, resource);
  if (kind === 'security-group' && implicit && owner)
    world.update(owner, { defaultSecurityGroupId: resource.id });
  for (const nested of draft.nested) made.push(...place(world, nested, resource, contract, act));
  for (const volume of draft.attaches) attach(world, resource, volume);
  return made;
}
