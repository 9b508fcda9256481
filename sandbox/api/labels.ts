import { link } from '../model/links.ts';
import { invalid, missing, notAllowed, refused } from '../model/refusal.ts';
import { isObject, type Properties, type Resource } from '../model/types.ts';
import { readFields } from './drafts.ts';
import { type Answer, actOf, type Exchange, jsonBody, mayAccess, ok, reach } from './exchange.ts';
import { list } from './listing.ts';
import { metadataOf } from './render.ts';

const propertiesPath = '(root).properties';

function renderLabel(exchange: Exchange, label: Resource, depth = 0): Properties {
  const reference = { id: label.id, type: 'label', href: exchange.base + label.path };
  if (depth < 0) return reference;
  return {
    ...reference,
    metadata: { ...metadataOf(exchange, label), state: undefined },
    properties: label.properties,
  };
}

function write(exchange: Exchange, owner: Resource, properties: Properties): Resource {
  const { world, contract } = exchange;
  const id = String(properties.key);
  const existing = world.at(`${owner.path}/labels/${id}`);
  if (existing) {
    if (exchange.method === 'POST' && world.unknowns.duplicateLabel === 'refused') {
      throw invalid(`${propertiesPath}.key`, `A label with key '${id}' already exists`);
    }
    world.update(existing, properties);
    return existing;
  }
  if (world.children(owner, 'label').length >= world.unknowns.labelLimit) {
    throw refused(`A resource can have at most ${world.unknowns.labelLimit} labels.`);
  }
  const label = world.add({ kind: 'label', id, parent: owner, contract, properties, act: actOf(exchange) });
  world.markBuilt(label);
  return label;
}

/** `<resource>/labels` and `<resource>/labels/<key>`, which are synchronous. */
export function labelsOn(exchange: Exchange, owner: Resource, key?: string): Answer {
  const { world, method } = exchange;
  if (method !== 'GET' && world.unknowns.labelWhileBusy === 'refused' && exchange.queue.isBusy(owner.key)) {
    throw refused(`The ${owner.kind} is BUSY and its labels cannot be changed.`);
  }
  if (key === undefined) {
    if (method === 'POST') {
      const label = write(
        exchange,
        owner,
        readFields('label', jsonBody(exchange).properties, propertiesPath),
      );
      return { status: 201, json: renderLabel(exchange, label) };
    }
    if (method !== 'GET') throw notAllowed();
    return ok(
      list(exchange, {
        id: `${owner.id}/labels`,
        items: world.children(owner, 'label'),
        field: (label, name) => label.properties[name],
        render: (label, depth) => renderLabel(exchange, label, depth),
      }),
    );
  }
  const label = reach(exchange, world.at(`${owner.path}/labels/${key}`));
  if (method === 'GET') return ok(renderLabel(exchange, label));
  if (method === 'PUT') {
    const { properties } = jsonBody(exchange);
    const fields = readFields('label', isObject(properties) && { ...properties, key }, propertiesPath);
    return ok(renderLabel(exchange, write(exchange, owner, fields)));
  }
  if (method !== 'DELETE') throw notAllowed();
  world.remove(label, { ...actOf(exchange), at: world.time, cause: 'direct' });
  return ok({});
}

/** `/labels` and `/labels/<urn>`. */
export function allLabels(exchange: Exchange, urn?: string): Answer {
  const { world, base } = exchange;
  const items = world
    .linked(link.child(exchange.contract, 'label'))
    .filter((label) => mayAccess(exchange, label))
    .map((label) => {
      const owner = world.get(label.parent) ?? label;
      const properties: Properties = {
        ...label.properties,
        resourceId: owner.id,
        resourceType: owner.kind,
        resourceHref: base + owner.path,
      };
      const id = `urn:label:${owner.kind}:${owner.id}:${label.id}`;
      return { ...label, id, path: `/labels/${id}`, properties };
    });
  const render = (label: Resource, depth: number): Properties => renderLabel(exchange, label, depth);
  if (urn === undefined)
    return ok(
      list(exchange, { id: 'labels', items, field: (label, name) => label.properties[name], render }),
    );
  const label = items.find(({ id }) => id === urn.replace(/%3A/gi, ':'));
  if (!label) throw missing();
  return ok(render(label, 0));
}
