/**
 * The last one out cleans up. Each machine looks once its own things are gone, and defers only to something
 * that it has seen to exist, whose own removal will look later; so the last to look sees nothing.
 */

import { type DatacenterId, hasKind } from '../../cloud-client/index.ts';
import { monotonicNow } from '../../support/clock.ts';
import { messageOf } from '../../support/errors.ts';
import { closingLabel, closings } from '../ledger/labels.ts';
import { dropLabel, putLabel } from '../network/labelling.ts';
import { labelAsMade } from '../network/publish.ts';
import { nouns } from '../network/shared.ts';
import { hasTag, isPending } from '../run/request-log.ts';
import { settleMs } from '../run/run.ts';
import type { Closing } from './closing.ts';
import { conclude, concludeGone } from './conclude.ts';
import { destroy } from './destroy.ts';
import { releaseGatewayBlocks, unlink } from './gateway.ts';
import type { Removal } from './removal.ts';
import { type Survey, survey } from './survey.ts';
import { judge, type Scope, type Verdict } from './verdicts.ts';

type Doomed = Extract<Verdict, { action: 'delete' }>;

/** How long to wait for other work in the datacenter before leaving an empty network to a later look. */
const patienceMs = 120_000;
const longWaitMs = 15_000;
const listLagMs = 30_000;
const mostFailures = 3;

/** Decides whether a failed label or delete is worth another look. */
async function absorb(
  removal: Removal,
  closing: Closing,
  { shared, key }: Doomed,
  error: unknown,
): Promise<void> {
  if (hasKind(error, 'throttled')) return removal.clock.sleep(error.retryAfterMs ?? 0, removal.signal);
  const definite = hasKind(error, 'absent', 'forbidden', 'refused', 'request-failed');
  if (!definite && !hasKind(error, 'unknown-outcome', 'request-vanished', 'unavailable')) throw error;
  if (!hasKind(error, 'forbidden') && ++closing.failures < mostFailures)
    return removal.pause(closing.failures);
  // A managed service protects its LAN this way. What is billed, or may be gone by now, is not ours to shrug off.
  if (!definite || shared.kind === 'natGateway') throw error;
  closing.failures = 0;
  closing.refused.set(key, `IONOS would not delete it: ${messageOf(error)}`);
}

async function labelAsClosing(
  removal: Removal,
  closing: Closing,
  view: Survey,
  doomed: Doomed[],
): Promise<void> {
  for (const { shared } of doomed) {
    // Once a gateway is gone, only its label leads another machine to its address. A spare's bears our own mark.
    if (shared.kind === 'natGateway' && !closing.scope.spares)
      await labelAsMade(removal, closing.id, shared, view.labels);
    const { key, value } = closingLabel(shared, removal.ledger.data.owner, removal.clock.now());
    await putLabel(removal, closing.id, key, value, `closes ${nouns[shared.kind]} ${shared.id} to newcomers`);
  }
}

async function deleteShared(
  removal: Removal,
  closing: Closing,
  view: Survey,
  { proof }: Doomed,
): Promise<void> {
  const { clock } = removal;
  const within = proof.kind === 'datacenter' ? undefined : closing.id;
  closing.inDoubtUntil = Number.POSITIVE_INFINITY;
  try {
    await destroy(removal, proof);
    closing.inDoubtUntil = 0;
    const gateway = view.gateways.find(({ id }) => id === proof.id);
    for (const ip of gateway?.publicIps ?? []) removal.held.add(ip);
  } catch (error) {
    // Once the API has accepted the delete, only the request's own failure ends it.
    const wasAccepted = removal.ledger.find(proof.kind, proof.id, within)?.requestId !== undefined;
    const ended = wasAccepted
      ? hasKind(error, 'request-failed')
      : hasKind(error, 'throttled', 'absent', 'forbidden', 'refused', 'unavailable');
    closing.inDoubtUntil = ended ? 0 : monotonicNow(clock) + settleMs;
    throw error;
  }
}

async function preview(removal: Removal, closing: Closing): Promise<void> {
  const view = await survey(removal, closing.id, true);
  if (!view) return removal.confirmAbsence();
  const { verdicts, idleLinks } = await judge(removal, view, {
    ...closing.scope,
    refused: closing.refused,
    listsMayLag: false,
  });
  for (const link of idleLinks) await unlink(removal, closing.id, link);
  for (const verdict of verdicts) if (verdict.action === 'delete') await destroy(removal, verdict.proof);
  await releaseGatewayBlocks(removal, closing, view);
  await conclude(removal, closing, view, verdicts);
}

