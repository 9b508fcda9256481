/** What each request on a pool's size, power and nodes means for its record. Each function is named after its request. */
import { plural, quote } from '../../../../support/text.ts';
import {
  departureOf,
  idsOf,
  isEstablished,
  isFailed,
  isIn,
  isProtected,
  isUnbuilt,
  stateOf,
} from '../../model/node.ts';
import { minOf } from '../../model/policy.ts';
import type { PoolState } from '../../model/pool.ts';
import type { FromObject, InZone, RequestOf } from '../../model/requests.ts';
import { digest } from '../../model/revision.ts';
import { PoolError } from '../../model/views.ts';
import { dueForReplacement } from '../rollout.ts';
import { resizeZone } from '../zones.ts';
import {
  isGoingForGood,
  nodeNamed,
  type Outcome,
  remembered,
  requireCount,
  requireUnprotected,
  resized,
  withRemoved,
} from './outcome.ts';

export function scale(pool: PoolState, { size: target, object }: { size: number } & FromObject): Outcome {
  const { record } = pool;
  const { name, max } = record.template;
  const min = minOf(pool);
  const note = min > record.template.min ? ' while its schedule is open' : '';
  // Nodes that were taken back can put a pool above its maximum, and it may come down from there step by step.
  if (!Number.isInteger(target) || target < min || target > Math.max(max, record.target))
    throw new PoolError(
      'invalid',
      `the size of ${name} must be a whole number from ${min} to ${max}${note}, not ${target}`,
    );
  if (target === record.target && !object) return { changes: [] };
  const source = object && record.source ? { ...record.source, object } : record.source;
  return { record: { ...record, target, source }, changes: resized(record.target, target) };
}

export function resize(
  pool: PoolState,
  { delta, key: typedKey, zone }: RequestOf<'resize'> & InZone,
): Outcome {
  const { target, sizeChanges } = pool.record;
  if (zone) {
    const { record = pool.record, changes } = scale(pool, { size: target + delta });
    return {
      record: { ...record, ...resizeZone(pool, zone, delta) },
      changes: changes.map((change) => ({ ...change, detail: `${change.detail}, in ${zone}` })),
    };
  }
  if (typedKey === undefined) return scale(pool, { size: target + delta });
  const key = digest(typedKey, 24);
  const earlier = sizeChanges.find((change) => change.key === key);
  if (earlier && earlier.delta !== delta)
    throw new PoolError('conflict', `the key ${quote(typedKey)} was used for a change of ${earlier.delta}`);
  if (earlier) return { changes: [], isRepeat: true };
  const { record = pool.record, changes } = scale(pool, { size: target + delta });
  return { record: { ...record, sizeChanges: [...sizeChanges, { key, delta }].slice(-remembered) }, changes };
}

export function cancel(pool: PoolState, { count, zone }: RequestOf<'cancel'> & InZone): Outcome {
  requireCount(count, 1, 'the number of nodes to cancel');
  const { target, template } = pool.record;
  const built = pool.nodes.filter((node) => isIn(node, 'joining', 'serving'));
  const inZone = pool.nodes.filter(
    (node) => node.zone === zone && (isUnbuilt(node) || isFailed(node)) && !isGoingForGood(node, pool.record),
  );
  const unfulfilled = Math.min(Math.max(0, target - built.length), zone ? inZone.length : target);
  if (count > unfulfilled)
    throw new PoolError(
      'conflict',
      `cannot cancel ${count}: ${template.name} has ${plural(unfulfilled, 'unbuilt node')}${zone ? ` in ${zone}` : ''}`,
    );
  const { record, changes } = scale(pool, { size: target - count });
  // Left to choose, the pool might give up a node that another zone waits for.
  const removed = zone ? withRemoved(pool, inZone.slice(-count)) : pool.record.removed;
  return { record: record && { ...record, removed }, changes };
}

