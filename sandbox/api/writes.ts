import { place } from '../model/build.ts';
import { objection } from '../model/destroy.ts';
import { lansOf } from '../model/links.ts';
import { invalid, refused } from '../model/refusal.ts';
import type { CloudRequest, Kind, Operation, PowerAction, Resource } from '../model/types.ts';
import { defaultDelayMs, millisecondsOf } from '../settings.ts';
import { changesOf, checkRoomIn, draftOf, freeVolume, groupIds } from './drafts.ts';
import { type Answer, actOf, depthOf, type Exchange, jsonBody } from './exchange.ts';
import { render } from './render.ts';

const secretHeaders = ['authorization', 'proxy-authorization', 'cookie'];
const noEpoch = -1;

/** Queues an operation on `touched[0]` that also involves the other resources. */
function accept(
  exchange: Exchange,
  operation: Operation,
  touched: [Resource, ...Resource[]],
  id: string = exchange.world.ids.uuid(),
): Answer {
  const { world, delays } = exchange;
  const [target] = touched;
  const around = touched.flatMap((resource) => world.lineage(resource));
  const lans = touched.flatMap(({ properties, datacenter }) =>
    lansOf(properties).flatMap((lan) => world.lan(datacenter, lan) ?? []),
  );
  const holders = touched.flatMap(({ properties }) => world.get(properties.bootServer) ?? []);
  const locks = new Set(
    [...touched, ...holders, ...around.filter(({ kind }) => kind !== 'datacenter')].map(({ key }) => key),
  );
  if (target.datacenter && world.unknowns.serialisation === 'datacenter') locks.add(target.datacenter);
  const delay = delays[`${target.kind}.${operation.verb}`] ?? delays[operation.verb] ?? delays.default;

  const request: CloudRequest = {
    id,
    act: actOf(exchange, id),
    contract: exchange.contract,
    method: exchange.method,
    url: exchange.base + exchange.path + exchange.search,
    headers: Object.fromEntries(
      Object.entries(exchange.headers).filter(([name]) => !secretHeaders.includes(name)),
    ),
    body: exchange.body,
    operation,
    target: target.key,
    targets: (world.unknowns.nestedTargets ? touched : [target]).map(({ id, kind, path }) => ({
      id,
      type: kind,
      path,
    })),
    locks: [...locks],
    uses: [...new Set([...around, ...lans].map(({ key }) => key))].filter((key) => !locks.has(key)),
    busies: [...new Set([...around, ...holders].map(({ key }) => key))],
    duration: exchange.instant ? 0 : millisecondsOf(delay ?? defaultDelayMs),
    status: 'QUEUED',
    epoch: world.epoch,
  };
  exchange.onAccept?.(request);
  exchange.queue.add(request);
  return { status: 202, requestId: id };
}

export function create(exchange: Exchange, kind: Kind, owner?: Resource): Answer {
  const { world } = exchange;
  const depth = depthOf(exchange);
  const draft = draftOf(exchange, kind, jsonBody(exchange), owner);
  const requestId = world.ids.uuid();
  const made = place(world, draft, owner, exchange.contract, actOf(exchange, requestId));
  if (exchange.instant) for (const resource of made) resource.epoch = noEpoch;
  accept(
    exchange,
    { verb: 'create', created: made.map(({ key }) => key) },
    [...made, ...draft.attaches],
    requestId,
  );
  // The reply names what was nested in the call, whatever depth was asked for.
  const json = render(exchange, made[0], Math.max(depth, draft.nested.length > 0 ? 1 : 0));
  return { status: owner?.kind === 'security-group' ? 200 : 202, json, requestId };
}

export function remove(exchange: Exchange, resource: Resource): Answer {
  if (resource.hidden.templateDisk && exchange.world.unknowns.deleteCubeDisk === 'refused') {
    throw refused('A DAS volume can only be deleted with its Cube server.');
  }
  const against = objection(exchange.world, resource, () => true);
  if (against?.outcome === 'refused') throw against.refusal;
  return accept(exchange, { verb: 'delete', deleteVolumes: exchange.query.get('deleteVolumes') === 'true' }, [
    resource,
  ]);
}

export function patch(exchange: Exchange, resource: Resource): Answer {
  const depth = depthOf(exchange);
  const properties = changesOf(exchange, resource, jsonBody(exchange));
  const answer = accept(exchange, { verb: 'update', properties }, [resource]);
  return {
    ...answer,
    json: render(exchange, { ...resource, properties: { ...resource.properties, ...properties } }, depth),
  };
}

export function switchPower(exchange: Exchange, server: Resource, action: PowerAction): Answer {
  const { type } = server.properties;
  if (action !== 'reboot' && (type === 'CUBE') !== (action === 'suspend' || action === 'resume')) {
    throw refused(`The operation '${action}' is not allowed for ${type} servers.`);
  }
  return accept(exchange, { verb: 'power', action }, [server]);
}

export function attachVolume(exchange: Exchange, server: Resource): Answer {
  const { id } = jsonBody(exchange);
  if (!id) return create(exchange, 'volume', server);
  checkRoomIn(exchange, server);
  const volume = freeVolume(exchange, exchange.world.get(server.datacenter), id);
  return {
    ...accept(exchange, { verb: 'attach', volume: volume.key }, [server, volume]),
    json: render(exchange, volume, 0),
  };
}

export function detachVolume(exchange: Exchange, server: Resource, volume: Resource): Answer {
  if (volume.hidden.templateDisk) throw refused('A DAS volume cannot be detached.');
  return accept(exchange, { verb: 'detach', volume: volume.key }, [server, volume]);
}

export function setGroups(exchange: Exchange, member: Resource): Answer {
  const { world } = exchange;
  const { ids } = jsonBody(exchange);
  if (!Array.isArray(ids)) throw invalid('(root)', "Attribute 'ids' is required");
  const groups = groupIds(exchange, world.get(member.datacenter), ids);
  const { requestId } = accept(exchange, { verb: 'update', properties: {}, groups }, [member]);
  const items = groups.flatMap((id) => world.get(id) ?? []).map((group) => render(exchange, group, 0));
  const json = {
    id: `${member.id}/securitygroups`,
    type: 'collection',
    href: exchange.base + exchange.path,
    items,
  };
  return { status: 200, json, requestId };
}
