/**
 * Deletes what a live run made. It does not use the driver's removal, lists without filters and reads no label,
 * because those are what the run tests. Its proof is the run's random id at the start of a name.
 */
import {
  type Cloud,
  type Datacenter,
  hasKind,
  type IpBlock,
  type RequestId,
} from '../../cloud-client/index.ts';
import { type Clock, monotonicNow } from '../../support/clock.ts';
import { withDeadline } from '../../support/deadline.ts';
import { quote } from '../../support/text.ts';
import { absenceCheck } from '../account/identity.ts';
import type { LedgerData } from '../ledger/format.ts';
import { ignoreErrors, unlessForbidden } from '../run/cloud-errors.ts';
import { isPending, logFailures } from '../run/request-log.ts';
import { busyWithoutLogMs, settleMs } from '../run/run.ts';
import { type IsOurs, readContents } from './contents.ts';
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
  const pending = (await ignoreErrors(logFailures, cloud.requests.list(filter)))?.filter(isPending);
  for (const { id } of pending ?? [])
    await ignoreErrors(['request-failed', 'request-vanished'], cloud.requests.wait(id));
  return Boolean(pending?.length);
}

/** What a running request makes, someone else's too, may be in no list until a moment after it has ended. */
async function awaitIdle({ cloud, clock, signal }: CleanUp, { id, name }: Datacenter): Promise<void> {
  const giveUpAt = monotonicNow(clock) + busyWithoutLogMs;
  for (let wasBusy = false; ; ) {
    const isBusy = (await cloud.datacenters.get(id))?.state === 'BUSY';
    if (!isBusy && !wasBusy) return;
    if (monotonicNow(clock) > giveUpAt) throw new Error(`datacenter ${name} stays busy`);
    wasBusy = isBusy;
    await clock.sleep(settleMs, signal);
  }
}

/** One pass over the lists. One thing that cannot be deleted must not keep the others billed, so errors are collected. */
class Pass {
  readonly errors: unknown[] = [];
  readonly #job: CleanUp;
  readonly #deleted: string[];

  constructor(job: CleanUp, deleted: string[]) {
    this.#job = job;
    this.#deleted = deleted;
  }

  readonly isOurs: IsOurs = ({ id, name }) =>
    isNameOf(this.#job.runId, name) || Boolean(this.#job.madeIds?.has(id));

  async attempt<Value>(work: Promise<Value>): Promise<Value | undefined> {
    return work.catch((error: unknown) => void this.errors.push(error));
  }

  async #delete(what: string, sent: Promise<RequestId>): Promise<void> {
    const finish = async (): Promise<void> => {
      await this.#job.cloud.requests.wait(await sent);
      this.#deleted.push(what);
    };
    await this.attempt(ignoreErrors(['absent'], finish()));
  }

  /** Deleting a datacenter destroys all that is in it. One that holds anything else loses only the run's billed things. */
  async deleteDatacenter(datacenter: Datacenter): Promise<void> {
    const { cloud } = this.#job;
    const { id, name } = datacenter;
    await awaitIdle(this.#job, datacenter);
    const { servers, volumes, gateways, foreign } = await readContents(cloud, id, this.isOurs);
    if (!foreign) return this.#delete(`datacenter ${name}`, cloud.datacenters.delete(id));

    this.errors.push(new Error(`datacenter ${name} holds ${foreign}, which the run did not make`));
    for (const server of servers)
      await this.#delete(`server ${server.id}`, cloud.servers.delete(id, server.id));
    for (const volume of volumes) {
      const isLent = volume.bootServer && !servers.some((server) => server.id === volume.bootServer);
      if (!isLent) await this.#delete(`volume ${volume.id}`, cloud.volumes.delete(id, volume.id));
    }
    for (const gateway of gateways)
      await this.#delete(`NAT gateway ${gateway.id}`, cloud.natGateways.delete(id, gateway.id));
  }

  async deleteIpBlock({ id, consumers }: IpBlock): Promise<void> {
    const { cloud } = this.#job;
    for (const { datacenterId, serverId } of consumers) {
      const user = datacenterId && serverId && (await cloud.servers.get(datacenterId, serverId));
      if (user && !this.isOurs(user)) throw new Error(`server ${quote(user.name)} uses IP block ${id}`);
    }
    await this.#delete(`IP block ${id}`, cloud.ipBlocks.delete(id));
  }
}

/** Adds to `deleted`, and resolves with whether there was nothing to do. */
async function deleteListed(job: CleanUp, deleted: string[]): Promise<boolean> {
  const { cloud } = job;
  const pass = new Pass(job, deleted);
  const werePending = await awaitPendingRequests(job);
  const datacenters = (await pass.attempt(cloud.datacenters.list()))?.filter(pass.isOurs) ?? [];
  for (const datacenter of datacenters)
    await pass.attempt(ignoreErrors(['absent'], pass.deleteDatacenter(datacenter)));
  // A user who may not list IP blocks has probably made none. `cleanUpRun` warns of it.
  const blocks = (await pass.attempt(unlessForbidden(cloud.ipBlocks.list())))?.filter(pass.isOurs) ?? [];
  for (const block of blocks) await pass.attempt(pass.deleteIpBlock(block));
  if (pass.errors.length > 0) throw pass.errors[0];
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
    const cloud = job.cloud.with({ signal: job.signal });
    if (await unlessForbidden(cloud.ipBlocks.list({ name: job.runId })))
      report.add('ok', check, deleted.length > 0 ? `deleted ${deleted.join(', ')}` : undefined);
    else {
      const advice = `An administrator can make sure with ionos-machine doctor --clean-up ${job.runId}`;
      report.add(
        'warning',
        check,
        'its datacenters are gone, but this credential may not list IP blocks',
        advice,
      );
    }
    return deleted;
  } catch (error) {
    const byHand = `look at the datacenters and IP blocks whose names start with ${nameOf(job.runId, '')}`;
    report.fail(check, error, `Run ionos-machine doctor --clean-up ${job.runId}, or ${byHand}`);
    return undefined;
  }
}
