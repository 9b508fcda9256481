import type { Draft } from '../model/build.ts';
import { kindSpecs, lookUp } from '../model/kinds.ts';
import { link } from '../model/links.ts';
import { invalid, missing, Refusal, refused } from '../model/refusal.ts';
import { isObject, type Kind, listOf, type Properties, type Resource } from '../model/types.ts';
import { checkLimit, checkQuotas } from '../model/usage.ts';
import { checksByKind, notAmong, required, type Site } from './checks.ts';
import type { Exchange } from './exchange.ts';

const mostDevices = 24;

/** The writable fields of `given`, without nulls. All that is wrong with them is refused at once. */
export function readFields(
  kind: Kind,
  given: unknown,
  at: string,
  needed: string[] = kindSpecs[kind].required ?? [],
): Properties {
  if (!isObject(given)) throw required(at.replace(/\.properties$/, ''), 'properties');
  const { fields, defaults = {} } = kindSpecs[kind];
  const properties: Properties = {};
  const problems = needed.filter((name) => (given[name] ?? null) === null).map((name) => required(at, name));
  for (const [name, value] of Object.entries(given)) {
    const rule = lookUp(fields, name);
    if (value === null || (!rule && Object.hasOwn(defaults, name))) continue;
    if (!rule) problems.push(invalid(at, `Attribute '${name}' is not allowed`));
    else if ('test' in rule) {
      if (!rule.test(value)) problems.push(invalid(`${at}.${name}`, rule.message));
    } else if (!rule.includes(value as string))
      problems.push(notAmong(`${at}.${name}`, JSON.stringify(value).replace(/^"|"$/g, ''), rule));
    properties[name] = value;
  }
  const [first, ...more] = problems.flatMap(({ messages }) => messages);
  if (first) throw new Refusal(422, first.errorCode, first.message, more);
  return properties;
}

export function freeVolume({ world }: Exchange, datacenter: Resource | undefined, id: unknown): Resource {
  const volume = world.get(id);
  if (volume?.kind !== 'volume' || volume.datacenter !== datacenter?.key) throw missing();
  if (volume.properties.bootServer) throw refused(`Volume ${volume.id} is already attached to a server.`);
  return volume;
}

export function groupIds({ world }: Exchange, datacenter: Resource | undefined, ids: unknown[]): string[] {
  checkLimit(world.quotas, 'securityGroupsPerResource', ids.length);
  return ids.map((id) => {
    const group = world.get(id);
    if (group?.kind !== 'security-group' || group.datacenter !== datacenter?.key) throw missing();
    return group.id;
  });
}

function checkDeviceCount(count: number): void {
  if (count > mostDevices) throw refused(`A server can have at most ${mostDevices} volumes and NICs.`);
}

export function checkRoomIn({ world }: Exchange, owner: Resource): void {
  if (owner.kind === 'server') {
    checkDeviceCount(
      world.linked(link.attachedTo(owner.key)).length + world.children(owner, 'nic').length + 1,
    );
  }
  if (owner.kind === 'security-group') {
    checkLimit(world.quotas, 'rulesPerSecurityGroup', world.children(owner, 'firewall-rule').length + 1);
  }
}

function readNested(draft: Draft, name: string, items: unknown[], site: Site): void {
  const { exchange, datacenter } = site;
  const idOf = (item: unknown): unknown => (isObject(item) ? item.id : undefined);
  if (name === 'securitygroups' && (draft.kind === 'server' || draft.kind === 'nic')) {
    draft.hidden.groups = groupIds(exchange, datacenter, items.map(idOf));
    return;
  }
  const kind =
    draft.kind === 'server' && name === 'volumes' ? 'volume' : lookUp(kindSpecs[draft.kind].children, name);
  for (const [index, item] of items.entries()) {
    if (!kind || (draft.kind === 'datacenter' && kind !== 'lan'))
      throw invalid(site.at, 'These cannot be nested here');
    if (kind === 'volume' && idOf(item)) draft.attaches.push(freeVolume(exchange, datacenter, idOf(item)));
    else
      draft.nested.push(readDraft(kind, item, { ...site, at: `${site.at}.items.[${index}]`, owner: draft }));
  }
}

function readDraft(kind: Kind, body: unknown, site: Site): Draft {
  const { properties: given, entities } = isObject(body) ? body : ({} as Properties);
  const at = `${site.at}.properties`;
  const properties = { ...kindSpecs[kind].defaults, ...readFields(kind, given, at) };
  const draft: Draft = { kind, properties, hidden: {}, nested: [], attaches: [] };
  checksByKind[kind]?.(draft, { ...site, at });
  for (const [name, collection] of Object.entries(isObject(entities) ? entities : {})) {
    const items = isObject(collection) ? listOf<unknown>(collection.items) : [];
    readNested(draft, name, items, { ...site, at: `${site.at}.entities.${name}` });
  }
  if (kind === 'server') checkDeviceCount(draft.nested.length + draft.attaches.length);
  if (kind === 'security-group')
    checkLimit(site.exchange.world.quotas, 'rulesPerSecurityGroup', draft.nested.length);
  if (properties.type === 'CUBE' && draft.nested.filter(({ hidden }) => hidden.templateDisk).length !== 1) {
    throw invalid(`${site.at}.entities.volumes`, 'A Cube server needs exactly one DAS volume');
  }
  if (properties.createDefaultSecurityGroup) {
    const group = { name: 'Default Security Group' };
    draft.nested.push({
      kind: 'security-group',
      properties: group,
      hidden: {},
      nested: [],
      attaches: [],
      implicit: true,
    });
  }
  delete properties.createDefaultSecurityGroup;
  return draft;
}

/** Validates a whole POST, changing nothing. */
export function draftOf(exchange: Exchange, kind: Kind, body: Properties, owner?: Resource): Draft {
  const { world } = exchange;
  if (owner) checkRoomIn(exchange, owner);
  const draft = readDraft(kind, body, {
    exchange,
    at: '(root)',
    owner,
    datacenter: world.get(owner?.datacenter),
  });
  checkQuotas(world.quotas, world.usage(exchange.contract), [draft, ...draft.nested]);
  return draft;
}

/** Validates a PATCH, whose body is bare properties. */
export function changesOf(exchange: Exchange, existing: Resource, body: Properties): Properties {
  const { world } = exchange;
  const { kind } = existing;
  const needsAll = kind === 'natgateway' && world.unknowns.partialGatewayPatch === 'refused';
  const changes = readFields(kind, body, '(root)', needsAll ? kindSpecs[kind].required : []);
  const fixed = kindSpecs[kind].fixed?.find(
    (name) => name in changes && changes[name] !== existing.properties[name],
  );
  if (fixed) throw invalid(`(root).${fixed}`, 'Attribute is not allowed in update requests');
  const draft: Draft = {
    kind,
    properties: { ...existing.properties, ...changes },
    hidden: {},
    nested: [],
    attaches: [],
  };
  const [owner, datacenter] = [world.get(existing.parent), world.get(existing.datacenter)];
  checksByKind[kind]?.(draft, { exchange, at: '(root)', existing, owner, datacenter });
  checkQuotas(world.quotas, world.usage(exchange.contract), [draft], existing);
  return changes;
}
