/** A node, and the plain questions that can be asked of one. */

import type { FoundMachine, MachineSummary } from '../../../driver/internal.ts';
import type { Departure, Phase, PhaseName, ServerPower } from './phase.ts';
import type { NodeTraits } from './ports.ts';
import { type PoolRecord, unknownRevision } from './record.ts';
import type { NodeError, NodeState } from './views.ts';
import type { Work } from './work.ts';

export interface FoundServer {
  found: true;
  cores: number;
  ramMb: number;
  cpuFamily?: string;
  zone: string;
  /** One for each LAN, by the LAN's id. */
  addresses: Record<string, string>;
}

/** Missing in this many readings in a row, the first of them `forMs` before the last. */
interface MissingServer {
  found: false;
  readings: number;
  firstAt: number;
  forMs: number;
}

/** What stays the same through every phase, or is settled when its create begins. */
export interface NodeIdentity {
  pool: string;
  name: string;
  owner: string;
  createdAt: string;
  revision: string;
  /** It outlasts the server, since the autoscaler knows a failed node by it. */
  serverId?: string;
  /** Set when the pool chose the zone. */
  zone?: string;
  /** It was made with a `join` block. Unknown for a node that was taken back. */
  joins?: boolean;
  /** The cluster that a label on its server names, as `clusterLabelOf` writes it. That outlasts the store. */
  clusterLabel?: string;
  /** The labels and taints in its user data. Ask `firstTraitsOf`, since an earlier release did not store them. */
  firstTraits?: string[];
  /** The `serial` of the pool's record when the create began. */
  poolSerial?: number;
}

/** What the cloud and the cluster have shown of a node. */
interface NodeReadings {
  server?: FoundServer | MissingServer;
  /** Only while the cluster can be read. `sinceMs` is in the pool's observed time. */
  kubernetes?: {
    state: 'ready' | 'not ready' | 'missing';
    sinceMs: number;
    /** What keeps ordinary pods off a ready Node. */
    obstacle?: { reason: string; sinceMs: number };
    /** Its label keeps it out of load balancers. */
    isExcluded?: boolean;
  };
  /** What its Node last said that it has. */
  capacity?: { cpus: number; memoryMb: number };
  /** For a restored or interrupted node: the last search showed no server, or one whose removal has begun. */
  isUnlisted?: boolean;
  /** Why its server could not be labelled with its cluster. That is tried again after the next search. */
  labelError?: string;
  /** A drain of ours may have cordoned its Node. Unset until the cluster has been read. */
  cordoned?: boolean;
  /** Its departure was called off, so its pods may have moved. Only this process knows. */
  wasCalledBack?: boolean;
  /** When its Node was last sent the annotation for the autoscaler, until that shows. */
  annotatedAt?: number;
  /** Its Node's labels and taints, while the cluster can be read. */
  traits?: NodeTraits;
  relabelledAt?: number;
  /** It is the one node that is out of use for a `NoExecute` taint. */
  taintTurn?: 'draining' | 'drained' | 'ending';
}

/** The one piece of work that runs for a node. */
export interface Task {
  gate: string;
  work: Work;
  /** For `store`: the phase that is being stored, and that the node enters once it is. */
  next?: Phase;
  /** Unset while it waits in the queue. */
  beganAt?: number;
  /** What it last said of its progress. */
  lastLine?: string;
  isCancelled?: boolean;
}

/** How far a node has got within its phase. */
export interface NodeProgress {
  /** Gates by name. This is not stored, so a gate's work must be safe to repeat. */
  passed: readonly string[];
  /** The pool's observed time when it began to wait for its Node or its drain. */
  waitingSinceMs?: number;
  /** Its work at this gate has failed this many times in a row, and is due again at `at`. With `isRunning` it is only stuck. */
  retry?: { gate: string; failures: number; at: number; error: NodeError; isRunning?: boolean };
  progress?: string;
}

export interface Node extends NodeIdentity, NodeReadings, NodeProgress {
  phase: Phase;
  task?: Task;
  /** How its record in the store compares. */
  stored: 'never' | 'behind' | 'current';
  /** It was rebuilt from its ledger or its marks, and the store may lack the ledger. */
  takenBack?: boolean;
  /** Its record comes from a backup, or was rebuilt. This holds until its server is seen and the pool's record allows for it. */
  restored?: boolean;
  /** The cluster may hold a join token that was made for it. This is stored before the token is made. */
  hasToken?: boolean;
  /** The round of the pool's back-off in which its create began. */
  round?: number;
}

export type NodeIn<Name extends PhaseName> = Node & { phase: { name: Name } };

export function newNode(identity: NodeIdentity, phase: Phase, stored: Node['stored']): Node {
  return { ...identity, phase, stored, passed: [] };
}

