/** Finds what bears the driver's marks and belongs to no living machine, and deletes it when told to. */
import type { Datacenter } from '../../cloud-client/index.ts';
import type { Clock } from '../../support/clock.ts';
import { withDeadline } from '../../support/deadline.ts';
import { messageOf } from '../../support/errors.ts';
import type { AccessOptions } from '../account/access.ts';
import type { Cost } from '../catalog/cost.ts';
import { readPrices } from '../catalog/price-list.ts';
import type { LedgerData } from '../ledger/format.ts';
import { Ledger } from '../ledger/ledger.ts';
import { installationIdLength, ownerIdLength, randomId, unmarked } from '../ledger/marks.ts';
import { releaseNetwork } from '../lifecycle/holding.ts';
import { markForRemoval, previewRemoval, remove } from '../lifecycle/lifecycle.ts';
import { timeoutMs } from '../options/spec.ts';
import { startRemoval } from '../remove/removal.ts';
import { closeDatacenter, receiptOf } from '../remove/remove.ts';
import { type Line, RemovalError } from '../run/receipt.ts';
import { startRun } from '../run/run.ts';
import type { HostStore } from '../store/host-store.ts';
import { type AccountReading, readAccount } from './account.ts';
import { costOfFindings } from './costs.ts';
import { type HostList, judgeByHostList } from './forgotten.ts';
import { judgeHolds } from './holds.ts';
import { ledgerFromMarks } from './inventory.ts';
import { whyNodeStays } from './pool-nodes.ts';
import { type OrphanStatus, orphanStatus } from './status.ts';

export interface GcOptions {
  access?: Partial<AccessOptions>;
  /** Without it, nothing is changed. */
  delete?: boolean;
  /** Default: an hour, which is longer than a create may take by default. */
  minAgeMs?: number;
  /** How many machines and networks one run may take on. Default: 10. */
  limit?: number;
  /** Remove only the machines with these owner ids, whatever their age. One that this store uses is refused. */
  owners?: string[];
  /** Lets `owners` name a running node of another store's pool. It may have pods, which gc cannot drain. */
  noDrain?: boolean;
  /** What a host such as Rancher still has. Its other machines are orphans, unless the list is in doubt. */
  hostList?: HostList;
  keepDatacenters?: boolean;
  /** The names of this store's pools. Their holds are left out, and any other hold is listed as unknown. */
  pools?: string[];
  /** Also read the price list, after all else, and say what the findings cost. */
  costs?: boolean;
  signal?: AbortSignal;
}

export interface Finding {
  /** Absent for a shared network. */
  owner?: string;
  name: string;
  reason: string;
  /** The receipt, or what it would be. */
  lines: Line[];
  error?: string;
  /** With `costs`. A network that is deferred has none. */
  cost?: Cost;
}

export interface GcReport {
  orphans: Finding[];
  /** Orphans that are too young, or beyond this run's limit. */
  deferred: Finding[];
  /** Perhaps alive and known somewhere else. Only naming its owner id removes one. */
  unknown: Finding[];
  /** With `costs`: of all that is in `orphans`. */
  cost?: Cost;
}

/** Receipt lines that say why a machine's own resources are kept. */
function keptLines({ entries }: Pick<LedgerData, 'entries'>, reason: string): Line[] {
  const own = entries.filter(
    ({ origin, state, kind }) => origin === 'created' && state !== 'gone' && kind !== 'label',
  );
  return own.map(({ kind, name, id }) => ({ action: 'keep', kind, name: unmarked(name), id, reason }));
}

/** The receipt of a removal, with its error if it failed. */
async function outcome(work: () => Promise<Line[]>): Promise<Pick<Finding, 'lines' | 'error'>> {
  try {
    return { lines: await work() };
  } catch (error) {
    return { lines: error instanceof RemovalError ? error.receipt : [], error: messageOf(error) };
  }
}

async function addCosts(
  report: GcReport,
  reading: AccountReading,
  clock: Clock,
  signal?: AbortSignal,
): Promise<void> {
  const machines = [...report.deferred, ...report.unknown].filter(({ owner }) => owner);
  if (report.orphans.length + machines.length === 0) return;
  const prices = await readPrices(reading.cloud, { clock, signal, contract: reading.account.contract });
  for (const finding of [...report.orphans, ...machines])
    finding.cost = costOfFindings(prices, [finding], reading.holdings);
  if (report.orphans.length > 0) report.cost = costOfFindings(prices, report.orphans, reading.holdings);
}

