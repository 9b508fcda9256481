/**
 * A 404 can be false, and callers delete things and forget duties on the strength of one. So it counts as `absent`
 * only once a successful list lacks the resource, or the one that it was in. A 404 never confirms a 404.
 */
import type { Failure } from './failures.ts';
import type { Call } from './transport.ts';

/** The ids in a collection. Undefined when the list answers 404 too. */
export type ListIds = (collection: string) => Promise<string[] | undefined>;

/** What the API's own 404 means for this call. */
export async function explain404(
  { path, body }: Call,
  listIds: ListIds,
): Promise<Pick<Failure, 'kind' | 'detail'>> {
  // With a body, the 404 may be about something that the body names, and asking again would not help.
  const unconfirmed = body === undefined ? 'unavailable' : 'refused';
  // A path is pairs of a collection and an id. It may end in one more collection, or in an action.
  const segments = path.split('/').slice(1);
  for (let at = 2 * Math.floor(segments.length / 2) - 1; at > 0; at -= 2) {
    const ids = await listIds(`/${segments.slice(0, at).join('/')}`);
    if (!ids) continue;
    const id = decodeURIComponent(segments[at] ?? '');
    if (!ids.some((listed) => listed.toLowerCase() === id.toLowerCase())) return { kind: 'absent' };
    return { kind: unconfirmed, detail: `it answers 404, yet lists ${id} among the ${segments[at - 1]}` };
  }
  return {
    kind: unconfirmed,
    detail: `it answers 404 for /${segments[0]}; check the endpoint and the contract number`,
  };
}
