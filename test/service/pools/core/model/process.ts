/** Stands in for service/pools/runtime: gives the core its inputs, stores its steps, and carries out its effects. */
import { isDeepStrictEqual } from 'node:util';
import {
  initialState,
  lacksReading,
  maySync,
  step,
  wantedTargets,
} from '../../../../../service/pools/core/index.ts';
import { keyOf } from '../../../../../service/pools/model/targets.ts';
import { cluster, foundServer, machineOf, membershipOf, otherCluster, place, second } from '../samples.ts';
import type { Judge } from './judge.ts';
import { beginWork } from './works.ts';
import type { Server, World } from './world.ts';

export const roundMs = 30 * second;
const freshMs = 90 * second;
const never = Number.POSITIVE_INFINITY;

export class StoreError extends Error {}

function deepFreeze(value: unknown) {
  if (typeof value !== 'object' || value === null || Object.isFrozen(value)) return;
  Object.freeze(value);
  for (const inner of value instanceof Map ? value.values() : Object.values(value)) deepFreeze(inner);
}

function statusOf({ node, isCordoned, obstacle }: Server) {
  const taints = obstacle === 'taint' ? ['node.cloudprovider.kubernetes.io/uninitialized'] : [];
  const status = {
    keptFromAutoscaler: false,
    cordoned: isCordoned,
    isCordonedByOthers: obstacle === 'cordon',
    taints,
  };
  return node && { ...status, ready: node === 'ready' };
}

export class Process {
  state;
  tickAt = never;
  /** When the last reading of the cloud began that succeeded. */
  cloudReadAt = -never;
  freshUntil = -never;
  isClusterFresh = false;
  /** The way to cancel each node's work, by owner id. */
  readonly cancellers = new Map<string, () => void>();
  /** What the watch of the cluster has yet to deliver. */
  #undelivered = [];
  /** What it has delivered, by owner id. A silent cluster is answered for from this. */
  readonly #cached = new Map();
  #confirmedAt = -never;
  #hasSyncFailed = false;
  readonly world: World;
  readonly judge: Judge;
  readonly #freezes: boolean;

  constructor(world: World, judge: Judge, { role, nodes, freezes }) {
    this.world = world;
    this.judge = judge;
    this.#freezes = freezes;
    const { record } = world.store;
    const seed = `${world.dice.between(0, 1e9)}`;
    // A pool that knows its cluster reaches it by itself, whatever the process is given.
    const mayErr = record.cluster && world.isCareless;
    const given = mayErr ? world.dice.oneOf([cluster, cluster, undefined, undefined, otherCluster]) : cluster;
    const givenCluster = world.joins ? given : undefined;
    this.state = initialState({ role, origin: 'stored', record, nodes, seed, givenCluster }, this.now);
    world.onNodeChange = (server) => this.watchNode(server);
    this.#round();
  }

  get now() {
    return { date: this.world.date, monotonic: this.world.now };
  }

  /** By what the core has been told. */
  get isReadable() {
    return this.world.now < this.freshUntil && (this.isClusterFresh || !this.world.joins);
  }

  get hasWrongCluster() {
    return this.state.givenCluster === otherCluster && this.state.role === 'command';
  }

  has(type: string) {
    return this.state.conditions.some((one) => one.type === type && one.status === 'True');
  }

  after(ms: number, run: () => void) {
    this.world.after(ms, run, this);
  }

  /** Throws, with nothing changed, when the core refuses the input or the store refuses the step. */
  send(input) {
    const { world, now } = this;
    if (this.#freezes) deepFreeze([this.state, input, now]);
    const result = step(this.state, input, now);
    if (result.store) {
      if (world.trouble['the store fails'] > 0) throw new StoreError('the store fails');
      world.store.record = result.store === 'write record' ? result.state.record : undefined;
    }
    this.state = result.state;
    this.tickAt = Math.min(input.type === 'tick' ? never : this.tickAt, result.tickAt ?? never);
    for (const event of result.events) {
      world.tell?.(`  pool: ${event.action} ${event.node ?? ''} ${event.detail}`);
      this.judge.hearEvent(event);
    }
    for (const effect of result.effects) this.#carryOut(effect);
    return result;
  }

  /** Returns false if the store refused the step. */
  trySend(input) {
    try {
      this.send(input);
      return true;
    } catch (error) {
      if (!(error instanceof StoreError)) throw error;
      return false;
    }
  }

  tick() {
    if (!this.isClusterFresh) this.judge.clusterUnreadable();
    if (!this.trySend({ type: 'tick' })) this.send({ type: 'record not stored', error: 'the store fails' });
    else if (this.state.origin === 'removed') this.judge.removed();
    else if (this.has('Ready')) this.judge.ready();
  }

  #carryOut(effect) {
    const { world } = this;
    if (effect.type === 'work') beginWork(this, effect);
    else if (effect.type === 'cancel') this.cancellers.get(effect.owner)?.();
    else if (effect.type === 'read') this.read(() => this.send({ type: 'reading ended' }));
    else if (effect.type === 'sync targets') this.sync(() => {});
    else if (effect.type === 'place work') this.#hold(effect.work);
    else if (effect.type === 'last search')
      this.after(world.dice.oneOf([0, 5 * second]), () =>
        this.send(
          this.#search() ? { type: 'last search ended' } : { type: 'record not stored', error: 'down' },
        ),
      );
  }

