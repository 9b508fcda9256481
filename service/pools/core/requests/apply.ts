/** What applying a template means for a pool's record. */

import { plural } from '../../../../support/text.ts';
import { traitsOf } from '../../../join/traits.ts';
import type { PoolTemplate } from '../../../template/index.ts';
import { departureOf, isOutdated, machineOf } from '../../model/node.ts';
import type { PoolState } from '../../model/pool.ts';
import type { EarlierRevision, PoolRecord } from '../../model/record.ts';
import type { AppliedObject, CheckedRequest, TemplateFacts } from '../../model/requests.ts';
import { canonical, makesSameNodes, revisionAmong, revisionOf } from '../../model/revision.ts';
import { evicts, firstTraitsOf, mayAwaitTaint } from '../../model/traits.ts';
import type { Change } from '../../model/views.ts';
import { revisionsToRoll } from '../automatic.ts';
import { withGivenCluster } from '../cluster.ts';
import { type Pause, pausedRollout } from '../rollout.ts';
import { adopt } from './adopt.ts';
import { difference } from './difference.ts';
import { type Outcome, resized } from './outcome.ts';

export interface Changed {
  record: PoolRecord;
  changes: Change[];
}

/** A pool's record must fit a Kubernetes Secret, and each template may hold a quarter of that. */
const earlierLimits = { revisions: 5, characters: 300_000 };

function within({ min, max }: PoolTemplate, size: number): number {
  return Math.min(Math.max(size, min), max);
}

function remember(
  { template, revision, shape, images, earlier }: PoolRecord,
  next: string,
): EarlierRevision[] {
  const latest = { template, revision, shape, image: images[revision]?.id };
  const all = [...earlier.filter((other) => other.revision !== next), latest].slice(-earlierLimits.revisions);
  while (all.length > 1 && JSON.stringify(all).length > earlierLimits.characters) all.shift();
  return all;
}

/** What is about to be lost of the labels and taints so far. */
function traitsToKeep(
  { record, nodes }: PoolState,
  template: PoolTemplate,
  isSameRevision: boolean,
): Partial<PoolRecord> {
  const first = nodes.flatMap((node) => {
    const traits =
      node.joins !== false && !node.firstTraits && machineOf(node) && firstTraitsOf(node, record);
    return traits && record.template.join ? [[node.revision, traits]] : [];
  });
  const before = traitsOf(record.template.join);
  const earlier = before.join() === traitsOf(template.join).join() ? record.earlierTraits : before;
  const keepsNodes = isSameRevision && canonical(template.zones) === canonical(record.template.zones);
  return {
    firstTraits: first.length > 0 ? Object.fromEntries(first) : undefined,
    earlierTraits: keepsNodes ? earlier : undefined,
  };
}

/** Drains for a taint stay paused through a change of revision, and a new source's are paused from the start. */
function pauseOfDrains(
  { record, nodes }: PoolState,
  changed: PoolRecord,
  isFromNewSource: boolean,
): Pause | undefined {
  if (!nodes.some((node) => mayAwaitTaint(node, changed))) return undefined;
  const { paused, pausedBy, holdsDrains } = record.rollout ?? {};
  if (paused && pausedBy) return { paused, pausedBy };
  if (holdsDrains)
    return { paused: 'drains for a taint were paused with an earlier rollout', pausedBy: 'the pool' };
  const had = traitsOf(record.template.join);
  const brought = traitsOf(changed.template.join).filter((trait) => evicts(trait) && !had.includes(trait));
  if (!isFromNewSource || brought.length === 0) return undefined;
  return { paused: `a new source brings the taint ${brought.join(', ')}`, pausedBy: 'the pool' };
}

/**
 * The record with another template, and what that changes. The target is the caller's to settle. A template from a
 * new source may differ by accident, so it replaces and drains no node by itself. An undo names the revision that it goes back to.
 */
export function withTemplate(
  pool: PoolState,
  template: PoolTemplate,
  shape: PoolRecord['shape'],
  { isFromNewSource = false, backTo }: { isFromNewSource?: boolean; backTo?: EarlierRevision } = {},
): Changed {
  const { record, nodes } = pool;
  const same = !backTo && makesSameNodes(record.template, template);
  // Going back finds the earlier revision's nodes up to date again.
  const known = same
    ? record
    : (backTo ?? record.earlier.findLast((other) => makesSameNodes(other.template, template)));
  const revision = known?.revision ?? revisionOf(template);
  const inUse = new Set([revision, ...nodes.map((node) => node.revision)]);
  const changed: PoolRecord = {
    ...record,
    ...traitsToKeep(pool, template, same),
    template,
    revision,
    shape,
    images: Object.fromEntries(Object.entries(record.images).filter(([key]) => inUse.has(key))),
    earlier: same ? record.earlier : remember(record, revision),
    // A rollout was asked for toward one revision, and not toward the next.
    rollout: same ? record.rollout : undefined,
    isUndone: same ? record.isUndone : undefined,
  };
  changed.rollsFrom = isFromNewSource && !same ? undefined : revisionsToRoll(pool, changed);
  const changes = difference(record.template, template);
  // An undo is a `pool roll`, which ends a pause.
  const pause = backTo ? undefined : pauseOfDrains(pool, changed, isFromNewSource);
  if (pause && !changed.rollout?.paused)
    changes.push({ action: 'pause', detail: 'no node is drained for a NoExecute taint until pool roll' });
  if (pause) changed.rollout = pausedRollout(changed, nodes, pause);
  if (same) return { record: changed, changes };
  const outdated = nodes.filter(
    (node) => node.stored !== 'never' && !departureOf(node) && isOutdated(node, changed),
  );
  const until = outdated.every((node) => changed.rollsFrom?.includes(node.revision))
    ? ''
    : ' until you roll the pool';
  const effect = outdated.length > 0 ? `, which outdates ${plural(outdated.length, 'node')}${until}` : '';
  changes.push({ action: 'update', detail: `revision ${record.revision} to ${revision}${effect}` });
  if (record.rollout && !pause) changes.push({ action: 'update', detail: 'the rollout ends' });
  return { record: changed, changes };
}