/** Each turn is one look and at most one step, so that every delete rests on a look taken after its label. */
async function closeUntilDone(removal: Removal, closing: Closing): Promise<void> {
  const { clock, ledger } = removal;
  const { id, refused, scope } = closing;
  const { owner } = ledger.data;
  const startedAt = monotonicNow(clock);
  // Only our own pauses count, or a process that was held up would give up without having waited.
  let waitedMs = 0;
  for (let looks = 0, waits = 0, unlinks = 0; !removal.deleted.has(id); looks++) {
    const view = await survey(removal, id, looks > 0);
    if (!view) break;
    if (!scope.spares) await releaseGatewayBlocks(removal, closing, view);
    const listsMayLag = monotonicNow(clock) - startedAt < listLagMs;
    const { verdicts, idleLinks, isRestless } = await judge(removal, view, {
      ...scope,
      refused,
      listsMayLag,
    });
    const [idleLink] = idleLinks;
    const stillDeleting = view.thorough?.requests.some(
      (request) => request.method === 'DELETE' && isPending(request) && hasTag(request, owner),
    );
    const doomed =
      stillDeleting && !scope.spares ? [] : verdicts.filter((verdict) => verdict.action === 'delete');
    const unlabelled = doomed.filter(
      ({ shared }) => !closings(view.labels, shared).some(({ author }) => author === owner),
    );
    const inDoubt = stillDeleting || monotonicNow(clock) < closing.inDoubtUntil;
    const mustWait = verdicts.some(({ action }) => action === 'wait') || (idleLink && isRestless);
    const isPatient = mustWait && waitedMs < (scope.spares ? longWaitMs : patienceMs);

    if (unlabelled[0]) {
      const [first] = unlabelled;
      await labelAsClosing(removal, closing, view, unlabelled).catch((error: unknown) =>
        absorb(removal, closing, first, error),
      );
    } else if (!view.thorough) {
      if (!doomed[0] && !idleLink && !mustWait) return conclude(removal, closing, view, verdicts);
    } else if (idleLink && !isRestless) {
      if (++unlinks > mostFailures * view.labels.length) {
        throw new Error(`IONOS does not take LAN ${idleLink.lan} off NAT gateway ${idleLink.gateway.id}`);
      }
      await unlink(removal, id, idleLink);
    } else if (doomed[0]) {
      const [first] = doomed;
      await deleteShared(removal, closing, view, first).catch((error: unknown) =>
        absorb(removal, closing, first, error),
      );
      if (removal.deleted.has(first.key)) waitedMs = 0;
    } else if (inDoubt || isPatient) {
      // A label held through a long wait would only turn joiners away.
      const ours = closings(view.labels).filter(({ author }) => author === owner);
      for (const { key } of waitedMs > longWaitMs && !inDoubt ? ours : []) await dropLabel(removal, id, key);
      const pausedAt = monotonicNow(clock);
      const isOnlyRecent = view.doubtMs > 0 && view.datacenter.state !== 'BUSY';
      await (isOnlyRecent ? clock.sleep(view.doubtMs, removal.signal) : removal.pause(waits++));
      waitedMs += monotonicNow(clock) - pausedAt;
    } else {
      return conclude(removal, closing, view, verdicts);
    }
  }
  await concludeGone(removal, id);
}

/** Deletes what the driver made in one datacenter and nothing uses any more, the datacenter last. */
export async function closeNetwork(removal: Removal, id: DatacenterId, scope: Scope = {}): Promise<void> {
  const closing: Closing = { id, scope, refused: new Map(), failures: 0, inDoubtUntil: 0 };
  try {
    await (removal.preview ? preview : closeUntilDone)(removal, closing);
  } catch (error) {
    // Another leaver may have deleted the datacenter between two of our reads.
    if (hasKind(error, 'absent') && !(await removal.cloud.datacenters.get(id)))
      return concludeGone(removal, id);
    const ours = removal.ledger.open('label').filter((entry) => entry.datacenterId === id);
    const held = closings(ours.map(({ name }) => ({ key: name, value: '' })));
    for (const { key } of monotonicNow(removal.clock) < closing.inDoubtUntil ? [] : held)
      await dropLabel(removal, id, key).catch(() => {});
    throw error;
  }
}
