import { CloudError } from '../../../cloud-client/index.ts';
import { CheckError, CreateError, type Problem } from '../../../driver/internal.ts';
import { messageOf } from '../../../support/errors.ts';
import type { NodeError } from '../model/views.ts';

const longestMessage = 2000;

/** IONOS has no error codes for a full quota or a lack of capacity, so the kind is read from the message. */
function kindOf(error: unknown): NodeError['kind'] {
  if (error instanceof CreateError) return kindOf(error.cause);
  if (error instanceof CheckError) return error.problems.every(({ quota }) => quota) ? 'quota' : 'other';
  if (!(error instanceof CloudError) || error.kind === 'throttled') return 'other';
  if (/quota|limit.* (exceeded|exhausted|reached)|exceed.* limit/i.test(error.apiMessage)) return 'quota';
  return /capacity|VDC-5-601\b/i.test(error.apiMessage) ? 'capacity' : 'other';
}

export function isAboutCredential({ option }: Problem): boolean {
  return option === 'token' || option === 'username' || option === 'password';
}

/** With its place in the template. */
export function describeProblem(problem: Problem): string {
  const { option, message } = problem;
  return !option || isAboutCredential(problem) ? message : `machine.${option}: ${message}`;
}

/** Leaves out the driver's advice on removing by hand, since a pool cleans up itself. */
function describe(error: unknown): string {
  if (error instanceof CreateError) return describe(error.cause);
  return error instanceof CheckError ? error.problems.map(describeProblem).join('; ') : messageOf(error);
}

export function nodeError(error: unknown): NodeError {
  return { kind: kindOf(error), message: describe(error).slice(0, longestMessage) };
}
