import * as z from 'zod';
import { CloudError, hasKind } from '../errors.ts';
import type { RequestId } from '../ids.ts';
import { explain404 } from './absence.ts';
import { allPages, itemsPerPage, readPage } from './paging.ts';
import type { Scrubber } from './scrubber.ts';
import type { Method } from './send.ts';
import type { Answer, Call, Scope, Transport } from './transport.ts';

export interface Accepted<T> {
  resource: T;
  requestId: RequestId;
}

type Query = Record<string, string | number | undefined>;

const present = z.custom<RequestId>((id) => id !== undefined, 'no request id in the Location header');
const listedId = z.object({ id: z.union([z.string(), z.number()]) }).transform(({ id }) => String(id));
const acceptedId = (answer: Answer): RequestId => present.parse(answer.requestId);

/** The reads and writes that the resource files are built from, all under one scope. */
export class Api {
  readonly scope: Scope;
  readonly scrubber: Scrubber;
  readonly #transport: Transport;
  readonly #confirms404: boolean;

  constructor(transport: Transport, scope: Scope, confirms404: boolean = true) {
    this.#transport = transport;
    this.#confirms404 = confirms404;
    this.scope = scope;
    this.scrubber = transport.scrubber;
  }

  /** A view in which a lone 404 gives `absent`. Only for callers that conclude nothing from that. */
  unconfirmed(): Api {
    return new Api(this.#transport, this.scope, false);
  }

  read<T>(path: string, query: Query, parse: (json: unknown) => T, retries?: number): Promise<T> {
    const call = { method: 'GET', path, query: encode(query), retries } as const;
    return this.#call(call, (answer) => parse(answer.json));
  }

  /** Undefined only when it is `absent`. */
  get<T>(path: string, depth: number, schema: z.ZodType<T>): Promise<T | undefined> {
    return unlessAbsent(this.read(path, { depth }, (json) => schema.parse(json)));
  }

  /** For a collection that declares no `limit` and `offset`. They are sent only if its reply may be one page of several. */
  async listUnpaged<T>(path: string, query: Query, item: z.ZodType<T>): Promise<T[]> {
    const page = await this.read(path, query, (json) => readPage(json, item));
    return page.more === 'no' ? [...page.items.values()] : this.list(path, query, item);
  }

  /** A `limit` in the query sets the size of a page. */
  async list<T>(path: string, query: Query, item: z.ZodType<T>, retries?: number): Promise<T[]> {
    const limit = Number(query.limit ?? itemsPerPage);
    const items = await allPages((offset) =>
      this.read(path, { ...query, offset, limit }, (json) => readPage(json, item, limit), retries),
    );
    if (items) return items;
    throw new CloudError({
      kind: 'unavailable',
      method: 'GET',
      path,
      detail: 'the pages of the list do not join up',
    });
  }

  write<T>(method: Method, path: string, body: object | undefined, read: (answer: Answer) => T): Promise<T> {
    return this.#call({ method, path, body: body && JSON.stringify(body) }, read);
  }

  create<T>(path: string, body: object, schema: z.ZodType<T>): Promise<Accepted<T>> {
    return this.write('POST', path, body, (answer) => ({
      requestId: acceptedId(answer),
      resource: schema.parse(answer.json),
    }));
  }

  /** A write of which only the request id matters. */
  start(method: Method, path: string, body?: object): Promise<RequestId> {
    return this.write(method, path, body, acceptedId);
  }

  /** Deletes what others may join at any moment, so each attempt needs a fresh proof that it is unused. */
  deleteShared(path: string): Promise<RequestId> {
    return this.#call({ method: 'DELETE', path, needsFreshProof: true }, acceptedId);
  }

  #call<T>(call: Call, read: (answer: Answer) => T): Promise<T> {
    const listIds = (collection: string): Promise<string[] | undefined> =>
      unlessAbsent(this.unconfirmed().listUnpaged(collection, { depth: 0 }, listedId));
    const explain = this.#confirms404 ? () => explain404(call, listIds) : undefined;
    return this.#transport.call({ ...call, explain404: explain }, this.scope, read);
  }
}

async function unlessAbsent<T>(reading: Promise<T>): Promise<T | undefined> {
  try {
    return await reading;
  } catch (error) {
    if (hasKind(error, 'absent')) return undefined;
    throw error;
  }
}

function encode(query: Query): string {
  let text = '';
  for (const [name, value] of Object.entries(query)) {
    if (value !== undefined && value !== '') text += `${name}=${encodeURIComponent(value)}&`;
  }
  return `${text}pretty=false`;
}
