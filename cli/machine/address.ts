/** `ip`, and the address that `ssh` dials. */
import { datacenterId, normalizeEndpoint, serverId } from '../../cloud-client/index.ts';
import {
  type Machine,
  type MachineConfig,
  optionsOf,
  type Runtime,
  resolveAccess,
} from '../../driver/internal.ts';
import { CliError } from '../exit.ts';
import type { Session } from '../session.ts';
import { findTargets } from './find.ts';

export interface AddressFlags {
  private?: boolean;
  ipv6?: boolean;
}

/** A config holds the private address only under --report-private-ip, so it usually takes a look at the cloud. */
async function readPrivateAddress(config: MachineConfig, runtime: Runtime): Promise<string | undefined> {
  if (typeof config.PrivateIPAddress === 'string' && config.PrivateIPAddress) return config.PrivateIPAddress;
  const options = optionsOf(config);
  // Without a stored endpoint it was made on the public API, whatever the environment says today.
  const endpoint = normalizeEndpoint(options.endpoint);
  const cloud = runtime.connect(await resolveAccess({ ...options, endpoint }, runtime.env));
  const datacenter = datacenterId.parse(config.DatacenterId);
  const server = await cloud.servers.get(datacenter, serverId.parse(config.ServerId));
  if (!server)
    throw new CliError(`the server of ${config.MachineName} is gone, or this credential cannot see it`);
  const privateLans = (await cloud.lans.list(datacenter)).filter((lan) => !lan.public);
  const nics = server.nics.filter(({ lan }) => privateLans.some(({ id }) => id === lan));
  return (nics.find(({ id }) => id === config.NicId) ?? nics[0])?.ips[0];
}

export async function addressOf(machine: Machine, runtime: Runtime, flags: AddressFlags): Promise<string> {
  const { name } = machine;
  if (!(await machine.complete()))
    throw new CliError(`${name} has no address: its create is running, or did not finish`);
  const config = machine.config();
  const kind = flags.private ? 'private ' : flags.ipv6 ? 'IPv6 ' : '';
  const stored = flags.ipv6 ? config.IPv6Address : config.IPAddress;
  const address = flags.private ? await readPrivateAddress(config, runtime) : stored;
  if (!address) throw new CliError(`${name} has no ${kind}address`);
  return address;
}

/** Whether the stored address is a NAT gateway's, which admits no inbound connection. */
export function isBehindGateway({ NatId, HostNicId }: MachineConfig): boolean {
  return Boolean(NatId) && !HostNicId;
}

export async function ip(session: Session, names: string[], flags: AddressFlags): Promise<void> {
  const store = await session.openStore();
  const rows = await Promise.all(
    (await findTargets(store, names)).map(async ({ machine }) => ({
      name: machine.name,
      address: await addressOf(machine, store.runtime, flags),
    })),
  );
  session.result(rows, () => session.print(rows.map(({ address }) => address).join('\n')));
}
