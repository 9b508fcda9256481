/** What has been asked of the pool, worked out from the requests alone, as the manual describes them. */
import { isDeepStrictEqual } from 'node:util';
import { durationMs, type PoolTemplate } from '../../../../service/template/index.ts';

/** What an undo takes back. A schedule changes a label together with the machine. */
type Nodes = Pick<PoolTemplate, 'machine' | 'join'>;

const nodesOf = ({ machine, join }: PoolTemplate): Nodes => ({ machine, ...(join && { join }) });

export interface Wishes {
  /** Absent while there is no pool, or its record is lost. */
  template?: PoolTemplate;
  /** The target lies between these. It is open after a lost store, and after a node was deleted by name. */
  least: number;
  most: number;
  /** Absent when it follows the servers, after a lost store. */
  power?: 'on' | 'off';
  removing?: boolean;
  /** Nodes by name: those to delete, to replace and to protect. */
  named: string[];
  chosen: string[];
  protectedNodes: string[];
  /** Working servers that the store has lost. The target rises to their number. */
  unrecorded: string[];
  /** Machines by owner id that an installation made whose store was lost whole. */
  foreign: string[];
  /** Since when outdated nodes are to be replaced. The rollout may have ended since. */
  rollingSince?: number;
  /** The revisions that edits of an object have outdated, and whether their window has been open since. */
  automatic?: { cores: number[]; mayBegin?: boolean };
  /** The object that was last applied, and the size that a new one is compared with. */
  object?: { uid: string; edition: number; size: number };
  batch?: number;
  /** The number of cores, which stands for the revision. */
  cores?: number;
  /** What `--undo` goes back to. Absent once it has. */
  earlier?: Nodes;
  /** What the service's file said when it was last applied, and what has overruled it since. */
  source?: { template: PoolTemplate; isOverruled?: boolean; isUndone?: boolean };
  /** The pool has certainly stored its cluster. */
  knowsCluster?: boolean;
  /** The nodes that a request with `--no-drain` has taken. */
  undrained: { name: string; kind: Request['kind']; at: number }[];
  /** When the pool last had a reason to shrink. */
  loweredAt: number;
}

interface Apply {
  kind: 'apply';
  template: PoolTemplate;
  adopt?: boolean;
  installation?: string;
  takeOver?: boolean;
  newCluster?: boolean;
  /** `the file`: a command applies the service's own file. */
  from?: 'the service' | 'the file';
}

/** The judge adds `takes`, the nodes that `noDrain` may concern. An object's apply says its effect in `grant`. */
export type Request = {
  noDrain?: boolean;
  takes?: string[];
  grant?: (wishes: Wishes, now: number) => Wishes;
} & (
  | Apply
  | { kind: 'scale'; size: number }
  | { kind: 'resize'; delta: number }
  | { kind: 'power'; power: 'on' | 'off' }
  /** `names` leaves out a node that was named by an id which says that it is not built. */
  | { kind: 'delete'; names: string[]; count: number }
  /** The judge adds `isWorking`. */
  | { kind: 'replace'; name: string; isWorking?: boolean }
  | { kind: 'protect'; name: string; protect: boolean }
  /** The judge adds `coresOf`, by node name. */
  | { kind: 'roll'; batch?: number; undo?: boolean; all?: string[]; coresOf?: Record<string, number> }
  | { kind: 'pause' }
  | { kind: 'remove' }
);

export const noWishes: Wishes = {
  least: 0,
  most: 0,
  power: 'on',
  named: [],
  chosen: [],
  protectedNodes: [],
  unrecorded: [],
  foreign: [],
  undrained: [],
  loweredAt: 0,
};

export function policyOf({ template, batch = 0 }: Wishes) {
  const { rollout: { surge = 1, unavailable = surge === 0 ? 1 : 0, minReady = '30s' } = {}, repair } =
    template;
  const ms = (written?: string) => (written ? durationMs(written) : Number.POSITIVE_INFINITY);
  return {
    mostServers: template.max + Math.max(surge, batch),
    unavailable,
    minReadyMs: ms(minReady),
    joinTimeoutMs: ms(template.joinTimeout ?? '15m'),
    repairAfterMs: ms(repair && (repair.after ?? '10m')),
    drainTimeoutMs: ms(template.drainTimeout),
    maxAgeMs: ms(template.maxAge),
    mostUnhealthy(total: number) {
      const written = repair?.maxUnhealthy ?? '40%';
      const amount = Number.parseInt(written, 10);
      return Math.max(1, written.endsWith('%') ? Math.floor((total * amount) / 100) : amount);
    },
  };
}

/** A stored template spells out one default of its machine. */
export function isSameTemplate(one: PoolTemplate, other: PoolTemplate) {
  const plain = (template: PoolTemplate) =>
    JSON.parse(JSON.stringify({ ...template, machine: { ...template.machine, nicDhcp: undefined } }));
  return isDeepStrictEqual(plain(one), plain(other));
}

const withoutWaivers = ({ undrained }: Wishes, kinds: Request['kind'][]) => ({
  undrained: undrained.filter(({ kind }) => !kinds.includes(kind)),
});

function undone(wishes: Wishes, now: number, coresOf: Record<string, number> = {}): Partial<Wishes> {
  const { template, earlier, source, cores, chosen } = wishes;
  if (!earlier) return {};
  // A waiver lasts only for a node that was due before the undo, and is outdated after it.
  const staysDue = (name: string) =>
    name in coresOf &&
    (coresOf[name] !== cores || chosen.includes(name)) &&
    coresOf[name] !== earlier.machine.cores;
  const lapses = ({ name, kind }: Wishes['undrained'][number]) =>
    ['roll', 'replace'].includes(kind) && !staysDue(name);
  return {
    undrained: wishes.undrained.filter((waiver) => !lapses(waiver)),
    template: { ...template, ...earlier },
    cores: earlier.machine.cores,
    earlier: undefined,
    rollingSince: now,
    source: source && { ...source, isUndone: true },
  };
}

