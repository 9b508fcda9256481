/** `doctor --live`: the probes of the API, then the driver's own machines, each followed by a clean-up. */
import { withDeadline } from '../../support/deadline.ts';
import { installationIdLength, randomId } from '../ledger/marks.ts';
import { runOverSsh } from '../lifecycle/ssh.ts';
import { CheckError } from '../options/problems.ts';
import { defaultOptions } from '../options/table.ts';
import { keyPathOf } from '../store/config.ts';
import type { Account } from './account.ts';
import { probeApi } from './api/index.ts';
import { cleanUpRun, deleteRun } from './clean-up.ts';
import { defineMachine, type MachineSettings, probeMachines } from './machines.ts';
import { nameOf, ownerOf } from './names.ts';
import type { Report } from './report.ts';

export interface LiveOptions extends MachineSettings {
  account: Account;
  /** Ends the probes. The clean-up still runs. */
  signal?: AbortSignal;
  /** Ends the clean-up too. */
  halt?: AbortSignal;
  ssh?: typeof runOverSsh;
}

const phaseLimitMs = 2 * 60 * 60_000;
const longestRancherName = 63;
/** With the longest pool id, the probes' marks are as long as any. */
const longestPoolId = 'doctor'.padEnd(16, '0');

function locationOf({ options }: LiveOptions): string {
  return options.location?.trim().toLowerCase() || defaultOptions.location;
}

function secondUserOf({ runtime, account }: LiveOptions): Account['cloud'] | undefined {
  const token = runtime.env.IONOS_DOCTOR_SECOND_TOKEN?.trim();
  try {
    return token ? runtime.connect({ ...account.access, credentials: [{ token }] }) : undefined;
  } catch {
    throw new CheckError([{ message: 'IONOS_DOCTOR_SECOND_TOKEN must hold a token alone, without quotes' }]);
  }
}

/** What the run will make, for the user to agree to. It only reads, and throws a `CheckError` for a bad option. */
export async function describeLiveRun(live: LiveOptions): Promise<string[]> {
  const { runId, account, signal } = live;
  secondUserOf(live);
  await defineMachine(live, 'dhcp').check({ dryRun: true, signal });
  return [
    `The live check makes and deletes, in ${locationOf(live)} at ${account.access.endpoint}:`,
    `  1. datacenter ${nameOf(runId, 'api')}, with 1 server, 1 NAT gateway and 3 addresses`,
    `  2. datacenter ${nameOf(runId, 'machines')}, with 3 servers, 1 NAT gateway and 3 addresses`,
    `Each server has 1 core, 1 GB of memory and at most ${defaultOptions.diskSize} GB of HDD. All of it is billed while it exists.`,
    `Ctrl-C cleans up. If this process is killed, run: ionos-machine doctor --clean-up ${runId}`,
  ];
}

/** Resolves with whether nothing is left in the cloud. Everything else that it finds is in the report. */
export async function runLive(report: Report, live: LiveOptions): Promise<boolean> {
  const { runId, runtime, account, storePath, signal, halt, ssh = runOverSsh } = live;
  const { clock, random, say } = runtime;
  const madeIds = new Set<string>();
  const cleanUp = { runId, cloud: account.cloud, clock, madeIds, signal: halt };
  report.hide(runtime.env.IONOS_DOCTOR_SECOND_TOKEN?.trim());

  async function phase<Value>(
    what: string,
    work: (signal: AbortSignal) => Promise<Value>,
  ): Promise<Value | undefined> {
    try {
      return await withDeadline({ clock, ms: phaseLimitMs, what, signal }, work);
    } catch (error) {
      if (signal?.aborted) report.add('untested', `the rest of ${what}`, 'interrupted');
      else report.fail(`${what} ran to their end`, error);
      return undefined;
    }
  }

  await phase('the probes of the API', async (limit) => {
    const mark = {
      owner: ownerOf(runId, 'api'),
      installation: randomId(random, installationIdLength),
      pool: longestPoolId,
    };
    const cloud = account.cloud.with({ tag: mark.owner, signal: limit });
    const longName = nameOf(runId, '').padEnd(longestRancherName, 'x');
    const { publicKey } = await runtime.keys.provide(keyPathOf(storePath, 'api'));
    await probeApi(
      { report, cloud, clock, signal: limit, runId, location: locationOf(live), mark, longName, madeIds },
      { publicKey, secondUser: secondUserOf(live)?.with({ signal: limit }) },
    );
  });

  const removed = await phase('the probes of machines', async (limit) => {
    // This frees the quota for the machines. If it fails, nothing more is made.
    say('Deleting the first datacenter');
    await deleteRun({ ...cleanUp, signal: limit });
    return probeMachines({ ...live, report, clock, ssh, signal: limit });
  });

  say('Cleaning up');
  const deleted = await cleanUpRun(report, cleanUp);
  if (removed && deleted)
    report.judge('rm leaves nothing for the clean-up', deleted.length === 0, deleted.join(', ') || undefined);
  return deleted !== undefined;
}
