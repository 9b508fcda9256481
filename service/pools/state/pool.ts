/** One pool's state. It is changed through here alone, which keeps the store, the roster and the views in step. */
import { ownerIdLength, randomId } from '../../../driver/internal.ts';
import type { Context } from '../context.ts';
import { Roster } from '../roster.ts';
import { type NodeRecord, type PoolRecord, stateVersion } from '../store/records.ts';
import type { PoolView } from '../types.ts';
import { BackOff } from './back-off.ts';
import { idsOf, type Node, nodeFrom, viewOf } from './node.ts';

const nameSuffixLength = 6;

export class Pool {
  readonly name: string;
  readonly context: Context;
  readonly roster: Roster = new Roster();
  readonly backOff: BackOff = new BackOff();
  /** The create that others wait for, until the network that they will share exists. */
  scout: Node | undefined;
  /** Called when there may be something new to do. */
  wake: () => void = () => {};
  #record: PoolRecord;
  #view: PoolView | undefined;
  #settled = false;

  constructor(context: Context, record: PoolRecord, nodes: NodeRecord[]) {
    this.context = context;
    this.name = record.template.name;
    this.#record = record;
    for (const node of nodes) this.#file(nodeFrom(node, { stored: true }));
    this.#retireRemoved();
    // A pool that was failing when it was last run tries one node before it tries them all.
    if (this.roster.count('failed') > 0) this.backOff.failures = 1;
  }

  get record(): PoolRecord {
    return this.#record;
  }

  view(): PoolView {
    const { template, target, power, removing, revision, shape, rollout } = this.#record;
    this.#view ??= {
      name: this.name,
      min: template.min,
      max: template.max,
      target,
      power,
      removing,
      revision,
      template,
      shape,
      rollout,
      nodes: this.roster.all().map((node) => viewOf(node, revision)),
      settled: this.#settled,
    };
    return this.#view;
  }

  setSettled(settled: boolean): void {
    if (settled === this.#settled) return;
    this.#settled = settled;
    this.#announce();
  }

  /** Nothing changes in memory unless the store took it. The caller holds the pool's turn. */
  async store(record: PoolRecord): Promise<void> {
    await this.context.documents.put('pool', this.name, record);
    const before = this.#record;
    this.#record = record;
    this.#settled = false;
    this.#view = undefined;
    if (record.revision !== before.revision) {
      this.backOff.reset();
      for (const node of this.roster.in('queued'))
        node.record = { ...node.record, revision: record.revision };
    }
    if (record.revision !== before.revision || record.power !== before.power)
      for (const node of this.roster.all()) this.#file(node);
    if (record.removed !== before.removed) this.#retireRemoved();
    if (record.removing) for (const node of this.roster.in('draining')) this.#stopDraining(node);
    this.#announce();
  }

  /** Changes the node's record in the store, and then in memory. */
  async save(node: Node, change: Partial<NodeRecord>): Promise<void> {
    node.stored = true;
    await this.context.documents.put('node', node.record.owner, { ...node.record, ...change });
    this.note(node, change);
  }

  /** Changes the node's record in memory alone. */
  note(node: Node, change: Partial<NodeRecord>): void {
    this.update(node, { record: { ...node.record, ...change } });
  }

  update(node: Node, change: Partial<Node>): void {
    Object.assign(node, change);
    this.#file(node);
    this.context.emit({ pool: this.name, node: viewOf(node, this.#record.revision) });
  }

  enlist(): void {
    const { runtime, index } = this.context;
    let name: string;
    do name = `${this.name}-${randomId(runtime.random, nameSuffixLength)}`;
    while (index.has(name));
    const record: NodeRecord = {
      version: stateVersion,
      pool: this.name,
      name,
      owner: randomId(runtime.random, ownerIdLength),
      revision: this.#record.revision,
      state: 'creating',
      createdAt: this.#now(),
    };
    this.update(nodeFrom(record, { stored: false }), { progress: 'Waiting for its turn' });
  }

  retire(node: Node, reason: string, drain = false): void {
    this.context.logger.info({ pool: this.name, node: node.record.name, reason }, 'deleting a node');
    if (node.job?.kind !== 'remove') node.job?.cancel.abort(new Error('the node is no longer wanted'));
    this.update(node, {
      record: { ...node.record, error: undefined },
      leaving: { since: this.#now(), drain },
      progress: reason,
      resting: false,
      setbacks: 0,
    });
  }

  drop(node: Node): void {
    this.roster.drop(node);
    for (const id of idsOf(node.record)) this.context.index.delete(id);
    this.#announce();
  }

  /** Runs `then` later, unless the engine stops first. */
  after(ms: number, then: () => void): void {
    const { runtime, halt } = this.context;
    runtime.clock.sleep(ms, halt).then(then, () => {});
  }

  #stopDraining(node: Node): void {
    node.job?.cancel.abort(new Error('the pool is being removed'));
    this.update(node, { resting: false });
  }

  #retireRemoved(): void {
    for (const { owner } of this.#record.removed) {
      const node = this.context.index.get(owner);
      if (node && !node.leaving) this.retire(node, 'its removal was asked for');
    }
  }

  #file(node: Node): void {
    node.view = undefined;
    this.#view = undefined;
    this.roster.file(node, this.#record);
    for (const id of idsOf(node.record)) this.context.index.set(id, node);
  }

  #announce(): void {
    this.#view = undefined;
    this.context.emit({ pool: this.name });
  }

  #now(): string {
    return new Date(this.context.runtime.clock.now()).toISOString();
  }
}
