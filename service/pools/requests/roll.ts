/** What each request to replace nodes means for a pool's record. */
import { plural, some } from '../../../support/text.ts';
import { problemOf, type Situation } from '../decide/health.ts';
import { policyOf } from '../decide/policy.ts';
import { dueForReplacement } from '../decide/rollout.ts';
import { isEstablished, isFailed, isProtected, type Node } from '../state/node.ts';
import { protectedWarnings } from '../state/view.ts';
import type { PoolRecord } from '../store/records.ts';
import { type Change, PoolError, type RollOptions } from '../types.ts';
import { type Changed, withoutPin, withoutWithdrawnPin, withTemplate } from './apply.ts';
import { nodeNamed, type Outcome, requireCount, requireUnprotected, withRemoved } from './commands.ts';

type Rollout = NonNullable<PoolRecord['rollout']>;

function pause({ record }: Situation, pausedBy = 'someone'): Outcome {
  const { rollout, template } = record;
  if (!rollout) throw new PoolError('conflict', `${template.name} has no rollout to pause`);
  if (rollout.paused) return { changes: [] };
  const paused = `${pausedBy} asked for that`;
  const detail = 'no further replacement begins; those under way are finished';
  return {
    record: { ...record, rollout: { ...rollout, paused, pausedBy } },
    changes: [{ action: 'pause', detail }],
  };
}

/** The revision before, with the pool's present size and policies. */
function undo(situation: Situation): Changed {
  const { template, earlier } = situation.record;
  const previous = earlier.at(-1);
  if (!previous) throw new PoolError('conflict', `${template.name} has no earlier revision to go back to`);
  const { machine, join, zones } = previous.template;
  const { repair, keepFailed } = join ? template : previous.template;
  const { record, changes } = withTemplate(
    situation,
    { ...template, machine, join, zones, repair, keepFailed },
    previous.shape,
  );
  const pin = previous.image && { [record.revision]: { id: previous.image } };
  return { record: { ...record, images: { ...pin, ...record.images } }, changes };
}

function requireRoomForAddress(record: PoolRecord, due: Iterable<Node>): void {
  const wanted = record.template.machine.nicIps ?? [];
  const holder = [...due].find(({ record: { config } }) =>
    wanted.some((ip) => String(config?.NicIps).includes(ip)),
  );
  if (!holder || policyOf(record).surge === 0) return;
  throw new PoolError(
    'conflict',
    `${holder.record.name} holds the address in machine.nicIps, so its replacement cannot be made first. Set rollout.surge to 0 to have it deleted first, and give no --batch`,
  );
}

/** Begins or resumes a rollout. `base` is the record so far, and `changes` what led to it. */
function begin(situation: Situation, base: PoolRecord, rollout: Rollout, changes: Change[]): Outcome {
  const rolling = { ...base, rollout: { ...rollout, paused: undefined, pausedBy: undefined } };
  const members = situation.nodes.filter(({ leaving }) => !leaving || leaving.revocable);
  const due = dueForReplacement(rolling, members);
  const warnings = rollout.chosenOnly ? [] : protectedWarnings({ record: base, nodes: members });
  if (due.size === 0) return { record: changes.length > 0 ? base : undefined, changes, warnings };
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
    record: { ...rolling, removed: withRemoved(situation, failed) },
    changes: [
      ...changes,
      { action: 'roll', detail: `${plural(surge + unavailable, 'node')} at a time, ${order}` },
    ],
    warnings,
    retry: true,
  };
}

/** The record that an undo would go back to now. Undefined when it would only resume one, or be refused. */
export function undoneRecord(situation: Situation): PoolRecord | undefined {
  const { earlier, rollout, removing } = situation.record;
  return earlier.length === 0 || removing || rollout?.begunBy === 'undo' ? undefined : undo(situation).record;
}

/** `withdrawn` says that the image which an undo goes back to is no longer on offer. */
export function roll(situation: Situation, options: RollOptions, withdrawn = false): Outcome {
  const { record, nodes } = situation;
  const given = (['pause', 'undo', 'all'] as const).filter((option) => options[option]);
  if (given.length > 1) throw new PoolError('invalid', `${given.join(' and ')} do not go together`);
  if (options.pause && options.batch !== undefined)
    throw new PoolError('invalid', 'pause and batch do not go together');
  if (options.pause) return pause(situation, options.by);
  if (options.batch !== undefined) requireCount(options.batch, 1, 'the batch');
  const batch = options.batch ?? record.rollout?.batch;
  const { begunBy, paused } = record.rollout ?? {};
  // An interrupted command is run again, and a request whose reply was lost is sent again. After a pause,
  // though, `all` starts over, since the image may have been the cause.
  const isRepeat = options.undo ? begunBy === 'undo' : begunBy === 'all' && !paused;
  if (isRepeat || given.length === 0)
    return begin(situation, record, { batch, chosen: record.rollout?.chosen, begunBy }, []);
  if (options.undo) {
    const undone = withdrawn ? withoutWithdrawnPin(undo(situation)) : undo(situation);
    return begin(situation, undone.record, { batch, begunBy: 'undo' }, undone.changes);
  }
  const chosen = nodes
    .filter(({ leaving, record: { config } }) => config && (!leaving || leaving.revocable))
    .map(({ record: { owner } }) => ({ owner, reason: 'every node is being replaced' }));
  const unpinned = { action: 'update', detail: 'new nodes get the image that the template names today' };
  const outcome = begin(situation, withoutPin(record), { batch, chosen, begunBy: 'all' }, [unpinned]);
  const passedOver = nodes.filter((node) => isProtected(node, record)).map((node) => node.record.name);
  const warnings = passedOver.length > 0 ? [`the rollout passes over the protected ${some(passedOver)}`] : [];
  return { ...outcome, warnings };
}

export function replaceNode(situation: Situation, id: string): Outcome {
  const { record } = situation;
  const node = nodeNamed(situation, id);
  const { owner, name } = node.record;
  requireUnprotected(node, record);
  if (node.leaving?.revocable === false || record.removed.some((mark) => mark.owner === owner))
    return { changes: [] };
  // One that does no work need not wait for its replacement.
  if (!isEstablished(node) || problemOf(node, situation)) {
    const changes = [{ action: 'replace', node: name, detail: 'it does not work, so it goes at once' }];
    return { record: { ...record, removed: withRemoved(situation, [node]) }, changes, retry: true };
  }
  const { rollout = { chosenOnly: true } } = record;
  // Resuming here would also replace the nodes that the pause is holding back.
  if (rollout.paused && !rollout.chosenOnly)
    throw new PoolError(
      'conflict',
      `the rollout of ${record.template.name} is paused; resume it with pool roll first`,
    );
  const others = rollout.chosen?.filter((other) => other.owner !== owner) ?? [];
  return begin(
    situation,
    record,
    { ...rollout, chosen: [...others, { owner, reason: 'its replacement was asked for' }] },
    [],
  );
}
