/**
 * The last one out cleans up. Each machine looks once its own things are gone, and defers only to something
 * that it has seen to exist, whose own removal will look later; so the last to look sees nothing.
 */
import { type DatacenterId, hasKind } from '../../cloud-client/index.ts';
import { BlindCredentialError } from '../account/identity.ts';
import { despite, messageOf, repeatable } from '../errors.ts';
import {
  closingLabel,
  closings,
  keepKey,
  madeKey,
  readGatewayValue,
  readLink,
  subjectOf,
} from '../ledger/labels.ts';
import { dropLabel, putLabel } from '../network/labelling.ts';
import { labelAsMade, publish } from '../network/publish.ts';
import { hasName, nouns } from '../network/shared.ts';
import { hasTag, isPending } from '../request-log.ts';
import { settleMs } from '../run.ts';
import { destroy } from './destroy.ts';
import { removeIpBlock } from './own.ts';
import { keyOf, type Removal, report } from './removal.ts';
import { type Survey, survey } from './survey.ts';
import { type IdleLink, judge, type Scope, type Verdict } from './verdicts.ts';

type Doomed = Extract<Verdict, { action: 'delete' }>;

/** How long to wait for other work in the datacenter before leaving an empty network to a later look. */
const patienceMs = 120_000;
const longWaitMs = 15_000;
const listLagMs = 30_000;
const mostFailures = 3;

/** What one closing remembers between its looks. */
interface Closing {
  id: DatacenterId;
  scope: Scope;
  /** Why not to try a resource again. */
  refused: Map<string, string>;
  failures: number;
  /** A delete of ours may still take effect until then, so our closing labels must stay. */
  inDoubtUntil: number;
}

/** A gateway's address is named by the gateway's label, which therefore goes last. */
async function releaseGatewayBlocks(removal: Removal, closing: Closing, view: Survey): Promise<void> {
  for (const { key, value } of view.labels) {
    const { gateway } = subjectOf(key);
    const block = readGatewayValue(value)?.block;
    const standing = view.gateways.some(({ id }) => id === gateway && !removal.deleted.has(id));
    if (!gateway || !block || standing || removal.deleted.has(block) || closing.refused.has(block)) continue;
    const note = "the gateway's label records it";
    const entry = await removal.ledger.include({
      kind: 'gatewayIpBlock',
      origin: 'created',
      state: 'present',
      id: block,
      name: '',
      note,
    });
    await removeIpBlock(removal, entry);
    const failure = removal.failures.get(block);
    if (failure === undefined) continue;
    if (!(failure instanceof BlindCredentialError || hasKind(failure, 'forbidden'))) throw failure;
    // Another user reserved it. The datacenter stays, since it holds the only record of the block.
    report(
      removal,
      'keep',
      entry,
      'this credential may not see it; an administrator can run ionos-machine gc',
    );
    await removal.ledger.update(entry, { origin: 'borrowed' });
    closing.refused.set(block, '').set(closing.id, `it holds the record of IP block ${block}`);
  }
}

async function unlink(removal: Removal, id: DatacenterId, { key, lan, gateway }: IdleLink): Promise<void> {
  const { cloud, ledger } = removal;
  const subject = {
    kind: 'natLink',
    id: key,
    name: `${gateway.name}, from LAN ${lan}`,
    datacenterId: id,
  } as const;
  const note = 'a label on the datacenter records it';
  if (!removal.preview) {
    const entry = await ledger.include({ ...subject, origin: 'borrowed', state: 'deleting', note });
    await repeatable(async () => {
      const live = await cloud.natGateways.get(id, gateway.id);
      const lans = live?.lans.filter((joined) => joined.id !== lan) ?? [];
      if (live && lans.length < live.lans.length)
        await cloud.requests.wait(await cloud.natGateways.update(id, gateway.id, { lans }));
    });
    await ledger.update(entry, { state: 'gone' });
  }
  report(removal, 'delete', subject, note);
}

