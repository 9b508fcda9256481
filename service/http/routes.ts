/** The routes under /v1. A write is answered once it is stored; the work follows. */
import type { OpenAPIHono } from '@hono/zod-openapi';
import * as z from 'zod';
import { quote } from '../../support/text.ts';
import { PoolError, type Pools, type PoolView, type RequestOptions } from '../pools/types.ts';
import { type PoolTemplate, readTemplate } from '../template/index.ts';
import { changesSchema, eventSchema, failureSchema, nodeSchema, poolSchema } from './schemas.ts';

const json = <Schema extends z.ZodType>(schema: Schema) => ({ 'application/json': { schema } });
const body = <Schema extends z.ZodType>(schema: Schema) => ({ required: true, content: json(schema) });
const answers = <Schema extends z.ZodType>(description: string, schema: Schema) => ({
  200: { description, content: json(schema) },
  '4XX': { description: 'Refused; nothing was changed', content: json(failureSchema) },
  '5XX': {
    description: 'Not the leader, or a failure of the cloud or the store',
    content: json(failureSchema),
  },
});

const params = z.object({ name: z.string() });
const nodeParams = params.extend({ node: z.string().describe('Name, owner id, server id or provider id') });
const toggle = z.enum(['true', 'false']).optional();
// Strict, so that a misspelt dryRun cannot turn into the real thing.
const query = z.strictObject({
  dryRun: toggle.describe('Make every check, and only say what would change'),
  by: z
    .string()
    .regex(/^\P{C}{1,100}$/u, 'must be 1 to 100 printable characters')
    .optional()
    .describe("Who asks, for the pool's events. All callers share one token, so this is taken on trust"),
});
const optionsOf = ({ dryRun, by }: z.output<typeof query>): RequestOptions => ({
  dryRun: dryRun === 'true',
  by: by ? `${by} over HTTP` : 'HTTP',
});
const rollBody = z.strictObject({
  batch: z.int().optional().describe("Extra nodes at a time, in place of the template's rollout.surge"),
  pause: z.boolean().optional().describe('Begin no further replacement'),
  undo: z.boolean().optional().describe('Go back to the revision before'),
  all: z.boolean().optional().describe('Replace every node, on the image that the template names today'),
});
const changed = answers('What changed, or would', changesSchema);

