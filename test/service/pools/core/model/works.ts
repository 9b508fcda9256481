/** What each kind of work does to the world, after a drawn delay and unless it fails. */
import { dueClusterLabel } from '../../../../../service/pools/model/cluster.ts';
import { machineOf, onLan, second } from '../samples.ts';
import type { Process } from './process.ts';
import { Server, type World } from './world.ts';

interface Job {
  world: World;
  node;
  record;
  server: Server;
}

const builtMachine = ({ owner, cores, id }: Server) => onLan(machineOf(owner, cores, id));

function setPower({ world, server }: Job, state: 'running' | 'stopped') {
  if (server.looksMissing) return false;
  world.change(server, { state, poweredAt: world.now });
  return {};
}

/** What each kind needs, and what it does. It returns its result, or false for a failure. */
const works: Record<string, ['store' | 'cloud' | 'cluster', (job: Job) => object | false]> = {
  store: ['store', ({ world, node }) => world.store.nodes.set(node.owner, node) && {}],
  'delete record': [
    'store',
    ({ world, node }) => {
      world.store.nodes.delete(node.owner);
      return {};
    },
  ],
  'restore ledger': ['store', () => ({})],
  'pin image': ['cloud', () => ({ image: 'image' })],
  check: ['cloud', ({ node, record }) => ({ machine: machineOf(node.owner, record.template.machine.cores) })],
  create: [
    'cloud',
    ({ world, server }) => {
      if (world.trouble['creates fail'] > 0) return false;
      world.finishBuilding(server);
      return { machine: builtMachine(server) };
    },
  ],
  'resolve interrupted create': [
    'cloud',
    ({ server }) =>
      server?.isBilled && server.state !== 'building'
        ? { machine: builtMachine(server), isStopped: server.state === 'stopped' }
        : {},
  ],
  'find server': ['cloud', ({ server }) => ({ serverId: server?.id })],
  start: ['cloud', (job) => setPower(job, 'running')],
  stop: ['cloud', (job) => setPower(job, 'stopped')],
  'confirm gone': ['cloud', ({ server }) => server.looksMissing && {}],
  'label server': ['cloud', ({ node, record }) => ({ clusterLabel: dueClusterLabel(node, record) })],
  'confirm others': ['cloud', () => ({})],
  'delete machine': [
    'cloud',
    ({ world, server }) => {
      if (world.trouble['deletes fail'] > 0) return false;
      if (server) world.change(server, { state: 'deleted' });
      return {};
    },
  ],
  drain: [
    'cluster',
    ({ server }) => {
      server.isDrained = true;
      return {};
    },
  ],
  uncordon: [
    'cluster',
    ({ server }) => {
      Object.assign(server, { isCordoned: false, isDrained: false, drainBeganAtMs: undefined });
      return {};
    },
  ],
  'delete Node': [
    'cluster',
    ({ world, server }) => {
      world.setNode(server, undefined);
      return {};
    },
  ],
};

function isDown(world: World, needed: string) {
  if (needed === 'store') return world.trouble['the store fails'] > 0;
  return needed === 'cloud' ? world.isCloudDown : world.joins && world.isClusterDown;
}

export function beginWork(process: Process, { work, node, record }) {
  const { world, judge, cancellers } = process;
  const { chance, oneOf } = world.dice;
  const { owner } = node;
  world.tell?.(`  ${work} ${node.name} (${node.phase.name})`);
  judge.workBegins(work, node);
  if (work === 'create') world.servers.push(new Server(node, node.phase.machine.size.cores));
  const server = world.serverOf(owner);
  let hasEnded = false;

  function end(result: object | false) {
    if (hasEnded) return;
    hasEnded = true;
    cancellers.delete(owner);
    if (result && process.trySend({ type: 'work done', owner, result })) {
      if (world.joins && result.machine?.serverId) process.watchNode(server);
      return;
    }
    world.tell?.(`  ${work} ${node.name} fails`);
    judge.workFailed(work, node);
    const kind = work === 'create' ? oneOf(['capacity', 'quota', 'other']) : 'other';
    process.send({ type: 'work failed', owner, error: { kind, message: `${work} failed` } });
  }

  function finish() {
    if (hasEnded) return;
    if (work === 'drain' && server.node && world.trouble['drains are blocked'] > 0)
      return process.after(15 * second, finish);
    const [needed, perform] = works[work];
    end(!isDown(world, needed) && !chance(world.failureOdds) && perform({ world, node, record, server }));
  }

  cancellers.set(owner, () => {
    judge.workCancelled(work, node);
    // Work may succeed before the cancellation reaches it.
    if (work === 'drain' || chance(0.7)) process.after(0, () => end(false));
  });
  // As in the runtime, a recent reading of the servers does not spare the cluster's.
  if (work === 'read unless recent' && world.now - process.cloudReadAt <= 15 * second)
    return process.after(0, () => {
      process.readCluster(true);
      end({});
    });
  if (work === 'read' || work === 'read unless recent') return process.read(() => end({}));
  if (work === 'sync targets') return process.sync(() => end({}));
  if (work === 'drain') {
    server.isCordoned ||= server.node !== undefined && !world.isClusterDown;
    process.after(0, () => hasEnded || process.send({ type: 'work began', owner }));
  }
  if (work === 'create' && chance(0.5))
    process.after(0, () => process.send({ type: 'network ready', owner }));
  const isSlow = work === 'create' || work === 'drain';
  process.after(isSlow ? oneOf([0, 10, 20]) * second : chance(0.15) ? 5 * second : 0, finish);
}
