/** Rebuilds machines whose config is lost, from their ledgers or from their marks in the cloud. */
import { type Cloud, datacenterId, serverId } from '../../cloud-client/index.ts';
import { messageOf } from '../../support/errors.ts';
import { resolveAccess } from '../account/access.ts';
import { identify } from '../account/identity.ts';
import { type LedgerData, parseLedger } from '../ledger/format.ts';
import { installationIdLength, type Mark, randomId } from '../ledger/marks.ts';
import type { LedgerStore } from '../ledger/store.ts';
import { powerState } from '../lifecycle/power.ts';
import { defaultOptions } from '../options/table.ts';
import { type Holding, ledgerFromMarks } from '../orphans/inventory.ts';
import { configFromMarks } from '../orphans/rebuild.ts';
import type { Runtime } from '../runtime.ts';
import { type MachineSummary, summarize } from './summary.ts';

export interface FoundMachine {
  name: string;
  mark: Mark;
  createdAt: string;
  /** `creating` also when nothing shows whether its create succeeded. */
  stage: 'creating' | 'running' | 'stopped' | 'removing';
  zone?: string;
  machine: MachineSummary;
  clusterLabel?: string;
}

export interface MarkedFinding extends FoundMachine {
  /** This installation made it. */
  isOwn: boolean;
  hasServer: boolean;
  isProtected?: boolean;
}

/** What the ledger must keep of a config to stand in for it. */
const builtKeys = [
  'IPAddress',
  'DatacenterId',
  'LanId',
  'NatId',
  'ServerId',
  'VolumeId',
  'NicId',
  'IpBlockId',
] as const;

/** `known` is what else is known of its config. */
export function machineFromLedger(ledger: LedgerData, known: object = {}): FoundMachine {
  const { owner, installation, pool, machine: name, createdAt, account, phase, built } = ledger;
  const config = { MachineName: name, Endpoint: account.endpoint, ...known, ...built };
  const isLeaving = phase === 'removing' || phase === 'removed';
  return {
    name,
    mark: { owner, installation, pool },
    createdAt,
    stage: isLeaving ? 'removing' : phase === 'ready' && built ? 'running' : 'creating',
    machine: summarize({ ...config, OwnerId: owner, Ledger: ledger }),
  };
}

/** What the marks say of a machine, as a config and a ledger. The ledger has `built` once the server has a power state. */
export function readMarks(
  holding: Holding,
  account: LedgerData['account'],
  { storePath = '', contractNumber = '' } = {},
): { config: object; ledger: LedgerData } {
  const ledger = ledgerFromMarks(holding, account);
  const config = configFromMarks(holding, ledger, storePath, { endpoint: account.endpoint, contractNumber });
  if (holding.removingSince !== undefined) ledger.phase = 'removing';
  else if (holding.servers[0]?.server.vmState)
    ledger.built = Object.fromEntries(builtKeys.map((key) => [key, config[key]]));
  return { config: { ...config, ServerId: '' }, ledger };
}

async function isStillThere(cloud: Cloud, { machine }: FoundMachine): Promise<boolean> {
  if (!machine.serverId) return true;
  const datacenter = datacenterId.parse(machine.place?.datacenter);
  return (await cloud.servers.get(datacenter, serverId.parse(machine.serverId))) !== undefined;
}

/**
 * A list may lag, so this installation's servers are also asked for by id. `listsLag` says that one of them was gone:
 * its disks and address may be left, which only a later search shows. `unconfirmed` has, by datacenter id, why a
 * server there could not be asked for. Such a machine stays among those found.
 */
export async function machinesFromMarks(
  runtime: Runtime,
  storePath: string,
  holdings: Holding[],
  signal: AbortSignal,
): Promise<{ found: MarkedFinding[]; listsLag: boolean; unconfirmed: Map<string, string> }> {
  const unconfirmed = new Map<string, string>();
  if (holdings.length === 0) return { found: [], listsLag: false, unconfirmed };
  const access = await resolveAccess(defaultOptions, runtime.env, runtime.wording);
  const cloud = runtime.connect(access).with({ signal });
  const account = { endpoint: access.endpoint, ...(await identify(cloud)) };
  const installation = await runtime.ledgers.installation(randomId(runtime.random, installationIdLength));
  const all = holdings.map((holding): MarkedFinding => {
    const { ledger, config } = readMarks(holding, account, { ...access, storePath });
    const found = machineFromLedger(ledger, config);
    const server = holding.servers[0]?.server;
    const isStopped = server && found.stage === 'running' && powerState(server) === 'Stopped';
    return {
      ...found,
      stage: isStopped ? 'stopped' : found.stage,
      zone: server?.availabilityZone.startsWith('ZONE') ? server.availabilityZone : undefined,
      isOwn: holding.mark.installation === installation,
      hasServer: server !== undefined,
      isProtected: holding.isProtected,
      clusterLabel: holding.clusterLabel,
    };
  });
  const mayBeThere = (found: MarkedFinding): Promise<boolean> =>
    isStillThere(cloud, found).catch((error: unknown) => {
      const datacenter = found.machine.place?.datacenter;
      if (!datacenter) throw error;
      unconfirmed.set(datacenter, messageOf(error));
      return true;
    });
  const kept = await Promise.all(all.map((found) => !found.isOwn || mayBeThere(found)));
  return { found: all.filter((_, at) => kept[at]), listsLag: kept.includes(false), unconfirmed };
}

/** Stores the config's copy of the ledger, unless the store has one. */
export async function restoreLedger(ledgers: LedgerStore, { config }: MachineSummary): Promise<void> {
  const ledger = parseLedger(JSON.parse(config).Ledger);
  if (ledger && typeof (await ledgers.load(ledger.owner)) !== 'object') await ledgers.save(ledger);
}
