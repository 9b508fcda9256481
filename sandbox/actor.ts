import { apiPath } from './api/exchange.ts';
import type { HttpCall, Outcome } from './api/front-door.ts';
import type { User } from './model/accounts.ts';
import type { Properties } from './model/types.ts';

/** A resource or a collection, as the API sends it. */
export interface Document {
  id: string;
  href: string;
  /** The `href` without the endpoint, ready to be given to an actor again. */
  path: string;
  metadata: Properties;
  properties: Properties;
  entities: Record<string, { items?: Omit<Document, 'path'>[] }>;
  items: Omit<Document, 'path'>[];
}

/** Someone who uses the API from inside a test. Every method throws if the call is refused. */
export class Actor {
  readonly user: User;
  readonly #send: (call: HttpCall) => Outcome;

  constructor(user: User, send: (call: HttpCall) => Outcome) {
    this.user = user;
    this.#send = send;
  }

  call(method: string, path: string, body?: unknown): Document {
    const headers = {
      authorization: `Basic ${Buffer.from(`${this.user.email}:${this.user.password}`).toString('base64')}`,
      'user-agent': 'sandbox-actor',
      'x-contract-number': String(this.user.contracts[0]),
    };
    const reply = this.#send({ method, url: apiPath + path, headers, body: JSON.stringify(body) });
    if (reply.dropped) throw new Error(`${method} ${path} got no reply`);
    if (reply.status >= 400) throw new Error(`${method} ${path} answered ${reply.status}: ${reply.body}`);
    const document = JSON.parse(reply.body || '{}');
    return { ...document, path: document.href?.split(apiPath)[1] ?? path };
  }

  get(path: string): Document {
    return this.call('GET', path);
  }

  /** POSTs to a collection. `nested` maps a collection's name to its items: `{ nics: [{ properties }] }`. */
  create(path: string, properties: Properties, nested: Record<string, unknown[]> = {}): Document {
    const entities = Object.fromEntries(Object.entries(nested).map(([name, items]) => [name, { items }]));
    return this.call('POST', path, { properties, entities });
  }

  delete(path: string): void {
    this.call('DELETE', path);
  }
}
