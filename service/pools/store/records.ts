/** The stored form of pools and nodes. docs/pools.md describes it; a change here needs a new version and a migration. */
import * as z from 'zod';
import { NewerFormatError } from '../../../driver/internal.ts';
import { type PoolTemplate, poolTemplateSchema, readTemplate, TemplateError } from '../../template/index.ts';
import { memberships } from '../balancers/records.ts';
import { nodeStates } from '../types.ts';

/** Versions 2 and 3 only added fields, so an earlier record is read as one that lacks them. */
export const stateVersion = 3;
const version = z.literal([1, 2, stateVersion]).transform((): typeof stateVersion => stateVersion);

const owner = z.string().regex(/^[a-z0-9]{16}$/);
const count = z.int().nonnegative();

const shape = z.object({ cores: z.number(), ramMb: z.number(), diskGb: z.number() });

const poolRecord = z.object({
  version,
  /** Part of the marks of the pool's machines. */
  id: z.string().regex(/^[a-z0-9]{1,16}$/),
  template: z.unknown(),
  revision: z.string(),
  shape,
  target: count,
  power: z.enum(['on', 'off']),
  removing: z.boolean(),
  rollout: z
    .object({
      /** Given with the request, in place of the template's surge. */
      batch: z.int().positive().optional(),
      paused: z.string().optional(),
      pausedBy: z.string().optional(),
      /** Nodes that it replaces although they may be up to date. */
      chosen: z.array(z.object({ owner, reason: z.string() })).optional(),
      /** It leaves the other outdated nodes alone. */
      chosenOnly: z.boolean().optional(),
      /** The option that began it. Given again meanwhile, that option resumes it and does not start over. */
      begunBy: z.enum(['undo', 'all']).optional(),
    })
    .optional(),
  /** The pinned image of each revision in use. */
  images: z.record(z.string(), z.object({ id: z.string(), withdrawn: z.boolean().optional() })),
  /** Nodes removed on request. They stand here so that one write both marks them and lowers the target. */
  removed: z.array(z.object({ owner, name: z.string(), serverId: z.string().optional() })),
  /** The latest keyed size changes. `key` is a digest. */
  sizeChanges: z.array(z.object({ key: z.string(), delta: z.int() })),
  /** Counts the writes of this record. A node that was made under a later one shows that this is an old copy. */
  serial: count.default(0),
  protectedNodes: z.array(owner).default([]),
  /** Machines that someone has said are this pool's, whichever installation or pool id their marks name. */
  adopted: z.array(owner).default([]),
  /** Options as a release before 0.3.0 stored them, which did not hold nodes to them. Null stands for one that was not set. */
  excused: z.record(z.string(), z.unknown()).optional(),
  /** Its targets in load balancers. Absent when there are none. */
  balancers: memberships.optional(),
  /** The revisions before this one, the latest last, each with the image that it had pinned. */
  earlier: z
    .array(z.object({ template: z.unknown(), revision: z.string(), shape, image: z.string().optional() }))
    .default([]),
});

const nodeRecord = z.object({
  version,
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
  /** It has yet to be seen ready in its cluster. */
  awaitsJoin: z.boolean().optional(),
  error: z.object({ kind: z.enum(['quota', 'capacity', 'other']), message: z.string() }).optional(),
  failedAt: z.iso.datetime().optional(),
  deletingSince: z.iso.datetime().optional(),
  /** Version 1 stored `deleting` before the drain, with this flag. */
  drain: z.boolean().optional(),
  /** Why it is to go. Until `state` is `deleting`, that can be called off, and its Node may be cordoned. */
  retirement: z
    .object({
      cause: z.enum(['asked', 'surplus', 'replaced', 'unhealthy', 'vanished', 'failed']),
      reason: z.string(),
      since: z.iso.datetime(),
    })
    .optional(),
  /** It was made with a `join` block. */
  joins: z.boolean().optional(),
  /** Set when the pool chose the zone. */
  zone: z.string().optional(),
  /** The `serial` of the pool's record when the create began. */
  poolSerial: count.optional(),
  keptUntil: z.iso.datetime().optional(),
});

type WithTemplate<Fields> = Omit<Fields, 'template'> & { template: PoolTemplate };
type PoolFields = z.infer<typeof poolRecord>;

export type EarlierRevision = WithTemplate<PoolFields['earlier'][number]>;
export type PoolRecord = WithTemplate<Omit<PoolFields, 'earlier' | 'excused'>> & {
  earlier: EarlierRevision[];
  excused: Record<string, unknown>;
};
export type NodeRecord = z.infer<typeof nodeRecord>;

export type Retirement = NonNullable<NodeRecord['retirement']>;

/** The revision of a node whose record was lost. */
export const unknownRevision = 'unknown';

export function refuseNewer(stored: unknown, known: number): void {
  const version = z.object({ version: z.number() }).safeParse(stored).data?.version ?? 0;
  if (version > known) {
    throw new NewerFormatError(
      `the pools' state has format ${version}, from a later release; upgrade ionos-machine`,
    );
  }
}

function parseTemplate(stored: unknown): PoolTemplate | undefined {
  try {
    return readTemplate(stored).template;
  } catch (error) {
    if (!(error instanceof TemplateError)) throw error;
    // A rule may have been tightened since it was stored. The pool lives on, and a create says what is wrong.
    return poolTemplateSchema.safeParse(stored).success ? (stored as PoolTemplate) : undefined;
  }
}

const excusable = [
  'location',
  'privateLan',
  'additionalLans',
  'firewallRules',
  'natName',
  'natPublicIps',
  'natLansToGateways',
] as const;

/** Undefined when it is damaged. */
export function parsePool(name: string, stored: unknown): PoolRecord | undefined {
  refuseNewer(stored, stateVersion);
  const { data } = poolRecord.safeParse(stored);
  const template = data && parseTemplate(data.template);
  if (!data || template?.name !== name) return undefined;
  const earlier = data.earlier.flatMap((revision) => {
    const its = parseTemplate(revision.template);
    return its ? { ...revision, template: its } : [];
  });
  const excused =
    data.excused ?? Object.fromEntries(excusable.map((option) => [option, template.machine[option] ?? null]));
  return { ...data, template, earlier, excused };
}

/** Stands in for the record of a pool that is new, or known only by its nodes. */
export function blankPool(name: string, id: string): PoolRecord {
  return {
    version: stateVersion,
    id,
    template: { name, min: 0, max: 0, machine: {} },
    revision: unknownRevision,
    shape: { cores: 0, ramMb: 0, diskGb: 0 },
    target: 0,
    power: 'on',
    removing: false,
    images: {},
    removed: [],
    sizeChanges: [],
    serial: 0,
    protectedNodes: [],
    adopted: [],
    earlier: [],
    excused: {},
  };
}

/** Undefined when it is damaged, which includes holding the config of another machine. */
export function parseNode(key: string, stored: unknown): NodeRecord | undefined {
  refuseNewer(stored, stateVersion);
  const { data } = nodeRecord.safeParse(stored);
  if (data?.owner !== key) return undefined;
  const mayLackConfig = ['creating', 'failed', 'deleting'].includes(data.state);
  return (data.config ? data.config.OwnerId === key : mayLackConfig) ? data : undefined;
}
