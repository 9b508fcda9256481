/**
 * The judge of a pool's eight promises. It reads the sandbox's and the cluster's records, and what was asked and
 * answered. It never reads the engine's memory or its store.
 */
import { PoolError } from '../../../../service/pools/types.ts';
import { ownerOf } from '../../../helpers/judge.ts';
import { minute } from '../site.ts';
import { noteExpired } from './age.ts';
import { gatherFacts, noticeMs, type Records } from './facts.ts';
import { granted, noWishes, type Request, type Wishes } from './wishes.ts';
import { judgeAfterWrite, judgeBeforeWrite, judgeLeavesRule } from './writes.ts';

/** Each write counts twice, before and after. */
const mostStepsPerMinute = 1500;

export function createJudge(records: Records) {
  const facts = gatherFacts(records);
  const { site, servers, cluster, wishes } = facts;
  let burst = { since: 0, steps: 0 };
  cluster.onCordon = ({ server }) => judgeLeavesRule(facts, server, 'drained');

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

  function isKnownToWork(name: string) {
    const server = servers.all.find((one) => one.name === name);
    const since = site.now() - 3 * noticeMs;
    return (
      server &&
      !facts.disturbances.any(since) &&
      !facts.atSomeMoment(since, (time) => !facts.isWorking(server, time))
    );
  }

  function storeChanged(remembered: Wishes[], knownUntil: number) {
    const unrecorded = servers
      .live()
      .filter((server) => server.postedAt > knownUntil && server.builtAt < site.now() - noticeMs)
      .filter((server) => !facts.removals.has(server) && !cluster.kubeletOf(server).cordoned.value)
      .filter(({ name }) => !wishes.value.some(({ named, removing }) => removing || named.includes(name)))
      .filter((server) => facts.isWorking(server, site.now()))
      .map(({ name }) => name);
    const named = wishes.value.flatMap((one) => one.named);
    facts.storeLostAt = site.now();
    facts.shownRunningAt.clear();
    wishes.set(
      remembered.map((one) => ({
        ...one,
        named,
        unrecorded,
        most: Number.POSITIVE_INFINITY,
        power: steadyPower(one),
      })),
    );
  }

  return {
    facts,
    tick: () => noteExpired(facts),
    beforeWrite(request) {
      noteExpired(facts);
      judgeBeforeWrite(facts, request);
    },
    afterWrite: (request) => judgeAfterWrite(facts, request),
    readerWrote: (what: string) => facts.check('8, a dry run changes nothing', false, what),

    /** Is told of each write. A pool that keeps changing its mind deletes nothing, so no other rule would object. */
    isSpinning(what: string) {
      if (site.now() - burst.since > minute) burst = { since: site.now(), steps: 0 };
      if (++burst.steps <= mostStepsPerMinute) return false;
      facts.check('5, a choice of nodes stands', false, `the pool writes without end (${what})`);
      return true;
    },

    /** A request has no effect when it is refused, and may have one when it ends in any other error. */
    async hear<Reply>(asked: Request, send: () => Promise<Reply>) {
      const request = asked.kind === 'replace' ? { ...asked, isWorking: isKnownToWork(asked.name) } : asked;
      const [before, askedAt] = [wishes.value, site.now()];
      const after = () => before.map((one) => granted(one, request, site.now()));
      wishes.set([...before, ...after()]);
      try {
        const reply = await send();
        // What false replies leave out is not adopted.
        const mayBeMissed =
          request.adopt && facts.disturbances.any(askedAt - noticeMs, site.now(), 'false replies');
        const missed = mayBeMissed ? after().map((one, at) => ({ ...one, foreign: before[at].foreign })) : [];
        wishes.set([...after(), ...missed]);
        return reply;
      } catch (error) {
        if (error instanceof PoolError) wishes.set(before);
        throw error;
      }
    },

    /** `remembered` is what `wishes` held when the backup was taken. `keepsOthers`: records that it lacks stay. */
    storeRestored(remembered: Wishes[], takenAt: number, keepsOthers: boolean) {
      const mayLackPool = remembered.some(({ template, removing }) => !template || removing);
      storeChanged(keepsOthers && mayLackPool ? [...remembered, ...wishes.value] : remembered, takenAt);
    },

    nodeRecordsLost: () => storeChanged(wishes.value, site.now()),

    poolRecordLost({ withInstallation = false }) {
      const made = site.cloud.resources().flatMap((resource) => ownerOf(resource.made) ?? []);
      const [{ power }] = wishes.value;
      storeChanged([{ ...noWishes, power, foreign: withInstallation ? made : [] }], 0);
      if (withInstallation)
        wishes.set(wishes.value.map((one) => ({ ...one, unrecorded: [], power: undefined })));
    },

    /** Until a take-back is stored, the pool's power follows its servers, and each new process begins it again. */
    takeBackMayFollow() {
      if (facts.storeLostAt > facts.succeededAt)
        wishes.set(wishes.value.map((one) => ({ ...one, power: undefined })));
    },
  };
}
