/** Reads what a request must know of the cloud, gives the request to the core, and answers with the plan that follows. */
import { withDeadline } from '../../../support/deadline.ts';
import { messageOf } from '../../../support/errors.ts';
import { createMutex, type Mutex } from '../../../support/promises.ts';
import { type PoolTemplate, readTemplate, TemplateError } from '../../template/index.ts';
import { checkBalancers, hasNewEntries } from '../balancers/check.ts';
import {
  awaitsCloud,
  cloudReading,
  lacksReading,
  nodeNamed,
  type Plan,
  placeLines,
  planFor,
  requireMeantCluster,
  sourcedTemplate,
  step,
  undoneRecord,
  withdrawnImage,
} from '../core/index.ts';
import type { Costs } from '../cost/index.ts';
import { checkTemplate, shapeOf } from '../machines/check.ts';
import { withDhcpSettled } from '../machines/inherited.ts';
import { locate } from '../machines/network.ts';
import { needsClusterLabels } from '../model/cluster.ts';
import type { Step } from '../model/messages.ts';
import type { Located } from '../model/network.ts';
import { knownPlace } from '../model/place.ts';
import type { PoolState } from '../model/pool.ts';
import type { CheckedRequest, FromObject, RequestOf, RequestOptions } from '../model/requests.ts';
import { canonical, makesSameNodes, templateDigest, withoutTraits } from '../model/revision.ts';
import { PoolError, type PoolErrorKind, type Reply } from '../model/views.ts';
import { needsOfAdoption, needsOfPool } from '../model/whereabouts.ts';
import type { Pools } from '../types.ts';
import type { Context } from './context.ts';
import type { Directory } from './directory.ts';
import { staysRemoved } from './removed.ts';
import { nowOf, type PoolRunner } from './runner.ts';

/** A command reads the cloud when it starts, and its requests need not do so again. */
const recentMs = 10_000;
/** How long a request waits to be stored, for the sake of its plan. */
const lookUpMs = 3000;

interface Asking extends RequestOptions {
  context: Context;
  pool: PoolRunner;
  costs?: Costs;
}

type Answer = Reply & { plan: Plan; after: PoolState };

function refuse(kind: PoolErrorKind, prefix: string, problems: string[]): void {
  if (problems.length > 0)
    throw new PoolError(kind, problems.map((problem) => `${prefix}: ${problem}`).join('\n'));
}

/** For a template that mixes an earlier machine with today's size and policies, which were never read together. */
function requireReadable(template: PoolTemplate, prefix: string): void {
  try {
    readTemplate(template);
  } catch (error) {
    if (!(error instanceof TemplateError)) throw error;
    refuse('invalid', prefix, error.problems);
  }
}

/** Reads the cloud and the cluster, and rejects unless the cloud could be read. `next` is a template to come. */
async function readPool(
  { context: { readings }, pool }: Asking,
  maxAgeMs: number,
  next?: PoolTemplate,
): Promise<void> {
  await readings.searchForMarks(maxAgeMs, needsOfPool(pool.state, next));
  await readings.read([pool], maxAgeMs);
  const { error } = cloudReading(pool.state);
  if (error) throw new Error(`cannot read the cloud: ${error}`);
}

async function balancerProblems({ context, pool }: Asking, template: PoolTemplate): Promise<string[]> {
  if (template.loadBalancers && pool.state.nodes.some(lacksReading)) await context.readings.read([pool]);
  return checkBalancers(context, pool.state, template);
}

function answerTo(
  { context, costs, withoutPlan }: Asking,
  { state, reply }: Step,
  located?: Located,
): Answer {
  const { changes = [], warnings = [], isRepeat } = reply ?? {};
  const plan = withoutPlan
    ? { changes: [], warnings: [], makesNodes: false }
    : planFor(state, nowOf(context));
  const namesPlace = plan.makesNodes || changes.some(({ action, outdates }) => action === 'add' || outdates);
  const place = namesPlace && !isRepeat && (located ?? knownPlace(state));
  return {
    place: place ? placeLines(state.record.template, place) : undefined,
    changes: isRepeat ? [] : [...changes, ...plan.changes],
    warnings: isRepeat ? [] : [...warnings, ...plan.warnings],
    cost: withoutPlan ? undefined : costs?.ofPlan(state, plan.changes),
    plan,
    after: state,
  };
}

function rehearse(asking: Asking, request: CheckedRequest): Answer {
  const { context, pool, by } = asking;
  return answerTo(
    { ...asking, withoutPlan: false },
    step(pool.state, { type: 'request', request, by }, nowOf(context)),
    request.located,
  );
}

