import { type HostStore, Machine, nameProblem } from '../../driver/internal.ts';
import { messageOf } from '../../support/errors.ts';
import { quote, suggest } from '../../support/text.ts';
import { CliError, exitCodes } from '../exit.ts';

export async function findMachine(store: HostStore, name: string): Promise<Machine> {
  const machine = nameProblem(name) ? undefined : await store.load(name);
  if (machine) return machine;
  const names = (await store.list()).map((stored) => stored.name);
  const hint = names.length > 0 ? suggest(name, names) : `${store.path} holds none`;
  throw new CliError(`there is no machine named ${quote(name)}; ${hint}`, exitCodes.unknownName);
}

/** All or none, so that a command with one wrong name changes nothing. */
export async function findMachines(store: HostStore, names: string[]): Promise<Machine[]> {
  const machines: Machine[] = [];
  for (const name of new Set(names)) machines.push(await findMachine(store, name));
  if (machines.length === 1) return machines;
  // They work at the same time, so each progress line says whose it is.
  return machines.map((machine) =>
    Machine.fromConfig(machine.config(), {
      ...store.runtime,
      say: (line) => store.runtime.say(`(${machine.name}) ${line}`),
    }),
  );
}

/** Never rejects: one machine's failure does not cut the others short. */
export async function errorOf(work: Promise<unknown>): Promise<string | undefined> {
  return work.then(() => undefined, messageOf);
}

/** Ends the command when any of its results is an error. */
export function failOnErrors(
  results: { name: string; error?: string }[],
  exitCode: number,
  signal?: AbortSignal,
): void {
  const errors = results.flatMap(({ name, error }) => (error === undefined ? [] : [`${name}: ${error}`]));
  if (errors.length === 0) return;
  // That something may be left matters more to a script than why.
  const interrupted = signal?.aborted && exitCode !== exitCodes.unfinished;
  throw new CliError(errors.join('\n       '), interrupted ? exitCodes.interrupted : exitCode);
}
