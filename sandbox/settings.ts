import type { Kind, Verb } from './model/types.ts';

/** What could not be established about the real API, with every value to try. The first is the default. */
export const unknownChoices = {
  serialisation: ['resource', 'datacenter'],
  /** A number is the window, in ms after acceptance, in which a new resource is 404 and unlisted. */
  newResourceVisible: ['at-once', 3000, 'when-done'],
  listLagMs: [0, 2000],
  requestStatusLagMs: [0, 1500],
  requestRetentionMs: [Number.POSITIVE_INFINITY, 600_000],
  requestOrder: ['newest-first', 'oldest-first', 'by-id'],
  requestFilterOffsetMinutes: [0, 120, -480],
  requestsVisibleTo: ['administrators', 'contract', 'author'],
  requestBodies: ['full', 'masked', 'absent'],
  /** Listing the log is expensive, and a gateway in front of the API may give up on it. */
  requestList: ['served', 'times-out'],
  /** A real href of the form `/datacenters//servers/ID` is in ionos-cloud/module-ansible#2. */
  requestTargets: ['complete', 'no-datacenter-id', 'when-done'],
  nestedTargets: [true, false],
  /** `limit` and `offset` on a collection that the API description gives no paging. */
  undeclaredPaging: ['ignored', 'refused'],
  failedCreateLeaves: ['nothing', 'server', 'volumes', 'everything'],
  bootVolumeNull: [false, true],
  duplicateLabel: ['refused', 'overwritten'],
  labelLimit: [Number.POSITIVE_INFINITY, 16],
  labelWhileBusy: ['allowed', 'refused'],
  lanIdReuse: [true, false],
  deleteLanInUse: ['refused', 'failed', 'allowed'],
  deleteIpBlockInUse: ['refused', 'failed', 'allowed'],
  deleteProtectedDatacenter: ['refused', 'failed', 'allowed'],
  deleteCubeDisk: ['allowed', 'refused'],
  retryAfter: [true, false],
  unknownLan: ['implicit', 'failed'],
  invisibleStatus: [404, 403],
  /** The API description requires `name` and `publicIps` in a gateway's PATCH, but ionosctl leaves them out. */
  partialGatewayPatch: ['allowed', 'refused'],
} as const;

type AnyNumber<T> = T extends number ? number : T;
export type Unknowns = {
  -readonly [K in keyof typeof unknownChoices]: AnyNumber<(typeof unknownChoices)[K][number]>;
};

export const defaultUnknowns = Object.fromEntries(
  Object.entries(unknownChoices).map(([name, values]) => [name, values[0]]),
) as Unknowns;

/** Named as in a contract's `resourceLimits`; sizes are in MB. Roomy, so that only a chosen quota binds. */
export const defaultQuotas = {
  coresPerServer: 62,
  coresPerContract: 100_000,
  ramPerServer: 245_760,
  ramPerContract: 204_800_000,
  hddLimitPerVolume: 4_194_304,
  hddLimitPerContract: 2_048_000_000,
  ssdLimitPerVolume: 4_194_304,
  ssdLimitPerContract: 2_048_000_000,
  reservableIps: 50_000,
  natGatewayLimitTotal: 5,
  securityGroupsPerVdc: 200,
  securityGroupsPerResource: 10,
  rulesPerSecurityGroup: 100,
};
export type Quotas = typeof defaultQuotas;

/** Milliseconds. */
export type Delay = number | (() => number);

/** The most specific key wins: `server.create`, then `create`, then `default`. */
export type Delays = Partial<Record<`${Kind}.${Verb}` | Verb | 'default', Delay>>;

export const defaultDelayMs = 20;

export function millisecondsOf(delay: Delay): number {
  return typeof delay === 'function' ? delay() : delay;
}

export type RateLimits = Record<'read' | 'write', { perMinute: number; burst: number }>;

export const usualRateLimits: RateLimits = {
  read: { perMinute: 600, burst: 300 },
  write: { perMinute: 120, burst: 50 },
};
