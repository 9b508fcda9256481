import type { Entry } from '../ledger/format.ts';
import { nouns } from '../network/shared.ts';
import { withoutNotFound } from './cloud-errors.ts';

/** One resource in a preview or a receipt. */
export interface Line {
  /** `left`: ours, and still there because removing it failed. */
  action: 'create' | 'borrow' | 'delete' | 'keep' | 'left';
  kind: Entry['kind'];
  name: string;
  id?: string;
  /** The evidence for a delete, and the cause for the rest. */
  reason: string;
}

const verbs: Record<Line['action'], string> = {
  create: 'Create',
  borrow: 'Borrow',
  delete: 'Deleted',
  keep: 'Kept',
  left: 'Could not remove',
};

export function describeLine({ action, kind, name, id, reason }: Line): string {
  const subject = [verbs[action], nouns[kind], name, id && `(${id})`].filter(Boolean).join(' ');
  return reason ? `${subject}: ${reason}` : subject;
}

/** Something of the machine's own may be left. Removing again is safe, and carries on from here. */
export class RemovalError extends Error {
  override readonly name: string = 'RemovalError';
  readonly receipt: Line[];

  constructor(machine: string, receipt: Line[], causes: string[], options?: ErrorOptions) {
    super(
      withoutNotFound(
        `the removal of ${machine} is unfinished; run it again. ${[...new Set(causes)].join('; ')}`,
      ),
      options,
    );
    this.receipt = receipt;
  }
}
