/** What the probes of the API share. */
import type {
  Cloud,
  DatacenterId,
  IpBlock,
  Lan,
  LoggedRequest,
  RequestId,
} from '../../../cloud-client/index.ts';
import { type Clock, monotonicNow } from '../../../support/clock.ts';
import type { Mark } from '../../ledger/marks.ts';
import { ignoreErrors } from '../../run/cloud-errors.ts';
import { logFailures } from '../../run/request-log.ts';
import { settleMs } from '../../run/run.ts';
import type { Report } from '../report.ts';

export interface ApiProbe {
  report: Report;
  /** Bound to `signal`, and sends the mark's owner id with each request. */
  cloud: Cloud;
  clock: Clock;
  signal: AbortSignal;
  runId: string;
  location: string;
  mark: Mark;
  /** A name of 63 characters, the longest that Rancher gives a machine. */
  longName: string;
  /** Collects the id of each thing that is made, for the clean-up. */
  madeIds: Set<string>;
}

export interface DatacenterProbe extends ApiProbe {
  datacenter: DatacenterId;
  /** By how much the datacenter's `version` grew with each change so far. */
  versionSteps: { change: string; step: number }[];
}

const longestLagMs = 120_000;
const requestHorizonMs = 3_600_000;

/** Waits until `look` finds something, and judges whether the driver would have waited as long. */
export async function judgeLag(
  { report, clock, signal }: ApiProbe,
  what: string,
  look: () => Promise<unknown>,
): Promise<void> {
  const started = monotonicNow(clock);
  let lagMs = 0;
  while (!(await look()) && lagMs < longestLagMs) {
    await clock.sleep(1000, signal);
    lagMs = monotonicNow(clock) - started;
  }
  const measured =
    lagMs < longestLagMs ? `${(lagMs / 1000).toFixed(1)} s` : `not in ${longestLagMs / 1000} s`;
  report.judge(`${what} within ${settleMs / 1000} s`, lagMs <= settleMs, measured);
}

/** For a resource whose request is DONE. */
export function existing<Resource>(what: string, resource: Resource | undefined): Resource {
  if (!resource) throw new Error(`the API answers 404 for the ${what} that it has just built`);
  return resource;
}

/** `unreadable` when the log cannot be listed, which the driver allows for. */
export async function findPost(
  { cloud, clock }: ApiProbe,
  id: RequestId,
  filter: { url?: string; headers?: string; body?: string },
): Promise<LoggedRequest | 'unreadable' | undefined> {
  const listing = cloud.requests.list({
    method: 'POST',
    createdAfter: clock.now() - requestHorizonMs,
    ...filter,
  });
  const requests = await ignoreErrors(logFailures, listing);
  return requests ? requests.find((request) => request.id === id) : 'unreadable';
}

/** Runs one change in the datacenter to its end, and records the step of the datacenter's `version`. */
export async function withVersionStep<Value>(
  { cloud, datacenter, versionSteps }: DatacenterProbe,
  change: string,
  work: () => Promise<Value>,
): Promise<Value> {
  const version = async (): Promise<number> => (await cloud.datacenters.get(datacenter))?.version ?? 0;
  const before = await version();
  const value = await work();
  versionSteps.push({ change, step: (await version()) - before });
  return value;
}

export async function reserveAddress({ cloud, location, madeIds }: ApiProbe, name: string): Promise<IpBlock> {
  // The addresses of `de/fra/2` are reserved in `de/fra`.
  const parent = location.split('/').slice(0, 2).join('/');
  const { resource, requestId } = await cloud.ipBlocks.create({ name, location: parent, size: 1 });
  madeIds.add(resource.id);
  await cloud.requests.wait(requestId);
  return existing('IP block', await cloud.ipBlocks.get(resource.id));
}

export function makeLan(probe: DatacenterProbe, name: string, isPublic: boolean): Promise<Lan> {
  const { cloud, datacenter } = probe;
  return withVersionStep(probe, 'LAN made', async () => {
    const { resource, requestId } = await cloud.lans.create(datacenter, {
      name,
      public: isPublic,
      ipv6: false,
    });
    await cloud.requests.wait(requestId);
    return existing('LAN', await cloud.lans.get(datacenter, resource.id));
  });
}