export function withoutPin(record: PoolRecord): PoolRecord {
  return {
    ...record,
    images: Object.fromEntries(Object.entries(record.images).filter(([key]) => key !== record.revision)),
  };
}

export function withoutWithdrawnPin({ record, changes }: Changed): Changed {
  return {
    record: withoutPin(record),
    changes: [...changes, { action: 'update', detail: 'the withdrawn image is no longer pinned' }],
  };
}

/** `size` is where a pool starts. Only changing it, or the bounds, overrules what has scaled the pool since. */
function targetAfter(
  before: PoolRecord,
  template: PoolTemplate,
  source: PoolRecord['source'],
  isScaled = false,
): number {
  // A file's size is compared with its own last one, whatever commands have applied meanwhile.
  const isFromSource =
    source && before.source && !source.isGone && (source.text !== before.source.text || before.source.isGone);
  const [from = 0, to = from] = isFromSource
    ? [before.source?.size, source.size]
    : [before.template.size, template.size];
  const target =
    isScaled || to === from ? before.target : (to > from ? Math.max : Math.min)(before.target, to);
  const hasNewBounds = template.min !== before.template.min || template.max !== before.template.max;
  return hasNewBounds ? within(template, target) : target;
}

function update(
  pool: PoolState,
  template: PoolTemplate,
  { shape, withdrawn, source }: TemplateFacts,
  { isCopy, isScaled }: Partial<AppliedObject> = {},
): Outcome {
  const before = pool.record;
  const changed = withTemplate(pool, template, shape, {
    isFromNewSource: isCopy || source?.file !== before.source?.file,
  });
  const retry = withdrawn || changed.record.images[changed.record.revision]?.withdrawn;
  const { record, changes } = retry ? withoutWithdrawnPin(changed) : changed;
  // The size and the bounds of an object from a backup may be long out of date.
  const asked = isCopy ? before.target : targetAfter(before, template, source, isScaled);
  const isHeld = before.hasOldSize && asked < Math.min(before.target, template.max);
  const target = isHeld ? Math.min(before.target, template.max) : asked;
  const held = `its size is lower than in the backup that was restored, perhaps since long ago, so the target stays ${target}; pool scale ${template.name} ${asked} lowers it`;
  changes.push(...resized(before.target, target));
  const isAsStored =
    changes.length === 0 && canonical([template, source]) === canonical([before.template, before.source]);
  if (isAsStored && !before.hasOldSize) return { changes };
  return {
    record: { ...record, target, source, hasOldSize: undefined },
    changes,
    warnings: isHeld ? [held] : [],
    retry,
  };
}

/** For a pool without a record. It may have nodes all the same, and none of them is surplus for that. */
function add(
  { record: blank, nodes }: PoolState,
  template: PoolTemplate,
  { shape, source }: TemplateFacts,
): Outcome {
  const id = nodes.map((node) => machineOf(node)?.pool).find(Boolean) ?? blank.id;
  const target = Math.max(within(template, source?.object?.replicas ?? template.size ?? 0), blank.target);
  const record = { ...blank, id, template, revision: revisionAmong(nodes, template), shape, target, source };
  const stopped = record.power === 'off' ? ', stopped' : '';
  const detail = `pool ${template.name}, revision ${record.revision}, target ${target}${stopped}`;
  return { record, changes: [{ action: 'add', detail }] };
}

export function apply(pool: PoolState, request: CheckedRequest & { type: 'apply' }): Outcome {
  const { template, checked = pool.record } = request;
  const applied =
    pool.origin === 'stored' ? update(pool, template, checked, request.object) : add(pool, template, checked);
  const outcome = adopt(pool, applied, request);
  const moved = request.newCluster ? withGivenCluster(pool, outcome.record ?? pool.record) : undefined;
  return moved ? { ...outcome, record: moved.record, changes: [...outcome.changes, moved.change] } : outcome;
}