export function removeNodes(pool: PoolState, { nodes: ids, keepFailed }: RequestOf<'removeNodes'>): Outcome {
  const { record, nodes } = pool;
  const marked = new Set(record.removed.flatMap(idsOf));
  const byId = new Map(nodes.flatMap((node) => idsOf(node).map((id) => [id, node] as const)));
  const named = ids.filter((id) => !marked.has(id)).map((id) => byId.get(id) ?? nodeNamed(pool, id));
  const asked = [...new Set(named)].filter((node) => !marked.has(node.owner));
  const released = keepFailed
    ? []
    : ids.flatMap((id) => byId.get(id) ?? []).filter((node) => isIn(node, 'kept'));
  if (asked.length === 0) return { changes: [], released, isRepeat: released.length === 0 };
  for (const node of asked) requireUnprotected(node, record);

  const members = nodes.filter((node) => !departureOf(node));
  const counted = asked.filter((node) => !departureOf(node));
  // A rollout's extra nodes are no part of the target. Lowering it for one that never worked would cost one that does.
  const due = dueForReplacement(record, members);
  const unproven = record.rollout ? counted.filter((node) => !isEstablished(node) && !due.has(node)) : [];
  const extra = Math.min(unproven.length, Math.max(0, members.length - record.target));
  const target = Math.max(record.target - counted.length + extra, Math.min(minOf(pool), record.target));
  const changes = resized(record.target, target);
  let { rollout } = record;
  // The autoscaler may give up on a replacement before the pool does. The next would be deleted too, so the rollout pauses.
  const [givenUp] = unproven;
  if (rollout && !rollout.paused && givenUp && due.size > 0) {
    const { name } = givenUp;
    const paused = isFailed(givenUp)
      ? `${name} failed: ${givenUp.phase.error.message}`
      : `${name} was deleted before it was ready`;
    rollout = { ...rollout, paused };
    changes.push({ action: 'pause', detail: paused });
  }
  return { record: { ...record, target, rollout, removed: withRemoved(pool, asked) }, changes, released };
}

export function protectNode(
  pool: PoolState,
  { node: id, protected: protect }: RequestOf<'protectNode'>,
): Outcome {
  const { record, nodes } = pool;
  const node = nodeNamed(pool, id);
  const { name } = node;
  if (isProtected(node, record) === protect) return { changes: [] };
  if (protect && isGoingForGood(node, record))
    throw new PoolError('conflict', `${name} is being deleted already`);
  if (protect && !isEstablished(node))
    throw new PoolError(
      'conflict',
      `${name} is ${stateOf(node)}; only a node that has been ready can be protected`,
    );
  const protectedNodes = nodes
    .filter((other) => (other === node ? protect : isProtected(other, record)))
    .map((other) => other.owner);
  const detail = `scale-down, rollouts, repair and the autoscaler ${protect ? 'pass it over' : 'may take it again'}`;
  return {
    record: { ...record, protectedNodes },
    changes: [{ action: protect ? 'protect' : 'unprotect', node: name, detail }],
  };
}

export function power({ record, nodes }: PoolState, { power }: RequestOf<'power'>): Outcome {
  // A server that is kept so that someone can log in is of no use once it is off.
  const released = power === 'off' ? [...nodes] : [];
  const powerAskedOf = nodes.filter(({ restored }) => restored).map(({ owner }) => owner);
  const isNoted = powerAskedOf.every((owner) => record.powerAskedOf?.includes(owner));
  if (power === record.power)
    return { record: isNoted ? undefined : { ...record, powerAskedOf }, changes: [], released };
  // A started node gets pods again, so what was waived for its stop must not cover its replacement.
  const undrained = record.undrained?.filter(
    (owner) => power === 'off' || nodes.some((node) => node.owner === owner && isGoingForGood(node, record)),
  );
  return {
    record: { ...record, power, powerAskedOf, undrained },
    changes: [{ action: 'power', detail: `power ${power}` }],
    released,
    retry: true,
  };
}

export function remove({ record, nodes, role, strays = [] }: PoolState): Outcome {
  const { source, template } = record;
  if (record.removing) return { changes: [], retry: true };
  if (source?.object && !source.isGone && role === 'service')
    throw new PoolError(
      'conflict',
      `${template.name} follows ${source.file}, which would make it anew. Delete that object first: with deletionPolicy Delete the pool goes too, and otherwise pool rm then removes it`,
    );
  const own = strays.filter(({ isOwn }) => isOwn).map(({ mark }) => mark);
  const unrecorded = [...nodes.filter(({ takenBack }) => takenBack), ...own].map(({ owner }) => owner);
  // Just after a start the search has not ended, and only the record knows of a disk or address that was adopted.
  const adopted = [...new Set([...record.adopted, ...unrecorded])];
  return {
    record: { ...record, removing: true, target: 0, rollout: undefined, adopted },
    changes: [{ action: 'remove', detail: `pool ${record.template.name}` }],
    retry: true,
  };
}
