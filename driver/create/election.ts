/** How machines that share no disk agree on one datacenter, LAN or gateway of a name. */
import type { Label, LoggedRequest } from '../../cloud-client/index.ts';
import { hasKind } from '../../cloud-client/index.ts';
import { despite } from '../errors.ts';
import { type Closing, closings } from '../ledger/labels.ts';
import { publicEvidence } from '../ledger/proof.ts';
import { type Candidate, hasName, nouns, pick } from '../network/shared.ts';
import { contestTag, isPending, madeBy } from '../request-log.ts';
import type { Run } from '../run.ts';

export interface Contest<Chosen extends Candidate<unknown>> {
  name: string;
  path: string;
  expectedMs: number;
  list(): Promise<Chosen[]>;
  get(id: string): Promise<Chosen | undefined>;
  /** The labels of the datacenter that it is, or is in. Undefined when that is gone. */
  labels(candidate: Chosen): Promise<Label[] | undefined>;
  /** Resolves once a copy of our own is accepted, or with nothing after a slow preparation, to look again first. */
  make(tag: string): Promise<{ built: Promise<Chosen> } | undefined>;
}

/** Creation dates have whole seconds, so a rival can still tie with a candidate until this long after it. */
const tieMs = 1000;
/** Allows for clocks that disagree. Anything older has no rival still on its way. */
const recentMs = 10 * 60_000;
/** A leaver that is alive deletes the resource or withdraws its label within this time. */
const closingMs = 60_000;
const mostCopies = 8;

/** Whether to wait for a closing label to go, rather than take its author for stalled. */
export function worthWaiting(found: Closing[], now: number, waitingSince: number): boolean {
  return now - waitingSince < closingMs && found.some(({ since }) => now - since < closingMs);
}

const identity = ({ id, createdDate }: Candidate<unknown>): string => `${id} ${createdDate}`;

export async function elect<Chosen extends Candidate<unknown>>(
  run: Run,
  contest: Contest<Chosen>,
): Promise<{ winner: Chosen; labels: Label[] }> {
  const { clock, cloud } = run;
  const tag = contestTag(contest.path, contest.name);
  const passedOver = new Set<string>();
  const ours: Chosen[] = [];
  let contestedSince: number | undefined;
  let closingSince: number | undefined;
  let refusal: unknown;
  const isOpen = (candidate: Chosen | undefined): candidate is Chosen =>
    candidate !== undefined && hasName(candidate, contest.name) && !passedOver.has(identity(candidate));

  /** Lists lag, so copies that the log or our own hand knows of are fetched by id. */
  async function look(): Promise<{ candidates: Chosen[]; rival?: LoggedRequest }> {
    const listed = (await contest.list()).filter(isOpen);
    if (listed.some(({ occupied }) => occupied)) return { candidates: listed };
    const since = clock.now() - recentMs;
    const posts =
      (await despite(
        ['forbidden'],
        cloud.requests.list({ method: 'POST', headers: tag, createdAfter: since }),
      )) ?? [];
    const made = posts.filter(
      ({ status, createdDate }) => status === 'DONE' && Date.parse(createdDate) > since,
    );
    const ids = new Set([...made.flatMap((post) => madeBy(post) ?? []), ...ours.map(({ id }) => id)]);
    const unlisted = [...ids].filter((id) => !listed.some((candidate) => candidate.id === id));
    const fetched: (Chosen | undefined)[] = await Promise.all(unlisted.map(contest.get));
    const candidates = [...listed, ...fetched.filter(isOpen)];
    const oldest = Math.min(...candidates.map(({ createdDate }) => Date.parse(createdDate)));
    const rivals = posts.filter((post) => isPending(post) && Date.parse(post.createdDate) <= oldest);
    return {
      candidates,
      rival: rivals.sort((one, other) => one.createdDate.localeCompare(other.createdDate))[0],
    };
  }

  for (let round = 0; ; round++) {
    const lookedAt = clock.now();
    const { candidates, rival } = await look();
    if (rival || candidates.length > 0) contestedSince ??= clock.now();
    if (rival) {
      await despite(['request-failed', 'request-vanished'], cloud.requests.wait(rival.id, contest));
      continue;
    }

    const [first] = candidates;
    if (!first) {
      if (refusal) throw refusal;
      if (ours.length === mostCopies)
        throw new Error(`each new ${contest.name} was closed by another machine's removal`);
      try {
        const building = await contest.make(tag);
        contestedSince = building && clock.now();
        if (building) ours.push(await building.built);
      } catch (error) {
        // A rival may have taken the last of a quota for the very thing that we want.
        if (!hasKind(error, 'refused')) throw error;
        refusal = error;
      }
      continue;
    }

    let labels = first.kind === 'datacenter' ? [] : await contest.labels(first);
    const driverMade = (candidate: Chosen): boolean => publicEvidence(candidate, labels ?? []) !== undefined;
    const best = pick(await withoutStale(candidates, driverMade), driverMade);
    if (!best) continue;
    const tieEnds = (contestedSince ?? lookedAt) + tieMs;
    const mayBeTied =
      !best.occupied && driverMade(best) && lookedAt - Date.parse(best.createdDate) < recentMs;
    if (mayBeTied && lookedAt < tieEnds) {
      await clock.sleep(Math.max(0, tieEnds - clock.now()), run.signal);
      continue;
    }

    if (best.kind === 'datacenter') labels = await contest.labels(best);
    const closing = closings(labels ?? [], best);
    closingSince = closing.length > 0 ? (closingSince ?? clock.now()) : undefined;
    if (closingSince !== undefined && worthWaiting(closing, clock.now(), closingSince)) {
      await run.pause(round);
      continue;
    }
    // Read after the labels: a leaver that has finished has taken its label away, and the resource too.
    const winner =
      closing.length > 0 ? undefined : best.kind === 'datacenter' ? best : await contest.get(best.id);
    if (!labels || !winner || identity(winner) !== identity(best)) {
      passedOver.add(identity(best));
      contestedSince = undefined;
    } else if (winner.kind !== 'datacenter' && !winner.occupied && winner.state === 'BUSY') {
      await run.pause(round);
    } else {
      if (candidates.filter(({ occupied }) => occupied).length > 1) {
        run.say(
          `Warning: several ${nouns[winner.kind]}s named ${contest.name} are in use; joining ${winner.id}`,
        );
      }
      return { winner, labels };
    }
  }

  /** A deleted copy can stay listed after its label is gone, and would pass for a second one of the user's. */
  async function withoutStale(
    candidates: Chosen[],
    driverMade: (candidate: Chosen) => boolean,
  ): Promise<Chosen[]> {
    const foreign = candidates.filter((candidate) => !driverMade(candidate));
    for (const candidate of foreign.length > 1 ? foreign : []) {
      if ((await contest.get(candidate.id))?.createdDate !== candidate.createdDate)
        passedOver.add(identity(candidate));
    }
    return candidates.filter(isOpen);
  }
}
