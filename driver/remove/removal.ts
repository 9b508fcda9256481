import { CloudError, type LabelTarget } from '../../cloud-client/index.ts';
import { messageOf } from '../../support/errors.ts';
import type { Entry } from '../ledger/format.ts';
import { removingKey, removingValue } from '../ledger/labels.ts';
import { unmarked } from '../ledger/marks.ts';
import { describeLine, type Line } from '../run/receipt.ts';
import type { Run } from '../run/run.ts';
import { VersionWatch } from './version-watch.ts';

/** A removal in progress. A preview is the same routine with every write and every wait left out. */
export interface Removal extends Run {
  preview: boolean;
  /** What this removal has deleted, or in a preview would have. Lists may show it for a while longer. */
  deleted: Set<string>;
  /** The receipt, by resource, so that a later line about one replaces an earlier. */
  lines: Map<string, Line>;
  failures: Map<string, unknown>;
  versions: VersionWatch;
  /** The addresses that our servers and gateways held, which nobody else can then have been using. */
  freedAddresses: Set<string>;
  /** When the search last found something that the ledger lacked, or waited for a request. Monotonic. */
  lastFindAt: number;
  /** When a request that makes something of the machine's was last found to have ended. Monotonic. */
  requestsEndedAt: number;
}

/** The key in `failures` for a failed search, which belongs to no one resource. */
export const searchFailure = 'search';

type Subject = Pick<Entry, 'kind' | 'name' | 'id' | 'datacenterId' | 'createdDate'>;

export function startRemoval(run: Run, preview = false): Removal {
  const cloud = run.cloud.with({ urgent: true });
  return {
    ...run,
    cloud,
    preview,
    deleted: new Set(),
    lines: new Map(),
    failures: new Map(),
    versions: new VersionWatch(),
    freedAddresses: new Set(),
    lastFindAt: Number.NEGATIVE_INFINITY,
    requestsEndedAt: Number.NEGATIVE_INFINITY,
  };
}

/** Unique across kinds and datacenters, and across LANs that have had the same id. */
export function keyOf({ kind, id, datacenterId, createdDate }: Omit<Subject, 'name'>): string {
  return kind === 'lan' ? `${datacenterId} lan ${id} ${createdDate}` : String(id);
}

/** Whether this removal has deleted a LAN that had this id. */
export function hasDeletedLan({ deleted }: Removal, datacenterId: string, id: string): boolean {
  const prefix = keyOf({ kind: 'lan', datacenterId, id, createdDate: '' });
  return [...deleted].some((key) => key.startsWith(prefix));
}

export function report(removal: Removal, action: Line['action'], subject: Subject, reason: string): void {
  const key = keyOf(subject);
  const line = { action, kind: subject.kind, name: unmarked(subject.name), id: subject.id, reason };
  // A label's key is no use to a reader.
  if (subject.kind === 'natLink') line.id = undefined;
  removal.lines.set(key, line);
  if (action !== 'left') removal.failures.delete(key);
  if (action !== 'delete') return;
  removal.deleted.add(key);
  if (!removal.preview) removal.say(describeLine({ ...line, reason: '' }));
}

/** Lets gc finish from any computer should we give up. It only helps, so a refusal must not stop the removal. */
export async function labelAsRemoving(
  { cloud, ledger, preview, clock }: Removal,
  target: LabelTarget,
): Promise<void> {
  // A create that deletes a failed try or a spare goes on afterwards, and gc must not take its machine for an orphan.
  if (preview || ledger.data.phase === 'creating') return;
  await cloud.labels
    .set(target, removingKey, removingValue(ledger.data.owner, clock.now()))
    .catch((error: unknown) => {
      if (!(error instanceof CloudError)) throw error;
    });
}

/** Notes a failure against its resource and carries on. */
export async function attempt(removal: Removal, subject: Subject, work: () => Promise<void>): Promise<void> {
  const key = keyOf(subject);
  try {
    removal.signal.throwIfAborted();
    if (removal.failures.delete(key)) removal.lines.delete(key);
    await work();
  } catch (error) {
    report(removal, 'left', subject, messageOf(error));
    removal.failures.set(key, error);
  }
}
