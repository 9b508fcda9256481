/** What the API answers with. The pool commands check replies against the same schemas. */
import * as z from 'zod';
import type { Change, NodeView, PoolView } from '../pools/types.ts';
import type { PoolTemplate } from '../template/index.ts';

export const nodeStates = [
  'creating',
  'joining',
  'running',
  'stopping',
  'stopped',
  'starting',
  'deleting',
  'failed',
] as const;

export const nodeSchema: z.ZodType<NodeView> = z
  .object({
    pool: z.string(),
    name: z.string(),
    owner: z.string(),
    state: z.enum(nodeStates),
    serverId: z.string().optional(),
    providerId: z.string().optional(),
    address: z.string().optional(),
    revision: z.string(),
    outdated: z.boolean(),
    progress: z.string().optional(),
    error: z.object({ kind: z.enum(['quota', 'capacity', 'other']), message: z.string() }).optional(),
    createdAt: z.string(),
    deletingSince: z.string().optional(),
  })
  .meta({ id: 'Node' });

export const poolSchema: z.ZodType<PoolView> = z
  .object({
    name: z.string(),
    min: z.int(),
    max: z.int(),
    target: z.int(),
    power: z.enum(['on', 'off']),
    removing: z.boolean(),
    revision: z.string(),
    // Not judged again, since a service of another release may know other options.
    template: z.looseObject({}) as z.ZodType as z.ZodType<PoolTemplate>,
    shape: z.object({ cores: z.number(), ramMb: z.number(), diskGb: z.number() }),
    rollout: z.object({ batch: z.int(), paused: z.string().optional() }).optional(),
    nodes: z.array(nodeSchema),
    settled: z.boolean().describe('Nothing is left to do but wait out a back-off'),
  })
  .meta({ id: 'Pool' });

export const changesSchema: z.ZodType<{ changes: Change[]; warnings?: string[] }> = z
  .object({
    changes: z.array(z.object({ action: z.string(), node: z.string().optional(), detail: z.string() })),
    warnings: z.array(z.string()).optional(),
  })
  .meta({ id: 'Changes' });

export const failureSchema: z.ZodType<{ error: { kind: string; message: string } }> = z
  .object({ error: z.object({ kind: z.string(), message: z.string() }) })
  .meta({ id: 'Failure' });
