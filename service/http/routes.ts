/** The routes under /v1. A write is answered once it is stored; the work follows. */
import type { OpenAPIHono } from '@hono/zod-openapi';
import * as z from 'zod';
import { quote } from '../../support/text.ts';
import {
  PoolError,
  type PoolRequest,
  type Pools,
  type PoolView,
  type Reply,
  requestSchemas,
} from '../pools/types.ts';
import { withUserDataHidden } from '../template/hidden.ts';
import { type PoolTemplate, readTemplate } from '../template/index.ts';
import { changesSchema, eventSchema, failureSchema, nodeSchema, poolSchema } from './schemas.ts';

const json = <Schema extends z.ZodType>(schema: Schema) => ({ 'application/json': { schema } });
const answers = (description: string, schema: z.ZodType) => ({
  200: { description, content: json(schema) },
  '4XX': { description: 'Refused; nothing was changed', content: json(failureSchema) },
  '5XX': {
    description: 'Not the leader, or a failure of the cloud or the store',
    content: json(failureSchema),
  },
});

const { apply, remove, scale, resize, power, roll, removeNodes, replaceNode, protectNode } = requestSchemas;
// A POST may be sent twice, so here the key is required.
const keyedResize = resize.required({ key: true }).describe(resize.description ?? '');
const otherRequests = Object.values(requestSchemas).filter((one) => one !== resize);
const poolParams = z.object({ name: z.string() });
const nodeParams = poolParams.extend({ node: replaceNode.shape.node });
const paramsOf = (path: string): z.ZodObject => (path.includes('{node}') ? nodeParams : poolParams);
const toggle = z.enum(['true', 'false']).optional();
// Strict, so that a misspelt dryRun cannot turn into the real thing.
const query = z.strictObject({
  dryRun: toggle.describe('Make every check, and only say what would change'),
  by: z
    .string()
    .regex(/^\P{C}{1,100}$/u, 'must be 1 to 100 printable characters')
    .optional()
    .describe("Who asks, for the pool's events. All callers share one token, so this is taken on trust"),
  cluster: z
    .string()
    .min(1)
    .max(100)
    .optional()
    .describe('Refuse the request unless the pool works with the cluster whose kube-system has this UID'),
});

interface Call {
  node: string;
  body: object;
  /** The request's options that came in the query. */
  options: object;
}

interface WriteRoute {
  method: 'put' | 'post' | 'delete';
  /** Below `/v1/pools/{name}`. */
  path: string;
  summary?: string;
  body?: z.ZodType;
  /** For a route whose body is not the request: the request's options, which it takes in the query. */
  options?: z.ZodRawShape;
  request(call: Call): object;
}

/** A route whose body is the request, less its type and the node in its path. */
function routeFor(
  method: WriteRoute['method'],
  path: string,
  { shape: { type, node: _, ...fields }, description }: z.ZodObject,
): WriteRoute {
  return {
    ...{ method, path, summary: description },
    ...(method === 'delete' ? { options: fields } : { body: z.strictObject(fields) }),
    request: ({ body, node, options }) => ({ type: type.value, ...body, ...options, ...(node && { node }) }),
  };
}

const isToggle = (schema: z.core.$ZodType): boolean => z.safeParse(schema, true).success;

function queryOf({ options = {} }: WriteRoute): z.ZodObject {
  const fields = Object.entries(options).map(([name, schema]) => [
    name,
    isToggle(schema) ? toggle.describe((schema as z.ZodType).description ?? '') : schema,
  ]);
  return query.extend(Object.fromEntries(fields));
}

function optionsIn(given: Record<string, string>, { options = {} }: WriteRoute): object {
  const named = Object.entries(options).filter(([name]) => name in given);
  return Object.fromEntries(
    named.map(([name, schema]) => [name, isToggle(schema) ? given[name] === 'true' : given[name]]),
  );
}

