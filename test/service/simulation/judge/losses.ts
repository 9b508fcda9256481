/** What a pool may be taken to want once its store has been lost or put back. */
import { ownerOf } from '../../../helpers/judge.ts';
import type { Server } from '../servers.ts';
import { type Facts, noticeMs } from './facts.ts';
import { noWishes, type Wishes } from './wishes.ts';

export function createLosses(facts: Facts) {
  const { site, servers, cluster, wishes } = facts;
  const union = (field: 'named' | 'protectedNodes' | 'undrained') => [
    ...new Set(wishes.value.flatMap((one) => one[field])),
  ];
  const isSettled = (server: Server) => server.builtAt < site.now() - noticeMs && !facts.removals.has(server);

  /** A pool's power follows its servers when its record may be out of date. */
  function steadyPower({ power }: Wishes) {
    const state = power === 'on' ? 'running' : 'stopped';
    const live = servers.live();
    const isSteady = live.length > 0 && live.every((server) => server.state.value === state);
    return isSteady &&
      !facts.disturbances.any(site.now(), site.now(), 'false replies') &&
      site.cloud.pendingRequests().length === 0 &&
      wishes.value.every((one) => one.power === power)
      ? power
      : undefined;
  }

  /** A protection that the cloud is known to have outlasts the store. Any other may. */
  function withProtections(one: Wishes) {
    return [[...facts.markedProtected], union('protectedNodes')].map((names) => ({
      ...one,
      protectedNodes: [...new Set([...one.protectedNodes, ...names])],
    }));
  }

  function startOver(remembered: Wishes[]) {
    facts.storeLostAt = site.now();
    facts.shownRunningAt.clear();
    for (const tenant of facts.tenants) tenant.forget();
    const next = remembered.map((one) => ({
      ...one,
      most: Number.POSITIVE_INFINITY,
      power: steadyPower(one),
    }));
    wishes.set(union('protectedNodes').length > 0 ? next.flatMap(withProtections) : next);
  }

  function storeChanged(remembered: Wishes[], knownUntil: number, leaving: string[] = []) {
    const unrecorded = servers
      .live()
      .filter((server) => server.postedAt > knownUntil && isSettled(server))
      .filter((server) => !cluster.kubeletOf(server).cordoned.value && facts.isWorking(server, site.now()))
      .filter(({ name }) => !wishes.value.some(({ named, removing }) => removing || named.includes(name)))
      .map(({ name }) => name);
    const named = [...union('named'), ...leaving];
    startOver(
      remembered.map((one) => ({
        ...one,
        named,
        unrecorded,
        undrained: [...one.undrained, ...union('undrained')],
      })),
    );
  }

  return {
    /** A disk's snapshot brings back the requests of its time. `remembered` is what `wishes` held then. */
    storeRolledBack: storeChanged,

    /** After `store restore`, they give way to the servers that there are. Records that the backup lacks stay. */
    storeRestored(remembered: Wishes[], takenAt: number) {
      if (remembered.some(({ template, removing }) => !template || removing))
        return storeChanged(
          [...remembered, ...remembered.map((one) => ({ ...one, removing: false })), ...wishes.value],
          takenAt,
        );
      const unrecorded = servers
        .live()
        .filter(isSettled)
        .map(({ name }) => name);
      const [{ power }] = wishes.value;
      startOver(
        remembered.map((one) => ({
          ...one,
          power,
          unrecorded,
          named: [],
          undrained: [],
          rollingSince: undefined,
        })),
      );
    },

    nodeRecordsLost: () => storeChanged(wishes.value, site.now()),

    /** `isAlone`: the nodes' records are left, and keep a `pool rm` that they have been told of. */
    poolRecordLost({ withInstallation = false, isAlone = false }) {
      const made = site.cloud.resources().flatMap((resource) => ownerOf(resource.made) ?? []);
      const foreign = withInstallation ? made.filter((owner) => !site.colleagues.has(owner)) : [];
      const [{ power }] = wishes.value;
      const mayGoOn = isAlone && wishes.value.some(({ removing }) => removing);
      const leaving = servers
        .live()
        .filter((server) => mayGoOn && cluster.kubeletOf(server).cordoned.value)
        .map(({ name }) => name);
      storeChanged([{ ...noWishes, power, foreign }], 0, leaving);
      if (withInstallation) facts.amend(() => ({ unrecorded: [], power: undefined }));
    },

    /** Until a take-back is stored, the pool's power follows its servers. */
    takeBackMayFollow() {
      if (facts.storeLostAt > facts.succeededAt) facts.amend(() => ({ power: undefined }));
    },
  };
}
