/** Carries one object's wishes to its pool, and the pool's state back. The pool decides. */
import { isDeepStrictEqual } from 'node:util';
import type { Logger } from 'pino';
import { CheckError } from '../../driver/internal.ts';
import { backOffMs } from '../../support/back-off.ts';
import { type Clock, monotonicNow } from '../../support/clock.ts';
import { messageOf } from '../../support/errors.ts';
import { PoolError, type PoolEvent, type Pools, type PoolView } from '../pools/types.ts';
import { type PoolTemplate, TemplateError } from '../template/index.ts';
import { eventsOfHistory, eventsOfStatus } from './events.ts';
import { finalizer, kind } from './names.ts';
import type { ObjectApi, ObjectEvent, ObjectPatch, PoolObject } from './port.ts';
import { isKnown, markFor, patchForTarget, requestedReplicas } from './replicas.ts';
import { namesSecret, templateOf } from './spec.ts';
import { statusOf, type Verdict } from './status.ts';

export interface Front {
  api: ObjectApi;
  pools: Pools;
  /** The service's pool file that names this pool, if any. */
  fileOf(pool: string): string | undefined;
  /** Throws a `TemplateError` for a template that names a file or variable which is not meant for it. */
  confine(template: PoolTemplate): void;
  clock: Clock;
  logger: Pick<Logger, 'info' | 'warn'>;
  /** Ends the term as the leader. */
  signal: AbortSignal;
}

const retryBackOff = { firstMs: 1000, longestMs: 45_000 };
const secretsMs = 30_000;
/** Tools that delete everything may delete the objects a moment before their CRD or namespace. */
export const deletionDelayMs = 10_000;

interface Attempt {
  /** With other inputs it is made again at once. */
  inputs: unknown[];
  dueAt: number;
  failures: number;
  obstacle?: Verdict;
}

/** The object has changed since it was read. */
class Outdated extends Error {}

const stalled = (reason: string, message: string): Verdict => ({ state: 'stalled', reason, message });
const reconciling = (reason: string, message: string): Verdict => ({ state: 'reconciling', reason, message });

export function withoutFinalizer({ metadata }: PoolObject): ObjectPatch {
  return { metadata: { finalizers: metadata.finalizers?.filter((one) => one !== finalizer) } };
}

export class Follower {
  readonly #front: Front;
  readonly #name: string;
  readonly #by: string;
  #object: PoolObject | undefined;
  #mustRead = true;
  #applied: unknown;
  #lastEvent: PoolEvent | undefined;
  #deleting: { uid: string; since: number } | undefined;
  #retry = { failures: 0, at: 0 };
  readonly #attempts = new Map<string, Attempt>();

  constructor(front: Front, name: string) {
    this.#front = front;
    this.#name = name;
    this.#by = `${kind} ${front.api.namespace}/${name}`;
    this.#lastEvent = this.#history().at(-1);
  }

  /** As it was last read or written. */
  get object(): PoolObject | undefined {
    return this.#object;
  }

  /** There is no object, and no pool follows one. */
  get isDone(): boolean {
    return !this.#mustRead && !this.#object && !this.#followsObject();
  }

