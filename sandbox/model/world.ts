import type { Quotas, Unknowns } from '../settings.ts';
import type { Addresses } from './addresses.ts';
import { type Offer, offeredImages } from './catalog.ts';
import type { Ids } from './ids.ts';
import { collectionName } from './kinds.ts';
import { link, linksOf } from './links.ts';
import type { Act, Deletion, Hidden, HistoryEntry, Kind, Properties, Resource } from './types.ts';
import { count, noUsage, type Usage } from './usage.ts';

/** Servers that match every field given find no capacity. */
export interface Shortage {
  location?: string;
  zone?: string;
  cpuFamily?: string;
}

export interface NewResource {
  kind: Kind;
  /** Default: a new UUID. */
  id?: string;
  parent?: Resource;
  contract: number;
  properties: Properties;
  hidden?: Hidden;
  act: Act;
  implicit?: boolean;
}

/** The resources, their indexes and their history. It enforces no rule of the API. */
export class World {
  readonly ids: Ids;
  readonly addresses: Addresses;
  readonly unknowns: Unknowns;
  readonly quotas: Quotas;
  readonly live = new Map<string, Resource>();
  readonly history = new Map<string, HistoryEntry>();
  images: Offer[] = offeredImages;
  shortages: Shortage[] = [];
  /** The time of the call being answered, or of the request that is ending. */
  time = 0;
  /** Raising it ends every lag that has begun. */
  epoch = 0;
  /** Rises with every change. */
  revision = 0;
  readonly #byPath = new Map<string, Resource>();
  readonly #index = new Map<string, Set<Resource>>();
  readonly #usage = new Map<number, Usage>();
  /** Deleted, and still in the index for lagging lists to show. */
  readonly #ghosts = new Set<Resource>();

  constructor(ids: Ids, addresses: Addresses, unknowns: Unknowns, quotas: Quotas) {
    this.ids = ids;
    this.addresses = addresses;
    this.unknowns = unknowns;
    this.quotas = quotas;
  }

  get(key: unknown): Resource | undefined {
    return this.live.get(key as string);
  }

  at(path: string): Resource | undefined {
    return this.#byPath.get(path);
  }

  lan(datacenter: unknown, id: unknown): Resource | undefined {
    return this.at(`/datacenters/${datacenter}/lans/${id}`);
  }

  linked(name: string): Resource[] {
    return this.linkedOrGone(name).filter((resource) => resource.goneAt === undefined);
  }

  linkedOrGone(name: string): Resource[] {
    return [...(this.#index.get(name) ?? [])];
  }

  children(parent: Resource, kind: Kind): Resource[] {
    return this.linked(link.child(parent.key, kind));
  }

  /** The resource and all that it is inside, innermost first. */
  lineage(resource: Resource): Resource[] {
    const parent = this.get(resource.parent);
    return parent ? [resource, ...this.lineage(parent)] : [resource];
  }

  usage(contract: number): Usage {
    const usage = this.#usage.get(contract) ?? noUsage();
    this.#usage.set(contract, usage);
    return usage;
  }

  add({
    kind,
    id: givenId,
    parent,
    contract,
    properties,
    hidden = {},
    act,
    implicit = false,
  }: NewResource): Resource {
    const key = this.ids.uuid();
    const id = givenId ?? key;
    const path = `${parent?.path ?? ''}/${collectionName(parent?.kind, kind)}/${id}`;
    const datacenter = kind === 'datacenter' ? key : parent?.datacenter;
    const name = typeof properties.name === 'string' ? properties.name : undefined;
    this.history.set(key, {
      key,
      id,
      kind,
      path,
      parent: parent?.key,
      datacenter,
      name,
      made: { ...act, implicit },
    });
    return this.insert({
      key,
      id,
      kind,
      path,
      parent: parent?.key,
      datacenter,
      contract,
      made: act,
      modifiedAt: this.time,
      version: 1,
      properties,
      hidden,
      epoch: this.epoch,
    });
  }

  insert(resource: Resource): Resource {
    this.live.set(resource.key, resource);
    this.#byPath.set(resource.path, resource);
    this.#relink(resource, [], linksOf(resource));
    count(this.usage(resource.contract), resource, 1);
    this.revision++;
    return resource;
  }

  markBuilt(resource: Resource): void {
    resource.builtAt = this.time;
    const entry = this.history.get(resource.key);
    if (entry) entry.builtAt = this.time;
  }

  update(resource: Resource, properties: Properties, hidden?: Hidden): void {
    const before = linksOf(resource);
    count(this.usage(resource.contract), resource, -1);
    Object.assign(resource.properties, properties);
    Object.assign(resource.hidden, hidden);
    count(this.usage(resource.contract), resource, 1);
    this.#relink(resource, before, linksOf(resource));
    resource.modifiedAt = this.time;
    resource.version++;
    this.revision++;
  }

  remove(resource: Resource, deletion: Deletion): void {
    this.live.delete(resource.key);
    this.#byPath.delete(resource.path);
    count(this.usage(resource.contract), resource, -1);
    resource.goneAt = this.time;
    const lingers =
      this.unknowns.listLagMs > 0 && resource.builtAt !== undefined && resource.kind !== 'label';
    if (lingers) this.#ghosts.add(resource);
    else this.#relink(resource, linksOf(resource), []);
    const entry = this.history.get(resource.key);
    if (entry) entry.deleted = deletion;
    this.revision++;
  }

  forgetGhosts(goneBy: number): void {
    for (const ghost of this.#ghosts) {
      if (Number(ghost.goneAt) > goneBy) return;
      this.#ghosts.delete(ghost);
      this.#relink(ghost, linksOf(ghost), []);
    }
  }

  /** Links that stay are left alone, which keeps lists in order of creation. */
  #relink(resource: Resource, before: string[], after: string[]): void {
    for (const name of before) {
      if (after.includes(name)) continue;
      const members = this.#index.get(name);
      members?.delete(resource);
      if (members?.size === 0) this.#index.delete(name);
    }
    for (const name of after) this.#index.set(name, (this.#index.get(name) ?? new Set()).add(resource));
  }
}
