/** Deleting what belongs to one machine alone: its server, its volumes and its IP blocks. */
import {
  type Base,
  CloudError,
  type DatacenterId,
  datacenterId,
  hasKind,
  type IpBlock,
  ipBlockId,
  type LabelTarget,
  natGatewayId,
  serverId,
  volumeId,
} from '../../cloud-client/index.ts';
import { allEnded, despite } from '../errors.ts';
import type { Entry } from '../ledger/format.ts';
import { removingKey } from '../ledger/labels.ts';
import { unmarked } from '../ledger/marks.ts';
import { proveOwn } from '../ledger/proof.ts';
import { settleMs } from '../run.ts';
import { destroy } from './destroy.ts';
import { attempt, type Removal, report, searchFailure } from './removal.ts';
import { claimVolumes, datacentersOf } from './search.ts';
import { listLoadBalancers } from './survey.ts';

interface Own<Live> {
  target: LabelTarget;
  get(): Promise<Live | undefined>;
  /** The last step before the delete. It answers with a reason to keep the resource, if there is one. */
  prepare(live: Live): Promise<string | undefined>;
}

const mostAttempts = 4;
/** How many looks a new resource gets to come into sight, or a busy one, which someone may be attaching, to rest. */
const mostRounds = 8;

async function labelAsRemoving({ cloud, ledger, preview }: Removal, target: LabelTarget): Promise<void> {
  if (preview) return;
  // It only helps gc to finish, so a refusal must not stop the removal.
  await cloud.labels.set(target, removingKey, ledger.data.owner).catch((error: unknown) => {
    if (!(error instanceof CloudError)) throw error;
  });
}

async function deleteOwn<Live extends Base<string>>(
  removal: Removal,
  entry: Entry,
  own: Own<Live>,
): Promise<void> {
  for (let failures = 0, round = 0; ; round++) {
    const unseenUntil = entry.state === 'pending' && !removal.preview ? Date.parse(entry.at) + settleMs : 0;
    const mayBeHidden = removal.clock.now() < unseenUntil && round < mostRounds;
    const live = await own.get();
    if (!live && mayBeHidden) {
      await removal.pause(round);
      continue;
    }
    if (!live) {
      // We could not see its request end, so it may only be out of sight.
      if (entry.state === 'pending' && removal.failures.has(searchFailure))
        throw removal.failures.get(searchFailure);
      await removal.confirmAbsence(datacenterId.safeParse(entry.datacenterId).data);
      if (entry.state === 'deleting') report(removal, 'delete', entry, entry.note);
      return removal.ledger.update(entry, { state: 'gone' });
    }
    const proof = proveOwn(entry, live);
    if (!proof) return report(removal, 'keep', entry, 'it is not the one that the ledger records');
    if (entry.kind === 'server' || live.state !== 'BUSY' || round >= mostRounds || removal.preview) {
      const reason = await own.prepare(live);
      if (reason) return report(removal, 'keep', proof, reason);
      try {
        return await destroy(removal, proof);
      } catch (error) {
        const mayPass = hasKind(
          error,
          'absent',
          'refused',
          'unknown-outcome',
          'request-failed',
          'request-vanished',
        );
        if (!mayPass || ++failures === mostAttempts) throw error;
      }
    }
    await removal.pause(round);
  }
}

function removeEntry<Live extends Base<string>>(
  removal: Removal,
  entry: Entry,
  own: () => Own<Live>,
): Promise<void> {
  return attempt(removal, entry, () =>
    deleteOwn(removal, entry, own()).catch(async (error: unknown) => {
      // The server's label goes with the server, so what is left behind needs its own.
      if (entry.kind !== 'server' && !removal.signal.aborted) await labelAsRemoving(removal, own().target);
      throw error;
    }),
  );
}

function toRemove(removal: Removal, kind: Entry['kind']): Entry[] {
  return removal.ledger.open(kind, 'created').filter(({ id }) => id && !removal.deleted.has(id));
}

/** Throws while the user is our own server, which could not be deleted. */
async function foreignUser(
  removal: Removal,
  server: string,
  datacenter: string | undefined,
): Promise<string | undefined> {
  const ours = removal.ledger.data.entries.find(({ kind, id }) => kind === 'server' && id === server);
  if (ours && removal.failures.has(server)) throw new Error("the machine's server still uses it");
  if (ours && (ours.state === 'gone' || removal.deleted.has(server))) return undefined;
  const within = datacenterId.safeParse(datacenter).data;
  const live =
    within && (await despite(['forbidden'], removal.cloud.servers.get(within, serverId.parse(server))));
  return `server ${live ? `${live.name} (${server})` : server} uses it`;
}