  /** The API server has this version, or with none, does not list the object. */
  notice(resourceVersion: string | undefined): void {
    if (resourceVersion !== this.#object?.metadata.resourceVersion) this.#mustRead = true;
  }

  /** Makes no call while there is nothing to do. It never rejects, and must not overlap with itself. */
  async pass(): Promise<void> {
    const { api, clock, logger, signal } = this.#front;
    if (monotonicNow(clock) < this.#retry.at) return;
    try {
      if (this.#mustRead) {
        this.#mustRead = false;
        this.#object = await api.get(this.#name);
      }
      if (!this.#object) await this.#release();
      else if (this.#object.metadata.deletionTimestamp) await this.#finalize(this.#object);
      else await this.#follow(this.#object);
      this.#retry = { failures: 0, at: 0 };
    } catch (error) {
      this.#mustRead = true;
      if (error instanceof Outdated || signal.aborted) return;
      const { failures } = this.#retry;
      this.#retry = { failures: failures + 1, at: monotonicNow(clock) + backOffMs(failures, retryBackOff) };
      logger.warn({ pool: this.#name, error: messageOf(error) }, `cannot follow the ${kind}`);
    }
  }

  #pool(): PoolView | undefined {
    return this.#front.pools.get(this.#name);
  }

  #followsObject(): boolean {
    const pool = this.#pool();
    return pool?.source !== undefined && pool.object !== undefined;
  }

  /** The pool, if this object is its source. */
  #ownPool(object: PoolObject): PoolView | undefined {
    const pool = this.#pool();
    return pool?.source && !pool.removing && isKnown(object, pool.object) ? pool : undefined;
  }

  #history(): PoolEvent[] {
    try {
      return this.#front.pools.events(this.#name);
    } catch (error) {
      if (error instanceof PoolError) return [];
      throw error;
    }
  }

  async #release(): Promise<void> {
    const pool = this.#pool();
    if (pool && this.#followsObject()) await this.#front.pools.releaseSource(pool);
  }

  async #written(write: Promise<PoolObject | undefined>): Promise<PoolObject> {
    const object = await write;
    if (!object) throw new Outdated();
    this.#object = object;
    return object;
  }

  /** Does `work` once for these inputs and then every `repeatMs`. What fails is tried again, and is the obstacle meanwhile. */
  async #attempt(
    what: string,
    inputs: unknown[],
    work: () => Promise<unknown>,
    explain: (error: unknown) => Verdict,
    repeatMs = Number.POSITIVE_INFINITY,
  ): Promise<Verdict | undefined> {
    const { clock, logger, signal } = this.#front;
    const last = this.#attempts.get(what);
    const isRepeat = last !== undefined && isDeepStrictEqual(last.inputs, inputs);
    if (isRepeat && monotonicNow(clock) < last.dueAt) return last.obstacle;
    const obstacle = await work().then(() => undefined, explain);
    signal.throwIfAborted();
    if (obstacle && obstacle.message !== last?.obstacle?.message)
      logger.warn({ pool: this.#name, error: obstacle.message }, `cannot ${what} the pool for its ${kind}`);
    const failures = obstacle ? (isRepeat ? last.failures : 0) + 1 : 0;
    const dueAt = monotonicNow(clock) + (obstacle ? backOffMs(failures - 1, retryBackOff) : repeatMs);
    this.#attempts.set(what, { inputs, dueAt, failures, obstacle });
    return obstacle;
  }

  async #follow(read: PoolObject): Promise<void> {
    const { api } = this.#front;
    let object = read;
    const { finalizers = [] } = object.metadata;
    const deletes = object.spec.deletionPolicy === 'Delete';
    // An object that takes nothing with it has no finalizer, and so can go while no service runs.
    if (deletes !== finalizers.includes(finalizer)) {
      const patch = deletes
        ? { metadata: { finalizers: [...finalizers, finalizer] } }
        : withoutFinalizer(object);
      object = await this.#written(api.patch(object, patch));
    }
    const refusal = this.#whyNotNow() ?? (await this.#apply(object));
    const scaleRefusal = await this.#scale(object);
    const pool = this.#ownPool(object);
    const patch = pool && !scaleRefusal && patchForTarget(object, pool.target);
    if (patch) object = await this.#written(api.patch(object, patch));
    await this.#report(object, refusal ?? scaleRefusal);
  }

  /** A file comes first, or it would bring back its old template whenever the object was missing. */
  #whyNotNow(): Verdict | undefined {
    const pool = this.#pool();
    const file = this.#front.fileOf(this.#name) ?? (pool?.object ? undefined : pool?.source);
    if (file)
      return stalled(
        'PoolFile',
        `the pool file ${file} names this pool. Take it out there, and this object takes it over`,
      );
    return pool?.removing
      ? reconciling('Removing', 'an earlier pool of this name is being removed')
      : undefined;
  }

