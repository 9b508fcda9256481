/** Keeps the wishes in step with the requests, and judges how each is answered. */
import { PoolError, type Reply } from '../../../../service/pools/types.ts';
import { createMutex } from '../../../../support/promises.ts';
import type { Process } from '../host.ts';
import { poolName } from '../site.ts';
import { type Facts, noticeMs } from './facts.ts';
import { judgeAdoption } from './neighbours.ts';
import { askedOf, judgeRepeat, judgeWriter } from './source.ts';
import { granted, isSameTemplate, type Request, type Wishes } from './wishes.ts';

function isKnownToWork(facts: Facts, name: string) {
  const server = facts.servers.all.find((one) => one.name === name);
  const since = facts.site.now() - 3 * noticeMs;
  return (
    server &&
    !facts.disturbances.any(since) &&
    !facts.atSomeMoment(since, (time) => !facts.isWorking(server, time))
  );
}

/** The nodes that a request with `--no-drain` may take. Only its reply tells which ones a lower target does. */
function mayTake({ servers }: Facts, request: Request, { pools }: Process) {
  if (request.kind === 'delete') return request.names;
  if (request.kind === 'replace') return [request.name];
  return [...servers.live(), ...(pools.get(poolName)?.nodes ?? [])].map(({ name }) => name);
}

function withFacts(facts: Facts, request: Request, process: Process): Request {
  const { rollout } = process.pools.get(poolName) ?? {};
  if (request.noDrain) facts.site.count('command: with --no-drain');
  return {
    ...request,
    // Once its rollout has ended or paused, `roll --all` is a new request for the nodes that there are then.
    ...(request.all && (!rollout || rollout.paused) && { all: mayTake(facts, request, process) }),
    ...(request.undo && {
      coresOf: Object.fromEntries(facts.servers.live().map(({ name, cores }) => [name, cores])),
    }),
    ...(request.kind === 'replace' && { isWorking: isKnownToWork(facts, request.name) }),
    ...(request.noDrain && { takes: mayTake(facts, request, process) }),
  };
}

function withReply(request: Request, { changes }: Reply): Request {
  if (!request.noDrain || request.kind !== 'scale') return request;
  return { ...request, takes: changes.flatMap(({ node }) => node ?? []) };
}

const distinct = (all: Wishes[]) => [...new Map(all.map((one) => [JSON.stringify(one), one])).values()];

/**
 * A request has no effect when it is refused, and may have one when it ends in any other error. Requests are sent one
 * at a time, so that their order is known.
 */
export function createHearing(facts: Facts) {
  const { site, wishes, disturbances } = facts;
  const oneAtATime = createMutex();
  let last: { asked: Request; at: number } | undefined;

  function isRepeat(asked: Request) {
    if (asked.from !== 'the service')
      return asked === last?.asked && facts.storeLostAt < last.at && !asked.all;
    // Unlike a file, an object brings a removed pool back. One that returns takes over from commands.
    if (asked.grant && wishes.value.some(({ removing, source }) => removing || source?.isOverruled))
      return false;
    return wishes.value.every(({ source }) => source && isSameTemplate(source.template, asked.template));
  }

  async function hear(asked: Request, send: () => Promise<Reply | undefined>, process: Process) {
    const request = withFacts(facts, asked, process);
    const [askedAt, repeats, shown] = [site.now(), isRepeat(asked), askedOf(process.pools.get(poolName))];
    const after = (given: Request) => facts.wishesBefore.map((one) => granted(one, given, site.now()));
    if (asked.from === 'the service') facts.fileAskedAt = askedAt;
    if (asked.newCluster) facts.newClusterAt = askedAt;
    if (request.kind === 'protect') facts.markedProtected.delete(request.name);
    last = undefined;
    facts.wishesBefore = wishes.value;
    wishes.set(distinct([...facts.wishesBefore, ...after(request)]));
    try {
      const reply = await send();
      if (request.kind === 'apply') facts.isFileRefused = false;
      judgeWriter(facts, facts.wishesBefore, request);
      judgeAdoption(facts, facts.wishesBefore, request, askedAt);
      if (repeats) judgeRepeat(facts, request, shown, askedOf(process.pools.get(poolName)));
      if (request.protect && !disturbances.any(askedAt)) facts.markedProtected.add(request.name);
      last = { asked, at: site.now() };
      const isPassedOver = /removed on purpose/.test(`${reply?.warnings}`);
      const next = isPassedOver ? facts.wishesBefore : after(reply ? withReply(request, reply) : request);
      // What false replies leave out is not adopted.
      const mayBeMissed = request.adopt && disturbances.any(askedAt - noticeMs, site.now(), 'false replies');
      const missed = mayBeMissed
        ? next.map((one, at) => ({ ...one, foreign: facts.wishesBefore[at].foreign }))
        : [];
      wishes.set(distinct([...next, ...missed]));
      return reply;
    } catch (error) {
      if (asked.from === 'the service') facts.isFileRefused = true;
      judgeWriter(facts, facts.wishesBefore, request, error);
      judgeAdoption(facts, facts.wishesBefore, request, askedAt, error);
      if (error instanceof PoolError) wishes.set(facts.wishesBefore);
      throw error;
    }
  }

  return (...given: Parameters<typeof hear>) => oneAtATime(() => hear(...given));
}
