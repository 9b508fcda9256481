import * as z from 'zod';

export const itemsPerPage = 1000;
/** How many pages may bring nothing new before the list counts as unreadable. */
const mostFruitlessPages = 20;

const envelope = z.object({
  items: z.array(z.looseObject({})),
  limit: z.number().nullish(),
  _links: z.object({ next: z.string().nullish() }).nullish(),
});

export interface Page<T> {
  /** By id. */
  items: Map<string, T>;
  length: number;
  more: 'yes' | 'no' | 'perhaps';
}

export function readPage<T>(json: unknown, item: z.ZodType<T>, askedFor: number = itemsPerPage): Page<T> {
  const { items, limit, _links: links } = envelope.parse(json);
  const full = !links && items.length > 0 && items.length === (limit ?? askedFor);
  return {
    items: new Map(
      items.map((raw) => [typeof raw.id === 'string' ? raw.id : JSON.stringify(raw), item.parse(raw)]),
    ),
    length: items.length,
    more: links?.next ? 'yes' : full ? 'perhaps' : 'no',
  };
}

type FetchPage<T> = (offset: number) => Promise<Page<T>>;

/**
 * Every item that was in the list throughout, once each; undefined when the pages never join up.
 * Deleting an item moves all later ones forward, past a plain offset. So pages overlap, and one that
 * shares nothing with those before is fetched again from further back.
 */
export async function allPages<T>(fetchPage: FetchPage<T>): Promise<T[] | undefined> {
  const found = new Map<string, T>();
  for (let pass = 0; pass < mostFruitlessPages; pass++) {
    const walked = await walk(fetchPage);
    if (!walked) return undefined;
    const known = found.size;
    for (const [id, item] of walked.items) found.set(id, item);
    // Pages of one item cannot overlap; such a list is read until a pass finds nothing new.
    if (walked.overlapped || found.size === known) return [...found.values()];
  }
  return undefined;
}

async function walk<T>(
  fetchPage: FetchPage<T>,
): Promise<{ items: Map<string, T>; overlapped: boolean } | undefined> {
  const items = new Map<string, T>();
  let overlapped = true;
  let offset = 0;
  let stride = 0;
  for (let fruitless = 0; fruitless <= mostFruitlessPages; ) {
    const page = await fetchPage(offset);
    if (offset > 0 && overlapped && ![...page.items.keys()].some((id) => items.has(id))) {
      offset = Math.max(0, offset - stride);
      fruitless++;
      continue;
    }
    const known = items.size;
    for (const [id, item] of page.items) items.set(id, item);
    const nothingNew = items.size === known;
    // A collection that is not paged ignores the offset, and answers with the whole list again.
    const unpaged = page.more === 'perhaps' && nothingNew && fruitless === 0 && page.length === known;
    if (page.more === 'no' || unpaged) return { items, overlapped };
    if (nothingNew) fruitless++;
    if (page.length < 2) overlapped = false;
    stride = Math.max(1, Math.floor(page.length * 0.9));
    offset += stride;
  }
  return undefined;
}
