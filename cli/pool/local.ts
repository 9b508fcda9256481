/** The pools of a store that no service runs. */
import {
  type Backend,
  openFileBackend,
  openFileReader,
  type ReachCluster,
  type RunningPools,
  startPools,
} from '../../service/pools/index.ts';
import { unlessAborted } from '../../support/abort.ts';
import { messageOf } from '../../support/errors.ts';
import { printable } from '../output.ts';
import type { Session } from '../session.ts';
import { type ClusterFlags, clusterLogger, connectCluster } from './cluster.ts';
import type { PoolControl } from './control.ts';
import { accessOf, requireAccess } from './input.ts';

/**
 * Only `change` takes the store's lock, so the others work beside a command that is changing a pool.
 * `show` reads the cloud if it can and says so if it cannot, and `recall` reads the store alone.
 * Only the pools that a command is about are read, so that another's trouble does not hold it up.
 */
export type Purpose = 'change' | 'dry run' | 'show' | 'recall';

interface LocalOptions {
  /** The one pool that is to be shown. */
  shown?: string;
  /** In place of the session's store. */
  backend?: Backend;
}

const quiet = (): void => {};
/** The client retries for half a minute, and someone who asks for the status during an outage should not wait for that. */
const showWithinMs = 15_000;

export async function localControl(
  session: Session,
  flags: ClusterFlags,
  purpose: Purpose,
  { shown, backend: given }: LocalOptions = {},
): Promise<PoolControl & Pick<RunningPools, 'readAll' | 'planAfterRestore'>> {
  const { storePath } = session;
  const warn = (message: string): void => session.say(`warning: ${printable(message)}`);
  const needsCloud = purpose === 'change' || purpose === 'dry run';
  if (needsCloud) await requireAccess(session);
  const closers: (() => unknown)[] = [];
  async function close(): Promise<void> {
    for (const closer of closers.splice(0).reverse()) await closer();
  }

  try {
    const backend =
      given ?? (purpose === 'change' ? await openFileBackend(storePath) : openFileReader(storePath));
    closers.push(backend.close);
    const logger = clusterLogger(session);
    const reachCluster: ReachCluster = async (route) =>
      (await import('../../service/kubernetes/index.ts')).reachCluster(route, { env: session.env, logger });
    const cluster = await connectCluster(session, flags);
    closers.push(() => cluster?.close());
    const runtime = { ...(await session.runtime()), say: quiet };
    // Passive until the request is stored, so that a refused one starts nothing.
    const engine = await startPools({
      backend,
      storePath,
      cluster,
      reachCluster,
      runtime,
      access: accessOf(session),
      passive: true,
      containsExceptions: true,
      costs: purpose !== 'recall',
    });
    closers.push(engine.stop);
    for (const warning of engine.storeWarnings) warn(warning);
    const read = new Set<string>();
    async function readFirst(names: string[]): Promise<void> {
      const { signal } = session.interruptions();
      await unlessAborted(engine.readAll(names), signal).catch((error: unknown) => {
        signal.throwIfAborted();
        throw new Error(`cannot read the cloud, so nothing was changed: ${messageOf(error)}`, {
          cause: error,
        });
      });
      for (const name of names) read.add(name);
    }
    if (needsCloud) await readFirst([]);
    else if (purpose === 'show') {
      await unlessAborted(
        Promise.allSettled([engine.readAll(shown ? [shown] : undefined), engine.pricesLoaded()]),
        AbortSignal.timeout(showWithinMs),
      ).catch(quiet);
      // A pool that is shown has this among its warnings.
      if (!(shown && engine.get(shown))) for (const gap of engine.unsearched()) warn(gap);
    }

    return {
      ...engine,
      continuesInBackground: false,
      list: async () => engine.list(),
      async request(name, request, options) {
        // An apply reads by itself, since it also needs the datacenter that its template names.
        if (request.type !== 'apply' && !read.has(name)) await readFirst([name]);
        return engine.request(name, request, options);
      },
      async get(name) {
        backend.lost.throwIfAborted();
        return engine.get(name);
      },
      events: async (name) => engine.events(name),
      drive: async (name) => engine.drive(name),
      close,
    };
  } catch (error) {
    await close();
    throw error;
  }
}
