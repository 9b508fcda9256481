/** Lets time pass, and runs one process at a time on the world's store. */
import { nodeDocument, parseNode } from '../../../../../service/pools/store/records.ts';
import { Judge } from './judge.ts';
import { Process } from './process.ts';
import type { World } from './world.ts';

const never = Number.POSITIVE_INFINITY;
const mostTurns = 20_000;

export class Host {
  process: Process | undefined = undefined;
  role: 'service' | 'command';
  /** The process dies after this many more of its ticks and answers. */
  stepsToLive = never;
  #turns = 0;
  readonly world: World;
  readonly judge: Judge;
  readonly #freezes: boolean;

  constructor(world: World, freezes: boolean) {
    this.world = world;
    this.judge = new Judge(world);
    this.role = world.dice.chance(0.7) ? 'service' : 'command';
    this.#freezes = freezes;
  }

  get isRemoved() {
    return !this.world.store.record;
  }

  /** By default its nodes go through their stored form. */
  start(nodes = this.#load()) {
    const { world, judge, role } = this;
    world.tell?.(`a ${role} starts`);
    this.process = new Process(world, judge, { role, nodes, freezes: this.#freezes });
    judge.process = this.process;
  }

  #load() {
    return [...this.world.store.nodes.values()]
      .map((node) => parseNode(node.owner, nodeDocument(node)))
      .sort((one, other) => one.createdAt.localeCompare(other.createdAt));
  }

  crash(downMs: number) {
    const { world, process } = this;
    if (!process) return;
    world.tell?.('the process dies');
    world.agenda = world.agenda.filter((entry) => entry.process !== process);
    world.onNodeChange = () => {};
    this.process = undefined;
    this.judge.crashed();
    // The cloud may go on with a create that nobody waits for any more.
    for (const server of world.servers) {
      const wasCreating = server.state === 'building' && world.store.nodes.get(server.owner)?.phase.name;
      if (wasCreating === 'creating' && world.dice.chance(0.5)) world.finishBuilding(server);
    }
    world.after(downMs, () => this.start());
  }

  #passTimeTo(at: number) {
    const { world, process } = this;
    if (process?.isReadable) world.readableMs += Math.min(at, process.freshUntil) - world.now;
    world.now = at;
  }

  /** Returns whether `isDone` came true in time. It is asked whenever nothing is due at once. */
  run(forMs: number, isDone = (_process: Process) => false) {
    const { world } = this;
    const deadline = world.now + forMs;
    while (!this.isRemoved && world.violations.length === 0) {
      if (++this.#turns > mostTurns) throw new Error('the pool never comes to rest');
      const { process } = this;
      const [nextAt, tickAt] = [world.agenda[0]?.at ?? never, process?.tickAt ?? never];
      const at = Math.min(nextAt, tickAt);
      if (at > world.now) {
        if (process && isDone(process)) return true;
        this.#passTimeTo(Math.min(at, deadline));
        if (at > deadline) return false;
      }
      // One tick usually serves all that happens at the same moment.
      if (tickAt <= world.now && (nextAt > world.now || world.dice.chance(0.1))) process.tick();
      else world.agenda.shift().run();
      if (--this.stepsToLive === 0) this.crash(0);
    }
    return true;
  }
}
