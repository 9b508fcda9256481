/** Completes a ledger from the cloud: whatever this owner's requests made, and whatever bears its mark. */
import {
  type DatacenterId,
  datacenterId,
  requestId,
  type Server,
  serverId,
} from '../../cloud-client/index.ts';
import { allEnded, despite, unlessForbidden } from '../errors.ts';
import type { Entry } from '../ledger/format.ts';
import { removingKey } from '../ledger/labels.ts';
import type { Ledger } from '../ledger/ledger.ts';
import { isGatewayBlockName, readMark, serverMark } from '../ledger/marks.ts';
import { hasName, nouns } from '../network/shared.ts';
import { isPending, kindMadeBy, madeBy, ownPosts } from '../request-log.ts';
import { keyOf, type Removal, report } from './removal.ts';

/** A status can be 404 for a while after the 202; later, a 404 means that the log has dropped it. */
const statusLagMs = 60_000;

/** False only when Create ended well at the first try, so that the ledger holds all it made. */
export function mayBeIncomplete({ data }: Ledger): boolean {
  const servers = data.entries.filter(({ kind }) => kind === 'server');
  return (
    data.outcome !== 'succeeded' ||
    servers.length > 1 ||
    data.entries.some(({ state }) => state === 'intended')
  );
}

/** Every datacenter that the machine has, or may have, something in. */
export function datacentersOf({ data }: Ledger): DatacenterId[] {
  const open = data.entries.filter(({ state }) => state !== 'gone');
  const ids = open.map((entry) => (entry.kind === 'datacenter' ? entry.id : entry.datacenterId));
  return [...new Set([data.network.givenDatacenterId, ...ids])].flatMap(
    (id) => datacenterId.safeParse(id).data ?? [],
  );
}

type Found = Pick<Entry, 'kind' | 'name' | 'datacenterId' | 'createdDate' | 'requestId'> & { id: string };

async function claim(removal: Removal, found: Found, note: string): Promise<void> {
  if (removal.deleted.has(keyOf(found))) return;
  const state = found.requestId ? 'pending' : 'present';
  const entry = await removal.ledger.include({ ...found, origin: 'created', state, note });
  if (entry.origin === 'borrowed') await removal.ledger.update(entry, { origin: 'created', note });
}

/** Anything attached to a server that bears our mark is ours, whether or not its creation was recorded. */
export async function claimVolumes(
  removal: Removal,
  datacenter: DatacenterId,
  volumes: Server['volumes'],
): Promise<void> {
  for (const { id, name, createdDate } of volumes) {
    if (readMark(name)?.owner !== removal.ledger.data.owner) continue;
    await claim(
      removal,
      { kind: 'volume', id, name, createdDate, datacenterId: datacenter },
      'its name bears the owner id',
    );
  }
}

async function claimFromLog(removal: Removal): Promise<void> {
  const { entries, machine } = removal.ledger.data;
  for (const request of (await unlessForbidden(ownPosts(removal))) ?? []) {
    const [kind, id] = [kindMadeBy(request), madeBy(request)];
    if (!kind || !id || entries.some((entry) => entry.requestId === request.id)) continue;
    if (kind !== 'lan' && entries.some((entry) => entry.id === id && entry.state === 'gone')) continue;
    const within = /^\/datacenters\/([^/]+)\//.exec(request.path)?.[1];
    const name = kind === 'server' || kind === 'ipBlock' ? machine : '';
    const found = {
      kind,
      id,
      name,
      datacenterId: within,
      requestId: isPending(request) ? request.id : undefined,
    };
    await claim(removal, found, `request ${request.id} made it for this machine`);
  }
}

/** Nothing can be judged absent, or safely deleted, while the request that makes it is still running. */
export async function awaitRequests(removal: Removal): Promise<void> {
  const { cloud, ledger, clock } = removal;
  const waiting = ledger.data.entries.filter(({ state }) => state === 'pending' || state === 'deleting');
  for (const entry of removal.preview ? [] : waiting) {
    const request = requestId.safeParse(entry.requestId).data;
    if (!request) continue;
    const status = await cloud.requests.status(request);
    if (status ? !isPending(status) : clock.now() - Date.parse(entry.at) > statusLagMs) continue;
    removal.say(`Waiting for the request on ${nouns[entry.kind]} ${entry.name} to end`);
    if (entry.kind === 'server') {
      // Should we give up first, this lets gc finish from any computer. It can fail on a server so young.
      const target = {
        kind: 'server',
        datacenterId: datacenterId.parse(entry.datacenterId),
        id: serverId.parse(entry.id),
      } as const;
      await cloud.labels.set(target, removingKey, ledger.data.owner).catch(() => {});
    }
    await despite(['request-failed', 'request-vanished'], cloud.requests.wait(request));
  }
}

async function searchDatacenter(removal: Removal, id: DatacenterId): Promise<void> {
  const { cloud, ledger } = removal;
  const [servers = [], volumes = []] = await allEnded([
    despite(['absent'], cloud.servers.list(id)),
    despite(['absent'], cloud.volumes.list(id)),
  ]);
  await claimVolumes(removal, id, volumes);
  for (const server of servers) {
    const mark = serverMark(server);
    const found = {
      kind: 'server',
      id: server.id,
      name: server.name,
      createdDate: server.createdDate,
      datacenterId: id,
    } as const;
    if (mark?.owner === ledger.data.owner) {
      await claim(removal, found, "its NIC's name bears the owner id");
    } else if (
      !mark &&
      server.name === ledger.data.machine &&
      !ledger.data.entries.some((entry) => entry.id === server.id)
    ) {
      report(
        removal,
        'keep',
        found,
        "it has the machine's name, but nothing proves that it is the machine's",
      );
    }
  }
}

async function claimMarked(removal: Removal): Promise<void> {
  const { cloud, ledger } = removal;
  const { owner, network } = ledger.data;
  const byName = !network.givenDatacenterId && network.datacenterName;
  const [blocks, datacenters] = await allEnded([
    cloud.ipBlocks.list({ name: owner }),
    byName ? cloud.datacenters.list({ name: byName }) : [],
  ]);
  const ours = blocks.filter(({ name }) => readMark(name)?.owner === owner);
  for (const { id, name, createdDate } of ours) {
    const kind = isGatewayBlockName(name) ? 'gatewayIpBlock' : 'ipBlock';
    await claim(removal, { kind, id, name, createdDate }, 'its name bears the owner id');
  }
  // An address in use leads to its server's datacenter even when that has been renamed.
  const candidates = [
    ...datacenters.filter((datacenter) => hasName(datacenter, network.datacenterName)),
    ...ours.flatMap(({ consumers }) =>
      consumers.flatMap(({ datacenterId: id }) => (id ? [{ id, name: '' }] : [])),
    ),
  ];
  for (const { id, name } of candidates.filter((candidate) => !removal.deleted.has(candidate.id))) {
    await ledger.include({
      kind: 'datacenter',
      origin: 'borrowed',
      state: 'present',
      id,
      name,
      note: 'found by name',
    });
  }
  await allEnded(datacentersOf(ledger).map((id) => searchDatacenter(removal, id)));
}

/** The log comes first, since it shows what the lists do not show yet; the marks, since the log expires. */
export async function search(removal: Removal): Promise<void> {
  try {
    await claimFromLog(removal);
  } finally {
    await awaitRequests(removal);
    await claimMarked(removal);
  }
  await removal.confirmAbsence();
}
