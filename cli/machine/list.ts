import { Machine, type PowerState, ServerGoneError } from '../../driver/internal.ts';
import type { Session } from '../session.ts';

interface Row {
  name: string;
  state: PowerState | 'Gone' | 'Unknown' | 'Damaged';
  address?: string;
  location?: string;
  datacenterId?: string;
  serverId?: string;
  owner?: string;
  error?: string;
}

/** Named fields only: the config also holds credentials and user data. */
export function describeMachine(machine: Machine, state: PowerState | Error): Row {
  const { IPAddress, Location, DatacenterId, ServerId } = machine.config();
  return {
    name: machine.name,
    state: state instanceof ServerGoneError ? 'Gone' : state instanceof Error ? 'Unknown' : state,
    address: IPAddress || undefined,
    location: typeof Location === 'string' ? Location : undefined,
    datacenterId: DatacenterId || undefined,
    serverId: ServerId || undefined,
    owner: machine.owner,
    error: state instanceof Error ? state.message : undefined,
  };
}

export function printMachines(session: Session, rows: Row[]): void {
  const errors = rows.some(({ error }) => error) ? ['ERROR'] : [];
  session.table(
    ['NAME', 'STATE', 'ADDRESS', 'LOCATION', 'SERVER', ...errors],
    rows.map((row) => [row.name, row.state, row.address, row.location, row.serverId, row.error]),
  );
}

export async function list(session: Session): Promise<void> {
  const stored = await (await session.openStore()).list();
  const machines = stored.flatMap((each) => ('machine' in each ? [each.machine] : []));
  const states = await Machine.states(machines);
  const rows = stored.map(
    (each): Row =>
      'machine' in each
        ? describeMachine(each.machine, states[machines.indexOf(each.machine)] ?? 'None')
        : { name: each.name, state: 'Damaged', error: each.error.message },
  );
  session.result(rows, () => printMachines(session, rows));
}