  #apply(object: PoolObject): Promise<Verdict | undefined> {
    const { api, pools, confine, logger } = this.#front;
    const { uid, generation } = object.metadata;
    const { adoptInstallation: installation } = object.spec;
    const work = async (): Promise<void> => {
      const template = await templateOf(object, api.readSecret);
      if (this.#ownPool(object) && isDeepStrictEqual(this.#applied, [template, installation])) return;
      confine(template);
      if (this.#whyNotNow()) throw new Error('the pool is not free');
      this.#applied = undefined;
      const { changes, warnings } = await pools.request(
        this.#name,
        {
          type: 'apply',
          template,
          file: this.#by,
          object: markFor(object, template, this.#pool()),
          ...(installation && { adopt: true, installation }),
        },
        { unattended: true, by: this.#by, withoutPlan: true },
      );
      this.#applied = [template, installation];
      logger.info({ pool: this.#name, changes }, `applied the ${kind}`);
      for (const warning of warnings) logger.warn({ pool: this.#name }, warning);
    };
    const explain = (error: unknown): Verdict => {
      if (error instanceof TemplateError)
        return stalled(
          'InvalidSpec',
          error.problems.map((problem) => problem.replace(/^(?=[\w.[\]"/-]+: )/, 'spec.')).join('; '),
        );
      const message = messageOf(error).replaceAll(`${this.#name}: `, '').replaceAll('\n', '; ');
      return error instanceof PoolError || error instanceof CheckError
        ? stalled('Refused', message)
        : reconciling('Retrying', message);
    };
    const inputs = [uid, generation, this.#ownPool(object) !== undefined];
    return this.#attempt('apply', inputs, work, explain, namesSecret(object) ? secretsMs : undefined);
  }

  /** It works also while the rest of the spec is refused. */
  async #scale(object: PoolObject): Promise<Verdict | undefined> {
    const pool = this.#ownPool(object);
    const size = pool && requestedReplicas(object, pool);
    if (!pool || size === undefined) return undefined;
    const { uid, generation } = object.metadata;
    const request = { type: 'scale', size, object: { uid, generation, replicas: size } } as const;
    return this.#attempt(
      'scale',
      [uid, generation, pool.min, pool.max],
      () => this.#front.pools.request(this.#name, request, { by: this.#by, withoutPlan: true }),
      (error) =>
        error instanceof PoolError && error.kind === 'invalid'
          ? stalled('InvalidReplicas', `spec.replicas: ${error.message}`)
          : reconciling('Retrying', `spec.replicas: ${messageOf(error)}`),
      0,
    );
  }

  /** Only the deletion of the very object that the pool follows, and that asks for it, removes the pool. */
  async #finalize(object: PoolObject): Promise<void> {
    const { api, pools, clock, fileOf } = this.#front;
    const { uid, finalizers } = object.metadata;
    if (!finalizers?.includes(finalizer)) return this.#release();
    const letGo = async (): Promise<void> => void (await api.patch(object, withoutFinalizer(object)));
    const isOwn = (): boolean => isKnown(object, this.#pool()?.object) && !fileOf(this.#name);
    if (object.spec.deletionPolicy !== 'Delete' || !isOwn()) {
      await letGo();
      this.#mustRead = true;
      return;
    }
    if (this.#deleting?.uid !== uid) this.#deleting = { uid, since: monotonicNow(clock) };
    const isDue = monotonicNow(clock) >= this.#deleting.since + deletionDelayMs;
    const work = async (): Promise<void> => {
      // Asked again while the pool goes, since the service may not outlast its namespace.
      if (await api.isSweptAway(object)) {
        this.#mustRead = true;
        return letGo();
      }
      if (!isDue || this.#pool()?.removing) return;
      // The object may have changed to Retain, and the watch not have told of it yet.
      const current = await api.get(this.#name);
      if (current?.metadata.resourceVersion !== object.metadata.resourceVersion)
        return this.notice(undefined);
      await this.#release();
      if (isOwn()) await pools.request(this.#name, { type: 'remove' }, { by: this.#by, withoutPlan: true });
    };
    const explain = (error: unknown): Verdict => reconciling('Deleting', messageOf(error));
    const obstacle = await this.#attempt('remove', [uid, isDue], work, explain, retryBackOff.firstMs * 2);
    if (this.#mustRead) return;
    const left = this.#pool()?.conditions.find(({ type }) => type === 'HeldUp' || type === 'Deleting');
    await this.#report(
      object,
      obstacle ?? reconciling('Deleting', left?.message ?? 'the pool is about to be removed'),
    );
  }

  async #report(read: PoolObject, obstacle: Verdict | undefined): Promise<void> {
    const { api, clock, logger } = this.#front;
    const status = statusOf(read, this.#pool(), obstacle, clock.now());
    const isSame = isDeepStrictEqual(status, read.status);
    const object = isSame ? read : await this.#written(api.setStatus(read, status));
    const history = this.#history();
    const unseen = history.slice(this.#lastEvent ? history.lastIndexOf(this.#lastEvent) + 1 : 0);
    this.#lastEvent = history.at(-1) ?? this.#lastEvent;
    const events: ObjectEvent[] = [...eventsOfHistory(unseen), ...eventsOfStatus(read.status, status)];
    try {
      for (const event of events) await api.record(object, event);
    } catch (error) {
      if (!this.#front.signal.aborted)
        logger.warn({ pool: this.#name, error: messageOf(error) }, 'cannot record an Event');
    }
  }
}
