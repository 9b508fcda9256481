/** One create or removal in progress: what its steps share. */
import { setMaxListeners } from 'node:events';
import type { Clock, Cloud } from '../cloud-client/index.ts';
import { type AbsenceCheck, absenceCheck } from './account/identity.ts';
import { TimeoutError } from './errors.ts';
import type { Ledger } from './ledger/ledger.ts';
import type { Runtime } from './runtime.ts';
import { type Together, together } from './together.ts';

export interface Run {
  /** Bound to the signal, and names the owner id in each request, which is how our own are found in the log. */
  cloud: Cloud;
  ledger: Ledger;
  clock: Clock;
  random: () => number;
  signal: AbortSignal;
  together: Together;
  confirmAbsence: AbsenceCheck;
  /** How long to keep offering a label to a datacenter that is busy. */
  labelPatienceMs: number;
  say(line: string): void;
  /** Waits before looking again: longer each round, and out of step with other processes. */
  pause(round: number): Promise<void>;
}

/** How long a write that the API accepted is taken to stay out of both the lists and the request log, at most. */
export const settleMs = 10_000;

export function startRun(runtime: Runtime, cloud: Cloud, ledger: Ledger, signal: AbortSignal): Run {
  const { clock, random, say } = runtime;
  const scoped = cloud.with({ signal, tag: ledger.data.owner });
  return {
    cloud: scoped,
    ledger,
    clock,
    random,
    signal,
    together: together(cloud, signal),
    say,
    labelPatienceMs: 120_000,
    confirmAbsence: absenceCheck(scoped, ledger.data.account),
    pause: (round) => clock.sleep(Math.min(250 * 2 ** round, 4000) * (0.75 + random() / 2), signal),
  };
}

/** Runs `work` with a signal that aborts when the time is up or the caller's does. */
export async function withDeadline<Value>(
  { clock, ms, what, signal }: { clock: Clock; ms: number; what: string; signal?: AbortSignal },
  work: (signal: AbortSignal) => Promise<Value>,
): Promise<Value> {
  signal?.throwIfAborted();
  const limit = new AbortController();
  const timer = new AbortController();
  setMaxListeners(0, limit.signal);
  const follow = (): void => limit.abort(signal?.reason);
  signal?.addEventListener('abort', follow);
  clock.sleep(ms, timer.signal).then(
    () => limit.abort(new TimeoutError(`${what} took longer than ${Math.round(ms / 1000)} s`)),
    () => {},
  );
  try {
    return await work(limit.signal);
  } finally {
    timer.abort(null);
    signal?.removeEventListener('abort', follow);
  }
}
