/** The tables that several commands print. */
import type { LedgerData, Line } from '../../driver/internal.ts';
import { nouns, unmarked } from '../../driver/internal.ts';
import type { Session } from '../session.ts';

/** A plan, a preview or a receipt. */
export function printLines(session: Session, lines: Line[]): void {
  if (lines.length === 0) session.print('Nothing of it is in the cloud.');
  else {
    session.table(
      ['ACTION', 'KIND', 'NAME', 'ID', 'WHY'],
      lines.map(({ action, kind, name, id, reason }) => [action, nouns[kind], name, id, reason]),
    );
  }
}

export function printLedger(session: Session, { machine, owner, phase, entries }: LedgerData): void {
  session.print(`${machine}: ${phase}, owner id ${owner}`);
  session.table(
    ['ORIGIN', 'KIND', 'NAME', 'ID', 'STATE', 'EVIDENCE'],
    entries.map(({ origin, kind, name, id, state, note }) => [
      origin,
      nouns[kind],
      unmarked(name),
      id,
      state,
      note,
    ]),
  );
}