/** Its marks and its ledger prove whose it is. Only its revision is lost. */
export function nodeTakenBack(pool: string, found: FoundMachine): Node {
  const { name, mark, createdAt, stage, zone, machine, clusterLabel } = found;
  const departure = { cause: 'asked', reason: 'its removal had begun', since: createdAt } as const;
  const phases: Record<typeof stage, Phase> = {
    creating: { name: 'interrupted', machine },
    running: { name: 'serving', machine, power: 'on' },
    stopped: { name: 'serving', machine, power: 'off' },
    removing: { name: 'deleting', machine, departure },
  };
  const identity = { pool, name, owner: mark.owner, createdAt, serverId: machine.serverId, zone };
  const node = newNode({ ...identity, revision: unknownRevision }, phases[stage], 'behind');
  return { ...node, clusterLabel, takenBack: true, restored: isBuilt(node) || undefined };
}

export function isIn<Name extends PhaseName>(node: Node, ...names: Name[]): node is NodeIn<Name> {
  return names.includes(node.phase.name as Name);
}

export function machineOf({ phase }: Node): MachineSummary | undefined {
  return 'machine' in phase ? phase.machine : undefined;
}

export function departureOf({ phase }: Node): Departure | undefined {
  return 'departure' in phase ? phase.departure : undefined;
}

/** When the removal began of what may still be billed. A node that is kept for diagnosis has none. */
export function deletingSince(node: Node): string | undefined {
  const { phase } = node;
  if (phase.name === 'kept') return undefined;
  return phase.name === 'failed' ? phase.removingSince : departureOf(node)?.since;
}

/** Undefined unless it is built. */
export function powerOf({ phase }: Node): ServerPower | undefined {
  return 'power' in phase ? phase.power : undefined;
}

/** Its create succeeded, and it has neither failed since nor begun to be deleted. */
export function isBuilt(node: Node): node is NodeIn<'joining' | 'serving' | 'leaving'> {
  return 'power' in node.phase;
}

export function isUnbuilt(node: Node): boolean {
  return isIn(node, 'queued', 'checking', 'creating', 'interrupted');
}

export function isFailed(node: Node): node is NodeIn<'failed' | 'kept'> {
  return 'error' in node.phase;
}

/** It is built and, where it joins a cluster, has been ready there. */
export function isEstablished({ phase }: Node): boolean {
  return phase.name === 'serving' || (phase.name === 'leaving' && phase.from === 'serving');
}

/** It is on its way to being established. */
export function isPending(node: Node): boolean {
  return isUnbuilt(node) || (isBuilt(node) && !isEstablished(node));
}

/** Its departure rests on readings or on the pool's size, either of which may change before the delete. */
export function mayBeCalledOff({ phase, task }: Node): boolean {
  return phase.name === 'leaving' && phase.departure.cause !== 'asked' && !task?.next;
}

/** It is staying, or still could. */
export function mayStay(node: Node): boolean {
  return !departureOf(node) || mayBeCalledOff(node);
}

/** It is staying, and has a server by the latest that is known. */
export function isPresent(node: Node): boolean {
  if (!machineOf(node) || departureOf(node) || isFailed(node)) return false;
  return node.server?.found ?? !node.isUnlisted;
}

/** It is there, and the pool's record may not have known that. */
export function isRegained(node: Node): boolean {
  return Boolean(node.takenBack || node.restored) && isPresent(node);
}

/** Whether it may be billed for a server, or is about to be. */
export function mayHaveServer(node: Node): boolean {
  return machineOf(node) !== undefined || node.phase.name === 'checking';
}

export function joinsCluster({ joins }: Node, record: PoolRecord): boolean {
  return joins ?? Boolean(record.template.join);
}

export function isOutdated(node: Node, { revision, template: { zones } }: PoolRecord): boolean {
  if (node.revision !== revision) return true;
  return Boolean(zones && machineOf(node) && !zones.includes(node.zone ?? ''));
}

export function isProtected({ owner }: Node, record: PoolRecord): boolean {
  return record.protectedNodes.includes(owner);
}

export function providerIdOf(serverId: string): string {
  return `ionos://${serverId}`;
}

/** Every id that a node is known by. */
export function idsOf({ name, owner, serverId }: Pick<Node, 'name' | 'owner' | 'serverId'>): string[] {
  return serverId ? [name, owner, serverId, providerIdOf(serverId)] : [name, owner];
}

/** Its phase in the words that users and the store have. It leaves aside a departure that is not yet final. */
export function stateOf(node: Node): NodeState {
  if (isUnbuilt(node)) return 'creating';
  if (isFailed(node)) return 'failed';
  if (!isBuilt(node)) return 'deleting';
  const { power } = node.phase;
  if (power !== 'on') return power === 'off' ? 'stopped' : power;
  return isEstablished(node) || !node.joins ? 'running' : 'joining';
}
