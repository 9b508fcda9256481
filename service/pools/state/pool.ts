/** One pool's state. It is changed through here alone, which keeps the store, the index and the views in step. */
import { isDeepStrictEqual } from 'node:util';
import { nameSuffixLength, ownerIdLength, randomId } from '../../../driver/internal.ts';
import { monotonicNow } from '../../../support/clock.ts';
import { type Context, timestamp } from '../context.ts';
import type { Knowledge, Situation } from '../decide/health.ts';
import { withNodesTakenBack } from '../decide/take-back.ts';
import type { NewEvent } from '../store/history.ts';
import { type NodeRecord, type PoolRecord, stateVersion } from '../store/records.ts';
import type { NodeView, PoolView } from '../types.ts';
import { CreateBackOff } from './back-off.ts';
import { idsOf, isFailed, isQueued, joinsCluster, type Node, nodeFrom, providerIdOf } from './node.ts';
import { type Observed, type PoolStatus, viewOfNode, viewOfPool } from './view.ts';

/** `lost`: the record is a blank that stands in for a damaged or missing one. `new`: it is about to be added. */
export type Origin = 'stored' | 'lost' | 'new';

/** A pool with more nodes than this gathers the ends of its jobs, for a millisecond a node and at most a second. */
const gathering = { aboveNodes: 100, longestMs: 1000 };

export class Pool {
  readonly name: string;
  readonly context: Context;
  readonly backOff: CreateBackOff = new CreateBackOff();
  /** When each zone last had no capacity, in monotonic time. */
  readonly fullZones: Map<string, number> = new Map();
  /** The create that others wait for, until the network that they will share exists. */
  firstCreate: Node | undefined;
  /** Called when there may be something new to do. */
  wake: () => void = () => {};
  /** See `Knowledge`. */
  observedMs = 0;
  #origin: Origin;
  #record: PoolRecord;
  #nodes: readonly Node[] = [];
  #observed: Observed = { cloud: {}, cloudFreshUntil: Number.NEGATIVE_INFINITY, strays: [] };
  #status: PoolStatus = { settled: false, holds: [] };
  /** How often nodes have been taken back, and how many of those times the stored record allows for. */
  #takeBacks = { all: 0, stored: 0 };
  #isGathering = false;
  #view: PoolView | undefined;
  #viewedWith: Pick<Knowledge, 'cloudIsFresh' | 'cluster'> | undefined;

