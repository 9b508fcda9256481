/** The credential that the pool commands and `serve` take from the environment, and how they word a refusal. */
import { type AccessOptions, optionTable, resolveAccess } from '../../driver/internal.ts';
import { PoolError } from '../../service/pools/types.ts';
import { CliError, exitCodes } from '../exit.ts';
import type { Session } from '../session.ts';

/** The account's options, from the variables that the machine commands read too. */
export function accessOf({ env }: Session): AccessOptions {
  const account = optionTable.filter(({ group }) => group === 'Account');
  return Object.fromEntries(account.map(({ name, envVar }) => [name, env[envVar] ?? ''])) as AccessOptions;
}

/** Without this, a missing credential would show only as one failed node after another. */
export async function requireAccess(session: Session): Promise<void> {
  await resolveAccess(accessOf(session), session.env, 'variables').catch((error: Error) => {
    throw new CliError(error.message, exitCodes.usage);
  });
}

const codes = {
  'unknown-pool': exitCodes.unknownName,
  'unknown-node': exitCodes.unknownName,
  invalid: exitCodes.usage,
  conflict: exitCodes.failed,
};

export function asCliError(error: unknown): unknown {
  return error instanceof PoolError ? new CliError(error.message, codes[error.kind]) : error;
}
