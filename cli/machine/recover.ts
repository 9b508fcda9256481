import { type Options, recoverMachines } from '../../driver/internal.ts';
import { exitCodes } from '../exit.ts';
import type { Session } from '../session.ts';
import { failOnErrors } from './failures.ts';
import { warnOfLostPools } from './nodes.ts';

export async function recover(
  session: Session,
  access: Partial<Options>,
  { installation, owner, dryRun }: { installation?: string; owner?: string[]; dryRun?: boolean },
): Promise<void> {
  const { signal } = session.interruptions();
  const owners = owner?.map((id) => id.trim());
  const store = await session.openStore();
  const results = await recoverMachines(store, {
    access,
    installation: installation?.trim(),
    owners,
    dryRun,
    signal,
  });
  session.result(results, () => {
    if (results.length === 0) return session.say('There is no machine to recover.');
    const done = dryRun ? 'would be recovered' : 'recovered, without its SSH key';
    session.table(
      ['NAME', 'OWNER', 'ADDRESS', 'SERVER', 'RESULT'],
      results.map((each) => [
        each.name,
        each.owner,
        each.address,
        each.serverId,
        each.skipped ? `skipped: ${each.skipped}` : done,
      ]),
    );
  });
  await warnOfLostPools(store);
  // Skipping is a failure only for a machine that was asked for.
  if (owners)
    failOnErrors(
      results.map(({ name, skipped }) => ({ name, error: skipped })),
      exitCodes.failed,
    );
}