export function addPoolRoutes(
  app: OpenAPIHono,
  pools: () => Pools,
  confine: (template: PoolTemplate) => void,
): void {
  function poolNamed(name: string): PoolView {
    const pool = pools().get(name);
    if (!pool) throw new PoolError('unknown-pool', `there is no pool ${quote(name)}`);
    return pool;
  }

  app.openapi(
    {
      method: 'get',
      path: '/v1/pools',
      summary: 'List the pools',
      responses: answers('Every pool', z.array(poolSchema)),
    },
    (c) => c.json(pools().list(), 200),
  );
  app.openapi(
    {
      method: 'get',
      path: '/v1/pools/{name}',
      summary: 'Read a pool',
      request: { params },
      responses: answers('The pool', poolSchema),
    },
    (c) => c.json(poolNamed(c.req.valid('param').name), 200),
  );
  app.openapi(
    {
      method: 'put',
      path: '/v1/pools/{name}',
      summary: 'Add a pool, or change its template',
      // readTemplate judges it, and says more about a mistake than a schema can.
      request: {
        params,
        query: query.extend({
          adopt: toggle.describe("Take over another installation's machines of this pool"),
        }),
        body: body(z.looseObject({}).meta({ id: 'PoolTemplate' })),
      },
      responses: changed,
    },
    async (c) => {
      const { name } = c.req.valid('param');
      const { template, warnings } = readTemplate(c.req.valid('json'), name);
      if (template.name !== name) {
        throw new PoolError('invalid', `the template is named ${quote(template.name)}, not ${quote(name)}`);
      }
      const leader = pools();
      confine(template);
      const given = c.req.valid('query');
      const reply = await leader.apply(template, { ...optionsOf(given), adopt: given.adopt === 'true' });
      return c.json({ ...reply, warnings: [...warnings, ...reply.warnings] }, 200);
    },
  );
  app.openapi(
    {
      method: 'delete',
      path: '/v1/pools/{name}',
      summary: 'Remove a pool and its nodes',
      request: { params, query },
      responses: changed,
    },
    async (c) =>
      c.json(await pools().remove(c.req.valid('param').name, optionsOf(c.req.valid('query'))), 200),
  );
  app.openapi(
    {
      method: 'put',
      path: '/v1/pools/{name}/size',
      summary: 'Set the number of nodes',
      request: { params, query, body: body(z.strictObject({ size: z.int() })) },
      responses: changed,
    },
    async (c) => {
      const { size } = c.req.valid('json');
      return c.json(
        await pools().setSize(c.req.valid('param').name, size, optionsOf(c.req.valid('query'))),
        200,
      );
    },
  );
  app.openapi(
    {
      method: 'post',
      path: '/v1/pools/{name}/size-changes',
      summary: 'Add or take away nodes, once for each key',
      request: {
        params,
        query,
        body: body(
          z.strictObject({
            delta: z.int(),
            key: z.string().min(1).max(200).describe('A repeat with this key changes nothing'),
          }),
        ),
      },
      responses: changed,
    },
    async (c) => {
      const { delta, key } = c.req.valid('json');
      const options = { key, ...optionsOf(c.req.valid('query')) };
      return c.json(await pools().changeSize(c.req.valid('param').name, delta, options), 200);
    },
  );
  app.openapi(
    {
      method: 'put',
      path: '/v1/pools/{name}/power',
      summary: 'Stop or start every node',
      request: { params, query, body: body(z.strictObject({ power: z.enum(['on', 'off']) })) },
      responses: changed,
    },
    async (c) => {
      const { power } = c.req.valid('json');
      return c.json(
        await pools().setPower(c.req.valid('param').name, power, optionsOf(c.req.valid('query'))),
        200,
      );
    },
  );
  app.openapi(
    {
      method: 'put',
      path: '/v1/pools/{name}/rollout',
      summary: 'Begin, resume, pause or undo a rollout',
      request: { params, query, body: body(rollBody) },
      responses: changed,
    },
    async (c) => {
      const options = { ...c.req.valid('json'), ...optionsOf(c.req.valid('query')) };
      return c.json(await pools().roll(c.req.valid('param').name, options), 200);
    },
  );
  app.openapi(
    {
      method: 'get',
      path: '/v1/pools/{name}/nodes',
      summary: "List a pool's nodes",
      request: { params },
      responses: answers('Its nodes', z.array(nodeSchema)),
    },
    (c) => c.json(poolNamed(c.req.valid('param').name).nodes, 200),
  );
  app.openapi(
    {
      method: 'delete',
      path: '/v1/pools/{name}/nodes/{node}',
      summary: 'Remove a node, and lower the target once',
      request: { params: nodeParams, query },
      responses: changed,
    },
    async (c) => {
      const { name, node } = c.req.valid('param');
      return c.json(await pools().removeNodes(name, [node], optionsOf(c.req.valid('query'))), 200);
    },
  );
  app.openapi(
    {
      method: 'put',
      path: '/v1/pools/{name}/nodes/{node}/replacement',
      summary: 'Replace a node, and keep the target',
      request: { params: nodeParams, query, body: body(z.strictObject({})) },
      responses: changed,
    },
    async (c) => {
      const { name, node } = c.req.valid('param');
      return c.json(await pools().replaceNode(name, node, optionsOf(c.req.valid('query'))), 200);
    },
  );
  app.openapi(
    {
      method: 'put',
      path: '/v1/pools/{name}/nodes/{node}/protection',
      summary: 'Have scale-down, rollouts, repair and the autoscaler pass a node over, or no longer',
      request: { params: nodeParams, query, body: body(z.strictObject({ protected: z.boolean() })) },
      responses: changed,
    },
    async (c) => {
      const { name, node } = c.req.valid('param');
      const options = optionsOf(c.req.valid('query'));
      return c.json(await pools().protectNode(name, node, c.req.valid('json').protected, options), 200);
    },
  );
  app.openapi(
    {
      method: 'get',
      path: '/v1/pools/{name}/events',
      summary: "Read a pool's latest decisions and requests",
      request: { params },
      responses: answers('Its events, the oldest first', z.array(eventSchema)),
    },
    (c) => c.json(pools().events(c.req.valid('param').name), 200),
  );
  app.openapi(
    {
      method: 'get',
      path: '/v1/pools/{name}/nodes/{node}/ledger',
      summary: 'Read what a node owns and borrows',
      request: { params: nodeParams },
      responses: answers('Its ledger', z.looseObject({ owner: z.string() })),
    },
    async (c) => {
      const { name, node } = c.req.valid('param');
      return c.json({ ...(await pools().ledger(name, node)) }, 200);
    },
  );
}
