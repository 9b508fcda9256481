/** What applying a template means for a pool's record. */
import { defaultOptions, parseLedger, randomId } from '../../../driver/internal.ts';
import { withDeadline } from '../../../support/deadline.ts';
import { plural, quote, sameWords, suggest } from '../../../support/text.ts';
import type { PoolTemplate } from '../../template/index.ts';
import { type Context, connect } from '../context.ts';
import type { Pool } from '../state/pool.ts';
import { type NodeRecord, type PoolRecord, stateVersion } from '../store/records.ts';
import { canonical, revisionOf } from '../store/revision.ts';
import { type Change, PoolError } from '../types.ts';
import { type Outcome, resized } from './commands.ts';

type Shape = PoolRecord['shape'];

const poolIdLength = 6;
const lookUpMs = 60_000;

/** Only IONOS knows a CUBE's size, and the autoscaler needs it before there is any node. */
export async function shapeOf(context: Context, { machine }: PoolTemplate): Promise<Shape> {
  const { serverType, template, cores, ram, diskSize } = { ...defaultOptions, ...machine };
  if (!sameWords(serverType, 'CUBE')) return { cores, ramMb: ram, diskGb: diskSize };
  const cloud = await connect(context, machine);
  const deadline = {
    clock: context.runtime.clock,
    ms: lookUpMs,
    what: 'listing CUBE templates',
    signal: context.halt,
  };
  const offers = await withDeadline(deadline, (signal) => cloud.with({ signal }).templates.list());
  const offer = offers.find(({ id, name }) => sameWords(id, template) || sameWords(name, template));
  if (offer) return { cores: offer.cores, ramMb: offer.ram, diskGb: offer.storageSize };
  const names = offers.map(({ name }) => name);
  throw new PoolError(
    'invalid',
    `machine.template: ${quote(template)} is not a template; ${suggest(template, names)}`,
  );
}

function within({ min, max }: PoolTemplate, size: number): number {
  return Math.min(Math.max(size, min), max);
}

/** `survivors` are the nodes of a pool of this name whose record was lost. None of them is surplus for that. */
export function newPool(
  context: Context,
  template: PoolTemplate,
  shape: Shape,
  survivors: NodeRecord[],
): PoolRecord {
  const living = survivors.filter(({ state }) => state !== 'deleting').length;
  const mark = survivors.map(({ config }) => parseLedger(config?.Ledger)?.pool).find(Boolean);
  return {
    version: stateVersion,
    id: mark ?? randomId(context.runtime.random, poolIdLength),
    template,
    revision: revisionOf(template),
    shape,
    target: within(template, Math.max(template.size ?? 0, living)),
    power: 'on',
    removing: false,
    images: {},
    removed: [],
    sizeChanges: [],
  };
}

/** Both are judged by this release, so one that spells templates differently changes no revision. */
export function makesSameNodes(one: PoolTemplate, other: PoolTemplate): boolean {
  return revisionOf(one) === revisionOf(other);
}

export function update({ record, roster }: Pool, template: PoolTemplate, shape: Shape): Outcome {
  const same = makesSameNodes(record.template, template);
  const revision = same ? record.revision : revisionOf(template);
  // The size in the file is where the pool starts. Only changing it overrules what has scaled the pool since.
  const size = template.size === record.template.size ? undefined : template.size;
  const target = within(template, size ?? record.target);
  const revisions = roster.all().map((node) => node.record.revision);
  const inUse = new Set([revision, ...revisions]);
  const pins = Object.entries(record.images).filter(([key, { withdrawn }]) => inUse.has(key) && !withdrawn);
  const withdrawn = record.images[revision]?.withdrawn;

  const changes: Change[] = [];
  if (!same) {
    const outdated = [...roster.in('member')].filter(
      (node) => node.stored && node.record.revision !== revision,
    );
    const effect =
      outdated.length > 0
        ? `, which outdates ${plural(outdated.length, 'node')} until you roll the pool`
        : '';
    changes.push({ action: 'update', detail: `revision ${record.revision} to ${revision}${effect}` });
  } else if (canonical({ ...template, machine: null }) !== canonical({ ...record.template, machine: null })) {
    changes.push({ action: 'update', detail: 'settings that outdate no node' });
  }
  if (withdrawn) changes.push({ action: 'update', detail: 'the withdrawn image is no longer pinned' });
  changes.push(...resized(record.target, target));
  if (changes.length === 0) return { changes };
  // A rollout was asked for toward one revision, and not toward the next.
  const rollout = same ? record.rollout : undefined;
  const images = Object.fromEntries(pins);
  return {
    record: { ...record, template, revision, shape, target, rollout, images },
    changes,
    retry: withdrawn,
  };
}
