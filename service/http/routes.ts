/** The routes under /v1. A write is answered once it is stored; the work follows. */
import type { OpenAPIHono } from '@hono/zod-openapi';
import * as z from 'zod';
import { quote } from '../../support/text.ts';
import { PoolError, type Pools, type PoolView } from '../pools/types.ts';
import { type PoolTemplate, readTemplate } from '../template/index.ts';
import { changesSchema, failureSchema, nodeSchema, poolSchema } from './schemas.ts';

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
// Strict, so that a misspelt dryRun cannot turn into the real thing.
const query = z.strictObject({
  dryRun: z.enum(['true', 'false']).optional().describe('Only say what would change'),
});
const dryRunOf = ({ dryRun }: z.output<typeof query>): { dryRun: boolean } => ({ dryRun: dryRun === 'true' });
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
      request: { params, query, body: body(z.looseObject({}).meta({ id: 'PoolTemplate' })) },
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
      return c.json({ changes: await leader.apply(template, dryRunOf(c.req.valid('query'))), warnings }, 200);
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
      c.json(
        { changes: await pools().remove(c.req.valid('param').name, dryRunOf(c.req.valid('query'))) },
        200,
      ),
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
        { changes: await pools().setSize(c.req.valid('param').name, size, dryRunOf(c.req.valid('query'))) },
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
      const options = { key, ...dryRunOf(c.req.valid('query')) };
      return c.json({ changes: await pools().changeSize(c.req.valid('param').name, delta, options) }, 200);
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
        { changes: await pools().setPower(c.req.valid('param').name, power, dryRunOf(c.req.valid('query'))) },
        200,
      );
    },
  );
  app.openapi(
    {
      method: 'put',
      path: '/v1/pools/{name}/rollout',
      summary: 'Replace outdated nodes, or resume doing so',
      request: { params, query, body: body(z.strictObject({ batch: z.int().optional() })) },
      responses: changed,
    },
    async (c) => {
      const options = { ...c.req.valid('json'), ...dryRunOf(c.req.valid('query')) };
      return c.json({ changes: await pools().roll(c.req.valid('param').name, options) }, 200);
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
      return c.json(
        { changes: await pools().removeNodes(name, [node], dryRunOf(c.req.valid('query'))) },
        200,
      );
    },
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