/** Resolves with the addresses that the servers held, which nobody else can then have been using. */
export async function removeServers(removal: Removal): Promise<string[]> {
  const held: string[] = [];
  const removeServer = (entry: Entry): Promise<void> =>
    removeEntry(removal, entry, () => {
      const target = {
        kind: 'server',
        datacenterId: datacenterId.parse(entry.datacenterId),
        id: serverId.parse(entry.id),
      } as const;
      return {
        target,
        get: () => removal.cloud.servers.get(target.datacenterId, target.id),
        async prepare({ volumes, nics }) {
          await claimVolumes(removal, target.datacenterId, volumes);
          held.push(...nics.flatMap(({ ips }) => ips));
          await labelAsRemoving(removal, target);
          return undefined;
        },
      };
    });
  await allEnded(toRemove(removal, 'server').map(removeServer));
  return held;
}

export async function removeVolumes(removal: Removal): Promise<void> {
  const removeVolume = (entry: Entry): Promise<void> =>
    removeEntry(removal, entry, () => {
      const target = {
        kind: 'volume',
        datacenterId: datacenterId.parse(entry.datacenterId),
        id: volumeId.parse(entry.id),
      } as const;
      return {
        target,
        get: () => removal.cloud.volumes.get(target.datacenterId, target.id),
        prepare: async ({ bootServer }) =>
          bootServer && foreignUser(removal, bootServer, target.datacenterId),
      };
    });
  await allEnded(toRemove(removal, 'volume').map(removeVolume));
}

/** `ipConsumers` names neither gateways nor load balancers. */
async function networkUser(
  removal: Removal,
  datacenter: DatacenterId,
  { ips }: IpBlock,
): Promise<string | undefined> {
  const { cloud, deleted } = removal;
  const [gateways = [], balancers = []] = await allEnded([
    despite(['absent', 'forbidden'], cloud.natGateways.list(datacenter)),
    despite(['absent', 'forbidden'], listLoadBalancers(cloud, datacenter)),
  ]);
  const uses = (addresses: string[]): boolean => addresses.some((address) => ips.includes(address));
  // One that we know of may not be listed yet, and a listed one may be gone.
  const known = removal.ledger.open('natGateway').filter((entry) => entry.datacenterId === datacenter);
  for (const { id } of [...gateways.filter((gateway) => uses(gateway.publicIps)), ...known]) {
    const live = id && !deleted.has(id) && (await cloud.natGateways.get(datacenter, natGatewayId.parse(id)));
    if (live && uses(live.publicIps)) return `NAT gateway ${unmarked(live.name)} uses it`;
  }
  const balancer = balancers.find((candidate) => uses(candidate.ips));
  return balancer && `load balancer ${balancer.name} uses it`;
}

export function removeIpBlock(removal: Removal, entry: Entry, held: string[] = []): Promise<void> {
  return removeEntry(removal, entry, () => {
    const target = { kind: 'ipBlock', id: ipBlockId.parse(entry.id) } as const;
    return {
      target,
      get: () => removal.cloud.ipBlocks.get(target.id),
      async prepare(block) {
        if (removal.ledger.open('server').some(({ id }) => id && removal.failures.has(id))) {
          throw new Error("the machine's server may still use it");
        }
        for (const { serverId: server, datacenterId: datacenter } of block.consumers) {
          const reason = server
            ? await foreignUser(removal, server, datacenter)
            : 'a managed service uses it';
          if (reason) return reason;
        }
        for (const datacenter of block.ips.every((ip) => held.includes(ip))
          ? []
          : datacentersOf(removal.ledger)) {
          const reason = await networkUser(removal, datacenter, block);
          if (reason) return reason;
        }
        return undefined;
      },
    };
  });
}

export async function removeIpBlocks(
  removal: Removal,
  kind: 'ipBlock' | 'gatewayIpBlock',
  held?: string[],
): Promise<void> {
  await allEnded(toRemove(removal, kind).map((entry) => removeIpBlock(removal, entry, held)));
}
