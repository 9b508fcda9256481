/** The privileges that a user who is no administrator needs, and whether the token lists them. */
import type { Cloud } from '../../cloud-client/index.ts';
import { claimsOf } from '../account/identity.ts';
import type { Findings } from '../options/problems.ts';

/** As a token spells them, with what the driver needs each for. */
const uses = {
  DATA_CENTER_CREATE: 'making a datacenter',
  IP_BLOCK_RESERVE: 'reserving a public address',
  CREATE_INTERNET_ACCESS: 'making a public LAN or a NAT gateway',
};

type Privilege = keyof typeof uses;

export const askAdministrator =
  "Ask an administrator of the contract to give the user's group that privilege";

/** Undefined when the token has all that are needed, or lists none. Without `needs`, all are needed. */
export function missingPrivileges(cloud: Cloud, needs?: Record<Privilege, boolean>): string | undefined {
  const listed = claimsOf(cloud.credential()).identity?.privileges;
  const missing = (Object.keys(uses) as Privilege[])
    .filter((name) => listed && !listed.includes(name) && (needs?.[name] ?? true))
    .map((name) => `${name}, for ${uses[name]}`);
  return missing.length > 0 ? `the token lacks ${missing.join('; and ')}` : undefined;
}

/** Only a warning: the list is from when the token was issued, and the user may have been given more since. */
export async function checkPrivileges(
  findings: Findings,
  cloud: Cloud,
  needs: Record<Privilege, boolean>,
): Promise<void> {
  const missing = missingPrivileges(cloud, needs);
  if (missing && !(await cloud.users.canAdminister()))
    findings.warn('token', `${missing}, so IONOS may refuse the machine. ${askAdministrator}`);
}