  constructor(context: Context, record: PoolRecord, origin: Origin, nodes: NodeRecord[] = []) {
    this.context = context;
    this.name = record.template.name;
    this.#record = record;
    this.#origin = origin;
    this.#add(nodes.map((node) => nodeFrom(node, { stored: true })));
    const isOlderThanItsNodes = nodes.some(({ poolSerial = 0 }) => poolSerial > record.serial);
    if (origin === 'lost' || isOlderThanItsNodes) this.#takeBacks.all++;
    // A pool that was failing when it was last run tries one node before it tries them all.
    if (this.#nodes.some(isFailed)) this.backOff.failures = 1;
  }

  get origin(): Origin {
    return this.#origin;
  }

  /** Oldest first. The list is replaced, never changed. */
  get nodes(): readonly Node[] {
    return this.#nodes;
  }

  /** Nodes were taken back, and `record` allows for them while the stored record does not yet. */
  get recordIsBehind(): boolean {
    return this.#takeBacks.stored < this.#takeBacks.all;
  }

  get record(): PoolRecord {
    return this.recordIsBehind ? withNodesTakenBack(this.#record, this.#nodes) : this.#record;
  }

  get observed(): Readonly<Observed> {
    return this.#observed;
  }

  knowledge(): Knowledge {
    const { cluster, runtime } = this.context;
    const { cloudFreshUntil, clusterIsFresh } = this.#observed;
    const joins = this.#record.template.join || this.#nodes.some((node) => joinsCluster(node, this.#record));
    return {
      cloudIsFresh: monotonicNow(runtime.clock) < cloudFreshUntil,
      cluster: cluster && joins ? (clusterIsFresh ? 'fresh' : 'stale') : 'none',
      observedMs: this.observedMs,
    };
  }

  /** For the start of a deadline. `observedMs` runs only up to the cluster's last confirmation. */
  observedNowMs(): number {
    const { clusterIsFresh, clusterConfirmedAt = 0 } = this.#observed;
    return (
      this.observedMs + (clusterIsFresh ? monotonicNow(this.context.runtime.clock) - clusterConfirmedAt : 0)
    );
  }

  situation(): Situation {
    return { record: this.record, nodes: this.#nodes, knowledge: this.knowledge() };
  }

  view(): PoolView {
    const situation = this.#forViews();
    this.#view ??= viewOfPool(situation, this.#observed, this.#status, this.#origin === 'lost');
    return this.#view;
  }

  viewOf(node: Node): NodeView {
    return viewOfNode(node, this.#forViews());
  }

  observe(change: Partial<Observed>): void {
    this.#observed = { ...this.#observed, ...change };
    this.#view = undefined;
  }

  setStatus(status: PoolStatus): void {
    if (isDeepStrictEqual(status, this.#status)) return;
    this.#status = status;
    this.#view = undefined;
  }

  /** Until the pool has next decided. */
  unsettle(): void {
    this.setStatus({ ...this.#status, settled: false });
  }

  /** Nothing changes in memory unless the store took it. Call it inside `Reconciler.inTurn`. */
  async store(changed: PoolRecord): Promise<void> {
    const takeBacks = this.#takeBacks.all;
    const record = { ...changed, serial: changed.serial + 1 };
    await this.context.documents.put('pool', this.name, record);
    if (record.revision !== this.#record.revision) {
      this.backOff.reset();
      for (const node of this.#nodes.filter(isQueued))
        node.record = { ...node.record, revision: record.revision };
    }
    this.#record = record;
    this.#origin = 'stored';
    this.#takeBacks.stored = takeBacks;
    this.unsettle();
    this.#dropViews();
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
    this.#index(node);
    this.readFromCluster(node);
  }

  update(node: Node, change: Partial<Node>): void {
    Object.assign(node, change, { view: undefined });
    this.#view = undefined;
  }

  /** Lets a failed node that was kept for diagnosis go. */
  release(node: Node): void {
    this.note(node, { keptUntil: undefined });
    this.update(node, { releasedAt: timestamp(this.context) });
    this.wake();
  }

  /** Notes the state of the node's Node. The time in a state counts only while it is seen without a gap. */
  readFromCluster(node: Node): void {
    const { cluster } = this.context;
    const { serverId, state } = node.record;
    if (!cluster || !serverId) return;
    const isWatched = this.#observed.clusterIsFresh && (state === 'running' || state === 'joining');
    const status = cluster.node(providerIdOf(serverId));
    if (this.#observed.clusterIsFresh) node.foundCordoned ??= status?.cordoned === true;
    const seen = isWatched ? (status ? (status.ready ? 'ready' : 'not ready') : 'missing') : undefined;
    if (seen === node.kubernetes?.state) return;
    const sinceMs = this.observedNowMs();
    this.update(node, { kubernetes: seen && { state: seen, sinceMs } });
  }

  /** Adds nodes that wait for their turn to be made. */
  enqueue(count: number): void {
    const { runtime, index } = this.context;
    const added = Array.from({ length: count }, (): Node => {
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
        createdAt: timestamp(this.context),
      };
      const node = { ...nodeFrom(record, { stored: false }), progress: 'Waiting for its turn' };
      this.#index(node);
      return node;
    });
    this.#add(added);
  }

  /** Adds nodes that were rebuilt from their ledgers or their marks. */
  takeBack(records: NodeRecord[]): void {
    if (records.length === 0) return;
    this.#add(records.map((record) => nodeFrom(record, { stored: true, takenBack: true })));
    this.#nodes = this.#nodes.toSorted((one, other) =>
      one.record.createdAt.localeCompare(other.record.createdAt),
    );
    this.#takeBacks.all++;
    if (this.#origin === 'new') this.#origin = 'lost';
    this.unsettle();
  }

  drop(node: Node): void {
    const { index, recentlyGone, runtime } = this.context;
    this.#nodes = this.#nodes.filter((other) => other !== node);
    for (const id of idsOf(node.record)) index.delete(id);
    if (node.stored) recentlyGone.set(node.record.owner, monotonicNow(runtime.clock));
    this.#view = undefined;
  }

  /** Adds to the pool's history and to the log. */
  tell(event: NewEvent, level: 'info' | 'warn' = 'info'): void {
    const { history, logger } = this.context;
    const { detail, ...fields } = event;
    history.add(this.name, { action: event.action, node: event.node, detail, by: event.by });
    logger[level]({ pool: this.name, ...fields }, detail);
  }

  /**
   * A decision looks at every node, so a large pool makes one for all the jobs that end within a short time. The
   * creates that it then starts together also share their reads. The pool does not count as settled meanwhile.
   */
  wakeAfterJob(): void {
    const { length } = this.#nodes;
    if (length <= gathering.aboveNodes) this.wake();
    else if (!this.#isGathering) {
      this.#isGathering = true;
      this.after(Math.min(length, gathering.longestMs), () => {
        this.#isGathering = false;
        this.wake();
      });
    }
  }

  /** Runs `then` later, unless the engine stops first. */
  after(ms: number, then: () => void): void {
    const { runtime, halt } = this.context;
    runtime.clock.sleep(ms, halt).then(then, () => {});
  }

  #add(nodes: Node[]): void {
    this.#nodes = [...this.#nodes, ...nodes];
    for (const node of nodes) this.#index(node);
    this.#view = undefined;
  }

  #index(node: Node): void {
    for (const id of idsOf(node.record)) this.context.index.set(id, node);
  }

  /** Readings grow old without any event, so the views are checked for that whenever one is asked for. */
  #forViews(): Situation {
    const situation = this.situation();
    const { cloudIsFresh, cluster } = situation.knowledge;
    if (cloudIsFresh !== this.#viewedWith?.cloudIsFresh || cluster !== this.#viewedWith.cluster)
      this.#dropViews();
    this.#viewedWith = { cloudIsFresh, cluster };
    return situation;
  }

  #dropViews(): void {
    this.#view = undefined;
    for (const node of this.#nodes) node.view = undefined;
  }
}
