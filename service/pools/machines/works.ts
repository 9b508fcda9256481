/** Does each kind of work that the core asks for on a node. None of it decides anything. */

import {
  CheckError,
  keyPathOf,
  type Machine,
  type MachineSummary,
  resolveInterruptedCreate,
  restoreLedger,
  serverLeftBy,
  setClusterLabel,
  summarize,
} from '../../../driver/internal.ts';
import { messageOf } from '../../../support/errors.ts';
import { makesTokens } from '../../join/index.ts';
import { dueClusterLabel } from '../model/cluster.ts';
import { reliedOn } from '../model/health.ts';
import { isIn, machineOf, type Node, providerIdOf } from '../model/node.ts';
import { heldFor, homeFor } from '../model/place.ts';
import type { PoolState } from '../model/pool.ts';
import type { Cluster, NodeTraits } from '../model/ports.ts';
import type { PoolRecord } from '../model/record.ts';
import { isEmpty, traitChange } from '../model/traits.ts';
import type { Work, WorkResult } from '../model/work.ts';
import { connect, type MachineContext } from './context.ts';
import { defineNode, isWithdrawn } from './define.ts';
import { excusedOptions } from './inherited.ts';
import { versionToFollow } from './join.ts';
import { confirmContract } from './network.ts';
import { confirmGone, confirmRunning, openMachine } from './servers.ts';
import { type DraftToken, makeToken, prepareJoin, standIns } from './tokens.ts';

/** The pool that a job is for, and the work that it shares with other nodes. */
export interface JobHost {
  store(node: Node): Promise<void>;
  deleteRecord(node: Node): Promise<void>;
  /** Reads the pool's servers and Nodes, unless that was begun within `maxAgeMs`. */
  read(maxAgeMs: number): Promise<void>;
  /** Resolves after a sync that began after the call. */
  syncTargets(node: Node, signal: AbortSignal): Promise<void>;
  networkReady(node: Node): void;
}

export interface Job {
  context: MachineContext;
  host: JobHost;
  node: Node;
  record: PoolRecord;
  pool: PoolState;
  cluster?: Cluster;
  /** Fires when the work is no longer wanted, or the engine stops. */
  signal: AbortSignal;
  say(line: string): void;
}

const recentReadingMs = 15_000;
const sharedKinds = ['datacenter', 'lan', 'natGateway'];

/** A check leaves its machine here for the create, which would otherwise have to check it again. */
const checked = new WeakMap<MachineSummary, { machine: Machine; makes: string[]; token?: DraftToken }>();

const providerId = ({ serverId = '' }: Node): string => providerIdOf(serverId);
const open = ({ context, node, say }: Job): Machine => openMachine(context, node, say);
const holdingsOf =
  ({ context, node }: Job) =>
  () =>
    context.holdings(machineOf(node) as MachineSummary);

async function check({ context, node, record, pool, cluster, signal, say }: Job): Promise<WorkResult> {
  const { name, owner, zone, phase } = node;
  const image = record.images[record.revision]?.id ?? '';
  say('Checking');
  const clusterVersion = await versionToFollow(record.template.join, cluster, signal);
  const { fromCluster, token } = await prepareJoin(context, { record, node, pool, signal });
  const excused = excusedOptions(pool, record.template);
  const home = homeFor(pool, record.template);
  const machine = await defineNode(
    context,
    record.template,
    { name, owner, pool: record.id, image, zone, excused, home, clusterVersion, fromCluster },
    say,
  );
  try {
    const { lines, warnings } = await machine.check({ signal });
    const goesHome = lines.some(({ kind, id }) => kind === 'datacenter' && id && id === home?.datacenter);
    if (!goesHome) await confirmContract(await connect(context), pool, signal);
    if ('leads' in phase && phase.leads)
      for (const warning of warnings) context.logger.warn({ pool: node.pool }, warning);
    const summary = summarize(machine.config());
    checked.set(summary, {
      machine,
      token,
      makes: lines.filter(({ action }) => action === 'create').map(({ kind }) => kind),
    });
    return { machine: summary, hasToken: token && true };
  } catch (error) {
    const isAboutImage =
      error instanceof CheckError && error.problems.some(({ option }) => option === 'image');
    if (isAboutImage && (await isWithdrawn(context, image, signal))) return { image };
    throw error;
  }
}

function checkOf(node: Node): NonNullable<ReturnType<typeof checked.get>> {
  const found = checked.get(machineOf(node) as MachineSummary);
  if (!found) throw new TypeError(`${node.name} has not been checked`);
  return found;
}

async function create({ context, cluster, host, node, signal }: Job): Promise<WorkResult> {
  const { machine, makes } = checkOf(node);
  // Other creates may follow once its server is posted or, with a new gateway, once it is built.
  let isAwaited = isIn(node, 'creating') && node.phase.leads && !makes.includes('natGateway');
  const letOthersStart = (): void => {
    if (isAwaited) host.networkReady(node);
    isAwaited = false;
  };
  if (!makes.includes('lan')) letOthersStart();
  let serverId: string | undefined;
  await machine.create({
    signal,
    halt: context.halt,
    // Its Node may have pods already, so it must leave through the drain.
    isInUse: () => serverId !== undefined && cluster?.node(providerIdOf(serverId)) !== undefined,
    onProgress(entries) {
      const server = entries.findLast(({ kind }) => kind === 'server');
      serverId = server?.id;
      if (server) letOthersStart();
    },
  });
  return { machine: summarize(machine.config()) };
}

