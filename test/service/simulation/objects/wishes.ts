/** What an object asks of its pool, worked out from what its author did, as the manual describes it. */
import type { PoolObject } from '../../../../service/objects/port.ts';
import { type PoolTemplate, readTemplate } from '../../../../service/template/index.ts';
import { isOpen } from '../judge/age.ts';
import { granted, isSameTemplate, type Request, type Wishes } from '../judge/wishes.ts';
import { poolName } from '../site.ts';

/** The object as the front has read it. Each edit makes a new edition, and a copy brings back an earlier one. */
export interface Version extends PoolObject {
  edition: number;
  /** The latest edition under which someone has written `replicas`. */
  scaledIn?: number;
}

export function templateIn({ spec }: PoolObject): PoolTemplate {
  const { replicas: _, deletionPolicy: _policy, adoptInstallation: _adopt, ...fields } = spec;
  const rollout = { automatic: true, ...(fields.rollout as object) };
  return readTemplate({ ...fields, name: poolName, rollout }).template;
}

/** Only a change of the object that the pool follows rolls out, and only for nodes that were up to date. */
function rolling({ automatic, cores }: Wishes, { machine }: PoolTemplate, isEdit: boolean) {
  if (cores === machine.cores) return automatic;
  const outdated = [...(automatic?.cores ?? []), cores].filter((other) => other !== machine.cores);
  return isEdit ? { cores: outdated } : undefined;
}

export function applyOf(version: Version): Request {
  const { metadata, spec, edition } = version;
  const template = templateIn(version);
  const { size, min, max } = template;
  const installation = spec.adoptInstallation;
  const request: Request = {
    kind: 'apply',
    from: 'the service',
    template,
    ...(installation && { adopt: true, installation }),
  };

  function grant(before: Wishes, now: number): Wishes {
    const { source, object: last } = before;
    const object = { uid: metadata.uid, edition, size };
    if (!before.template || before.removing) {
      const target = Math.min(Math.max(spec.replicas ?? size, min), max);
      const start = { ...request, template: { ...template, size: target } };
      const { least, most } = granted(before, start, now);
      // Replicas that are out of bounds are refused, and the pool starts somewhere within them.
      const range = spec.replicas > max || spec.replicas < min ? [min, Math.max(max, most)] : [least, most];
      return {
        ...granted(before, request, now),
        least: range[0],
        most: range[1],
        object,
        automatic: undefined,
      };
    }
    // A command changes the template only while there is no object, and the next one takes over from it.
    if (source && !source.isOverruled && isSameTemplate(source.template, template))
      return { ...granted(before, request, now), object: { ...object, size: last?.size ?? size } };
    const lastText = last && { template: { ...source.template, size: last.size, name: 'another text' } };
    const after = granted({ ...before, source: lastText ?? source }, request, now);
    const isCopy = edition < last?.edition;
    const automatic = rolling(before, template, last !== undefined && !isCopy);
    if (!isCopy) {
      // A written `replicas` counts in place of the size, if the two come to the pool together.
      const unsized = { ...request, template: { ...template, size: last?.size ?? source?.template.size } };
      const mayBeScaled = version.scaledIn >= (last?.edition ?? 0);
      const other = mayBeScaled ? granted({ ...before, source: lastText ?? source }, unsized, now) : after;
      const [least, most] = [Math.min(after.least, other.least), Math.max(after.most, other.most)];
      return { ...after, least, most, object, automatic };
    }
    // Neither the copy nor the edit that puts it right may lower the target.
    const { least, most, unrecorded } = before;
    return {
      ...after,
      least,
      most,
      unrecorded,
      automatic,
      object: { ...object, size: Math.min(size, last.size) },
    };
  }

  return { ...request, grant };
}

export function scheduledMin({ schedules = [] }: PoolTemplate, date: number) {
  return Math.max(0, ...schedules.filter((schedule) => isOpen(schedule, date)).map(({ min }) => min));
}

/** What the date allows a pool to begin by itself. */
export function byTheDate({ template, most, automatic, removing }: Wishes, date: number): Partial<Wishes> {
  if (!template || removing) return {};
  const min = scheduledMin(template, date);
  const opens = automatic && !automatic.mayBegin && (!template.window || isOpen(template.window, date));
  return { ...(min > most && { most: min }), ...(opens && { automatic: { ...automatic, mayBegin: true } }) };
}
