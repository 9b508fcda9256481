/** `start`, `stop` and `restart`. */
import type { PowerChange } from '../../driver/internal.ts';
import { messageOf } from '../../support/errors.ts';
import { CliError, exitCodes } from '../exit.ts';
import type { Session } from '../session.ts';
import { failOnErrors } from './failures.ts';
import { findTargets, type PoolCommand, type Target } from './find.ts';
import { describeMachine, printMachines } from './list.ts';

const changes = {
  start: { doing: 'Starting', reached: 'Running' },
  stop: { doing: 'Stopping', reached: 'Stopped' },
  restart: { doing: 'Restarting', reached: 'Running' },
} as const;

/** A restart also starts a stopped server, and for a node that is its pool's decision. */
function requireRunningNodes(targets: Target[]): void {
  for (const { node } of targets) {
    if (node && node.state !== 'running' && node.state !== 'joining')
      throw new CliError(
        `${node.name} is ${node.state}, so it cannot be restarted; see ionos-machine pool status ${node.pool}`,
      );
  }
}

export async function power(session: Session, change: PowerChange, names: string[]): Promise<void> {
  const store = await session.openStore();
  const poolCommand: PoolCommand = ({ pool }) => `pool ${change} ${pool}, which ${change}s all of its nodes`;
  const targets = await findTargets(store, names, change === 'restart' ? undefined : poolCommand);
  requireRunningNodes(targets);
  const { signal } = session.interruptions();
  const { doing, reached } = changes[change];

  async function switchOne({ machine, node }: Target): Promise<void> {
    session.say(`${doing} ${machine.name}`);
    const before = machine.config().IPAddress;
    await machine.power(change, { signal });
    // Only the pool writes a node's record, and a reset keeps the address.
    if (!node && machine.config().IPAddress !== before) await store.save(machine);
  }

  const causes: unknown[] = [];
  const rows = await Promise.all(
    targets.map(async (target) => {
      try {
        await switchOne(target);
        return describeMachine(target.machine, reached);
      } catch (error) {
        causes.push(error);
        return describeMachine(target.machine, new Error(messageOf(error)));
      }
    }),
  );
  const done = rows.filter(({ error }) => error === undefined);
  session.result(rows, () => done.length > 0 && printMachines(session, done));
  failOnErrors(rows, exitCodes.failed, signal, causes);
}