async function submit(asking: Asking, request: CheckedRequest): Promise<Answer> {
  const { context, pool, by, dryRun, costs } = asking;
  if (!dryRun) return answerTo(asking, await pool.send({ type: 'request', request, by }), request.located);
  await costs?.loaded();
  const answer = rehearse(asking, request);
  const { record, freshness, cluster } = answer.after;
  // Which nodes would go depends on their health, except when the whole pool goes, or the drain is waived.
  if (!record.removing && !record.undrained && freshness.cluster === 'stale' && cluster?.error)
    throw new Error(`cannot read the cluster: ${cluster.error}`);
  context.logger.info(
    { pool: pool.name, by, dryRun, changes: answer.changes },
    'a dry run, which changes nothing',
  );
  return answer;
}

async function apply(asking: Asking, request: RequestOf<'apply'> & FromObject): Promise<Reply> {
  const { context, pool, unattended, dryRun } = asking;
  const { template: written, adopt } = request;
  const { history } = context;
  // An object's pool cannot be removed while the object is there, so the object always brings it back.
  const isFile = unattended && !request.object;
  if (isFile && staysRemoved(history, pool.state, written)) {
    const warning =
      'it was removed on purpose, so its file is passed over; pool apply, or a later change to the file, brings it back';
    return { changes: [], warnings: [warning] };
  }
  const { template, source } = sourcedTemplate(pool.state, request, withDhcpSettled(pool.state, written), {
    isFromService: unattended,
    lastText: history.of(pool.name)?.fileTemplate,
  });
  if (source?.differs === 'undo' && source.text !== pool.state.record.source?.text)
    requireReadable(template, `${pool.name}: with the revision that was gone back to`);
  const stored = pool.state.origin === 'stored' ? pool.state.record : undefined;
  const fromFile = isFile ? { fileTemplate: templateDigest(written) } : {};
  // Noted before the checks: a change that fails them is tried again, perhaps after the pool has been removed.
  if (stored?.source && !dryRun) await history.set(pool.name, fromFile).catch(() => {});
  const same = stored !== undefined && makesSameNodes(stored.template, template);
  // The service must start while the cloud is down, and on pools that a stricter release would not have taken.
  const skipsChecks = unattended && same && !adopt && !hasNewEntries(pool.state, template);
  if (adopt) await context.readings.searchForMarks(recentMs, needsOfAdoption(pool.name));
  if (!skipsChecks) await readPool(asking, recentMs, template);
  const shape = same ? stored.shape : await shapeOf(context, template);
  // A pool that moves is checked against the cluster that was given.
  const moved = request.newCluster && { cluster: undefined, expectedCluster: undefined };
  const { problems, warnings, withdrawn } = skipsChecks
    ? { problems: [], warnings: [], withdrawn: false }
    : await checkTemplate(
        context,
        { ...pool.state, record: { ...pool.state.record, ...moved } },
        template,
        same ? stored.images[stored.revision]?.id : undefined,
        adopt,
      );
  const unlocated = { ...request, template, checked: { shape, withdrawn, source } };
  // The nodes that it adopts show where it builds.
  const { state } = adopt ? step(pool.state, { type: 'request', request: unlocated }, nowOf(context)) : pool;
  const checked = { ...unlocated, located: skipsChecks ? undefined : await locate(context, state, template) };

  // A pool that makes no node now may change its size or policies although, say, its join token is not at hand.
  const blocksOf = (one: PoolTemplate): string => canonical([one.machine, withoutTraits(one).join]);
  const keepsBlocks = stored !== undefined && blocksOf(template) === blocksOf(stored.template);
  const mayPass = problems.length === 0 || (keepsBlocks && !rehearse(asking, checked).plan.makesNodes);
  // The service tries a conflict again: a token file may not be mounted yet, and its other pools must run meanwhile.
  refuse(unattended ? 'conflict' : 'invalid', pool.name, [
    ...(mayPass ? [] : problems),
    ...(skipsChecks ? [] : await balancerProblems(asking, template)),
  ]);
  const answer = await submit(asking, checked);
  const notRemoved = { removed: undefined, lastTemplate: undefined, fileAfterRemoval: undefined };
  if (!dryRun) await history.set(pool.name, { ...notRemoved, ...fromFile }).catch(() => {});
  return { ...answer, warnings: [...answer.warnings, ...problems, ...warnings] };
}

/** Makes the checks of an apply on the record that an undo leads to. */
async function undo(asking: Asking, request: RequestOf<'roll'>): Promise<Reply> {
  const { context, pool } = asking;
  const undone = undoneRecord(pool.state);
  if (!undone) return perform(asking, request);
  const { template, revision, images, shape } = undone;
  const prefix = `${pool.name}: cannot go back to revision ${revision}`;
  requireReadable(template, prefix);
  await readPool(asking, recentMs, template);
  const { problems, warnings, withdrawn } = await checkTemplate(
    context,
    pool.state,
    template,
    images[revision]?.id,
  );
  refuse('invalid', prefix, [...problems, ...(await balancerProblems(asking, template))]);
  const located = await locate(context, pool.state, template);
  const answer = await submit(asking, { ...request, located, checked: { shape, withdrawn } });
  return { ...answer, warnings: [...answer.warnings, ...warnings] };
}

