/** Applying a template, or going back to an earlier one: the requests that are checked against the cloud before they are stored. */
import { type PoolTemplate, readTemplate, TemplateError } from '../../template/index.ts';
import { checkBalancers, hasNewEntries } from '../balancers/check.ts';
import type { Costs } from '../cost/index.ts';
import type { Situation } from '../decide/health.ts';
import type { Directory } from '../directory.ts';
import { excusedOptions, withDhcpSettled } from '../inherited.ts';
import type { Observer } from '../observe/observer.ts';
import type { Reconciler } from '../reconciler.ts';
import type { Pool } from '../state/pool.ts';
import type { PoolRecord } from '../store/records.ts';
import { canonical, makesSameNodes, templateDigest } from '../store/revision.ts';
import { type ApplyOptions, PoolError, type Reply } from '../types.ts';
import { add, adopt, update } from './apply.ts';
import { checkTemplate, shapeOf, type TemplateCheck } from './check.ts';
import type { Outcome } from './commands.ts';
import { look, perform, recentMs, rehearse } from './perform.ts';
import { staysRemoved } from './removed.ts';

const unchecked: TemplateCheck = { problems: [], warnings: [] };

export async function applyTemplate(
  directory: Directory,
  reconciler: Reconciler,
  written: PoolTemplate,
  options: ApplyOptions,
  costs?: Costs,
): Promise<Reply> {
  const { pool } = reconciler;
  const { context, name } = pool;
  const { observer } = directory;
  const { unattended, dryRun } = options;
  if (unattended && staysRemoved(pool, written))
    return {
      changes: [],
      warnings: [
        'it was removed on purpose, so its file is passed over; pool apply, or a later change to the file, brings it back',
      ],
    };

  const template = withDhcpSettled(pool, written);
  const stored = pool.origin === 'stored' ? pool.record : undefined;
  // Noted before the checks: a change that fails them is tried again, perhaps after the pool has been removed.
  if (unattended && stored && !dryRun)
    await context.history.set(name, { fileTemplate: templateDigest(written) }).catch(() => {});
  const same = stored !== undefined && makesSameNodes(stored.template, template);
  // The service must start while the cloud is down, and on pools that a stricter release would not have taken.
  const skipsChecks = unattended && same && !hasNewEntries(pool, template);
  if (!skipsChecks) await look(observer, pool, recentMs);
  const shape = same ? stored.shape : await shapeOf(context, template);
  const pinned = same ? stored.images[stored.revision]?.id : undefined;
  const hasNodes = pool.nodes.length > 0 || options.adopt === true;
  const check = skipsChecks
    ? unchecked
    : await checkTemplate(context, template, {
        pinned,
        hasNodes,
        excused: excusedOptions(pool, template),
      });

  function request(situation: Situation): Outcome {
    if (situation.record.removing)
      throw new PoolError('conflict', `${name} is being removed; pool rm finishes that`);
    const outcome =
      pool.origin === 'stored'
        ? update(situation, template, shape, check.withdrawn)
        : add(situation, template, shape);
    const foreign = options.adopt ? pool.observed.strays.filter(({ isOwn }) => !isOwn) : [];
    return adopt(situation, outcome, situation.record, foreign);
  }
  // A pool that makes no node now may change its size or policies although, say, its join token is not at hand.
  const keepsBlocks =
    canonical([template.machine, template.join]) ===
    canonical([stored?.template.machine, stored?.template.join]);
  const mayPass = check.problems.length === 0 || (keepsBlocks && !rehearse(pool, request).plan.makesNodes);
  const problems = [
    ...(mayPass ? [] : check.problems),
    ...(skipsChecks ? [] : await checkBalancers(pool, observer, template)),
  ];
  if (problems.length > 0)
    // The service tries a conflict again: a token file may not be mounted yet, and its other pools must run meanwhile.
    throw new PoolError(
      unattended ? 'conflict' : 'invalid',
      problems.map((problem) => `${name}: ${problem}`).join('\n'),
    );

  if (dryRun) await costs?.loaded();
  const performed = await perform(reconciler, observer, options, request);
  const { changes, warnings } = performed;
  const cost = costs?.ofRequest(performed);
  if (!dryRun) {
    directory.sortStrays();
    const facts = {
      removed: undefined,
      lastTemplate: undefined,
      fileAfterRemoval: undefined,
      ...(unattended && { fileTemplate: templateDigest(written) }),
    };
    await context.history.set(name, facts).catch(() => {});
  }
  return { changes, warnings: [...warnings, ...check.problems, ...check.warnings], cost };
}

/** Makes the checks of an apply on the record that an undo leads to, and rejects if one fails. */
export async function checkUndo(
  pool: Pool,
  observer: Observer,
  { template, revision, images }: PoolRecord,
): Promise<TemplateCheck> {
  const refusal = (problems: string[]): PoolError =>
    new PoolError(
      'invalid',
      problems
        .map((problem) => `${pool.name}: cannot go back to revision ${revision}: ${problem}`)
        .join('\n'),
    );
  try {
    // The earlier machine has never been read together with today's size and policies.
    readTemplate(template);
  } catch (error) {
    throw error instanceof TemplateError ? refusal(error.problems) : error;
  }
  await look(observer, pool, recentMs);
  const check = await checkTemplate(pool.context, template, {
    pinned: images[revision]?.id,
    hasNodes: pool.nodes.length > 0,
    excused: excusedOptions(pool, template),
  });
  const problems = [...check.problems, ...(await checkBalancers(pool, observer, template))];
  if (problems.length > 0) throw refusal(problems);
  return check;
}
