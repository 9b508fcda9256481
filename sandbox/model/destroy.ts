import { kindSpecs } from './kinds.ts';
import { link } from './links.ts';
import { dependants } from './network.ts';
import { denied, type Refusal, refused } from './refusal.ts';
import { type Deletion, isObject, type Resource } from './types.ts';
import type { World } from './world.ts';

export function detach(world: World, volume: Resource): void {
  const server = world.get(volume.properties.bootServer);
  const boot = server?.properties.bootVolume;
  if (server && isObject(boot) && boot.id === volume.id) world.update(server, { bootVolume: null });
  world.update(volume, { bootServer: null, deviceNumber: null });
}

/** What speaks against deleting a resource, and what the API is set to do about it. */
export function objection(
  world: World,
  resource: Resource,
  counts: (dependant: Resource) => boolean,
): { outcome: 'refused' | 'failed' | 'allowed'; refusal: Refusal } | undefined {
  const { unknowns } = world;
  const isDatacenter = resource.kind === 'datacenter';
  const guarded = (isDatacenter ? world.children(resource, 'lan') : [resource]).find(
    (lan) => lan.hidden.protectedBy,
  );
  if (guarded) {
    return {
      outcome: isDatacenter ? unknowns.deleteProtectedDatacenter : 'refused',
      refusal: denied(`Lan ${guarded.id} is delete-protected by '${guarded.hidden.protectedBy}'.`),
    };
  }
  const user = dependants(world, resource).find(counts);
  if (!user) return undefined;
  return {
    outcome: resource.kind === 'lan' ? unknowns.deleteLanInUse : unknowns.deleteIpBlockInUse,
    refusal: refused(`The ${resource.kind} ${resource.id} is in use by ${user.kind} ${user.id}.`),
  };
}

/** Deletes a resource and all that the real API would take with it. */
export function destroy(world: World, resource: Resource, deletion: Deletion, deleteVolumes = false): void {
  if (resource.goneAt !== undefined) return;
  const cascade: Deletion =
    deletion.cause === 'direct' ? { ...deletion, cause: 'cascade', cascadeFrom: resource.key } : deletion;
  for (const volume of world.linked(link.attachedTo(resource.key))) {
    if (deleteVolumes || volume.hidden.templateDisk) destroy(world, volume, cascade);
    else detach(world, volume);
  }
  for (const kind of [...Object.values(kindSpecs[resource.kind].children ?? {}), 'label' as const]) {
    for (const child of world.children(resource, kind)) destroy(world, child, cascade);
  }
  for (const member of world.linked(link.inGroup(resource.key))) {
    world.update(member, {}, { groups: member.hidden.groups?.filter((id) => id !== resource.id) });
  }
  if (resource.properties.bootServer) detach(world, resource);
  const inUseBy = deletion.cause === 'direct' ? dependants(world, resource).map(({ key }) => key) : [];
  world.remove(resource, inUseBy.length > 0 ? { ...deletion, inUseBy } : deletion);
}
