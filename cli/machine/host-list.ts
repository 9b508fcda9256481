/** Reads `gc --known FILE --prefix TEXT`. */
import { stat } from 'node:fs/promises';
import type { HostList } from '../../driver/internal.ts';
import { readUserFile } from '../../support/files.ts';
import { CliError, exitCodes } from '../exit.ts';
import type { Session } from '../session.ts';

const mostBytes = 2 ** 20;

/**
 * Takes every word for a name, so kubectl's tables and `kind/name` lines, JSON and YAML all serve. A word that is no
 * machine's name can only keep a machine from being removed.
 */
const namesIn = (text: string): string[] => text.match(/[a-z0-9][a-z0-9.-]*/gi) ?? [];

export async function readHostList(
  session: Session,
  { known, prefix }: { known?: string; prefix?: string },
  now: number,
): Promise<HostList | undefined> {
  if (known === undefined && prefix === undefined) return undefined;
  if (!known || !prefix?.trim())
    throw new CliError('--known and --prefix go together, and neither may be empty', exitCodes.usage);
  const path = known === '-' ? undefined : session.path(known);
  const read = await readUserFile(path ?? session.surroundings.stdin, mostBytes);
  const subject = `--known: ${path ?? 'standard input'}`;
  if ('problem' in read) throw new CliError(`${subject} ${read.problem}`, exitCodes.usage);
  const names = namesIn(read.text);
  if (names.length === 0)
    throw new CliError(`${subject} names no machine; did the command that wrote it fail?`, exitCodes.usage);
  return { prefix, names, listedAt: path ? Math.min(now, (await stat(path)).mtimeMs) : now };
}
