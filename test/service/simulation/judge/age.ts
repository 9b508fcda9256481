/** Which servers `maxAge` and `window` allow a service to replace. Both go by the host's date. */
import type { PoolView } from '../../../../service/pools/types.ts';
import type { PoolTemplate } from '../../../../service/template/index.ts';
import type { Server } from '../servers.ts';
import { minute, second } from '../site.ts';
import type { Facts } from './facts.ts';
import { policyOf } from './wishes.ts';

const hour = 60 * minute;
const day = 24 * hour;
/** The judge looks once a second. */
const slackMs = 2 * second;

/** Only for the daily windows that are drawn, and in winter. The product's own reading would agree with its mistakes. */
export function isOpen({ schedule, duration, timeZone }: PoolTemplate['window'], date: number) {
  const [minutes, hours] = schedule.split(' ').map(Number);
  const opensAt = (hours - (timeZone === 'Europe/Berlin' ? 1 : 0)) * hour + minutes * minute;
  return (date + slackMs - opensAt) % day < Number.parseInt(duration, 10) * minute + 2 * slackMs;
}

/** A node's age counts from when it was asked for, which was after the last status that lacks it. */
function earliestBirth({ statuses, clockOffset, startedAt, storeLostAt }: Facts, { name, postedAt }: Server) {
  const { at = startedAt } =
    statuses.findLast(({ at, pool }) => at < postedAt && !pool.nodes.some((node) => node.name === name)) ??
    {};
  // A node that is taken back has the cloud's date.
  return at + Math.min(...clockOffset.between(at, postedAt), ...(postedAt < storeLostAt ? [0] : []));
}

/** A status shows a rollout. An automatic one may be paused before its window has let it begin. */
export function judgeRolloutHasCause(facts: Facts, { pausedBy }: PoolView['rollout']) {
  noteExpired(facts);
  const wasAsked = facts.wishes
    .between(0, facts.site.now())
    .flat()
    .some(
      ({ rollingSince, chosen, automatic }) =>
        (automatic && (automatic.mayBegin || pausedBy)) || rollingSince !== undefined || chosen.length > 0,
    );
  facts.check(
    '1, a rollout begins only for a reason',
    wasAsked || facts.expiredAt.size > 0,
    'nobody asked for it, and no node was past maxAge while the window was open',
  );
}

export function noteExpired(facts: Facts) {
  const { site, servers, wishes, clockOffset, expiredAt, removals } = facts;
  const date = site.now() + clockOffset.value;
  for (const one of wishes.value) {
    const { maxAge, window } = one.template ?? {};
    if (!site.hasService || !maxAge || (window && !isOpen(window, date))) continue;
    for (const server of servers.all.filter((other) => !expiredAt.has(other) && !removals.has(other))) {
      if (date + slackMs - earliestBirth(facts, server) < policyOf(one).maxAgeMs) continue;
      expiredAt.set(server, site.now() - slackMs);
      site.count(`outcome: a node is past maxAge${window ? ', in its window' : ''}`, server.name);
    }
  }
}
