/** How any one resource is made: intent, POST, and what to do when the reply is lost. */

import { type Accepted, type Cloud, hasKind, requestId } from '../../cloud-client/index.ts';
import { monotonicNow } from '../../support/clock.ts';
import type { Entry } from '../ledger/format.ts';
import { nouns } from '../network/shared.ts';
import { ignoreErrors } from '../run/cloud-errors.ts';
import { isDatacenterBusy, isPending, kindMadeBy, madeBy, makesTag, ownPosts } from '../run/request-log.ts';
import { busyWithoutLogMs, type Run, settleMs } from '../run/run.ts';

interface Resource {
  id: string;
  state: string;
  createdDate: string;
}

export interface Step<Made extends Resource> {
  kind: Entry['kind'];
  name: string;
  datacenterId?: string;
  /** The collection, as the request log spells it. */
  path: string;
  /** Words for the request's User-Agent, by which others find it in the log. */
  tags?: string[];
  expectedMs: number;
  post(cloud: Cloud): Promise<Accepted<Made>>;
  /** Those that bear this owner's mark. */
  listOurs(): Promise<Made[]>;
  get(id: string): Promise<Made | undefined>;
}

/** A resource that the API has accepted, and that is perhaps still being built. */
export interface Posted<Made> {
  entry: Entry & { id: string };
  /** Absent when the reply was lost and only the request was found. */
  reply?: Made;
}

/** A resource that we made or joined went away while we were using it. */
export class VanishedError extends Error {
  override readonly name: string = 'VanishedError';
  readonly kind: Entry['kind'];

  constructor({ kind, name }: { kind: Entry['kind']; name: string }, fate = 'was deleted') {
    super(`${nouns[kind]} ${name} ${fate}`);
    this.kind = kind;
  }
}

const mostPosts = 3;

interface Found<Made> {
  id: string;
  requestId?: string;
  reply?: Made;
}

/** Looks for what a POST made whose reply was lost. Undefined when it made nothing, so that it can be sent again. */
async function findLost<Made extends Resource>(run: Run, step: Step<Made>): Promise<Found<Made> | undefined> {
  const { entries } = run.ledger.data;
  const startedAt = monotonicNow(run.clock);
  // The last moment at which the POST may still have been pending.
  let pendingAt = startedAt;
  // A LAN's id is reused once the LAN is deleted, so an id in the ledger does not make a LAN an old one.
  const isNew = (id: string): boolean =>
    !entries.some(
      (entry) =>
        entry.kind === step.kind && entry.id === id && (step.kind !== 'lan' || entry.state !== 'gone'),
    );
  for (let round = 0; ; round++) {
    const lookedAt = monotonicNow(run.clock);
    const requests = (await ownPosts(run))?.filter(
      (post) =>
        post.path === step.path &&
        kindMadeBy(post) === step.kind &&
        !entries.some((entry) => entry.requestId === post.id),
    );
    for (const request of requests ?? []) {
      const id = madeBy(request);
      if (id && (step.kind === 'lan' || isNew(id))) return { id, requestId: request.id };
    }
    const mayBePending = requests ? requests.some(isPending) : await isDatacenterBusy(run, step.datacenterId);
    const reply = (await step.listOurs()).find((ours) => isNew(ours.id));
    if (reply)
      return {
        id: reply.id,
        reply,
        requestId: requests?.find((post) => !madeBy(post) && isPending(post))?.id,
      };
    if (mayBePending) pendingAt = monotonicNow(run.clock);
    else if (lookedAt >= pendingAt + settleMs) return undefined;
    if (!requests && pendingAt - startedAt > busyWithoutLogMs) {
      throw new Error(
        `cannot tell whether ${nouns[step.kind]} ${step.name} is being built: the reply was lost, the request log is unreadable and the datacenter stays busy`,
      );
    }
    await run.pause(round + 1);
  }
}

/** Records the intent, sends the POST, and records what it made. */
export async function postResource<Made extends Resource>(run: Run, step: Step<Made>): Promise<Posted<Made>> {
  const { ledger } = run;
  const { kind, name } = step;
  const cloud = run.cloud.with({ tag: [ledger.data.owner, makesTag(kind), ...(step.tags ?? [])].join(' ') });
  for (let attempt = 1; ; attempt++) {
    const entry = await ledger.add({
      kind,
      origin: 'created',
      state: 'intended',
      name,
      datacenterId: step.datacenterId,
      note: 'the ledger records its creation',
    });
    let found: Found<Made> | undefined;
    try {
      const accepted = await step.post(cloud);
      found = { id: accepted.resource.id, requestId: accepted.requestId, reply: accepted.resource };
    } catch (error) {
      if (!hasKind(error, 'unknown-outcome')) {
        // An abort may have cut a POST short, so only the API's own refusal closes the intent.
        if (hasKind(error, 'refused', 'forbidden', 'unauthorized', 'absent'))
          await ledger.update(entry, { state: 'gone' });
        throw error;
      }
      run.say(`No clear answer about ${nouns[kind]} ${name}; looking for it before asking again`);
      // If nothing is found the intent stays open, which makes every later removal search for it.
      found = await findLost(run, step);
      if (!found && attempt === mostPosts) throw error;
    }
    if (!found) continue;
    await ledger.update(entry, { state: 'pending', id: found.id, requestId: found.requestId });
    return { entry: Object.assign(entry, { id: found.id }), reply: found.reply };
  }
}

/** Waits until the resource is built, and reads it back. */
export async function awaitBuilt<Made extends Resource>(
  run: Run,
  step: Step<Made>,
  { entry }: Posted<Made>,
): Promise<Made> {
  const request = requestId.safeParse(entry.requestId).data;
  const expectedMs = Math.max(0, step.expectedMs - (monotonicNow(run.clock) - run.ledger.changedAt(entry)));
  const waiting = request && run.cloud.requests.wait(request, { expectedMs }).then(() => true);
  const confirmed = waiting && (await ignoreErrors(['request-vanished'], waiting));
  let lastSeen = monotonicNow(run.clock);
  for (let round = 0; ; round++) {
    const made = await step.get(entry.id);
    if (made && (confirmed || made.state !== 'BUSY')) {
      // Under a reused id this may be someone else's LAN, so a LAN is proven by its mark and not by this entry.
      await run.ledger.update(entry, {
        state: 'present',
        createdDate: step.kind === 'lan' ? undefined : made.createdDate,
      });
      return made;
    }
    if (made) lastSeen = monotonicNow(run.clock);
    if (monotonicNow(run.clock) - lastSeen > settleMs) throw new VanishedError(step);
    await run.pause(round);
  }
}
