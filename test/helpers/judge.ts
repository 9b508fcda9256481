/** Judges the driver by the sandbox's own record of who made and deleted what. It never reads a ledger. */
import type { HistoryEntry, SandboxCloud } from '../../sandbox/index.ts';

/** The owner id that a request was sent under, or undefined for anyone but the driver. */
export const ownerOf = ({ userAgent }: { userAgent: string }) =>
  /^ionos-machine\S* (\w{16})/.exec(userAgent)?.[1];

/** Tells two removals of one machine apart. */
const runOf = ({ userAgent }: { userAgent: string }) => / run-(\w+)/.exec(userAgent)?.[1];

/** No removal may take another's closing label for abandoned sooner than this. */
const abandonedAfterMs = 120_000;

const isShared = ({ kind, name }: HistoryEntry) =>
  ['datacenter', 'lan', 'natgateway', 'natgateway-rule', 'flow-log'].includes(kind) ||
  / gateway$/.test(name ?? '');

export const describeEntry = ({ kind, name, path }: HistoryEntry) => `${kind} ${name ?? ''} ${path}`;

/** When the deleting removal last read the datacenter. The API has no conditional delete, so what came later was unseeable. */
function lastLook(cloud: SandboxCloud, { deleted, path }: HistoryEntry) {
  const datacenter = path.split('/').slice(0, 3).join('/');
  const looks = cloud.calls.filter(
    (call) =>
      call.method === 'GET' &&
      call.path === datacenter &&
      call.time <= deleted.acceptedAt &&
      ownerOf(call) === ownerOf(deleted) &&
      runOf(call) === runOf(deleted),
  );
  return looks.at(-1)?.time ?? Number.POSITIVE_INFINITY;
}

/** A look that is older than this when the delete is sent is no excuse. */
const freshMs = 3000;

function keepKeyOf({ kind, id, made }: HistoryEntry) {
  const subjects = {
    datacenter: 'dc',
    lan: `l${id}t${Math.floor(made.acceptedAt / 1000)}`,
    natgateway: `g${id.replaceAll('-', '')}`,
  };
  return `im1keep${subjects[kind] ?? 'nothing'}`;
}

/** Everything that the driver destroyed and had no right to. */
export function wrongfulDeletions(cloud: SandboxCloud, { longestStallMs = 0 } = {}) {
  const history = [...cloud.history];
  const byKey = new Map(history.map((entry) => [entry.key, entry]));
  const wrongs: string[] = [];
  for (const entry of history) {
    const { deleted, made } = entry;
    const deleter = deleted && ownerOf(deleted);
    if (!deleter || deleted.cause === 'failed-create') continue;
    const maker = ownerOf(made);
    const root = byKey.get(deleted.cascadeFrom) ?? entry;
    const cameTooLate = (victim: HistoryEntry) =>
      isShared(root) &&
      victim.made.acceptedAt >=
        Math.max(lastLook(cloud, root), root.deleted.acceptedAt - freshMs - longestStallMs);
    const wrong = (why: string) => wrongs.push(`${describeEntry(entry)}: ${why}`);

    if (entry.kind === 'label') {
      if (!maker && deleted.cause === 'direct') wrong("someone else's label");
      if (/^im1close/.test(entry.id) && deleted.cause === 'direct') {
        if (maker !== deleter) wrong("another machine's closing label");
        else if (runOf(made) !== runOf(deleted) && deleted.acceptedAt - made.acceptedAt < abandonedAfterMs)
          wrong('the closing label of another removal, which may still be running');
      }
      continue;
    }
    if (
      history.some(
        (label) =>
          label.parent === (entry.datacenter ?? entry.key) &&
          label.id.startsWith(keepKeyOf(entry)) &&
          !cameTooLate(label),
      )
    ) {
      wrong('it bore a keep label');
    }
    if (!maker && !cameTooLate(entry)) wrong('the driver did not make it');
    if (maker && maker !== deleter && !isShared(entry) && !cameTooLate(entry))
      wrong("it is another machine's");
    if (root.kind === 'datacenter' && root !== entry && maker && !cameTooLate(entry))
      wrong('it went by cascade');
    for (const user of (deleted.inUseBy ?? []).map((key) => byKey.get(key))) {
      if (!cameTooLate(user)) wrong(`${describeEntry(user)} was using it`);
    }
  }
  for (const { method, path, query, onCollection } of cloud.calls) {
    if (method === 'DELETE' && (onCollection || /deleteVolumes/i.test(query)))
      wrongs.push(`DELETE ${path}?${query}`);
  }
  return wrongs;
}

/** What the driver made and is still there. */
export function leftovers(cloud: SandboxCloud, owner?: string) {
  cloud.settle();
  return cloud.resources().filter(({ made }) => ownerOf(made) && (!owner || ownerOf(made) === owner));
}

/** What is wrong with a machine whose Create succeeded. */
export function defects(cloud: SandboxCloud, config) {
  const all = cloud.resources();
  const own = (kind: string) =>
    all.filter((resource) => resource.kind === kind && ownerOf(resource.made) === config.OwnerId);
  const [server, ...twins] = own('server');
  if (server?.id !== config.ServerId || twins.length > 0) return [`it has ${own('server').length} servers`];
  const lan = all.find(({ path }) => path === `/datacenters/${config.DatacenterId}/lans/${config.LanId}`);
  const gateway = all.find(({ id }) => id === config.NatId);
  const volumes = own('volume');
  return [
    (!lan || lan.made.implicit) && 'its LAN is gone',
    config.NatId &&
      !gateway?.properties.lans.some(({ id }) => String(id) === config.LanId) &&
      'its gateway is gone or not on its LAN',
    config.IpBlockId && !all.some(({ id }) => id === config.IpBlockId) && 'its IP block is gone',
    volumes.filter(({ properties }) => properties.bootServer === server.id).length !==
      1 + config.AdditionalDisks.length && 'a volume is missing',
  ].filter(Boolean);
}
