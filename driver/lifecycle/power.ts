import {
  type Cloud,
  type DatacenterId,
  datacenterId,
  type PowerAction,
  type Server,
  type ServerId,
  serverId,
} from '../../cloud-client/index.ts';
import { absenceCheck } from '../account/identity.ts';
import type { LedgerData } from '../ledger/format.ts';
import { repeatable } from '../run/cloud-errors.ts';
import type { MachineConfig } from '../store/config.ts';

export type PowerState = 'None' | 'Running' | 'Paused' | 'Stopped' | 'Starting' | 'Error';
export type PowerChange = 'start' | 'stop' | 'restart';

const states: Record<string, PowerState> = {
  RUNNING: 'Running',
  PAUSED: 'Paused',
  BLOCKED: 'Stopped',
  SHUTDOWN: 'Stopped',
  SHUTOFF: 'Stopped',
  SUSPENDED: 'Stopped',
  CRASHED: 'Error',
};

export function powerState({ vmState, state }: Server): PowerState {
  return states[vmState] ?? ({ BUSY: 'Starting', INACTIVE: 'Stopped' } as const)[state] ?? 'None';
}

/** The server is gone, and the credential could have seen it. Rancher acts on the words of this message. */
export class ServerGoneError extends Error {
  override readonly name: string = 'ServerGoneError';

  constructor(id: string) {
    super(`server ${id} not found`);
  }
}

export interface ServerHandle {
  cloud: Cloud;
  datacenter: DatacenterId;
  id: ServerId;
  read(): Promise<Server>;
}

export function serverHandle(
  cloud: Cloud,
  config: MachineConfig,
  maker: () => Promise<LedgerData['account']>,
): ServerHandle {
  const datacenter = datacenterId.safeParse(config.DatacenterId).data;
  const id = serverId.safeParse(config.ServerId).data;
  if (!datacenter || !id)
    throw new Error(`${config.MachineName} has no server: its create is running, or did not finish`);
  async function read(within: DatacenterId, wanted: ServerId): Promise<Server> {
    const server = await cloud.servers.get(within, wanted);
    if (server) return server;
    await absenceCheck(cloud, await maker())(within);
    throw new ServerGoneError(wanted);
  }
  return { cloud, datacenter, id, read: () => read(datacenter, id) };
}

/** Resolves with the server once the change has taken effect. */
export async function changePower(
  { cloud, datacenter, id, read }: ServerHandle,
  change: PowerChange,
): Promise<Server> {
  const send = async (action: PowerAction): Promise<void> =>
    cloud.requests.wait(await cloud.servers.power(datacenter, id, action));
  const reach = async (wanted: 'Running' | 'Stopped'): Promise<void> => {
    const server = await read();
    // While it is busy, a queued request may be about to change the state that we see.
    if (powerState(server) === wanted && server.state !== 'BUSY') return;
    const [on, off] =
      server.type === 'CUBE' ? (['resume', 'suspend'] as const) : (['start', 'stop'] as const);
    try {
      await send(wanted === 'Running' ? on : off);
    } catch (error) {
      const now = await read();
      if (powerState(now) !== wanted || now.state === 'BUSY') throw error;
    }
  };
  // A second reset would interrupt the boot that the first began, so that one is never repeated.
  if (change === 'restart' && powerState(await read()) !== 'Stopped') await send('reboot');
  else await repeatable(() => reach(change === 'stop' ? 'Stopped' : 'Running'));
  return read();
}

/** An address that is not reserved can change over a stop. A gateway's, which no NIC holds, does not. */
export function changedAddresses(config: MachineConfig, { nics }: Server): Partial<MachineConfig> {
  const { IPAddress, PrivateIPAddress, HostNicId, NatId, NicId } = config;
  const dialled = nics.find(({ id }) => id === (HostNicId ?? (NatId ? undefined : NicId)));
  const [current] = dialled?.ips ?? [];
  if (!dialled || !current || [...dialled.ips, ...dialled.ipv6Ips].includes(IPAddress)) return {};
  return {
    IPAddress: current,
    PrivateIPAddress: PrivateIPAddress === IPAddress ? current : PrivateIPAddress,
  };
}
