/**
 * The judge of a pool's twelve promises. It reads the sandbox's and the cluster's records, and what was asked and
 * answered. It never reads the engine's memory or its store.
 */
import type { Process } from '../host.ts';
import { minute } from '../site.ts';
import { noteExpired } from './age.ts';
import { knowsCluster } from './cluster.ts';
import { gatherFacts, type Records } from './facts.ts';
import { createLosses } from './losses.ts';
import { judgeWriteToOthers } from './neighbours.ts';
import { judgeNetworkDelete } from './place.ts';
import { createHearing } from './requests.ts';
import { judgeAfterWrite, judgeBeforeWrite, judgeLeavesRule } from './writes.ts';

/** Each write counts twice, before and after. */
const mostStepsPerMinute = 1500;

export function createJudge(records: Records) {
  const facts = gatherFacts(records);
  const { site, cluster, wishes, tenant } = facts;
  let burst = { since: 0, steps: 0 };
  let writer: Process | undefined;
  cluster.onCordon = ({ server }) => judgeLeavesRule(facts, server, 'drained');

  function tick() {
    noteExpired(facts);
    facts.isBlind.set(site.joins && writer?.hasCluster() === false && !knowsCluster(facts));
    facts.seeksCluster.set(writer?.seeksCluster() === true);
    tenant.isRemoving = wishes.value.some(({ removing }) => removing);
    if (tenant.isRemoving) tenant.forget();
  }

  return {
    facts,
    tick,
    hear: createHearing(facts),
    ...createLosses(facts),
    processBegan(process: Process) {
      writer = process;
      tick();
    },
    beforeWrite(request) {
      tick();
      judgeBeforeWrite(facts, request);
      judgeNetworkDelete(facts, request);
      judgeWriteToOthers(facts, request);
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
  };
}
