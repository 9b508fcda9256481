/** Starting a ledger, and opening one for a create or for a removal, which differ in what a failed save means. */

import { errorCode, messageOf } from '../../support/errors.ts';
import type { Plan } from '../check/check.ts';
import type { Runtime } from '../runtime.ts';
import type { LedgerData } from './format.ts';
import { Ledger } from './ledger.ts';
import type { Mark } from './marks.ts';

export function newLedger(plan: Plan, mark: Mark, endpoint: string, now: number): LedgerData {
  const { spec, datacenter, identity } = plan;
  const at = new Date(now).toISOString();
  return {
    version: 1,
    revision: 0,
    ...mark,
    machine: spec.name,
    createdAt: at,
    account: { endpoint, ...identity },
    network: {
      datacenterName: spec.datacenter.name,
      lanName: spec.lan.name,
      givenDatacenterId: spec.datacenter.id,
      givenLanId: spec.lan.id,
      givenAdditionalLanIds: spec.additionalLanIds.length > 0 ? spec.additionalLanIds : undefined,
      givenGatewayId: spec.gateway.id,
      keepDatacenter: spec.datacenter.keep,
    },
    phase: 'checked',
    // Recorded now, so that a removal finds it by id even if someone renames it.
    entries: (datacenter ? [datacenter] : []).map(({ id, name, createdDate }) => ({
      kind: 'datacenter',
      origin: 'borrowed',
      state: 'present',
      id,
      name,
      createdDate,
      note: spec.datacenter.id ? 'given by id' : 'found by name',
      at,
    })),
  };
}

/** The stored ledger or the config's copy, whichever is newer. A damaged one is set aside, and proves nothing. */
export async function newestLedger({ ledgers, say }: Runtime, copy: LedgerData): Promise<LedgerData> {
  const stored = await ledgers.load(copy.owner);
  if (stored !== 'damaged') return stored && stored.revision >= copy.revision ? stored : copy;
  say(`Warning: the ledger of ${copy.machine} is damaged; going by its config and the marks in the cloud`);
  return copy;
}

export function openForCreate({ ledgers, clock }: Runtime, data: LedgerData, onSaved?: () => void): Ledger {
  return new Ledger(data, clock, async () => {
    await ledgers.save(data);
    // A removal leaves its notice and then reads the ledger. We do the reverse, so one always sees the other.
    if (await ledgers.isCancelled(data.owner)) throw new Error(`${data.machine} is being removed`);
    onSaved?.();
  });
}

/** A full or read-only disk must not keep a server running: the marks are enough to finish from. */
export function tolerateDiskErrors({ say }: Pick<Runtime, 'say'>): (work: Promise<void>) => Promise<void> {
  let warned = false;
  return (work) =>
    work.catch((error: unknown) => {
      if (
        !['ENOSPC', 'EDQUOT', 'EROFS', 'EACCES', 'EPERM', 'EIO', 'ENOTDIR'].includes(errorCode(error) ?? '')
      )
        throw error;
      if (!warned) say(`Warning: cannot write the ledger (${messageOf(error)}); removing all the same`);
      warned = true;
    });
}

export function openForRemoval(runtime: Runtime, data: LedgerData): Ledger {
  const tolerate = tolerateDiskErrors(runtime);
  return new Ledger(data, runtime.clock, () => tolerate(runtime.ledgers.save(data)));
}
