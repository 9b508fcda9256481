/** The stored form of pools and nodes. docs/pools.md describes it; a change here needs a new version and a migration. */
import * as z from 'zod';
import { NewerFormatError } from '../../../driver/internal.ts';
import { type PoolTemplate, poolTemplateSchema, readTemplate, TemplateError } from '../../template/index.ts';

export const stateVersion = 1;

const owner = z.string().regex(/^[a-z0-9]{16}$/);
const count = z.int().nonnegative();

const poolRecord = z.object({
  version: z.literal(stateVersion),
  /** Travels in the marks of the pool's machines. */
  id: z.string().regex(/^[a-z0-9]{1,16}$/),
  template: z.unknown(),
  revision: z.string(),
  shape: z.object({ cores: z.number(), ramMb: z.number(), diskGb: z.number() }),
  target: count,
  power: z.enum(['on', 'off']),
  removing: z.boolean(),
  rollout: z.object({ batch: z.int().positive(), paused: z.string().optional() }).optional(),
  /** The pinned image of each revision in use. */
  images: z.record(z.string(), z.object({ id: z.string(), withdrawn: z.boolean().optional() })),
  /** Nodes removed on request. They stand here so that one write both marks them and lowers the target. */
  removed: z.array(z.object({ owner, name: z.string(), serverId: z.string().optional() })),
  /** The latest keyed size changes. `key` is a digest. */
  sizeChanges: z.array(z.object({ key: z.string(), delta: z.int() })),
});

const nodeRecord = z.object({
  version: z.literal(stateVersion),
  pool: z.string(),
  name: z.string().regex(/^[a-z0-9][a-z0-9-]*$/),
  owner,
  revision: z.string(),
  state: z.enum(['creating', 'joining', 'running', 'stopping', 'stopped', 'starting', 'deleting', 'failed']),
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
  drain: z.boolean().optional(),
});

export type PoolRecord = Omit<z.infer<typeof poolRecord>, 'template'> & { template: PoolTemplate };
export type NodeRecord = z.infer<typeof nodeRecord>;

function refuseNewer(stored: unknown): void {
  const version = z.object({ version: z.number() }).safeParse(stored).data?.version ?? 0;
  if (version > stateVersion) {
    throw new NewerFormatError(
      `the pools' state has format ${version}, from a later release; upgrade ionos-machine`,
    );
  }
}

/** Undefined when it is damaged. */
export function parsePool(name: string, stored: unknown): PoolRecord | undefined {
  refuseNewer(stored);
  const { data } = poolRecord.safeParse(stored);
  if (!data) return undefined;
  try {
    const { template } = readTemplate(data.template);
    return template.name === name ? { ...data, template } : undefined;
  } catch (error) {
    if (!(error instanceof TemplateError)) throw error;
    // A rule may have been tightened since it was stored. The pool lives on, and a create says what is wrong.
    const template = data.template as PoolTemplate;
    return poolTemplateSchema.safeParse(template).success && template.name === name
      ? { ...data, template }
      : undefined;
  }
}

/** Undefined when it is damaged, which includes holding the config of another machine. */
export function parseNode(key: string, stored: unknown): NodeRecord | undefined {
  refuseNewer(stored);
  const { data } = nodeRecord.safeParse(stored);
  if (data?.owner !== key) return undefined;
  const mayLackConfig = ['creating', 'failed', 'deleting'].includes(data.state);
  return (data.config ? data.config.OwnerId === key : mayLackConfig) ? data : undefined;
}