  #hold(work) {
    const { world } = this;
    this.judge.holdChanges(work);
    this.after(0, () => {
      if (!world.isCloudDown) world.isHeld = work.keeps !== undefined;
      if (world.isCloudDown || !this.trySend({ type: 'place work done', work, receipt: [] }))
        this.send({ type: 'place work failed', work, error: 'down' });
    });
  }

  #round() {
    if (!this.state.strays) this.#search();
    this.read(() => {}, 0);
    if (this.#hasSyncFailed) this.sync(() => {});
    this.after(roundMs, () => this.#round());
  }

  #search() {
    const { world } = this;
    if (world.isCloudDown) {
      this.send({ type: 'marks unreadable', error: 'down' });
      return false;
    }
    const strays = world.servers
      .filter(({ isBilled, owner }) => isBilled && !this.state.nodes.some((node) => node.owner === owner))
      .map(({ name, owner, id, cores, zone, state, createdAt }) => ({
        name,
        zone,
        mark: { owner, installation: 'ours', pool: 'pool' },
        createdAt: new Date(createdAt).toISOString(),
        stage: state === 'building' ? 'creating' : state,
        machine: machineOf(owner, cores, state === 'building' ? undefined : id),
        isOwn: true,
        hasServer: true,
      }));
    this.send({ type: 'marks found', strays });
    return true;
  }

  /** The watch loses nothing, but may lag until the next reading. */
  watchNode(server: Server) {
    this.#undelivered.push({ type: 'Node seen', owner: server.owner, status: statusOf(server) });
    if (this.world.dice.chance(0.7)) this.after(0, () => this.#deliver());
  }

  #deliver() {
    if (this.world.isClusterDown) return;
    for (const input of this.#undelivered.splice(0)) {
      this.#cached.set(input.owner, input.status);
      this.send(input);
    }
  }

  readCluster(asksServer: boolean) {
    const { world } = this;
    if (!world.joins) return;
    this.#deliver();
    if (!world.isClusterDown) this.#confirmedAt = world.now;
    const isFailing = world.trouble['the cluster fails'] > 0 || (asksServer && world.isClusterDown);
    const confirmedAt = Math.max(this.#confirmedAt, -roundMs * 2);
    const nodes = new Map();
    for (const { owner } of this.state.nodes.filter(({ serverId }) => serverId)) {
      if (!world.isClusterDown) this.#cached.set(owner, statusOf(world.serverOf(owner)));
      nodes.set(owner, this.#cached.get(owner));
    }
    this.isClusterFresh = !isFailing && world.now - confirmedAt <= roundMs;
    this.send({ type: 'cluster read', confirmedAt, error: isFailing ? 'down' : undefined, nodes });
  }

  /** The servers are as they were when the reading began. Nobody waits for a round's reading, so it may hang. */
  read(then: () => void, delayMs?: number) {
    const { world } = this;
    const isRound = delayMs !== undefined;
    const [beganAt, date, isDown] = [world.now, world.date, world.isCloudDown];
    const servers = new Map();
    for (const { owner, phase } of this.state.nodes) {
      if (!('power' in phase)) continue;
      const { looksMissing, cores, isResized, state } = world.serverOf(owner);
      const server = isDown ? 'unreadable' : looksMissing ? 'missing' : foundServer(isResized ? 16 : cores);
      const power = isDown || looksMissing ? undefined : state === 'running' ? 'on' : 'off';
      servers.set(owner, { server, power, powerBefore: phase.power });
    }
    const end = () => {
      // Readings are in order, as the runtime makes one at a time.
      if (beganAt >= this.cloudReadAt && !(isRound && world.trouble['the cloud hangs'] > 0)) {
        // The runtime tells of the cluster every few seconds, so the time up to a change is counted as it was.
        if (isDown === world.now < this.freshUntil) this.readCluster(false);
        this.send({ type: 'servers seen', servers });
        this.freshUntil = isDown ? -never : world.now + freshMs;
        if (isDown) this.send({ type: 'cloud unreadable', error: 'down' });
        else {
          this.cloudReadAt = beganAt;
          this.send({ type: 'cloud read', checkedAt: `${date}`, freshUntil: this.freshUntil });
        }
      }
      this.readCluster(!isRound);
      then();
    };
    this.after(delayMs ?? world.dice.oneOf([0, 0, 5 * second]), end);
  }

  /** Brings the balancer's one rule in line with what the pool wants. */
  sync(then: () => void) {
    const write = () => {
      const sync = this.state.syncs[keyOf(place)];
      if (sync && maySync(this.state)) {
        const isUnsearched = this.world.isCloudDown;
        this.#hasSyncFailed = isUnsearched || !this.#writeTargets();
        const problems = this.#hasSyncFailed ? ['the balancer cannot be updated'] : [];
        this.send({ type: 'targets synced', place, changes: sync.changes, problems, isUnsearched });
      }
      then();
    };
    // The runtime leaves a gap between two syncs.
    if (this.state.nodes.some(lacksReading)) this.after(5 * second, () => this.read(write));
    else this.after(this.world.dice.oneOf([0, 0, 5 * second]), write);
  }

  #writeTargets() {
    const { world } = this;
    const { entries, recorded, nodes } = wantedTargets(this.state, place);
    const owners = world.servers
      .filter(({ owner, isTarget }) => {
        const node = entries.length > 0 && nodes.findLast((other) => other.owner === owner);
        return node && (isTarget ? node.wanted !== 'out' : node.wanted === 'in' && node.addresses);
      })
      .map(({ owner }) => owner);
    const memberships = owners.length > 0 ? [membershipOf(owners)] : [];
    if (isDeepStrictEqual(Object.keys(recorded[0]?.members ?? {}), owners)) return true;
    if (world.trouble['the balancer fails'] > 0) return false;
    if (!this.trySend({ type: 'targets recorded', ruleId: 'rule', memberships })) return false;
    for (const server of world.servers) server.isTarget = owners.includes(server.owner);
    return true;
  }
}
