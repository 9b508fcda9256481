/** The stored form of pools and nodes. docs/internals/formats.md describes it; a change needs a migration. */
import * as z from 'zod';
import { summarize } from '../../../driver/internal.ts';
import { type PoolTemplate, poolTemplateSchema, readTemplate, TemplateError } from '../../template/index.ts';
import {
  departureOf,
  isFailed,
  isIn,
  isPending,
  machineOf,
  type Node,
  newNode,
  stateOf,
} from '../model/node.ts';
import { causes, type Phase } from '../model/phase.ts';
import { owner, type PoolRecord, poolFields } from '../model/record.ts';
import { nodeStates } from '../model/views.ts';
import { migrated, versions } from './migrations.ts';

const nodeRecord = z.object({
  pool: z.string(),
  name: z.string().regex(/^[a-z0-9][a-z0-9-]*$/),
  owner,
  revision: z.string(),
  state: z.enum(nodeStates),
  createdAt: z.iso.datetime(),
  /** The driver's config. Without it, the node has nothing in the cloud. */
  config: z.looseObject({}).optional(),
  serverId: z.string().optional(),
  address: z.string().optional(),
  /** It has yet to be ready for the first time. */
  awaitsJoin: z.boolean().optional(),
  error: z.object({ kind: z.enum(['quota', 'capacity', 'other']), message: z.string() }).optional(),
  failedAt: z.iso.datetime().optional(),
  /** With `deleting`: it has yet to be drained. */
  drain: z.boolean().optional(),
  /** Why it is to go. Until `state` is `deleting`, its Node may be cordoned. */
  retirement: z.object({ cause: z.enum(causes), reason: z.string(), since: z.iso.datetime() }).optional(),
  joins: z.boolean().optional(),
  clusterLabel: z.string().optional(),
  firstTraits: z.array(z.string()).optional(),
  zone: z.string().optional(),
  poolSerial: z.int().nonnegative().optional(),
  keptUntil: z.iso.datetime().optional(),
  restored: z.boolean().optional(),
  hasToken: z.boolean().optional(),
});

type NodeRecord = z.infer<typeof nodeRecord>;

function parseTemplate(stored: unknown): PoolTemplate | undefined {
  try {
    return readTemplate(stored).template;
  } catch (error) {
    if (!(error instanceof TemplateError)) throw error;
    // A rule may have been tightened since it was stored. The pool lives on, and a create says what is wrong.
    return poolTemplateSchema.safeParse(stored).success ? (stored as PoolTemplate) : undefined;
  }
}

/** Undefined when it is damaged. */
export function parsePool(name: string, stored: unknown): PoolRecord | undefined {
  const { data } = poolFields.safeParse(migrated('pool', stored));
  const template = data && parseTemplate(data.template);
  if (!data || template?.name !== name) return undefined;
  const earlier = data.earlier.flatMap((revision) => {
    const its = parseTemplate(revision.template);
    return its ? { ...revision, template: its } : [];
  });
  return { ...data, template, earlier };
}

export function poolDocument(record: PoolRecord): object {
  return { version: versions.pool, ...record };
}

/** Undefined when the record's fields do not go together. */
function phaseOf(record: NodeRecord): Phase | undefined {
  const { state, config, retirement, keptUntil, drain, createdAt, failedAt } = record;
  const machine = config && summarize(config);
  const { error = { kind: 'other', message: 'it failed' } } = record;
  if (machine && machine.owner !== record.owner) return undefined;
  if (state === 'creating') return machine ? { name: 'interrupted', machine } : { name: 'queued' };
  if (state === 'deleting')
    return retirement && { name: drain ? 'discarded' : 'deleting', machine, departure: retirement };
  if (state === 'failed') {
    if (keptUntil && machine)
      return { name: 'kept', error, machine, until: keptUntil, departure: retirement };
    if (retirement) return { name: 'discarded', machine, departure: retirement };
    return { name: 'failed', error, machine, removingSince: machine && (failedAt ?? createdAt) };
  }
  const power = state === 'stopped' ? 'off' : state === 'stopping' || state === 'starting' ? state : 'on';
  const from = record.awaitsJoin || state === 'joining' ? 'joining' : 'serving';
  return (
    machine &&
    (retirement
      ? { name: 'leaving', machine, power, from, departure: retirement }
      : { name: from, machine, power })
  );
}

/** Undefined when it is damaged, which includes holding the config of another machine. */
export function parseNode(key: string, stored: unknown): Node | undefined {
  const { data } = nodeRecord.safeParse(migrated('node', stored));
  const phase = data?.owner === key ? phaseOf(data) : undefined;
  if (!data || !phase) return undefined;
  const { pool, name, createdAt, revision, serverId, zone, joins, poolSerial, retirement, error } = data;
  const node = newNode(
    {
      pool,
      name,
      owner: key,
      createdAt,
      revision,
      serverId,
      zone,
      joins,
      poolSerial,
      clusterLabel: data.clusterLabel,
      firstTraits: data.firstTraits,
    },
    phase,
    'current',
  );
  // Its last work failed, and is due again at once.
  const retry =
    error && !isFailed(node) ? { gate: '', failures: 0, at: Number.NEGATIVE_INFINITY, error } : undefined;
  return {
    ...node,
    retry,
    cordoned: retirement ? true : undefined,
    restored: data.restored,
    hasToken: data.hasToken,
  };
}

export function nodeDocument(node: Node): NodeRecord & { version: number } {
  const { pool, name, revision, createdAt, serverId, joins, zone, poolSerial, phase } = node;
  const [machine, retirement, state] = [machineOf(node), departureOf(node), stateOf(node)];
  return {
    version: versions.node,
    ...{
      pool,
      name,
      owner: node.owner,
      revision,
      state,
      createdAt,
      serverId,
      joins,
      zone,
      poolSerial,
      retirement,
    },
    config: machine && JSON.parse(machine.config),
    address: machine?.address,
    awaitsJoin: isPending(node),
    error: isFailed(node) ? node.phase.error : undefined,
    failedAt: phase.name === 'failed' ? phase.removingSince : undefined,
    drain: isIn(node, 'discarded') || undefined,
    keptUntil: phase.name === 'kept' ? phase.until : undefined,
    restored: node.restored,
    hasToken: node.hasToken,
    clusterLabel: node.clusterLabel,
    firstTraits: node.firstTraits,
  };
}
