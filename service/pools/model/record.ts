/** A pool's record: its template, and all that has been asked of it. It is stored as it stands here. */
import * as z from 'zod';
import type { PoolTemplate } from '../../template/index.ts';
import { heldSchema, networkSchema } from './network.ts';
import { membershipSchema } from './targets.ts';

export const owner = z.string().regex(/^[a-z0-9]{16}$/);
const count = z.int().nonnegative();

const shape = z.object({ cores: z.number(), ramMb: z.number(), diskGb: z.number() });

/** The Kubernetes object that is a pool's source, and its `spec.replicas` that the pool has taken by this generation. */
const objectMark = z.object({ uid: z.string(), generation: count, replicas: count.optional() });

export type ObjectMark = z.infer<typeof objectMark>;

/** The pool file or object that the template follows. It is remembered after it has gone, so that its return is no edit. */
const source = z.object({
  file: z.string(),
  object: objectMark.optional(),
  /** Digests of the template that the file last gave, and of its `machine` and `join`, and of its labels and taints. */
  text: z.string(),
  nodes: z.string(),
  traits: z.string().optional(),
  size: count.optional(),
  /** Why the pool's template is not the file's. */
  differs: z.enum(['undo', 'take-over']).optional(),
  isGone: z.boolean().optional(),
});

export type Source = z.infer<typeof source>;

const route = z.object({
  server: z.string(),
  kubeconfig: z.string().optional(),
  context: z.string().optional(),
});

const cluster = z.object({ id: z.string(), route });

export const poolFields = z.object({
  /** Part of the marks of the pool's machines. */
  id: z.string().regex(/^[a-z0-9]{1,16}$/),
  template: z.unknown(),
  revision: z.string(),
  shape,
  /** What its own Nodes have shown, on servers of this size and hardware. */
  measured: z
    .object({ hardware: z.string(), cores: count, ram: count, cpus: count, memory: count })
    .optional(),
  source: source.optional(),
  /** An undo has led to this revision, so another undo changes nothing. */
  isUndone: z.boolean().optional(),
  /** The labels and taints before the latest change, if that changed nothing else about nodes. An undo returns to them. */
  earlierTraits: z.array(z.string()).optional(),
  /** By revision, the labels and taints in the user data of nodes whose own records do not say. */
  firstTraits: z.record(z.string(), z.array(z.string())).optional(),
  /** The revisions whose nodes `rollout.automatic` is to replace. */
  rollsFrom: z.array(z.string()).optional(),
  /** The cluster in which its Nodes were seen. */
  cluster: cluster.optional(),
  /** The first cluster that it was given, while it has seen no Node there. They may register after the process has ended. */
  expectedCluster: cluster.optional(),
  /** The value of its servers' cluster label, when the record that knew the cluster was lost or replaced by an older one. */
  forgottenCluster: z.string().optional(),
  /** The nodes that it had when it was given a new cluster, and has not seen there. */
  formerClusterNodes: z.array(owner).optional(),
  /** Nodes that a request has allowed to go or stop without a drain, for as long as they are due to. */
  undrained: z.array(owner).optional(),
  /** Nodes that are kept for diagnosis, and whose servers a request has let go. */
  released: z.array(owner).optional(),
  target: count,
  /** With `zones`: how many of the target's nodes each zone has. */
  zoneSizes: z.record(z.string(), count).optional(),
  /** Zones in which the autoscaler has asked for nodes that are not built yet. */
  askedZones: z.array(z.string()).optional(),
  power: z.enum(['on', 'off']),
  removing: z.boolean(),
  rollout: z
    .object({
      /** Given with the request, in place of the template's surge. */
      batch: z.int().positive().optional(),
      paused: z.string().optional(),
      pausedBy: z.string().optional(),
      /** A pause was asked for after the rollout had failed. Drains for a taint then stay paused through a change of revision. */
      holdsDrains: z.boolean().optional(),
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
  serial: count,
  /** It comes from a backup, and has yet to be compared with the cloud. */
  restored: z.boolean().optional(),
  /** The template's `size` is a backup's, so a file with a lower one may have said so long ago. */
  hasOldSize: z.boolean().optional(),
  /** Regained nodes that the target and the power allow for, so a take-back that is repeated undoes no later request. */
  counted: z.array(owner).optional(),
  /** Restored nodes whose servers had yet to be seen when the power was last asked for. The request holds for them. */
  powerAskedOf: z.array(owner).optional(),
  protectedNodes: z.array(owner),
  /** Machines that someone has said are this pool's, whichever installation or pool id their marks name. */
  adopted: z.array(owner),
  /** Options as a release before 0.3.0 stored them, which did not hold nodes to them. Null stands for one that was not set. */
  excused: z.record(z.string(), z.unknown()),
  /** Where its new nodes go. Absent until a node is built, or an apply has found the datacenter. */
  home: networkSchema.optional(),
  /** The contract that its newest node was made in, so that an empty pool can tell a wrong credential. */
  contract: z.string().optional(),
  /** Each datacenter that it holds, or has yet to release. */
  held: z.array(heldSchema).optional(),
  /** Its targets in load balancers. Absent when there are none. */
  balancers: z.array(membershipSchema).optional(),
  /** The revisions before this one, the latest last, each with the image that it had pinned. */
  earlier: z.array(
    z.object({ template: z.unknown(), revision: z.string(), shape, image: z.string().optional() }),
  ),
});

type WithTemplate<Fields> = Omit<Fields, 'template'> & { template: PoolTemplate };
type PoolFields = z.infer<typeof poolFields>;

export type EarlierRevision = WithTemplate<PoolFields['earlier'][number]>;
export type PoolRecord = WithTemplate<Omit<PoolFields, 'earlier'>> & { earlier: EarlierRevision[] };

/** The revision of a node or a pool whose record was lost. */
export const unknownRevision = 'unknown';

/** Stands in for the record of a pool that is new, or known only by its nodes. */
export function blankPool(name: string, id: string): PoolRecord {
  return {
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

/**
 * Whether a machine of the pool's name is the pool's to take back. A record that says `removing` may be an old
 * backup, so it takes nothing from a later pool of the same name.
 */
export function mayTakeBack(record: PoolRecord | undefined, mark: { owner: string; pool?: string }): boolean {
  if (!record?.removing || record.restored) return true;
  return record.id === mark.pool || record.adopted.includes(mark.owner);
}
