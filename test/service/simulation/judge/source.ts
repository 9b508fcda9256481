/** Promise 11: who may change the pool's template, and what restarts and repeats leave as it is. */
import { isDeepStrictEqual } from 'node:util';
import { canonical } from '../../../../service/pools/model/revision.ts';
import { PoolError, type PoolView } from '../../../../service/pools/types.ts';
import type { PoolTemplate } from '../../../../service/template/index.ts';
import { scheduledMin } from '../objects/wishes.ts';
import { poolFilePath } from '../site.ts';
import { type Facts, noticeMs } from './facts.ts';
import { isSameTemplate, type Request, type Wishes } from './wishes.ts';

/** From a change of a file until the service has read it twice. */
export const followMs = 2 * noticeMs;

export function judgeFileIsWhole({ file, site, check }: Facts, template: PoolTemplate) {
  const isWhole = file.between(0, site.now()).some((saved) => saved && isSameTemplate(saved, template));
  check('11, only a whole file is applied', isWhole, JSON.stringify(template));
}

/** `followMs` after the file was saved. */
export function judgeEditWasTaken(facts: Facts, since: number) {
  const { wishes, file, disturbances, site, check } = facts;
  if (disturbances.decidedSince(site.now() - since) < since || wishes.value.some(({ removing }) => removing))
    return;
  check(
    facts.hasTroubleElsewhere ? '12, trouble stays where it is' : '11, an edit of the file is taken up',
    facts.fileAskedAt >= file.since(site.now()) ||
      wishes.value.some(({ source }) => source && isSameTemplate(source.template, file.value)),
    'the service has not applied the file',
  );
}

/** A status from the store's writer. */
export function judgeTemplate({ wishes, file, isFileRefused, check }: Facts, pool: PoolView) {
  if (pool.recordLost || pool.removing) return;
  const agreeing = wishes.value.filter(({ template }) => template && isSameTemplate(template, pool.template));
  check('11, the template is as its writer left it', agreeing.length > 0, JSON.stringify(pool.template));
  if (!file.value || agreeing.length === 0 || agreeing.some(({ source }) => !source)) return;
  const isShown = pool.conditions.some(({ type, reason }) => type === 'Drifted' && reason === 'Source');
  // The same condition says that the file cannot be applied.
  if (isShown && isFileRefused) return;
  // A file that the pool has yet to take differs from it too.
  const truths = agreeing.flatMap(({ source }) => [source.template, file.value]);
  check(
    '11, a condition says when the pool differs from its file',
    truths.some((text) => isShown !== isSameTemplate(text, pool.template)),
    isShown ? 'it says so without cause' : 'none does',
  );
}

/** A command's apply has been answered. `error` is undefined when it was granted. */
export function judgeWriter(facts: Facts, before: Wishes[], request: Request, error?: Error) {
  const { site, file, disturbances, check } = facts;
  if (request.kind !== 'apply' || request.from === 'the service' || !site.hasFiles) return;
  if (error && !(error instanceof PoolError)) return;
  const isSentToFile = error?.message.includes(poolFilePath) && error.message.includes('--take-over');
  const goneSince = Math.max(file.since(site.now()), facts.storeLostAt);
  const isLongGone = !file.value && disturbances.decidedSince(followMs) > goneSince;
  if (request.takeOver || isLongGone)
    return check(
      '11, commands may take over, and have a pool whose file is gone',
      !isSentToFile,
      error?.message,
    );
  const isForbidden = ({ source, template, removing }: Wishes) =>
    source && !source.isOverruled && !removing && !isSameTemplate(template, request.template);
  if (file.value && request.from !== 'the file' && before.every(isForbidden))
    check('11, a second writer is refused', error, 'a command has changed the template');
}

/** What a pool's record says, as far as a status shows it. */
export function askedOf(pool?: PoolView) {
  return pool && [pool.target, pool.power, pool.revision, pool.removing, canonical(pool.template)];
}

/** `before` and `after` are `askedOf` the pool around a request that it had been granted already. */
export function judgeRepeat(
  facts: Facts,
  { from, template }: Request,
  before?: unknown[],
  after?: unknown[],
) {
  // Nodes that are taken back change the target.
  if (facts.storeLostAt > facts.succeededAt || (before && !after)) return;
  // A schedule that has just opened raises the target with the pool's next decision.
  const min = template ? scheduledMin(template, facts.site.now() + facts.clockOffset.value) : 0;
  const grown = before && [Math.max(before[0] as number, min), ...before.slice(1)];
  facts.check(
    from === 'the service' ? '11, a restart changes nothing' : '11, a repeat changes nothing more',
    isDeepStrictEqual(before, after) || isDeepStrictEqual(grown, after),
    `${before} has become ${after}`,
  );
}