/** Raising `size` never lowers the target, and lowering it never raises it. New bounds pull the target inside them. */
function resized(
  { least, most, template: before }: Wishes,
  { size, min, max }: PoolTemplate,
  lastSize: number,
) {
  const hasNewBounds = min !== before.min || max !== before.max;
  if (size === lastSize && !hasNewBounds) return {};
  const moved = (target: number) => {
    const next = size > lastSize ? Math.max(target, size) : size < lastSize ? Math.min(target, size) : target;
    return hasNewBounds ? Math.min(Math.max(next, min), max) : next;
  };
  return {
    least: moved(least),
    most: moved(most),
    ...((hasNewBounds || size < lastSize) && { unrecorded: [] }),
  };
}

function added(wishes: Wishes, { size, min, max }: PoolTemplate): Partial<Wishes> {
  const target = Math.min(Math.max(size ?? 0, min), max);
  const afresh = {
    power: wishes.power && 'on',
    cores: undefined,
    earlier: undefined,
    source: undefined,
    undrained: [],
  };
  return {
    least: target,
    most: Math.max(target, wishes.most),
    removing: false,
    ...(wishes.removing && afresh),
  };
}

/** The template that an apply leads to, the pool's source then, and the size that a new one is compared with. */
function written({ source, template: before }: Wishes, { template, from, takeOver }: Apply) {
  const isNewText = !source || !isSameTemplate(source.template, template);
  if (from === 'the service' && !isNewText) return { template: before, source, lastSize: before.size };
  if (from === 'the service' || (from === 'the file' && source && isNewText)) {
    const isUndone =
      source?.isUndone && !source.isOverruled && source.template.machine.cores === template.machine.cores;
    return {
      template: isUndone ? { ...template, ...nodesOf(before) } : template,
      source: { template, isUndone },
      lastSize: (source?.template ?? before)?.size,
    };
  }
  const overrules = source && (takeOver || !isSameTemplate(before, template));
  const isUndone = source?.isUndone && isSameTemplate(before, template);
  return {
    template,
    source: overrules ? { ...source, isOverruled: !isUndone || source.isOverruled } : source,
    lastSize: before?.size,
  };
}

function applied(given: Wishes, request: Apply, now: number): Wishes {
  const isNew = given.removing || !given.template;
  const wishes = isNew ? { ...given, ...added(given, request.template), template: undefined } : given;
  const { template, source, lastSize } = written(wishes, request);
  const { machine } = template;
  const next = {
    ...wishes,
    ...(!isNew && resized(wishes, template, lastSize)),
    template,
    source,
    cores: machine.cores,
  };
  if (given.cores !== undefined && given.cores !== machine.cores)
    Object.assign(next, withoutWaivers(wishes, ['roll', 'replace']), {
      earlier: wishes.template && nodesOf(wishes.template),
      rollingSince: undefined,
      batch: undefined,
      chosen: [],
    });
  if (request.adopt && wishes.foreign.length > 0)
    Object.assign(next, { foreign: [], most: Number.POSITIVE_INFINITY, power: undefined });
  return isDeepStrictEqual(next, given) && request.from === 'the service'
    ? given
    : { ...next, loweredAt: now };
}

function changedBy(wishes: Wishes, request: Request, now: number): Wishes {
  const { least, most, named, chosen, protectedNodes, template } = wishes;
  const lowered = { unrecorded: [], loweredAt: now };
  switch (request.kind) {
    case 'apply':
      return applied(wishes, request, now);
    case 'scale':
      return { ...wishes, ...lowered, least: request.size, most: request.size };
    case 'resize':
      return {
        ...wishes,
        ...(request.delta < 0 && lowered),
        least: least + request.delta,
        most: most + request.delta,
      };
    case 'power':
      return {
        ...wishes,
        power: request.power,
        ...(request.power === 'on' && withoutWaivers(wishes, ['power'])),
      };
    case 'delete': {
      const floor = Math.min(template?.min ?? 0, least);
      return {
        ...wishes,
        ...lowered,
        named: [...named, ...request.names],
        least: Math.max(least - request.count, floor),
      };
    }
    case 'replace':
      return {
        ...wishes,
        chosen: [...chosen, request.name],
        named: request.isWorking ? named : [...named, request.name],
      };
    case 'protect': {
      const others = protectedNodes.filter((name) => name !== request.name);
      return { ...wishes, protectedNodes: request.protect ? [...others, request.name] : others };
    }
    case 'roll':
      return {
        ...wishes,
        rollingSince: wishes.rollingSince ?? now,
        batch: Math.max(request.batch ?? 0, wishes.batch ?? 0),
        chosen: [...chosen, ...(request.all ?? [])],
        ...(request.undo && undone(wishes, now, request.coresOf)),
      };
    case 'pause':
      return wishes;
    case 'remove':
      return { ...wishes, ...lowered, removing: true, least: 0, most: 0, knowsCluster: false };
  }
}

/** The wishes once the request has taken effect. */
export function granted(wishes: Wishes, request: Request, now: number): Wishes {
  const next = request.grant?.(wishes, now) ?? changedBy(wishes, request, now);
  const waivers = (request.takes ?? []).map((name) => ({ name, kind: request.kind, at: now }));
  return waivers.length > 0 ? { ...next, undrained: [...next.undrained, ...waivers] } : next;
}