/** Our own closing labels, and any label about a LAN, gateway or link that is no more. */
async function dropSpentLabels(removal: Removal, closing: Closing, view: Survey): Promise<void> {
  const standing = [...view.lans, ...view.gateways].flatMap((shared) => [madeKey(shared), keepKey(shared)]);
  const ours = closings(view.labels).filter(({ author }) => author === removal.ledger.data.owner);
  const isSpent = (key: string, value: string): boolean => {
    const [subject, link] = [subjectOf(key), readLink(key)];
    if (link) {
      const joined = view.gateways.some(
        ({ id, lans }) => id === link.gateway && lans.some((lan) => lan.id === link.lan),
      );
      // A joiner labels before it links, with its server on the LAN already.
      const mayFollow = view.lans.some(
        ({ id, nics }) =>
          id === link.lan && nics.some(({ serverId }) => !removal.deleted.has(serverId ?? '')),
      );
      return !joined && !mayFollow;
    }
    const block = readGatewayValue(value)?.block;
    return (
      Boolean(subject.lan || subject.gateway) &&
      !standing.includes(key) &&
      !(block && closing.refused.has(block))
    );
  };
  const spent = closing.scope.spares ? [] : view.labels.filter(({ key, value }) => isSpent(key, value));
  for (const { key } of [...spent, ...ours]) await dropLabel(removal, closing.id, key);
}

/** The verdicts stand: say them, and leave the datacenter's labels true. */
async function conclude(
  removal: Removal,
  closing: Closing,
  view: Survey,
  verdicts: Verdict[],
): Promise<void> {
  const { ledger } = removal;
  const { id } = closing;
  for (const verdict of verdicts) {
    const { shared } = verdict;
    if (verdict.action === 'delete') continue;
    const concernsUs =
      shared.kind === 'datacenter' ||
      ledger.find(shared.kind, shared.id, id) ||
      hasName(shared, ledger.data.network.lanName);
    if (concernsUs || verdict.action === 'wait')
      report(removal, 'keep', { ...shared, datacenterId: id }, verdict.reason);
    if (!removal.preview) await despite(['refused', 'forbidden'], publish(removal, id, shared, view.labels));
  }
  for (const entry of [...ledger.open('lan'), ...ledger.open('natGateway')].filter(
    (open) => open.datacenterId === id,
  )) {
    const standing = [...view.lans, ...view.gateways].some((shared) => shared.id === entry.id);
    if (!standing && entry.state === 'deleting') report(removal, 'delete', entry, entry.note);
    if (!standing && entry.id) await ledger.update(entry, { state: 'gone' });
  }
  if (!removal.preview) await dropSpentLabels(removal, closing, view);
}

async function concludeGone(removal: Removal, id: DatacenterId): Promise<void> {
  const { ledger } = removal;
  if (!removal.deleted.has(id)) await removal.confirmAbsence();
  for (const entry of ledger.data.entries.filter(({ state }) => state !== 'gone' && state !== 'intended')) {
    if (entry.id !== id && entry.datacenterId !== id) continue;
    if (entry.state === 'deleting' && !removal.deleted.has(keyOf(entry)))
      report(removal, 'delete', entry, entry.note);
    await ledger.update(entry, { state: 'gone' });
  }
}

/** Decides whether a failed label or delete is worth another look. */
async function absorb(
  removal: Removal,
  closing: Closing,
  { shared, key }: Doomed,
  error: unknown,
): Promise<void> {
  if (hasKind(error, 'throttled')) return removal.clock.sleep(error.retryAfterMs ?? 0, removal.signal);
  if (hasKind(error, 'absent')) return;
  const definite = hasKind(error, 'forbidden', 'refused', 'request-failed');
  if (!definite && !hasKind(error, 'unknown-outcome', 'request-vanished', 'unavailable')) throw error;
  if (!hasKind(error, 'forbidden') && ++closing.failures < mostFailures) return;
  // A managed service protects its LAN this way. What is billed, or may be gone by now, is not ours to shrug off.
  if (!definite || shared.kind === 'natGateway') throw error;
  closing.failures = 0;
  closing.refused.set(key, `IONOS would not delete it: ${messageOf(error)}`);
}

