import { CloudError } from '../../cloud-client/index.ts';
import { CheckError, CreateError } from '../../driver/internal.ts';
import { messageOf } from '../../support/errors.ts';
import type { NodeError } from './types.ts';

const longestMessage = 2000;

/** IONOS has no codes for these, so its words decide. Every kind backs off alike: a wrong guess is a wrong label. */
function kindOf(error: unknown): NodeError['kind'] {
  if (error instanceof CreateError) return kindOf(error.cause);
  if (error instanceof CheckError) return error.problems.every(({ quota }) => quota) ? 'quota' : 'other';
  if (!(error instanceof CloudError) || error.kind === 'throttled') return 'other';
  if (/quota|limit.* (exceeded|exhausted|reached)|exceed.* limit/i.test(error.apiMessage)) return 'quota';
  return /capacity|VDC-5-601\b/i.test(error.apiMessage) ? 'capacity' : 'other';
}

/** Names a problem's place in the template, and leaves out the driver's advice on removing by hand. */
function describe(error: unknown): string {
  if (error instanceof CreateError) return describe(error.cause);
  if (!(error instanceof CheckError)) return messageOf(error);
  return error.problems
    .map(({ option, message }) =>
      !option || ['token', 'username', 'password'].includes(option)
        ? message
        : `machine.${option}: ${message}`,
    )
    .join('; ');
}

export function nodeError(error: unknown): NodeError {
  return { kind: kindOf(error), message: describe(error).slice(0, longestMessage) };
}
