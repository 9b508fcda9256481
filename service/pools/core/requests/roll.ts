/** What each request to replace nodes means for a pool's record. */

import { abbreviateList, plural } from '../../../../support/text.ts';
import { traitsOf, withTraits } from '../../../join/traits.ts';
import { problemOf } from '../../model/health.ts';
import {
  isEstablished,
  isFailed,
  isOutdated,
  isProtected,
  machineOf,
  mayStay,
  type Node,
} from '../../model/node.ts';
import { policyOf } from '../../model/policy.ts';
import type { PoolState } from '../../model/pool.ts';
import type { PoolRecord } from '../../model/record.ts';
import type { CheckedRequest, RequestOf } from '../../model/requests.ts';
import { type Change, PoolError } from '../../model/views.ts';
import { protectedWarnings } from '../conditions.ts';
import { awaitsOwnWork, dueForReplacement, pausedRollout } from '../rollout.ts';
import { type Changed, withoutPin, withoutWithdrawnPin, withTemplate } from './apply.ts';
import {
  isGoingForGood,
  nodeNamed,
  type Outcome,
  requireCount,
  requireUnprotected,
  withRemoved,
} from './outcome.ts';
import { afterUndo, withNodesOf } from './source.ts';

type Rollout = NonNullable<PoolRecord['rollout']>;

function pause({ record, nodes }: PoolState, pausedBy = 'someone'): Outcome {
  const rollout = pausedRollout(record, nodes, { paused: `${pausedBy} asked for that`, pausedBy });
  if (!rollout) throw new PoolError('conflict', `${record.template.name} has no rollout to pause`);
  if (rollout === record.rollout) return { changes: [] };
  const detail = 'no further replacement begins; those under way are finished';
  return { record: { ...record, rollout }, changes: [{ action: 'pause', detail }] };
}

/** The revision before, with the pool's present size and policies. */
function undo(pool: PoolState): Changed {
  const { template, earlier } = pool.record;
  const previous = earlier.at(-1);
  if (!previous) throw new PoolError('conflict', `${template.name} has no earlier revision to go back to`);
  const { record, changes } = withTemplate(pool, withNodesOf(template, previous.template), previous.shape, {
    backTo: previous,
  });
  const pin = previous.image && { [record.revision]: { id: previous.image } };
  const images = { ...pin, ...record.images };
  return { record: { ...record, images, isUndone: true, source: afterUndo(record) }, changes };
}

/** If labels and taints were the last to change, an undo is about them, and replaces no node. A repeat changes nothing. */
function undoTraits(pool: PoolState): Outcome | undefined {
  const { template, shape, earlierTraits, rollout } = pool.record;
  const isRolling = rollout && pool.nodes.some((node) => isOutdated(node, pool.record));
  if (!earlierTraits || !template.join || isRolling) return undefined;
  if (traitsOf(template.join).join() === earlierTraits.join()) return { changes: [] };
  const { record, changes } = withTemplate(
    pool,
    { ...template, join: withTraits(template.join, earlierTraits) },
    shape,
  );
  return { record: { ...record, earlierTraits, source: afterUndo(record) }, changes, retry: true };
}

function requireRoomForAddress(record: PoolRecord, due: Iterable<Node>): void {
  const wanted = record.template.machine.nicIps ?? [];
  const holder = [...due].find((node) => machineOf(node)?.fixedAddresses.some((ip) => wanted.includes(ip)));
  if (!holder || policyOf(record).surge === 0) return;
  throw new PoolError(
    'conflict',
    `${holder.name} holds the address in machine.nicIps, so its replacement cannot be made first. Set rollout.surge to 0 to have it deleted first, and give no --batch`,
  );
}

/** Begins or resumes a rollout. `base` is the record so far, and `changes` what led to it. */
function begin(pool: PoolState, base: PoolRecord, rollout: Rollout, changes: Change[]): Outcome {
  const rolling = {
    ...base,
    rollout: { ...rollout, paused: undefined, pausedBy: undefined, holdsDrains: undefined },
  };
  const members = pool.nodes.filter(mayStay);
  const due = dueForReplacement(rolling, members);
  const warnings = rollout.chosenOnly
    ? []
    : protectedWarnings({ record: base, nodes: members }).map(({ message }) => message);
  // Its pause may hold back a drain for a taint.
  if (due.size === 0 && base.rollout?.paused)
    return {
      record: rolling,
      changes: [...changes, { action: 'roll', detail: 'the pause ends' }],
      warnings,
      retry: true,
    };
  if (due.size === 0)
    return {
      record: changes.length > 0 ? base : undefined,
      changes,
      warnings,
      retry: base.rollout !== undefined,
    };
  if (base.power === 'off')
    throw new PoolError('conflict', `${base.template.name} is stopped; start it first`);
  requireRoomForAddress(rolling, due.keys());
  // Left in the pool, the nodes that paused the rollout would pause it again.
  const failed = members.filter((node) => isFailed(node) && !due.has(node));
  const { surge, unavailable } = policyOf(rolling);
  const order =
    unavailable === 0
      ? 'new before old'
      : surge === 0
        ? 'old before new'
        : `${unavailable} of them old before new`;
  return {
    record: { ...rolling, removed: withRemoved(pool, failed) },
    changes: [
      ...changes,
      { action: 'roll', detail: `${plural(surge + unavailable, 'node')} at a time, ${order}` },
    ],
    warnings,
    retry: true,
  };
}

