import type { Cloud } from '../../cloud-client/index.ts';
import { messageOf } from '../../support/errors.ts';
import { type Access, type AccessOptions, resolveAccess } from '../account/access.ts';
import { CheckError, type Findings } from '../options/problems.ts';
import type { Runtime } from '../runtime.ts';

/** Undefined, with a problem, when there is no usable credential or endpoint. */
export async function connectForCreate(
  findings: Findings,
  options: AccessOptions,
  { env, connect }: Runtime,
): Promise<{ access: Access; cloud: Cloud } | undefined> {
  let access: Access | undefined;
  try {
    const found = await resolveAccess(options, env, findings.wording);
    // Only the first credential: a fallback could put a new machine in a contract that the user did not mean.
    access = { ...found, credentials: found.credentials.slice(0, 1) };
    return { access, cloud: connect(access) };
  } catch (error) {
    const usesToken = access?.credentials.some((credential) => 'token' in credential);
    if (error instanceof CheckError) findings.problems.push(...error.problems);
    else findings.problem(usesToken ? 'token' : 'username', messageOf(error));
    return undefined;
  }
}
