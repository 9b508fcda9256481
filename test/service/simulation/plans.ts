/** Promise 8: when nothing fails, a plan names exactly what the real run then does to the sandbox's servers. */
import type { Change } from '../../../service/pools/types.ts';
import { type Deeds, deedsIn } from '../../helpers/deeds.ts';
import type { Facts } from './judge/facts.ts';

/** `since` is when the plan was asked for. */
export function judgePlanExactly({ servers, site, check }: Facts, plan: Change[], since: number) {
  const before = servers.all.filter(({ state }) => state.at(since) !== 'absent');
  const changedTo = (wanted: string) =>
    before
      .filter(({ state }) => state.value === wanted && state.at(since) !== wanted)
      .map(({ name }) => name)
      .sort();
  const done: Deeds = {
    deleted: changedTo('absent'),
    stopped: changedTo('stopped'),
    started: changedTo('running'),
    made: servers.all.filter(({ postedAt }) => postedAt >= since).length,
  };
  const said = (changes: Change[]) => {
    const deeds = deedsIn(changes);
    // A node that failed, or whose server has vanished, goes without the sandbox seeing it.
    const deleted = deeds.deleted.filter((name) => before.some((server) => server.name === name));
    return JSON.stringify({ ...deeds, deleted });
  };
  // A service may have got to what is deferred by the time that the command ends.
  const allowed = [said(plan.filter(({ deferred }) => !deferred)), ...(site.hasService ? [said(plan)] : [])];
  const did = JSON.stringify(done);
  check('8, a plan names exactly what is done', allowed.includes(did), `it said ${allowed[0]}, not ${did}`);
}