export async function collectGarbage(store: HostStore, options: GcOptions = {}): Promise<GcReport> {
  const { minAgeMs = 3_600_000, limit = 10, owners = [], signal, keepDatacenters = false } = options;
  const { runtime } = store;
  const reading = await readAccount(store, options.access ?? {}, signal);
  const madeBefore = runtime.clock.now() - minAgeMs;
  const job = { runtime, cloud: reading.cloud, signal, timeoutMs: timeoutMs({ timeout: '' }) };
  const report: GcReport = { orphans: [], deferred: [], unknown: [] };
  const candidates = new Set([...reading.holdings.keys(), ...reading.ledgers.keys()]);
  const byHostList = options.hostList && judgeByHostList(reading, options.hostList);
  const statusOf = async (owner: string): Promise<OrphanStatus> => {
    const found = await orphanStatus(reading, owner);
    return found.is === 'unknown' ? (byHostList?.get(owner) ?? found) : found;
  };

  const holds = await judgeHolds(reading, options.pools ?? []);

  for (const owner of owners) {
    const hold = holds.find(({ finding }) => finding.owner === owner);
    if (hold?.isLiving) throw new Error(`gc does not remove ${owner}: ${hold.finding.reason}`);
    if (hold) continue;
    if (!candidates.has(owner))
      throw new Error(`nothing in this account bears the owner id ${JSON.stringify(owner)}`);
    const found = await statusOf(owner);
    if (found.is === 'living') throw new Error(`gc does not remove ${owner}: ${found.reason}`);
    const holding = reading.holdings.get(owner);
    const refusal = holding && found.is === 'unknown' && whyNodeStays(holding, options);
    if (refusal) throw new Error(`gc does not remove ${owner}: ${refusal}`);
  }

  for (const owner of [...candidates].filter((one) => owners.length === 0 || owners.includes(one))) {
    const holding = reading.holdings.get(owner);
    const stored = reading.ledgers.get(owner);
    const found = await statusOf(owner);
    const ledger = stored ?? (holding && ledgerFromMarks(holding, reading.account));
    if (found.is === 'living' || !ledger) continue;
    if (ledger.phase === 'removed' && !holding) {
      if (options.delete) await runtime.ledgers.delete(owner);
      continue;
    }
    const finding = { owner, name: ledger.machine, reason: found.reason };
    // The age counts from the latest activity, since a recent create or removal may still be running.
    const touched = [
      ledger.createdAt,
      ...[...ledger.entries, ...(holding?.entries ?? [])].map(({ at }) => at),
    ];
    const newest = Math.max(holding?.removingSince ?? 0, ...touched.map(Date.parse));
    if (found.is === 'unknown' && owners.length === 0) {
      report.unknown.push({ ...finding, lines: keptLines(holding ?? ledger, found.reason) });
    } else if ((newest > madeBefore && owners.length === 0) || report.orphans.length >= limit) {
      const why = report.orphans.length >= limit ? "beyond this run's limit" : 'younger than the minimum age';
      report.deferred.push({ ...finding, lines: keptLines(holding ?? ledger, why) });
    } else {
      // The ledger may have missed something that the marks show.
      const missed = (holding?.entries ?? []).filter(
        ({ id }) => !ledger.entries.some((entry) => entry.id === id && entry.state !== 'gone'),
      );
      ledger.entries.push(...missed);
      ledger.network.keepDatacenter ||= keepDatacenters;
      const work = async (): Promise<Line[]> => {
        if (!options.delete)
          return previewRemoval(
            { ...job, ledger },
            report.orphans.flatMap(({ lines }) => lines),
          );
        await markForRemoval(runtime, ledger);
        return remove({ ...job, ledger });
      };
      report.orphans.push({ ...finding, ...(await outcome(work)) });
    }
  }

  for (const { hold, finding } of holds.filter(({ isLiving }) => !isLiving)) {
    if (owners.length === 0) report.unknown.push(finding);
    if (!owners.includes(finding.owner)) continue;
    const given = { keepDatacenter: keepDatacenters };
    const holdJob = { ...job, holder: hold, datacenter: hold.datacenter, given };
    const release = (): Promise<Line[]> => releaseNetwork(holdJob, hold, { dryRun: !options.delete });
    report.orphans.push({ ...finding, ...(await outcome(release)) });
  }

  // Networks that no machine uses are removed under an owner id of gc's own. It is the same in every run from this
  // store, so that a later run can withdraw the closing labels of one that was killed.
  const proposal = randomId(runtime.random, installationIdLength);
  const installation = options.delete ? await runtime.ledgers.installation(proposal) : proposal;
  const mark = { owner: `gc${installation}`.padEnd(ownerIdLength, '0'), installation };
  const close = ({ id, name }: Datacenter, preview: boolean): Promise<Line[]> =>
    withDeadline(
      { clock: runtime.clock, ms: job.timeoutMs, what: 'the removal', signal },
      async (deadline) => {
        const data = ledgerFromMarks({ mark, name, entries: [], servers: [] }, reading.account);
        data.network.keepDatacenter = keepDatacenters;
        const removal = startRemoval(
          startRun(runtime, reading.cloud, new Ledger(data, runtime.clock), deadline),
          preview,
        );
        await closeDatacenter(removal, id, { madeBefore });
        return receiptOf(removal);
      },
    );
  // A network that goes with one of the orphans above is not reported again.
  const alreadyCovered = new Set(
    report.orphans.flatMap(({ lines }) =>
      lines.filter(({ action }) => action === 'delete').map(({ id }) => id),
    ),
  );
  for (const datacenter of owners.length > 0
    ? []
    : reading.networks.filter(({ id }) => !alreadyCovered.has(id))) {
    const plan = await outcome(() => close(datacenter, true));
    if (!plan.error && !plan.lines.some(({ action }) => action === 'delete')) continue;
    const finding = { name: datacenter.name, reason: 'nothing uses this network any more', ...plan };
    if (report.orphans.length >= limit) {
      const lines = plan.lines.map(
        (line): Line => ({ ...line, action: 'keep', reason: "beyond this run's limit" }),
      );
      report.deferred.push({ ...finding, lines });
    } else {
      report.orphans.push(
        options.delete && !plan.error
          ? { ...finding, ...(await outcome(() => close(datacenter, false))) }
          : finding,
      );
    }
  }
  if (options.costs) await addCosts(report, reading, runtime.clock, signal);
  return report;
}
