/** What has been asked of the pool, worked out from the requests alone, as the manual describes them. */
import { durationMs, type PoolTemplate } from '../../../../service/template/index.ts';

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
  batch?: number;
  /** The number of cores, which stands for the revision. Absent after `--undo`. */
  cores?: number;
  /** When the pool last had a reason to shrink. */
  loweredAt: number;
}

export type Request =
  | { kind: 'apply'; template: PoolTemplate; adopt?: boolean }
  | { kind: 'scale'; size: number }
  | { kind: 'resize'; delta: number }
  | { kind: 'power'; power: 'on' | 'off' }
  /** `names` leaves out a node that was named by an id which says that it is not built. */
  | { kind: 'delete'; names: string[]; count: number }
  /** The judge adds `isWorking`. */
  | { kind: 'replace'; name: string; isWorking?: boolean }
  | { kind: 'protect'; name: string; protect: boolean }
  | { kind: 'roll'; batch?: number; undo?: boolean; all?: string[] }
  | { kind: 'pause' }
  | { kind: 'remove' };

export const noWishes: Wishes = {
  least: 0,
  most: 0,
  power: 'on',
  named: [],
  chosen: [],
  protectedNodes: [],
  unrecorded: [],
  foreign: [],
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

function applied(wishes: Wishes, { template, adopt }, now: number): Wishes {
  const { size, min, max, machine } = template;
  const within = (target: number) => Math.min(Math.max(target, min), max);
  const before = wishes.removing ? undefined : wishes.template;
  const next = { ...wishes, template, cores: machine.cores, removing: false };
  if (!before)
    Object.assign(next, { least: within(size ?? 0), most: Math.max(within(size ?? 0), wishes.most) });
  else if (size !== undefined && size !== before.size)
    Object.assign(next, { least: size, most: size, unrecorded: [] });
  else if (min !== before.min || max !== before.max)
    Object.assign(next, { least: within(wishes.least), most: within(wishes.most), unrecorded: [] });
  if (!before && wishes.power === 'off' && wishes.removing) next.power = 'on';
  if (wishes.cores !== undefined && wishes.cores !== machine.cores)
    Object.assign(next, { rollingSince: undefined, batch: undefined, chosen: [] });
  if (adopt && wishes.foreign.length > 0)
    Object.assign(next, { foreign: [], most: Number.POSITIVE_INFINITY, power: undefined });
  return { ...next, loweredAt: now };
}

/** The wishes once the request has taken effect. */
export function granted(wishes: Wishes, request: Request, now: number): Wishes {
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
      return { ...wishes, power: request.power };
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
        cores: request.undo ? undefined : wishes.cores,
      };
    case 'pause':
      return wishes;
    case 'remove':
      return { ...wishes, ...lowered, removing: true, least: 0, most: 0 };
  }
}
