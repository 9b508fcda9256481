/** Rebuilds lost configs and ledgers from the marks in the cloud. SSH keys cannot be rebuilt. */
import type { AccessOptions } from '../account/access.ts';
import { isGatewayBlockName, unmarked } from '../ledger/marks.ts';
import { Machine } from '../machine.ts';
import { nameProblem } from '../options/spec.ts';
import { defaultOptions } from '../options/table.ts';
import { newConfig } from '../store/config.ts';
import type { HostStore } from '../store/host-store.ts';
import { type Stocktaking, takeStock } from './account.ts';
import { type Holding, ledgerFromMarks } from './inventory.ts';

export interface RecoverOptions {
  /** A credential given here is stored in each config, as it is by a create. */
  access?: Partial<AccessOptions>;
  /** Default: every machine that the store does not know. */
  owners?: string[];
  dryRun?: boolean;
  signal?: AbortSignal;
}

export interface Recovery {
  owner: string;
  name: string;
  serverId?: string;
  address?: string;
  /** Why it was not recovered. */
  skipped?: string;
}

function rebuild(
  store: HostStore,
  stock: Stocktaking,
  holding: Holding,
  { server, contents }: Holding['servers'][number],
  access: Partial<AccessOptions>,
): Machine {
  const { owner } = holding.mark;
  const ledger = stock.ledgers.get(owner) ?? ledgerFromMarks(holding, stock.account);
  // The first NIC and the boot volume bear the machine's bare name, and the others a longer one.
  const primary = <Part extends { name: string }>(parts: Part[]): Part | undefined =>
    parts
      .filter(({ name }) => name.includes(owner))
      .sort((one, other) => one.name.length - other.name.length)[0];
  const nic = primary(server.nics);
  const gateway = contents.gateways.find(({ lans }) => lans.some(({ id }) => id === nic?.lan));
  const block = holding.blocks.find(({ name }) => !isGatewayBlockName(name));
  const config = newConfig(unmarked(nic?.name ?? server.name), store.path, {
    ...defaultOptions,
    ...access,
    endpoint: stock.account.endpoint,
    contractNumber: stock.contractNumber ?? '',
    serverType: server.type,
    cores: server.cores,
    ram: server.ram,
    location: contents.datacenter.location,
    datacenterId: contents.datacenter.id,
    datacenterName: contents.datacenter.name,
    lanId: nic?.lan ?? '',
    lanName: ledger.network.lanName,
    natId: gateway?.id ?? '',
  });
  const found = {
    IPAddress: gateway?.publicIps[0] ?? nic?.ips[0] ?? block?.ips[0] ?? '',
    IPv6Address: nic?.ipv6Ips[0],
    ServerId: server.id,
    VolumeId: primary(server.volumes)?.id ?? '',
    NicId: nic?.id ?? '',
    IpBlockId: block?.id ?? '',
  };
  return Machine.fromConfig({ ...config, ...found, OwnerId: owner, Ledger: ledger }, store.runtime);
}

export async function recoverMachines(
  store: HostStore,
  { access = {}, owners = [], dryRun, signal }: RecoverOptions = {},
): Promise<Recovery[]> {
  const stock = await takeStock(store, access, signal);
  const missing = owners.find((owner) => !stock.holdings.has(owner));
  if (missing !== undefined)
    throw new Error(`nothing in this account bears the owner id ${JSON.stringify(missing)}`);
  const taken = new Set<string>();
  const results: Recovery[] = [];
  for (const [owner, holding] of stock.holdings) {
    const managed = stock.known.has(owner) || stock.ledgers.get(owner)?.pool;
    if (managed || (owners.length > 0 && !owners.includes(owner))) continue;
    const [home] = holding.servers;
    if (!home) {
      results.push({
        owner,
        name: holding.name,
        skipped: 'it has no server; ionos-machine gc removes the rest by owner id',
      });
      continue;
    }
    const machine = rebuild(store, stock, holding, home, access);
    const { name } = machine;
    const skipped =
      nameProblem(name) ??
      (taken.has(name) || (await store.has(name)) ? 'the store has another machine of this name' : undefined);
    if (!skipped && !dryRun) {
      await store.runtime.ledgers.save(await machine.ledger());
      await store.add(machine);
    }
    taken.add(name);
    results.push({ owner, name, serverId: home.server.id, address: machine.config().IPAddress, skipped });
  }
  return results;
}
