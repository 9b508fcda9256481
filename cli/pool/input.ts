/** What the pool commands and `serve` both take from the user, and how they word a refusal. */
import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { type AccessOptions, optionTable, resolveAccess } from '../../driver/internal.ts';
import { PoolError } from '../../service/pools/types.ts';
import { limits, tooLarge } from '../../service/template/document.ts';
import { type PoolTemplate, parsePoolFile, TemplateError } from '../../service/template/index.ts';
import { errorCode } from '../../support/errors.ts';
import { CliError, exitCodes } from '../exit.ts';
import type { Session } from '../session.ts';

export async function readPoolFiles(
  files: string[],
  warn: (warning: string) => void,
): Promise<PoolTemplate[]> {
  const pools = new Map<string, PoolTemplate>();
  for (const file of files) {
    // One byte past the limit is enough to refuse a file of any size.
    const bytes = await buffer(createReadStream(file, { end: limits.bytes })).catch((error: unknown) => {
      const code = errorCode(error);
      const cause = code === 'ENOENT' ? 'there is no such file' : `cannot read the file (${code})`;
      throw new TemplateError([`${file}: ${cause}`]);
    });
    if (bytes.length > limits.bytes) throw new TemplateError([`${file}: the file ${tooLarge}`]);
    const { templates, warnings } = parsePoolFile(new TextDecoder().decode(bytes), file);
    for (const warning of warnings) warn(warning);
    for (const template of templates) {
      if (pools.has(template.name))
        throw new TemplateError([`${file}: an earlier file also has a pool named "${template.name}"`]);
      pools.set(template.name, template);
    }
  }
  return [...pools.values()];
}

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
