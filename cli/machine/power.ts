import type { Machine } from '../../driver/internal.ts';
import { exitCodes } from '../exit.ts';
import type { Session } from '../session.ts';
import { errorOf, failOnErrors, findMachines } from './find.ts';
import { describeMachine, printMachines } from './list.ts';

export async function power(session: Session, change: 'start' | 'stop', names: string[]): Promise<void> {
  const store = await session.openStore();
  const machines = await findMachines(store, names);
  const { signal } = session.interruptions();
  const [doing, reached] =
    change === 'start' ? (['Starting', 'Running'] as const) : (['Stopping', 'Stopped'] as const);

  async function switchOne(machine: Machine): Promise<void> {
    session.say(`${doing} ${machine.name}`);
    const before = machine.config().IPAddress;
    await machine.power(change, { signal });
    if (machine.config().IPAddress !== before) await store.save(machine);
  }

  const rows = await Promise.all(
    machines.map(async (machine) => {
      const error = await errorOf(switchOne(machine));
      return describeMachine(machine, error === undefined ? reached : new Error(error));
    }),
  );
  const done = rows.filter(({ error }) => error === undefined);
  session.result(rows, () => done.length > 0 && printMachines(session, done));
  failOnErrors(rows, exitCodes.failed, signal);
}