/** The record that an undo would go back to now. Undefined when it would only resume one, or be refused. */
export function undoneRecord(pool: PoolState): PoolRecord | undefined {
  const { earlier, isUndone, removing } = pool.record;
  return earlier.length === 0 || removing || isUndone || undoTraits(pool) ? undefined : undo(pool).record;
}

export function roll(pool: PoolState, options: CheckedRequest & { type: 'roll' }, by?: string): Outcome {
  const { record, nodes } = pool;
  const given = (['pause', 'undo', 'all'] as const).filter((option) => options[option]);
  if (given.length > 1) throw new PoolError('invalid', `${given.join(' and ')} do not go together`);
  if (options.pause && options.batch !== undefined)
    throw new PoolError('invalid', 'pause and batch do not go together');
  if (options.pause) return pause(pool, by);
  if (options.batch !== undefined) requireCount(options.batch, 1, 'the batch');
  const inPlace = options.undo && undoTraits(pool);
  if (inPlace) return inPlace;
  const batch = options.batch ?? record.rollout?.batch;
  const { begunBy, paused } = record.rollout ?? {};
  // An interrupted command is run again, and a request whose reply was lost is sent again. After a pause,
  // though, `all` starts over, since the image may have been the cause.
  const isRepeat = options.undo ? record.isUndone : begunBy === 'all' && !paused;
  if (isRepeat || given.length === 0)
    return begin(pool, record, { batch, chosen: record.rollout?.chosen, begunBy }, []);
  if (options.undo) {
    const earlier = undo(pool);
    const undone = options.checked?.withdrawn ? withoutWithdrawnPin(earlier) : earlier;
    return begin(pool, undone.record, { batch }, undone.changes);
  }
  const chosen = nodes
    .filter((node) => machineOf(node) && mayStay(node))
    .map(({ owner }) => ({ owner, reason: 'every node is being replaced' }));
  const unpinned = { action: 'update', detail: 'new nodes get the image that the template names today' };
  const outcome = begin(pool, withoutPin(record), { batch, chosen, begunBy: 'all' }, [unpinned]);
  const passedOver = nodes.filter((node) => isProtected(node, record)).map((node) => node.name);
  const warnings =
    passedOver.length > 0 ? [`the rollout passes over the protected ${abbreviateList(passedOver)}`] : [];
  return { ...outcome, warnings };
}

export function replaceNode(pool: PoolState, { node: id }: RequestOf<'replaceNode'>): Outcome {
  const { record } = pool;
  const node = nodeNamed(pool, id);
  const { owner, name } = node;
  requireUnprotected(node, record);
  if (isGoingForGood(node, record)) return { changes: [], released: [node] };
  // One that does no work need not wait for its replacement.
  if (!isEstablished(node) || problemOf(node, pool)) {
    const changes = [{ action: 'replace', node: name, detail: 'it does not work, so it goes at once' }];
    return {
      record: { ...record, removed: withRemoved(pool, [node]) },
      changes,
      released: [node],
      retry: true,
    };
  }
  const { rollout = { chosenOnly: true } } = record;
  // Resuming here would also replace the nodes that the pause is holding back.
  const holdsOthers =
    !rollout.chosenOnly || pool.nodes.some((other) => other !== node && awaitsOwnWork(other, record));
  if (rollout.paused && holdsOthers)
    throw new PoolError(
      'conflict',
      `the rollout of ${record.template.name} is paused; resume it with pool roll first`,
    );
  const others = rollout.chosen?.filter((other) => other.owner !== owner) ?? [];
  return begin(
    pool,
    record,
    { ...rollout, chosen: [...others, { owner, reason: 'its replacement was asked for' }] },
    [],
  );
}
