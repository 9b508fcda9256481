/**
 * Deletes what a live run made. It does not use the driver's removal, lists without filters and reads no label,
 * because those are what the run tests. Its proof is the run's random id at the start of a name.
 */
import { type Cloud, type Datacenter, hasKind, type RequestId } from '../../cloud-client/index.ts';
import type { Clock } from '../../support/clock.ts';
import { withDeadline } from '../../support/deadline.ts';
import { quote } from '../../support/text.ts';
import { absenceCheck } from '../account/identity.ts';
import type { LedgerData } from '../ledger/format.ts';
import { despite } from '../run/cloud-errors.ts';
import { isPending } from '../run/request-log.ts';
import { settleMs } from '../run/run.ts';
import { isNameOf, nameOf } from './names.ts';
import type { Report } from './report.ts';

export interface CleanUp {
  runId: string;
  cloud: Cloud;
  clock: Clock;
  /** Who started the run, when that is known. A credential that cannot see their resources is refused. */
  maker?: LedgerData['account'];
  /** Ids from the replies to the run's own POSTs, in case the API did not keep the names. */
  madeIds?: ReadonlySet<string>;
  signal?: AbortSignal;
}

const mostRounds = 8;
const timeLimitMs = 60 * 60_000;
const requestHorizonMs = 3_600_000;

/** Waits for the run's unfinished requests, whose results may be in no list yet. True when there were any. */
async function awaitPendingRequests({ runId, cloud, clock }: CleanUp): Promise<boolean> {
  const filter = { headers: runId, createdAfter: clock.now() - requestHorizonMs };
  const pending = (await despite(['forbidden', 'unavailable'], cloud.requests.list(filter)))?.filter(
    isPending,
  );
  for (const { id } of pending ?? []) await despite(['request-failed'], cloud.requests.wait(id));
  return Boolean(pending?.length);
}

/** Deleting a datacenter destroys all that is in it, so it must hold no server or disk of anyone else's. */
async function refuseForeignContents(
  { runId, cloud, madeIds }: CleanUp,
  datacenter: Datacenter,
): Promise<void> {
  const contents = await Promise.all([cloud.servers.list(datacenter.id), cloud.volumes.list(datacenter.id)]);
  const foreign = contents.flat().find(({ id, name }) => !isNameOf(runId, name) && !madeIds?.has(id));
  if (foreign)
    throw new Error(`datacenter ${datacenter.name} holds ${quote(foreign.name)}, which the run did not make`);
}

/** One pass over the lists. Adds to `deleted`, and resolves with whether there was nothing to do. */
async function deleteListed(job: CleanUp, deleted: string[]): Promise<boolean> {
  const { runId, cloud, madeIds } = job;
  const isOurs = ({ id, name }: { id: string; name: string }): boolean =>
    isNameOf(runId, name) || Boolean(madeIds?.has(id));
  const werePending = await awaitPendingRequests(job);
  const datacenters = (await cloud.datacenters.list()).filter(isOurs);
  const blocks = (await cloud.ipBlocks.list()).filter(isOurs);

  // One that cannot be deleted must not keep the others billed, so errors wait until the end.
  const errors: unknown[] = [];
  async function attempt(what: string, send: () => Promise<RequestId>): Promise<void> {
    try {
      await cloud.requests.wait(await send());
      deleted.push(what);
    } catch (error) {
      if (!hasKind(error, 'absent')) errors.push(error);
    }
  }
  for (const datacenter of datacenters) {
    await attempt(`datacenter ${datacenter.name}`, async () => {
      await refuseForeignContents(job, datacenter);
      return cloud.datacenters.delete(datacenter.id);
    });
  }
  for (const { id } of blocks) await attempt(`IP block ${id}`, () => cloud.ipBlocks.delete(id));
  if (errors.length > 0) throw errors[0];
  return datacenters.length + blocks.length === 0 && !werePending;
}

async function deleteUntilGone(job: CleanUp): Promise<string[]> {
  const { cloud, clock, maker, signal } = job;
  if (maker) await absenceCheck(cloud, maker)();
  const deleted: string[] = [];
  let problem: unknown = new Error('the API still lists some of it');
  for (let round = 0; round < mostRounds; round++) {
    // Lists lag behind the last write.
    await clock.sleep(settleMs, signal);
    try {
      if (await deleteListed(job, deleted)) return deleted;
    } catch (error) {
      signal?.throwIfAborted();
      if (hasKind(error, 'unauthorized')) throw error;
      problem = error;
    }
  }
  throw problem;
}

/** Resolves with what it deleted once nothing of the run is listed. It is safe to repeat. */
export function deleteRun(job: CleanUp): Promise<string[]> {
  const { clock, cloud, signal } = job;
  return withDeadline({ clock, ms: timeLimitMs, what: 'the clean-up', signal }, (limit) =>
    deleteUntilGone({ ...job, cloud: cloud.with({ signal: limit }), signal: limit }),
  );
}

/** The same, with its outcome in the report. Undefined when something may be left. */
export async function cleanUpRun(report: Report, job: CleanUp): Promise<string[] | undefined> {
  const check = `nothing is left of run ${job.runId}`;
  try {
    const deleted = await deleteRun(job);
    report.add('ok', check, deleted.length > 0 ? `deleted ${deleted.join(', ')}` : undefined);
    return deleted;
  } catch (error) {
    const byHand = `delete the datacenters and IP blocks whose names start with ${nameOf(job.runId, '')}`;
    report.fail(check, error, `Run ionos-machine doctor --clean-up ${job.runId}, or ${byHand}`);
    return undefined;
  }
}
