import {
  type Cost,
  CreateError,
  describeUserData,
  type HostStore,
  Machine,
  nameProblem,
  type Options,
  type Preview,
} from '../../driver/internal.ts';
import { messageOf } from '../../support/errors.ts';
import { describeCost } from '../cost.ts';
import { CliError, exitCodes } from '../exit.ts';
import type { Session } from '../session.ts';
import { errorOf } from './failures.ts';
import { describeMachine, printMachines } from './list.ts';
import { loginCommand } from './ssh.ts';
import { printLines } from './tables.ts';

interface Flags {
  dryRun?: boolean;
  showUserData?: boolean;
}

function printPreview(
  session: Session,
  name: string,
  preview: Preview & { cost?: Cost },
  flags: Flags,
): void {
  const { lines, warnings, cost, userData = '' } = preview;
  session.result({ name, lines, warnings, cost, userData: flags.showUserData ? userData : undefined }, () => {
    if (flags.dryRun) printLines(session, lines);
    if (cost) session.print(`Cost: ${describeCost(cost)}`);
    if (!flags.showUserData) return;
    session.print(describeUserData(Buffer.from(userData, 'base64')).replaceAll('\r\n', '\n').trimEnd());
  });
}

/** Takes the machine out of the store unless something of it may be left in the cloud. Returns the error to end with. */
async function afterFailure(
  session: Session,
  store: HostStore,
  machine: Machine,
  failure: unknown,
): Promise<CliError> {
  const { name, owner } = machine;
  const { signal, halt } = session.interruptions();
  const attempt = failure instanceof CreateError ? failure : undefined;
  const isRolledBack = attempt?.rolledBack ?? true;
  // The removal confirms that nothing is left, and deletes the ledger.
  const cleanUpError = isRolledBack
    ? await errorOf(machine.remove({ signal: halt }).then(() => store.delete(name)))
    : undefined;
  const forgotten = isRolledBack && cleanUpError === undefined;
  const lines = attempt?.receipt ?? [];
  const error = [messageOf(failure), cleanUpError].filter(Boolean).join('. Then: ');
  session.result(
    { name, owner, forgotten, lines, error },
    () => lines.length > 0 && printLines(session, lines),
  );
  if (forgotten)
    return new CliError(error, signal.aborted ? exitCodes.interrupted : exitCodes.failed, { cause: failure });
  return new CliError(
    `${error}\nParts of ${name} may be left, and billed. To delete them: ionos-machine rm ${name}`,
    exitCodes.unfinished,
  );
}

export async function create(
  session: Session,
  name: string,
  options: Partial<Options>,
  flags: Flags,
): Promise<void> {
  const store = await session.openStore();
  // The check reports a bad name together with every other problem.
  if (!nameProblem(name) && (await store.has(name)))
    throw new CliError(`there is a machine named ${name} already, in ${store.path}`, exitCodes.usage);
  const machine = Machine.define({ name, storePath: store.path, options }, store.runtime);
  const { signal, halt } = session.interruptions();
  const dryRun = flags.dryRun || flags.showUserData;

  session.say('Checking the options');
  const preview = await machine.check({ signal, dryRun }).finally(() => signal.throwIfAborted());
  for (const warning of preview.warnings) store.runtime.say(`Warning: ${warning}`);
  const cost = flags.dryRun ? await machine.cost({ signal }) : undefined;
  if (dryRun) return printPreview(session, name, { ...preview, cost }, flags);

  await store.add(machine);
  signal.addEventListener('abort', () =>
    session.say('Interrupted. Press Ctrl-C again to halt the rollback.'),
  );
  try {
    await machine.create({ signal, halt });
  } catch (failure) {
    throw await afterFailure(session, store, machine, failure);
  }
  const row = describeMachine(machine, 'Running');
  const unsaved = await errorOf(store.save(machine));
  session.result(row, () => printMachines(session, [row]));
  if (unsaved !== undefined) {
    const message = `${name} is running, but its address was not stored: ${unsaved}\nionos-machine rm ${name} still removes it.`;
    throw new CliError(message, exitCodes.unfinished);
  }
  session.say(`Log in with: ${loginCommand(session, machine)}`);
}
