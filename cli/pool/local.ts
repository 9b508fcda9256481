/** The pools of a store that no service runs. */
import { openFileBackend, readPools, startPools } from '../../service/pools/index.ts';
import { printable } from '../output.ts';
import type { Session } from '../session.ts';
import type { PoolControl } from './control.ts';
import { accessOf, requireAccess } from './input.ts';

const quiet = (): void => {};

function loggerOf(session: Session) {
  return {
    debug: quiet,
    info: quiet,
    warn: (_fields: object, message: string) => session.say(`warning: ${message}`),
  };
}

/** Takes no lock, so it works beside a command that is changing a pool. */
export function localReader(session: Session): Pick<PoolControl, 'list'> {
  return { list: () => readPools(session.storePath, loggerOf(session)) };
}

export async function localControl(session: Session, dryRun: boolean): Promise<PoolControl> {
  const { storePath } = session;
  if (!dryRun) await requireAccess(session);
  const backend = await openFileBackend(storePath);
  const shared = {
    backend,
    storePath,
    access: accessOf(session),
    runtime: { ...(await session.runtime()), say: quiet },
  };
  // Passive until the request is stored, so that a refused one starts nothing.
  let engine = await startPools({ ...shared, passive: true, logger: loggerOf(session) }).catch(
    async (error: unknown) => {
      await backend.close();
      throw error;
    },
  );
  // The check's warnings are for the end, where they do not break into the live table. Errors show on their nodes.
  const warnings = new Set<string>();
  const collector = {
    debug: quiet,
    info: quiet,
    warn(fields: object, message: string) {
      if ('pool' in fields && !('error' in fields)) warnings.add(`${fields.pool}: ${message}`);
    },
  };
  return {
    carriesOn: false,
    list: async () => engine.list(),
    async get(name) {
      backend.lost.throwIfAborted();
      return engine.get(name);
    },
    apply: (...given) => engine.apply(...given),
    setSize: (...given) => engine.setSize(...given),
    setPower: (...given) => engine.setPower(...given),
    roll: (...given) => engine.roll(...given),
    remove: (...given) => engine.remove(...given),
    async drive(name) {
      await engine.stop();
      engine = await startPools({ ...shared, only: name, logger: collector });
    },
    async close() {
      await engine.stop().finally(() => backend.close());
      for (const warning of warnings) session.say(`warning: ${printable(warning)}`);
    },
  };
}
