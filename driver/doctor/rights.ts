/** What the credential may do, as far as reading can show. */
import { type Cloud, CloudError } from '../../cloud-client/index.ts';
import { claimsOf } from '../account/identity.ts';
import { askAdministrator, missingPrivileges } from '../check/privileges.ts';
import type { Report } from './report.ts';

function checkPrivileges(report: Report, cloud: Cloud): void {
  const listed = claimsOf(cloud.credential()).identity?.privileges;
  const missing = missingPrivileges(cloud);
  if (missing) report.add('warning', 'privileges', missing, askAdministrator);
  else if (listed) report.add('ok', 'privileges', listed.join(', '));
  else report.add('untested', 'privileges', 'the credential does not list them; doctor --live tries them');
}

export async function checkRights(report: Report, cloud: Cloud, now: number): Promise<void> {
  if (await cloud.users.canAdminister())
    report.add('ok', 'role', 'administrator, who sees the whole contract');
  else {
    report.note('role', "no administrator: gc and recover see only this user's own and shared resources");
    checkPrivileges(report, cloud);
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
