/** Everything that can be asked of a pool. The command line, HTTP and the autoscaler all send these. */
import * as z from 'zod';
import type { PoolTemplate } from '../../template/index.ts';
import type { Located } from './network.ts';
import type { ObjectMark, PoolRecord, Source } from './record.ts';

const node = z.string().describe('Name, owner id, server id or provider id');

const noDrain = z
  .boolean()
  .optional()
  .describe('Delete or stop the nodes that this takes without draining them');

function request<Type extends string, Fields extends z.ZodRawShape>(
  type: Type,
  summary: string,
  fields: Fields,
) {
  return z.strictObject({ type: z.literal(type), ...fields }).describe(summary);
}

export const requestSchemas = {
  apply: request('apply', 'Add a pool, or change its template', {
    // readTemplate judges it, and says more about a mistake than a schema can.
    template: z.looseObject({}).meta({ id: 'PoolTemplate' }) as z.ZodType as z.ZodType<PoolTemplate>,
    adopt: z.boolean().optional().describe("Take over another installation's machines of this pool"),
    installation: z
      .string()
      .max(64)
      .optional()
      .describe('With adopt: whose machines, when several have such a pool'),
    takeOver: z.boolean().optional().describe("Overrule the service's pool file until its text next changes"),
    newCluster: z
      .boolean()
      .optional()
      .describe("Forget the pool's cluster, and take the one that is given, if any"),
    file: z.string().max(4096).optional().describe('The absolute path that the template was read from'),
    noDrain,
  }),
  remove: request('remove', 'Remove a pool and its nodes', {
    force: z.boolean().optional().describe('End the removal even when its datacenter cannot be released'),
    noDrain,
  }),
  scale: request('scale', 'Set the number of nodes', { size: z.int(), noDrain }),
  resize: request('resize', 'Add or take away nodes, once for each key', {
    delta: z.int(),
    key: z.string().min(1).max(200).optional().describe('A repeat with this key changes nothing'),
    noDrain,
  }),
  cancel: request('cancel', 'Lower the target, but only by nodes that are not built', { count: z.int() }),
  power: request('power', 'Stop or start every node', { power: z.enum(['on', 'off']), noDrain }),
  roll: request('roll', 'Begin, resume, pause or undo a rollout', {
    batch: z.int().optional().describe("Extra nodes at a time, in place of the template's rollout.surge"),
    pause: z.boolean().optional().describe('Begin no further replacement'),
    undo: z.boolean().optional().describe('Go back to the revision before'),
    all: z.boolean().optional().describe('Replace every node, on the image that the template names today'),
    noDrain,
  }),
  removeNodes: request('removeNodes', 'Remove nodes, and lower the target once for each', {
    nodes: z.array(node),
    keepFailed: z
      .boolean()
      .optional()
      .describe('A node that is kept for diagnosis stays until its time is up'),
    noDrain,
  }),
  replaceNode: request('replaceNode', 'Replace a node, and keep the target', { node, noDrain }),
  protectNode: request(
    'protectNode',
    'Have scale-down, rollouts, repair and the autoscaler pass a node over, or no longer',
    { node, protected: z.boolean() },
  ),
};

export type RequestOf<Type extends keyof typeof requestSchemas> = z.infer<(typeof requestSchemas)[Type]>;
export type PoolRequest = RequestOf<keyof typeof requestSchemas>;

/** What the cloud has shown of the template that an apply or an undo leads to. */
export interface TemplateFacts {
  shape: PoolRecord['shape'];
  /** The image that is pinned for it is no longer on offer. */
  withdrawn?: boolean;
  /** For an apply: the source that the pool then has. */
  source?: Source;
}

export interface AppliedObject extends ObjectMark {
  /** It comes from a backup, so what it says may be out of date. */
  isCopy?: boolean;
  /** Someone has written its `replicas`, which then counts and not its `size`. */
  isScaled?: boolean;
}

/** Only the front for Kubernetes objects sends this, with `apply` and `scale`. */
export interface FromObject {
  object?: AppliedObject;
}

/** Only the autoscaler's provider sends this, with `resize` and `cancel`. */
export interface InZone {
  zone?: string;
}

/** `located` is where the names of the template that it leads to were found. */
export type CheckedRequest = PoolRequest &
  FromObject &
  InZone & { checked?: TemplateFacts; located?: Located };

export interface RequestOptions {
  /** Reads the cloud and makes every check, and changes nothing. */
  dryRun?: boolean;
  /** The reply leaves out what follows from the request, which takes a while to work out for a large pool. */
  withoutPlan?: boolean;
  /** Who asks, for the pool's events. */
  by?: string;
  /** The id of the cluster that a service's caller means. The request is refused unless the pool would work with that one. */
  cluster?: string;
  /**
   * The service applies its pool file, as it does at each start, and that becomes the pool's source. A template that
   * changes nothing is then not checked, and a removed pool stays removed unless its file has changed since `noteFiles`.
   */
  unattended?: boolean;
}
