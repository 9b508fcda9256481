import { Refusal } from '../model/refusal.ts';
import { depthOf, type Exchange, integerParameter } from './exchange.ts';

export interface Listing<T> {
  id: string;
  items: T[];
  /** The default and the largest `limit`. Without it the collection is not paged. */
  paging?: readonly [usual: number, most: number];
  /** The value that `filter.<name>` and `orderBy=<name>` look at. */
  field: (item: T, name: string) => unknown;
  /** Filters that the caller has already applied. */
  ownFilters?: string[];
  /** A negative depth asks for a bare reference. */
  render: (item: T, depth: number) => unknown;
}

export const usualPaging = [1000, 10_000] as const;

export function filtersOf({ query }: Exchange): string[] {
  return [...new Set(query.keys())].filter((key) => key.startsWith('filter.')).map((key) => key.slice(7));
}

const textOf = (value: unknown): string =>
  (typeof value === 'object' && value !== null ? JSON.stringify(value) : String(value ?? '')).toLowerCase();

export function list<T>(exchange: Exchange, listing: Listing<T>): unknown {
  const { query } = exchange;
  const { field, paging } = listing;
  const href = exchange.base + exchange.path;
  const depth = depthOf(exchange);

  // As in the real API, maxResults cuts before the filters and limit after them.
  let items = listing.items.slice(0, integerParameter(exchange, 'maxResults', 1, 2 ** 31));
  for (const name of filtersOf(exchange)) {
    if (listing.ownFilters?.includes(name)) continue;
    const wanted = query.getAll(`filter.${name}`).map(textOf);
    items = items.filter((item) => wanted.some((part) => textOf(field(item, name)).includes(part)));
  }
  const order = query.get('orderBy');
  if (order) items.sort((a, b) => textOf(field(a, order)).localeCompare(textOf(field(b, order))));

  const collection = (page: T[]) => ({
    id: listing.id,
    type: 'collection',
    href,
    items: page.map((item) => listing.render(item, depth - 1)),
  });
  if (!paging) {
    const undeclared = ['limit', 'offset'].find((name) => query.has(name));
    if (undeclared && exchange.world.unknowns.undeclaredPaging === 'refused')
      throw new Refusal(400, '400', `Parameter '${undeclared}' is not supported`);
    return collection(items);
  }

  const offset = integerParameter(exchange, 'offset', 0, 2 ** 31) ?? 0;
  const limit = integerParameter(exchange, 'limit', 1, paging[1]) ?? paging[0];
  const pageAt = (start: number): string => {
    const parameters = new URLSearchParams(query);
    parameters.set('offset', String(start));
    parameters.set('limit', String(limit));
    return `${href}?${parameters}`;
  };
  const links = {
    self: pageAt(offset),
    prev: offset > 0 ? pageAt(Math.max(0, offset - limit)) : undefined,
    next: offset + limit < items.length ? pageAt(offset + limit) : undefined,
  };
  return { ...collection(items.slice(offset, offset + limit)), offset, limit, _links: links };
}
