import type { Session } from '../session.ts';
import { findMachine } from './find.ts';
import { printLedger } from './tables.ts';

export async function ledger(session: Session, name: string): Promise<void> {
  const data = await (await findMachine(await session.openStore(), name)).ledger();
  session.result(data, () => printLedger(session, data));
}
