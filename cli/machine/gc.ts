import {
  collectGarbage,
  type Finding,
  type GcReport,
  type Options,
  readDuration,
} from '../../driver/internal.ts';
import { quote } from '../../support/text.ts';
import { briefCost, describeCost, remarksOn } from '../cost.ts';
import { CliError, exitCodes } from '../exit.ts';
import { printable } from '../output.ts';
import type { Session } from '../session.ts';
import { failOnErrors } from './failures.ts';
import { readHostList } from './host-list.ts';
import { readStoredPools, warnOfLostPools } from './nodes.ts';
import { wholeNumber } from './options.ts';
import { printLines } from './tables.ts';

interface Flags {
  delete?: boolean;
  minAge?: string;
  limit?: string;
  owner?: string[];
  drain?: boolean;
  known?: string;
  prefix?: string;
}

function minAgeMs(typed: string): number {
  const ms = typed.trim() === '0' ? 0 : readDuration(typed);
  if (ms !== undefined) return ms;
  throw new CliError(`--min-age: ${quote(typed)} is not a duration such as 90s, 20m or 2h`, exitCodes.usage);
}

function printReport(
  session: Session,
  { orphans, deferred, unknown, cost }: GcReport,
  deleted: boolean,
): void {
  let gap = '';
  const heading = (text: string): void => {
    session.print(`${gap}${printable(text)}`);
    gap = '\n';
  };
  const listApart = (title: string, findings: Finding[], why: (finding: Finding) => string): void => {
    if (findings.length === 0) return;
    heading(title);
    session.table(
      ['NAME', 'OWNER', 'MONTHLY', 'WHY'],
      findings.map((finding) => [
        finding.name,
        finding.owner,
        finding.cost ? briefCost(finding.cost) : '-',
        why(finding),
      ]),
    );
  };

  for (const { name, owner, reason, lines, error } of orphans) {
    heading(`Orphan ${name}${owner ? ` (owner id ${owner})` : ''}: ${reason}`);
    if (lines.length > 0 || error === undefined) printLines(session, lines);
  }
  if (cost) heading(`Cost of these orphans${deleted ? ' before this run' : ''}: ${describeCost(cost)}`);
  listApart('Orphans left for a later run:', deferred, ({ reason, lines }) =>
    [reason, lines[0]?.reason].filter(Boolean).join('; '),
  );
  listApart(
    'Unknown here, and perhaps in use elsewhere. gc removes one only with --delete --owner ID:',
    unknown,
    ({ reason }) => reason,
  );
  const remarks = remarksOn(...[...deferred, ...unknown].flatMap((finding) => finding.cost ?? []));
  if (remarks) heading(`MONTHLY is without traffic and licences${remarks}`);
  if (orphans.length > 0 && !deleted) heading('Nothing was changed. Add --delete to delete the orphans.');
}

export async function gc(
  session: Session,
  { keepDatacenter, ...access }: Partial<Options>,
  flags: Flags,
): Promise<void> {
  const store = await session.openStore();
  const hostList = await readHostList(session, flags, store.runtime.clock.now());
  const { signal } = session.interruptions();
  // warnOfLostPools says so when they cannot be read.
  const pools = await readStoredPools(store.path).catch(() => []);
  const report = await collectGarbage(store, {
    access,
    delete: flags.delete,
    minAgeMs: flags.minAge === undefined ? undefined : minAgeMs(flags.minAge),
    limit: flags.limit === undefined ? undefined : wholeNumber(flags.limit, '--limit'),
    owners: flags.owner?.map((owner) => owner.trim()),
    noDrain: flags.drain === false,
    hostList,
    keepDatacenters: keepDatacenter,
    pools: pools.map(({ name }) => name),
    costs: true,
    signal,
  });
  session.result(report, () => printReport(session, report, flags.delete === true));
  await warnOfLostPools(store);
  failOnErrors(report.orphans, flags.delete ? exitCodes.unfinished : exitCodes.failed, signal);
}
