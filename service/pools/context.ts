/** What the pools of one engine share. */
import { join } from 'node:path';
import type { Cloud } from '../../cloud-client/index.ts';
import {
  type AccessOptions,
  createRuntime,
  defaultOptions,
  type Environment,
  Machine,
  type Options,
  type Runtime,
  resolveAccess,
} from '../../driver/internal.ts';
import { messageOf } from '../../support/errors.ts';
import { oneKeyAtATime } from './keys.ts';
import type { Node } from './state/node.ts';
import { type History, openHistory } from './store/history.ts';
import { type Backend, type Cluster, type Documents, PoolError } from './types.ts';

/** The part of pino that is used. */
export type PoolLogger = Record<'debug' | 'info' | 'warn', (fields: object, message: string) => void>;

export interface EngineOptions {
  backend: Backend;
  storePath: string;
  cluster?: Cluster;
  runtime?: Partial<Runtime>;
  access?: Partial<AccessOptions>;
  logger?: PoolLogger;
  /** For a command: it reads the cloud only when asked to, and works only on the pools that `drive` names. */
  passive?: boolean;
  /** Read the price list, so that views and replies have costs. */
  costs?: boolean;
}

export interface Context {
  runtime: Runtime;
  documents: Documents;
  history: History;
  keys: Backend['keys'];
  /** The nodes' own machine store, since docker-machine takes a folder without config.json for a broken host. */
  machinesPath: string;
  cluster?: Cluster;
  logger: PoolLogger;
  halt: AbortSignal;
  passive: boolean;
  /** Every node under each of its ids. */
  index: Map<string, Node>;
  /** When each node was removed, by owner id and in monotonic time. The cloud's lists may show it a while longer. */
  recentlyGone: Map<string, number>;
  /** Whether this process may start work on the pool. */
  isInCharge(pool: string): boolean;
  /** Has `stop()` wait for this. */
  track(work: Promise<unknown>): void;
  /** How many creates all pools together may run at once. */
  mostCreates(): number;
}

/** Access goes in as environment, so that no machine's stored config holds a credential. */
function withAccess(env: Environment, access: Partial<AccessOptions> = {}): Environment {
  const { token, username, password, endpoint, contractNumber } = access;
  const credentials = {
    IONOSCLOUD_TOKEN: token,
    IONOSCLOUD_USERNAME: username,
    IONOSCLOUD_PASSWORD: password,
  };
  return {
    ...env,
    ...((token || username) && credentials),
    ...(endpoint && { IONOS_API_URL: endpoint }),
    ...(contractNumber && { IONOS_CONTRACT_NUMBER: contractNumber }),
  };
}

export function poolsFolder(storePath: string): string {
  return join(storePath, 'ionoscloud', 'pools');
}

const quiet = (): void => {};

export async function createContext(
  options: EngineOptions,
  own: Pick<Context, 'halt' | 'isInCharge' | 'track' | 'mostCreates'>,
): Promise<Context> {
  const { backend, storePath, cluster, passive = false, runtime: given = {} } = options;
  const { documents, ledgers, keys } = backend;
  const { halt } = own;
  const logger = options.logger ?? { debug: quiet, info: quiet, warn: quiet };
  const unlessHalted =
    <Arguments extends unknown[]>(write: (...given: Arguments) => Promise<void>) =>
    async (...values: Arguments): Promise<void> => {
      if (halt.aborted) throw new PoolError('conflict', 'this process no longer runs the pools');
      await write(...values);
    };
  const runtime = createRuntime(storePath, {
    wording: 'fields',
    logger,
    ...given,
    env: withAccess(given.env ?? process.env, options.access),
    ledgers,
    keys: oneKeyAtATime(keys, halt),
  });
  const onError = (error: unknown): void =>
    logger.warn({ error: messageOf(error) }, "cannot store a pool's events");
  return {
    ...own,
    runtime,
    documents: {
      list: (kind) => documents.list(kind),
      put: unlessHalted((kind: string, key: string, document: unknown) => documents.put(kind, key, document)),
      delete: unlessHalted((kind: string, key: string) => documents.delete(kind, key)),
    },
    history: await openHistory(documents, { clock: runtime.clock, halt, onError }),
    keys,
    machinesPath: poolsFolder(storePath),
    cluster,
    logger,
    passive,
    index: new Map(),
    recentlyGone: new Map(),
  };
}

export function openMachine({ runtime }: Context, node: Node, say = runtime.say): Machine {
  return Machine.fromConfig(node.record.config, { ...runtime, say });
}

export async function connect({ runtime }: Context, options: Partial<Options> = {}): Promise<Cloud> {
  return runtime.connect(
    await resolveAccess({ ...defaultOptions, ...options }, runtime.env, runtime.wording),
  );
}

/** The time as it is stored and shown. */
export function timestamp({ runtime }: Context, laterMs = 0): string {
  return new Date(runtime.clock.now() + laterMs).toISOString();
}