const writeRoutes: WriteRoute[] = [
  {
    method: 'post',
    path: '/requests',
    summary: 'Make any request. The other routes that change a pool are short for this one',
    body: z.discriminatedUnion('type', [keyedResize, ...otherRequests]),
    request: ({ body }) => body,
  },
  {
    ...routeFor('put', '', apply),
    body: apply.shape.template,
    options: apply.omit({ type: true, template: true, file: true }).shape,
    request: ({ body, options }) => ({ type: 'apply', template: body, ...options }),
  },
  routeFor('delete', '', remove),
  routeFor('put', '/size', scale),
  routeFor('post', '/size-changes', keyedResize),
  routeFor('put', '/power', power),
  routeFor('put', '/rollout', roll),
  {
    ...routeFor('delete', '/nodes/{node}', removeNodes),
    options: { noDrain: removeNodes.shape.noDrain },
    request: ({ node, options }) => ({ type: 'removeNodes', nodes: [node], ...options }),
  },
  routeFor('put', '/nodes/{node}/replacement', replaceNode),
  routeFor('put', '/nodes/{node}/protection', protectNode),
];

export function addPoolRoutes(
  app: OpenAPIHono,
  pools: () => Pools,
  confine: (template: PoolTemplate) => void,
): void {
  function poolNamed(name: string): PoolView {
    const pool = pools().get(name);
    if (!pool) throw new PoolError('unknown-pool', `there is no pool ${quote(name)}`);
    return withUserDataHidden(pool);
  }

  function addRead(
    path: string,
    summary: string,
    responses: ReturnType<typeof answers>,
    read: (name: string, node: string) => unknown,
  ): void {
    const request = path ? { params: paramsOf(path) } : undefined;
    app.openapi({ method: 'get', path: `/v1/pools${path}`, summary, request, responses }, async (c) =>
      c.json(await read(c.req.param('name') ?? '', c.req.param('node') ?? ''), 200),
    );
  }

  async function submit(name: string, request: PoolRequest, given: z.output<typeof query>): Promise<Reply> {
    const { dryRun, by, cluster } = given;
    const options = { dryRun: dryRun === 'true', by: by ? `${by} over HTTP` : 'HTTP', cluster };
    if (request.type !== 'apply') return pools().request(name, request, options);
    const { template, warnings } = readTemplate(request.template, name);
    if (template.name !== name)
      throw new PoolError('invalid', `the template is named ${quote(template.name)}, not ${quote(name)}`);
    const leader = pools();
    confine(template);
    const reply = await leader.request(name, { ...request, template }, options);
    return { ...reply, warnings: [...warnings, ...reply.warnings] };
  }

  addRead('', 'List the pools', answers('Every pool', z.array(poolSchema)), () =>
    pools().list().map(withUserDataHidden),
  );
  addRead('/{name}', 'Read a pool', answers('The pool', poolSchema), poolNamed);
  addRead(
    '/{name}/nodes',
    "List a pool's nodes",
    answers('Its nodes', z.array(nodeSchema)),
    (name) => poolNamed(name).nodes,
  );
  addRead(
    '/{name}/events',
    "Read a pool's latest decisions and requests",
    answers('Its events, the oldest first', z.array(eventSchema)),
    (name) => pools().events(name),
  );
  addRead(
    '/{name}/nodes/{node}/ledger',
    'Read what a node owns and borrows',
    answers('Its ledger', z.looseObject({ owner: z.string() })),
    (name, node) => pools().ledger(name, node),
  );

  const responses = answers('What changed, or would', changesSchema);
  for (const route of writeRoutes) {
    const { method, path, summary, body } = route;
    const request = {
      params: paramsOf(path),
      query: queryOf(route),
      body: body && { required: true, content: json(body) },
    };
    app.openapi({ method, path: `/v1/pools/{name}${path}`, summary, request, responses }, async (c) => {
      const [name = '', node = ''] = [c.req.param('name'), c.req.param('node')];
      const given = c.req.query();
      const call = { node, body: body ? await c.req.json() : {}, options: optionsIn(given, route) };
      return c.json(await submit(name, route.request(call) as PoolRequest, given), 200);
    });
  }
}
