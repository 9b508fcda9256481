/** What the credential may do, as far as reading can show. */
import { type Cloud, CloudError } from '../../cloud-client/index.ts';
import { claimsOf } from '../account/identity.ts';
import type { Report } from './report.ts';

/** As a token spells them, with what the driver needs each for. */
const neededPrivileges = {
  DATA_CENTER_CREATE: 'making a datacenter',
  IP_BLOCK_RESERVE: 'reserving a public address',
};

const askAdministrator = "Ask an administrator of the contract to give the user's group that privilege";

function checkPrivileges(report: Report, privileges: string[] | undefined): void {
  if (!privileges) {
    report.add('untested', 'privileges', 'the credential does not list them; doctor --live tries them');
    return;
  }
  const missing = Object.entries(neededPrivileges).filter(([name]) => !privileges.includes(name));
  const lacks = missing.map(([name, use]) => `${name}, for ${use}`).join('; and ');
  if (missing.length > 0) report.add('warning', 'privileges', `the token lacks ${lacks}`, askAdministrator);
  else report.add('ok', 'privileges', privileges.join(', '));
}

export async function checkRights(report: Report, cloud: Cloud, now: number): Promise<void> {
  if (await cloud.users.canAdminister())
    report.add('ok', 'role', 'administrator, who sees the whole contract');
  else {
    report.note('role', "no administrator: gc and recover see only this user's own and shared resources");
    checkPrivileges(report, claimsOf(cloud.credential()).identity?.privileges);
  }

  const lists = [
    {
      check: 'list of IP blocks',
      read: () => cloud.ipBlocks.list(),
      advice: 'Machines on a public LAN need it. Ask an administrator for the privilege to reserve IP blocks',
    },
    {
      check: 'request log',
      read: () => cloud.requests.list({ status: 'RUNNING', createdAfter: now }),
      advice: 'The driver works without it, but is slower to settle a write whose reply was lost',
    },
  ];
  for (const { check, read, advice } of lists) {
    try {
      await read();
      report.add('ok', check, 'readable');
    } catch (error) {
      if (!(error instanceof CloudError)) throw error;
      report.add('warning', check, error.message, advice);
    }
  }
}
