import { locations, offeredTemplates } from '../model/catalog.ts';
import { addressesOf, link } from '../model/links.ts';
import { usersOfAddress } from '../model/network.ts';
import { denied, missing } from '../model/refusal.ts';
import type { Properties } from '../model/types.ts';
import { type Answer, type Exchange, ok } from './exchange.ts';
import { list } from './listing.ts';

interface Item {
  id: string;
  type: string;
  properties: Properties;
}

const offerMetadata = { createdDate: '2026-01-01T00:00:00Z', createdBy: 'System', state: 'AVAILABLE' };

function serve(exchange: Exchange, name: string, items: Item[], id: string): Answer {
  const render = (item: Item, depth: number): Properties => ({
    id: item.id,
    type: item.type,
    href: `${exchange.base}/${name}/${item.id}`,
    ...(depth >= 0 && { metadata: offerMetadata, properties: item.properties }),
  });
  if (id === '')
    return ok(list(exchange, { id: name, items, field: (item, field) => item.properties[field], render }));
  const item = items.find((candidate) => candidate.id === id);
  if (!item) throw missing();
  return ok(render(item, 0));
}

function usersOf({ accounts, contract }: Exchange) {
  return [...accounts.users.values()].filter(({ contracts }) => contracts.includes(contract));
}

function contracts(exchange: Exchange): Answer {
  const { world, contract } = exchange;
  const reserved = world
    .linked(link.child(contract, 'ipblock'))
    .flatMap(({ properties }) => addressesOf(properties));
  const reservedIpsInUse = reserved.filter((address) => usersOfAddress(world, address).length > 0).length;
  const properties = {
    contractNumber: contract,
    owner: usersOf(exchange)[0]?.email,
    status: 'BILLABLE',
    resourceLimits: { ...world.quotas, ...world.usage(contract), reservedIpsInUse },
  };
  const href = `${exchange.base}/contracts`;
  return ok({ id: 'contracts', type: 'collection', href, items: [{ type: 'contract', properties }] });
}

const imagesOfType = ({ world }: Exchange, type: string): Item[] =>
  world.images.filter((image) => image.type === type);

/** The read-only collections, by the first segment of their path. */
export const offerLists: Record<string, (exchange: Exchange, rest: string[]) => Answer> = {
  contracts,
  images: (exchange, rest) => serve(exchange, 'images', imagesOfType(exchange, 'image'), rest.join('/')),
  snapshots: (exchange, rest) =>
    serve(exchange, 'snapshots', imagesOfType(exchange, 'snapshot'), rest.join('/')),
  templates: (exchange, rest) => serve(exchange, 'templates', offeredTemplates, rest.join('/')),
  locations(exchange, rest) {
    const all = locations(exchange.world.images);
    if (rest.length === 1)
      return serve(
        exchange,
        'locations',
        all.filter(({ id }) => id.startsWith(`${rest[0]}/`)),
        '',
      );
    // The SDKs send `de/fra/2` as the region `de` and the escaped id `fra%2F2`.
    return serve(exchange, 'locations', all, rest.join('/').replace(/%2F/gi, '/'));
  },
  um(exchange, [collection, ...rest]) {
    if (collection !== 'users') throw missing();
    if (!exchange.user.administrator) throw denied('only administrators may manage users.');
    const users = usersOf(exchange).map(({ id, email, administrator }) => ({
      id,
      type: 'user',
      properties: { email, administrator, active: true },
    }));
    return serve(exchange, 'um/users', users, rest.join('/'));
  },
};
