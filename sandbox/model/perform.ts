import { attach, configure } from './build.ts';
import { destroy, detach, objection } from './destroy.ts';
import { link } from './links.ts';
import { addImplicitLan, configureNic, dependants, dropZeroPrefixes } from './network.ts';
import { missing, Refusal, refused } from './refusal.ts';
import { type CloudRequest, listOf, type PowerAction, type Properties, type Resource } from './types.ts';
import type { World } from './world.ts';

const noCapacity = '[VDC-5-601] We are sorry there has been an error. Please try again later.';
const stateAfter = {
  start: 'RUNNING',
  reboot: 'RUNNING',
  resume: 'RUNNING',
  stop: 'SHUTOFF',
  suspend: 'SUSPENDED',
};

/** Gives a request its effect, now that it is due. Returns the message of its failure, if it fails. */
export function perform(world: World, request: CloudRequest): string | undefined {
  let { failure } = request;
  const datacenter = world.get(world.get(request.target)?.datacenter);
  try {
    if (failure === undefined) apply(world, request);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    failure = error.message;
  }
  if (failure !== undefined) abandon(world, request);
  if (datacenter && datacenter.key !== request.target && datacenter.goneAt === undefined) {
    world.update(datacenter, { version: Number(datacenter.properties.version) + 1 });
  }
  return failure;
}

function apply(world: World, request: CloudRequest): void {
  const { operation, act } = request;
  const target = world.get(request.target);
  if (!target) throw missing();
  switch (operation.verb) {
    case 'create':
      finishBuilding(world, request, target);
      break;
    case 'delete': {
      const against = objection(world, target, (dependant) => dependant.builtAt !== undefined);
      if (against && against.outcome !== 'allowed') throw against.refusal;
      destroy(world, target, { ...act, at: world.time, cause: 'direct' }, operation.deleteVolumes);
      break;
    }
    case 'update':
      change(world, request, target, operation.properties);
      if (operation.groups)
        world.update(target, {}, { groups: operation.groups.filter((id) => world.get(id)) });
      break;
    case 'power':
      power(world, target, operation.action);
      break;
    default: {
      const volume = world.get(operation.volume);
      const holder = operation.verb === 'attach' ? null : target.id;
      if (!volume) throw missing();
      if (volume.properties.bootServer !== holder) throw refused(`Volume ${volume.id} has been moved.`);
      if (operation.verb === 'attach') attach(world, target, volume);
      else detach(world, volume);
    }
  }
}

function createdBy(world: World, { operation }: CloudRequest): Resource[] {
  return operation.verb === 'create' ? operation.created.flatMap((key) => world.get(key) ?? []) : [];
}

function requireLan(world: World, nic: Resource, lanId: unknown): void {
  if (world.unknowns.unknownLan === 'implicit' || world.lan(nic.datacenter, lanId)) return;
  throw refused(`LAN ${lanId} does not exist.`);
}

/** A NIC's LAN can be missing even now: it may have been deleted while the request was queued. */
function joinLan(world: World, request: CloudRequest, nic: Resource): void {
  const lan = addImplicitLan(world, nic, request.act);
  if (!lan) return;
  world.markBuilt(lan);
  if (nic.hidden.dynamic) world.update(nic, { ips: [] });
  configureNic(world, nic);
}

function finishBuilding(world: World, request: CloudRequest, target: Resource): void {
  const created = createdBy(world, request);
  const nics = created.filter(({ kind }) => kind === 'nic');
  if (target.kind === 'server') requireCapacity(world, target);
  for (const nic of nics) requireLan(world, nic, nic.properties.lan);
  for (const nic of nics) joinLan(world, request, nic);
  for (const resource of created) {
    world.markBuilt(resource);
    if (resource.kind === 'firewall-rule') dropZeroPrefixes(world, resource);
  }
  if (target.kind !== 'server') return;
  const volumes = world.linked(link.attachedTo(target.key));
  const boot = volumes.find(({ properties }) => properties.bootOrder === 'PRIMARY') ?? volumes[0];
  const bootVolume = target.properties.bootVolume ?? (boot ? { id: boot.id } : null);
  world.update(target, { vmState: 'RUNNING', bootVolume });
}

function requireCapacity(world: World, server: Resource): void {
  const { availabilityZone: zone, cpuFamily } = server.properties;
  const wanted: Properties = { zone, cpuFamily, location: world.get(server.datacenter)?.properties.location };
  const isShort = world.shortages.some((shortage) =>
    Object.entries(shortage).every(([name, value]) => value === undefined || wanted[name] === value),
  );
  if (isShort) throw refused(noCapacity);
}

/** Clears away a failed create, apart from what a failed server create is set to leave. */
function abandon(world: World, request: CloudRequest): void {
  const isServer = world.get(request.target)?.kind === 'server';
  const leaves = isServer ? world.unknowns.failedCreateLeaves : 'nothing';
  const created = createdBy(world, request);
  const stays = (resource: Resource): boolean =>
    leaves === 'everything' ||
    (leaves === 'server' && resource.kind === 'server') ||
    (leaves === 'volumes' && resource.kind === 'volume') ||
    // Another request's NIC has come to rely on the LAN that this one made implicitly.
    (resource.key !== request.target && dependants(world, resource).some((user) => !created.includes(user)));
  for (const resource of created.filter((candidate) => !stays(candidate))) {
    destroy(world, resource, { ...request.act, at: world.time, cause: 'failed-create' });
  }
  for (const resource of createdBy(world, request)) {
    world.markBuilt(resource);
    if (resource.kind === 'server') world.update(resource, { vmState: 'SHUTOFF' });
  }
}

function change(world: World, request: CloudRequest, target: Resource, properties: Properties): void {
  const moves = 'lan' in properties && properties.lan !== target.properties.lan;
  if (moves) requireLan(world, target, properties.lan);
  const readdressed = moves ? { ips: [], ipv6Ips: null, ipv6CidrBlock: null } : {};
  world.update(
    target,
    { ...readdressed, ...properties },
    listOf(properties.ips).length > 0 ? { dynamic: false } : {},
  );
  if (moves) joinLan(world, request, target);
  configure(world, target);
  if (target.kind === 'firewall-rule') dropZeroPrefixes(world, target);
}

function power(world: World, server: Resource, action: PowerAction): void {
  const vmState = stateAfter[action];
  if (vmState === 'RUNNING' && server.properties.vmState === 'SHUTOFF') requireCapacity(world, server);
  world.update(server, { vmState });
  for (const nic of world.children(server, 'nic')) {
    const isPublic = world.lan(nic.datacenter, nic.properties.lan)?.properties.public;
    if (action === 'stop' && nic.hidden.dynamic && isPublic) world.update(nic, { ips: [] });
    if (vmState === 'RUNNING') configureNic(world, nic);
  }
}