async function resolveInterrupted(job: Job): Promise<WorkResult> {
  const { context, node, cluster, signal, say } = job;
  const { runtime } = context;
  const machine = open(job);
  let mayBeIncomplete = false;
  async function isWorking(serverId: string): Promise<boolean> {
    await cluster?.refresh(signal);
    mayBeIncomplete = cluster?.node(providerIdOf(serverId))?.ready !== true;
    // A create that a backup shows under way has most likely ended well since.
    return !mayBeIncomplete || node.restored === true;
  }
  const outcome = await resolveInterruptedCreate(machine, {
    runtime: { ...runtime, say },
    signal,
    holdings: holdingsOf(job),
    isWorking,
  });
  return outcome === 'unfinished'
    ? {}
    : { machine: summarize(machine.config()), isStopped: outcome === 'stopped', mayBeIncomplete };
}

async function power(job: Job, change: 'start' | 'stop'): Promise<WorkResult> {
  job.say(change === 'stop' ? 'Stopping' : 'Starting');
  const machine = open(job);
  await machine.power(change, job);
  return { machine: summarize(machine.config()) };
}

async function relabel({ cluster, node, record, signal, say }: Job): Promise<WorkResult> {
  say('Changing its labels and taints');
  const change = (seen: NodeTraits): NodeTraits | undefined =>
    traitChange(seen, node, record, isEmpty(node)).next;
  const traits = await cluster?.relabel(providerId(node), change, signal).catch((cause: unknown) => {
    throw new Error(`its labels and taints cannot be changed: ${messageOf(cause)}`, { cause });
  });
  if (traits && change(traits))
    throw new Error('something in the cluster undoes the change of its labels and taints');
  return { traits };
}

async function labelServer({ context, node, record, signal }: Job): Promise<WorkResult> {
  const machine = machineOf(node) as MachineSummary;
  const { endpoint, contractNumber } = machine.place ?? {};
  const cloud = (await connect(context, { endpoint, contractNumber })).with({ signal });
  const clusterLabel = dueClusterLabel(node, record) as string;
  await setClusterLabel(cloud, machine, clusterLabel);
  return { clusterLabel };
}

// biome-ignore lint/suspicious/noConfusingVoidType: most kinds of work have no result
export const works: Record<Work, (job: Job) => Promise<WorkResult | void> | undefined> = {
  store: ({ host, node }) => host.store(node),
  async 'restore ledger'({ context, node, record }) {
    await restoreLedger(context.runtime.ledgers, machineOf(node) as MachineSummary);
    // Only its lost record knew for sure.
    return { hasToken: makesTokens(record.template.join) || undefined };
  },
  'resolve interrupted create': resolveInterrupted,
  async 'pin image'({ context, node: { name }, record, pool, signal, say }) {
    say('Checking');
    const machine = await defineNode(context, record.template, {
      name,
      home: homeFor(pool, record.template),
      excused: excusedOptions(pool, record.template),
      fromCluster: standIns,
    });
    return { image: await machine.pinnedImage({ signal }) };
  },
  check,
  async 'make token'({ context, cluster, node }) {
    const { token } = checkOf(node);
    if (!cluster || !token) return { refusal: 'join: the pool has left its cluster' };
    return { refusal: await makeToken(context, cluster, token) };
  },
  create,
  start: (job) => power(job, 'start'),
  stop: (job) => power(job, 'stop'),
  uncordon({ cluster, node, signal, say }) {
    say('Calling the drain off');
    return cluster?.undrain(providerId(node), signal);
  },
  relabel,
  'label server': labelServer,
  read: ({ host }) => host.read(0),
  'read unless recent': ({ host }) => host.read(recentReadingMs),
  'confirm gone': ({ context, node, signal }) => confirmGone(context, node, signal),
  async 'confirm others'({ context, pool, signal }) {
    await Promise.all(reliedOn(pool).map((other) => confirmRunning(context, other, signal)));
  },
  'find server': async (job) => ({ serverId: await serverLeftBy(open(job), holdingsOf(job)) }),
  'sync targets'({ host, node, record, signal, say }) {
    if (record.balancers) say('Leaving its load balancers');
    return host.syncTargets(node, signal);
  },
  drain: ({ cluster, node, signal, say }) =>
    cluster?.drain(providerId(node), signal, (reason) => say(`Draining: ${reason}`)),
  async 'delete machine'(job) {
    const { context, node, signal } = job;
    const held = heldFor(job, node);
    const lines = await open(job).remove({ signal, held });
    await context.keys.discard?.(keyPathOf(context.machinesPath, node.name));
    // What stays of a network that the pool holds is for its release to say.
    return {
      receipt: lines.filter(({ action, kind }) => !held || action !== 'keep' || !sharedKinds.includes(kind)),
    };
  },
  async 'delete token'({ context, cluster, node, signal }) {
    const refused = await cluster?.deleteToken(node.owner, signal).catch((cause: unknown) => {
      throw new Error(`its join token cannot be deleted: ${messageOf(cause)}`, { cause });
    });
    const fields = { pool: node.pool, node: node.name, ...refused };
    if (refused) context.logger.warn(fields, 'a join token may not be deleted, and stays until it expires');
  },
  'delete Node': ({ cluster, node }) =>
    cluster?.deleteNode(providerId(node)).catch((cause: unknown) => {
      throw new Error(`its server is gone, but its Node cannot be deleted: ${messageOf(cause)}`, { cause });
    }),
  'delete record': ({ host, node }) => host.deleteRecord(node),
};
