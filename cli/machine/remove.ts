import { type Line, type Machine, RemovalError } from '../../driver/internal.ts';
import { messageOf } from '../../support/errors.ts';
import { exitCodes } from '../exit.ts';
import type { Session } from '../session.ts';
import { errorOf, failOnErrors } from './failures.ts';
import { findTargets } from './find.ts';
import { printLines } from './tables.ts';

interface Flags {
  yes?: boolean;
  dryRun?: boolean;
  force?: boolean;
}

interface Outcome {
  name: string;
  owner: string;
  /** Whether the machine has left the store. */
  forgotten: boolean;
  lines: Line[];
  error?: string;
}

export async function remove(
  session: Session,
  names: string[],
  { yes, dryRun, force }: Flags,
): Promise<void> {
  const store = await session.openStore();
  const targets = await findTargets(store, names, ({ name }) => `pool node rm ${name}`);
  const machines = targets.map(({ machine }) => machine);
  if (!yes && !dryRun) {
    const listed = machines.map(({ name }) => name).join(', ');
    await session.confirm(`Remove ${listed}, with the disks and all data on them?`);
  }
  const { signal } = session.interruptions();
  const causes: unknown[] = [];

  async function removeOne(machine: Machine, after?: Line[]): Promise<Outcome> {
    const outcome: Outcome = { name: machine.name, owner: machine.owner, forgotten: false, lines: [] };
    try {
      outcome.lines = await machine.remove({ signal, dryRun, after });
    } catch (error) {
      if (error instanceof RemovalError) outcome.lines = error.receipt;
      outcome.error = messageOf(error);
      causes.push(error);
    }
    // --force does not forget a machine after Ctrl-C: the user may have changed their mind.
    if (dryRun || (outcome.error !== undefined && (!force || signal.aborted))) return outcome;
    const notForgotten = await errorOf(store.delete(machine.name));
    if (outcome.error !== undefined && !notForgotten)
      session.say(
        `Forgot ${machine.name}. To delete what is left: ionos-machine gc --delete --owner ${machine.owner}`,
      );
    return { ...outcome, forgotten: !notForgotten, error: outcome.error ?? notForgotten };
  }

  const outcomes = dryRun ? [] : await Promise.all(machines.map((machine) => removeOne(machine)));
  // Each preview builds on those before it, so that a network that only they share goes with the last.
  for (const machine of dryRun ? machines : []) {
    outcomes.push(
      await removeOne(
        machine,
        outcomes.flatMap(({ lines }) => lines),
      ),
    );
  }
  session.result(outcomes, () => {
    for (const [index, { name, lines, error }] of outcomes.entries()) {
      const verdict = dryRun
        ? 'dry run, nothing was changed'
        : error === undefined
          ? 'removed'
          : 'unfinished';
      session.print(`${index > 0 ? '\n' : ''}${name}: ${verdict}`);
      if (lines.length > 0 || error === undefined) printLines(session, lines);
    }
  });
  failOnErrors(outcomes, dryRun ? exitCodes.failed : exitCodes.unfinished, signal, causes);
}