/** A plan says where new nodes go. The request itself needs no look-up, so it is not refused for want of one. */
async function withLocation(asking: Asking, request: CheckedRequest): Promise<CheckedRequest> {
  const { context, pool, dryRun, withoutPlan } = asking;
  const { state } = pool;
  if (withoutPlan || (!dryRun && knownPlace(state)) || !rehearse(asking, request).plan.makesNodes)
    return request;
  const limit = {
    clock: context.runtime.clock,
    ms: lookUpMs,
    what: 'looking for the network',
    signal: context.halt,
  };
  const lookUp = (halt: AbortSignal): Promise<Located> =>
    locate({ ...context, halt }, state, state.record.template);
  const located = await (dryRun ? lookUp(context.halt) : withDeadline(limit, lookUp).catch(() => undefined));
  return { ...request, located };
}

async function perform(asking: Asking, request: CheckedRequest): Promise<Reply> {
  const { context, pool, dryRun } = asking;
  if (dryRun) await readPool(asking, pool.state.role === 'service' ? 0 : recentMs);
  // Without a drain, a scale-down chooses its nodes at once.
  else if ((request.type === 'scale' || request.type === 'resize') && request.noDrain)
    await readPool(asking, recentMs);
  const answer = await submit(asking, await withLocation(asking, request));
  if (!dryRun || !answer.plan.makesNodes) return answer;
  // A real run checks the template when it makes a node, so a dry run that would make one checks it too.
  const { record } = answer.after;
  const { template } = record;
  const pinned = record.images[record.revision]?.id;
  const { problems, warnings, withdrawn } = await checkTemplate(context, answer.after, template, pinned);
  const isStuck = pinned && withdrawn && !template.maxAge;
  refuse('invalid', pool.name, isStuck ? [withdrawnImage(template, pinned), ...problems] : problems);
  return { ...answer, warnings: [...answer.warnings, ...warnings] };
}

/** The record and the label on the node's server change together. */
async function protectNode(asking: Asking, request: RequestOf<'protectNode'>): Promise<Reply> {
  const { context, pool, dryRun, by } = asking;
  if (dryRun) return perform(asking, request);
  if (request.protected) {
    const reply = await perform(asking, request);
    return { ...reply, warnings: [...reply.warnings, ...(await context.protection().label(pool))] };
  }
  // A request that the core refuses must leave the label.
  step(pool.state, { type: 'request', request, by }, nowOf(context));
  return context.protection().lift(nodeNamed(pool.state, request.node), () => perform(asking, request));
}

/** Whether the request waits for the first search of the account. Other deletes are decided only after it anyway. */
function awaitsSearch({ strays, searchError, record }: PoolState, request: CheckedRequest): boolean {
  if (strays || searchError) return false;
  // Of what bears an earlier pool id, a removal takes only what is known when it is asked for.
  return request.type === 'remove' || needsClusterLabels(record, request);
}

export function createRequests(context: Context, directory: Directory, costs?: Costs): Pools['request'] {
  // A pool's template changes one at a time, or two applies could both add the pool, and an undo could check the wrong one.
  const templateChanges = new Map<string, Mutex>();

  function changingTemplate(name: string, change: () => Promise<Reply>): Promise<Reply> {
    const inTurn = templateChanges.get(name) ?? createMutex();
    templateChanges.set(name, inTurn);
    return inTurn(change);
  }

  const answer: Pools['request'] = async (name, request, options) => {
    function about(pool: PoolRunner): Asking {
      if (options?.cluster) requireMeantCluster(pool.state, request, options.cluster);
      return { ...options, context, pool, costs };
    }
    const known = directory.find(name);
    // The core refuses the request if this fails.
    if (known && awaitsCloud(known.state, request)) await readPool(about(known), recentMs).catch(() => {});
    if (known && awaitsSearch(known.state, request))
      await context.readings.searchForMarks(recentMs, needsOfPool(known.state)).catch(() => {});
    if (request.type === 'apply') {
      return changingTemplate(name, () =>
        directory.withPool(name, (pool) => apply(about(pool), request)),
      ).catch((error: unknown) => {
        if (options?.unattended)
          directory.find(name)?.notify({ type: 'source refused', error: messageOf(error) });
        throw error;
      });
    }
    // A pool that the store has lost is not known until the account has been searched.
    if (!directory.find(name))
      await context.readings.searchForMarks(Number.MAX_VALUE, ({ error }) => !error && !directory.find(name));
    if (request.type === 'roll' && request.undo)
      return changingTemplate(name, () => undo(about(directory.get(name)), request));
    if (request.type === 'protectNode') return protectNode(about(directory.get(name)), request);
    return perform(about(directory.get(name)), request);
  };

  return async (name, request, options) => {
    const answered = answer(name, request, options);
    context.track(answered.catch(() => {}));
    const { changes, warnings, place, cost } = await answered;
    return { changes, warnings: [...new Set(warnings)], place, cost };
  };
}
