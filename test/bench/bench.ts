/** What a row is given, and the arithmetic that rows share. */
import { type SandboxOptions, startSandbox } from '../../sandbox/index.ts';
import type { Figure } from './report.ts';

export interface Driver {
  name: string;
  path: string;
}

export interface Bench {
  /** Ours comes first. */
  drivers: Driver[];
  /** Our executable, which is also `ionos-machine`. */
  cli: string;
  /** How many machines each single-machine row makes with each driver. */
  runs: number;
  random: () => number;
  /** A new empty folder. */
  scratch(): string;
  /** Rows that run side by side take turns to start, and each has the processor for so long. */
  takeTurn(ms: number): Promise<void>;
  record(figure: Pick<Figure, 'what' | 'value' | 'unit'> & Partial<Figure>): void;
}

export async function withSandbox(options: SandboxOptions, work) {
  const sandbox = await startSandbox({ guests: false, ...options });
  try {
    return await work(sandbox);
  } finally {
    await sandbox.close();
  }
}

export function quantile(values: number[], share: number) {
  return values.toSorted((a, b) => a - b)[Math.ceil(share * values.length) - 1];
}

export const median = (values: number[]) => quantile(values, 0.5);

export const times = (count: number, make) => Array.from({ length: count }, (_, index) => make(index));

/** How long the work takes, and which calls the cloud has meanwhile. */
export async function measure(cloud, work, now = () => performance.now()) {
  const [startedAt, callsBefore] = [now(), cloud.callCount];
  const result = await work();
  const calls = cloud.callCount - callsBefore;
  const throttled = cloud.calls.filter(({ index, status }) => index >= callsBefore && status === 429).length;
  return { result, ms: now() - startedAt, calls, throttled };
}

/** A figure for work that was not done would be worthless. */
export function expectCount(what: string, found: number, wanted: number) {
  if (found !== wanted) throw new Error(`found ${found} ${what} in place of ${wanted}`);
}
