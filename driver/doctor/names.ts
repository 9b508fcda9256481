/** All that a live run makes bears the run's random id, so the id alone is enough to clean up after it. */
import { ownerIdLength, randomId } from '../ledger/marks.ts';

/** One character short of an owner id. */
const runIdLength = ownerIdLength - 1;
const ownerSuffixes = { api: 'a', dhcp: 'd', 'no-dhcp': 'n', private: 'p' };

export type Part = keyof typeof ownerSuffixes;

export function newRunId(random: () => number): string {
  return randomId(random, runIdLength);
}

export function isRunId(text: string): boolean {
  return text.length === runIdLength && /^[a-z0-9]+$/.test(text);
}

/** Requests carry their owner id, so one search of the request log for the run's id finds them all. */
export function ownerOf(runId: string, part: Part): string {
  return runId + ownerSuffixes[part];
}

/** The id comes first, where it survives if the API cuts a long name short. */
export function nameOf(runId: string, suffix: string): string {
  return `ionos-machine-doctor-${runId}-${suffix}`;
}

export function isNameOf(runId: string, name: string): boolean {
  return name.startsWith(nameOf(runId, ''));
}
