/** Promise 8: when nothing fails, the plan names exactly what the real run then does. */
import { planFor } from '../../../../../service/pools/core/index.ts';
import { type Deeds, deedsIn } from '../../../../helpers/deeds.ts';
import { minute, second } from '../samples.ts';
import type { Host } from './host.ts';
import { ask, drawRequests } from './operator.ts';
import type { Process } from './process.ts';
import { begin, mishaps } from './troubles.ts';

const hasSettled = (process: Process) => !process.has('Reconciling');

/** Returns the way to compare a plan with what has been done to the servers since. */
function watchServers({ world }: Host) {
  const building = world.servers.filter(({ state, doom }) => state === 'building' && !doom);
  const before = new Map(world.servers.map(({ name, state }) => [name, state]));
  const changed = (from: string[], to: string) =>
    world.servers
      .flatMap(({ name, state }) => (state === to && from.includes(before.get(name)) ? name : []))
      .sort();
  const among = (names: string[], ...states: string[]) =>
    names.filter((name) => states.includes(before.get(name)));
  const existing = ['building', 'running', 'stopped', 'vanished'];

  return (rule: string, changes) => {
    const done: Deeds = {
      deleted: changed(existing, 'deleted'),
      stopped: changed(['running'], 'stopped'),
      started: changed(['stopped'], 'running'),
      made: world.servers.filter((server) => !before.has(server.name) || building.includes(server)).length,
    };
    // A plan also names nodes that have no server, and work whose result has only to be stored.
    const { deleted, stopped, started, made } = deedsIn(changes);
    const planned: Deeds = {
      deleted: among(deleted, ...existing),
      stopped: among(stopped, 'running'),
      started: among(started, 'stopped'),
      made,
    };
    const [said, did] = [planned, done].map((deeds) => JSON.stringify(deeds));
    world.check(rule, said === did, `the plan ${said} and the run ${did}`);
  };
}

export function runPlanned(host: Host, nodes) {
  const { world } = host;
  const { chance, oneOf } = world.dice;
  if (chance(0.5)) begin(host, oneOf(Object.keys(mishaps)));
  host.start(nodes);
  // As a command does, it reads the cloud, and takes its requests before it does any work.
  while (world.agenda[0].at === world.now) world.agenda.shift().run();
  for (const request of drawRequests(host.process)) ask(host.process, request);
  const isSick = world.servers.some((server) => server.isSick);
  if (chance(0.3) && !isSick) {
    host.run(oneOf([0, 5, 10, 20, 35]) * second);
    if (host.isRemoved) return;
    world.count('plans made in mid-work');
    // A dry run asks the cluster, so the watch's lag does not reach its plan.
    host.process.readCluster(true);
    for (const request of drawRequests(host.process)) ask(host.process, request);
  }
  const { changes } = planFor(host.process.state, host.process.now);
  world.tell?.(`plan: ${JSON.stringify(changes)}`);
  // The tick that follows a request may cancel creates, which then count as not made.
  host.process.tick();
  const compare = watchServers(host);
  world.check('the pool settles', host.run(30 * minute, hasSettled));

  const { template } = host.process.state.record;
  // Whether a rollout pauses for a Node that is not ready depends on how long its work takes.
  if (isSick && (host.judge.asked.toRoll || host.judge.asked.replaced.size > 0 || template.maxAge)) return;
  // A run that lasts for `repair.after` repairs a node as a service would.
  const mayRepair = isSick && template.repair;
  const atOnce = changes.filter(({ deferred }) => !deferred);
  if (!mayRepair) compare('8, the plan names what is done', atOnce);
  if (host.isRemoved || (atOnce.length === changes.length && !mayRepair && chance(0.7))) return;
  if (host.role === 'command') {
    host.role = 'service';
    host.crash(0);
  }
  host.run(2 * minute);
  world.check('the pool settles', host.run(30 * minute, hasSettled));
  compare('8, the plan names what a service does later', changes);
}