/** Labels all that is doomed, or once that is done and a fresh look agrees, deletes the first. */
async function advance(
  removal: Removal,
  closing: Closing,
  view: Survey,
  doomed: [Doomed, ...Doomed[]],
): Promise<void> {
  const { ledger, clock } = removal;
  const { owner } = ledger.data;
  const unlabelled = doomed.filter(
    ({ shared }) => !closings(view.labels, shared).some(({ author }) => author === owner),
  );
  for (const { shared } of unlabelled) {
    // Once a gateway is gone, only its label leads another machine to its address. A spare's bears our own mark.
    if (shared.kind === 'natGateway' && !closing.scope.spares)
      await labelAsMade(removal, closing.id, shared, view.labels);
    const { key, value } = closingLabel(shared, owner, clock.now());
    await putLabel(removal, closing.id, key, value, `closes ${nouns[shared.kind]} ${shared.id} to newcomers`);
  }
  if (unlabelled.length > 0 || !view.thorough) return;
  closing.inDoubtUntil = Number.POSITIVE_INFINITY;
  try {
    await destroy(removal, doomed[0].proof);
    closing.inDoubtUntil = 0;
  } catch (error) {
    const ended = hasKind(
      error,
      'throttled',
      'absent',
      'forbidden',
      'refused',
      'request-failed',
      'unavailable',
    );
    closing.inDoubtUntil = ended ? 0 : clock.now() + settleMs;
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

async function closeUntilDone(removal: Removal, closing: Closing): Promise<void> {
  const { clock, ledger } = removal;
  const { id, refused, scope } = closing;
  const startedAt = clock.now();
  let waitingSince = startedAt;
  for (let looks = 0, waits = 0; !removal.deleted.has(id); looks++) {
    const view = await survey(removal, id, looks > 0);
    if (!view) break;
    if (!scope.spares) await releaseGatewayBlocks(removal, closing, view);
    const listsMayLag = clock.now() - startedAt < listLagMs;
    const { verdicts, idleLinks } = await judge(removal, view, { ...scope, refused, listsMayLag });
    const [first, ...rest] = verdicts.filter((verdict) => verdict.action === 'delete');
    const stillDeleting = view.thorough?.requests.some(
      (request) => request.method === 'DELETE' && isPending(request) && hasTag(request, ledger.data.owner),
    );
    const inDoubt = stillDeleting || clock.now() < closing.inDoubtUntil;
    const patient =
      verdicts.some(({ action }) => action === 'wait') && clock.now() - waitingSince < patienceMs;

    if (idleLinks[0] && view.thorough) {
      await unlink(removal, id, idleLinks[0]);
    } else if (first && (scope.spares || !stillDeleting)) {
      await advance(removal, closing, view, [first, ...rest]).catch((error: unknown) =>
        absorb(removal, closing, first, error),
      );
      if (removal.deleted.has(first.key)) waitingSince = clock.now();
    } else if (view.thorough ? inDoubt || patient : patient || idleLinks[0]) {
      // A label held through a long wait would only turn joiners away.
      const ours = closings(view.labels).filter(({ author }) => author === ledger.data.owner);
      const isLong = clock.now() - waitingSince > longWaitMs;
      for (const { key } of isLong && !inDoubt ? ours : []) await dropLabel(removal, id, key);
      if (view.doubtMs > 0 && view.datacenter.state !== 'BUSY')
        await clock.sleep(view.doubtMs, removal.signal);
      else if (view.thorough) await removal.pause(waits++);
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
    for (const { key } of removal.clock.now() < closing.inDoubtUntil ? [] : held)
      await dropLabel(removal, id, key).catch(() => {});
    throw error;
  }
}
