/** Promise 8: when nothing fails, the plan names exactly what the real run then does. */
import { planFor } from '../../../../../service/pools/core/index.ts';
import { type Deeds, deedsIn } from '../../../../helpers/deeds.ts';
import { minute } from '../samples.ts';
import type { Host } from './host.ts';
import { ask, drawRequests } from './operator.ts';
import type { Process } from './process.ts';
import { begin, mishaps } from './troubles.ts';

const hasSettled = (process: Process) => !process.has('Reconciling');

/** Returns the way to tell what has been done to the servers since. */
function watchServers({ world }: Host) {
  const before = new Map(world.servers.map((server) => [server, server.state]));
  const changed = (from: string[], to: string) =>
    [...before].flatMap(([{ state, name }, was]) => (state === to && from.includes(was) ? name : [])).sort();
  return (): Deeds => ({
    deleted: changed(['running', 'stopped', 'vanished'], 'deleted'),
    stopped: changed(['running'], 'stopped'),
    started: changed(['stopped'], 'running'),
    made: world.servers.length - before.size,
  });
}

function compare({ world }: Host, rule: string, changes, done: Deeds) {
  const [said, did] = [deedsIn(changes), done].map((deeds) => JSON.stringify(deeds));
  world.check(rule, said === did, `the plan ${said} and the run ${did}`);
}

export function runPlanned(host: Host, nodes) {
  const { world } = host;
  const { chance, oneOf } = world.dice;
  if (chance(0.5)) begin(host, oneOf(Object.keys(mishaps)));
  const deeds = watchServers(host);
  host.start(nodes);
  // As a command does, it reads the cloud, and takes its requests before it does any work.
  while (world.agenda[0].at === world.now) world.agenda.shift().run();
  for (const request of drawRequests(host.process)) ask(host.process, request);
  const { changes } = planFor(host.process.state, host.process.now);
  world.tell?.(`plan: ${JSON.stringify(changes)}`);
  world.check('the pool settles', host.run(30 * minute, hasSettled));

  const isSick = world.servers.some((server) => server.isSick);
  const { template } = host.process.state.record;
  // Whether a rollout pauses for a Node that is not ready depends on how long its work takes.
  if (isSick && (host.judge.asked.toRoll || host.judge.asked.replaced.size > 0 || template.maxAge)) return;
  // A run that lasts for `repair.after` repairs a node as a service would.
  const mayRepair = isSick && template.repair;
  const atOnce = changes.filter(({ deferred }) => !deferred);
  if (!mayRepair) compare(host, '8, the plan names what is done', atOnce, deeds());
  if (host.isRemoved || (atOnce.length === changes.length && !mayRepair && chance(0.7))) return;
  if (host.role === 'command') {
    host.role = 'service';
    host.crash(0);
  }
  host.run(mayRepair ? 2 * minute : 0);
  world.check('the pool settles', host.run(30 * minute, hasSettled));
  compare(host, '8, the plan names what a service does later', changes, deeds());
}
