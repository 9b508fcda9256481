import { messageOf } from '../../support/errors.ts';
import type { Session } from '../session.ts';
import { findTarget } from './find.ts';
import { printLedger } from './tables.ts';

export async function ledger(session: Session, name: string): Promise<void> {
  const store = await session.openStore();
  const { machine } = await findTarget(store, name);
  const data = await machine.verifiedLedger().catch(async (error: unknown) => {
    const local = await machine.ledger();
    store.runtime.say(
      `Warning: the Go driver made ${name}, and the cloud cannot be read (${messageOf(error)}). ` +
        'A datacenter, LAN or gateway that it made is shown as borrowed, though rm may delete it.',
    );
    return local;
  });
  session.result(data, () => printLedger(session, data));
}
