import { kindSpecs, labelledKinds, lookUp, rootCollections } from '../model/kinds.ts';
import { link } from '../model/links.ts';
import { missing, notAllowed } from '../model/refusal.ts';
import type { PowerAction, Resource } from '../model/types.ts';
import { type Answer, depthOf, type Exchange, isListed, mayAccess, ok, reach } from './exchange.ts';
import { allLabels, labelsOn } from './labels.ts';
import { list, usualPaging } from './listing.ts';
import { offerLists } from './offers.ts';
import { membersOf, metadataOf, render } from './render.ts';
import { requests } from './requests.ts';
import { attachVolume, create, detachVolume, patch, remove, setGroups, switchPower } from './writes.ts';

const powerActions: PowerAction[] = ['start', 'stop', 'reboot', 'suspend', 'resume'];

const readOnly: typeof offerLists = {
  ...offerLists,
  requests,
  labels: (exchange, [urn]) => allLabels(exchange, urn),
};

export function route(exchange: Exchange): Answer {
  const segments = exchange.path.replace(/\/$/, '').split('/').slice(1);
  if (segments.includes('')) throw missing();
  const read = lookUp(readOnly, segments[0] ?? '');
  if (!read) return below(exchange, undefined, segments);
  if (exchange.method !== 'GET') throw notAllowed();
  return read(exchange, segments.slice(1));
}

/** Walks the path two segments at a time: a collection, then an id in it. */
function below(exchange: Exchange, owner: Resource | undefined, [name = '', id, ...rest]: string[]): Answer {
  const { world, method } = exchange;
  if (owner && name === 'labels' && labelledKinds.includes(owner.kind) && rest.length === 0) {
    return labelsOn(exchange, owner, id);
  }
  const action = powerActions.find((candidate) => candidate === name);
  if (owner?.kind === 'server' && action && id === undefined) {
    if (method !== 'POST') throw notAllowed();
    return switchPower(exchange, owner, action);
  }
  const kind = lookUp(owner ? kindSpecs[owner.kind].children : rootCollections, name);
  if (!kind) {
    if (!owner || rest.length > 0) throw missing();
    return view(exchange, owner, name, id);
  }
  if (id === undefined) {
    if (method === 'POST') return create(exchange, kind, owner);
    if (method !== 'GET') throw notAllowed();
    return listMembers(
      exchange,
      owner,
      name,
      world.linkedOrGone(link.child(owner?.key ?? exchange.contract, kind)),
    );
  }
  const resource = reach(exchange, world.at(`${owner?.path ?? ''}/${name}/${id}`));
  if (rest.length > 0) return below(exchange, resource, rest);
  if (method === 'GET') return ok(render(exchange, resource, depthOf(exchange)));
  if (method === 'PATCH') return patch(exchange, resource);
  if (method === 'DELETE') return remove(exchange, resource);
  throw notAllowed();
}

/** A collection of things that live elsewhere, such as a server's volumes. */
function view(exchange: Exchange, owner: Resource, name: string, id: string | undefined): Answer {
  const { method } = exchange;
  const members = membersOf(exchange.world, owner, name);
  if (!members) throw missing();
  if (id === undefined) {
    if (method === 'GET') return listMembers(exchange, owner, name, members);
    if (method === 'POST' && name === 'volumes') return attachVolume(exchange, owner);
    if (method === 'PUT' && name === 'securitygroups') return setGroups(exchange, owner);
    throw notAllowed();
  }
  const member = reach(
    exchange,
    members.find((candidate) => candidate.id === id && candidate.goneAt === undefined),
  );
  if (method === 'GET') return ok(render(exchange, member, depthOf(exchange)));
  if (method === 'DELETE' && name === 'volumes') return detachVolume(exchange, owner, member);
  throw notAllowed();
}

function listMembers(
  exchange: Exchange,
  owner: Resource | undefined,
  name: string,
  members: Resource[],
): Answer {
  const isUnpaged = name === 'natgateways' || (owner?.kind === 'natgateway' && name === 'rules');
  return ok(
    list(exchange, {
      id: owner ? `${owner.id}/${name}` : name,
      items: members.filter((member) => isListed(exchange, member) && (owner || mayAccess(exchange, member))),
      paging: isUnpaged ? undefined : name === 'ipblocks' ? [100, 1000] : usualPaging,
      field: (member, field) => member.properties[field] ?? metadataOf(exchange, member)[field],
      render: (member, depth) => render(exchange, member, depth),
    }),
  );
}
