/** For commands that act on several machines, and report each one's failure. */
import { messageOf } from '../../support/errors.ts';
import { CliError, exitCodes } from '../exit.ts';

/** The message of the work's error, or undefined. It never rejects, so that other machines' work goes on. */
export async function errorOf(work: Promise<unknown>): Promise<string | undefined> {
  return work.then(() => undefined, messageOf);
}

/** Ends the command when any of its results is an error. `causes` are what was thrown, for the failure's kind. */
export function failOnErrors(
  results: { name: string; error?: string }[],
  exitCode: number,
  signal?: AbortSignal,
  causes: unknown[] = [],
): void {
  const errors = results.flatMap(({ name, error }) => (error === undefined ? [] : [`${name}: ${error}`]));
  if (errors.length === 0) return;
  // After Ctrl-C too, a script must learn that something may be left and billed.
  const interrupted = signal?.aborted && exitCode !== exitCodes.unfinished;
  throw new CliError(errors.join('\n       '), interrupted ? exitCodes.interrupted : exitCode, {
    cause: new AggregateError(causes),
  });
}
