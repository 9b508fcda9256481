import type { Findings } from '../options/problems.ts';
import type { ServerSpec } from '../options/server.ts';
import type { OptionName } from '../options/table.ts';

type Limits = Partial<Record<string, number>>;

/** A limit on the whole contract: the names of its two fields, and how many of their unit make one of ours. */
interface Quota {
  total: string;
  used: string;
  what: string;
  scale?: number;
}

/** Undefined when there is room, or the contract does not say. */
function shortage(
  limits: Limits,
  needed: number,
  { total, used, what, scale = 1 }: Quota,
): string | undefined {
  const [all, taken] = [limits[total], limits[used]];
  if (needed === 0 || all === undefined || taken === undefined || all < 0) return undefined;
  const free = Math.max(0, Math.floor((all - taken) / scale));
  if (needed <= free) return undefined;
  return `the contract's quota of ${what} has ${free} of ${Math.floor(all / scale)} left, and the machine needs ${needed}`;
}

/** Compares what the machine needs with the contract's `resourceLimits`. A limit that is not stated is skipped. */
export function checkQuota(
  findings: Findings,
  limits: Limits,
  server: ServerSpec,
  needs: { addresses: number; gateways: number },
): void {
  const atMost = (option: OptionName, needed: number, limit: string, what: string, scale = 1): void => {
    const most = limits[limit];
    if (most && needed > most / scale)
      findings.problem(option, `the contract allows at most ${most / scale} ${what}`);
  };
  const requireRoom = (option: OptionName, needed: number, quota: Quota): void => {
    const message = shortage(limits, needed, quota);
    if (message) findings.problems.push({ option, message, quota: true });
  };

  if (server.type !== 'CUBE') {
    atMost('cores', server.cores, 'coresPerServer', 'cores a server');
    atMost('ram', server.ram, 'ramPerServer', 'MB a server');
    requireRoom('cores', server.cores, {
      total: 'coresPerContract',
      used: 'coresProvisioned',
      what: 'cores',
    });
    requireRoom('ram', server.ram, { total: 'ramPerContract', used: 'ramProvisioned', what: 'MB of memory' });
  }
  for (const medium of ['hdd', 'ssd']) {
    const disks = [server.bootDisk, ...server.additionalDisks].filter(({ type }) =>
      type.toLowerCase().startsWith(medium),
    );
    const optionOf = (disk: unknown): OptionName =>
      disk === server.bootDisk ? 'diskSize' : 'additionalDisks';
    const what = `GB of ${medium.toUpperCase()}`;
    for (const disk of disks)
      atMost(optionOf(disk), disk.size, `${medium}LimitPerVolume`, `${what} a volume`, 1024);
    const needed = disks.reduce((sum, { size }) => sum + size, 0);
    const quota = {
      total: `${medium}LimitPerContract`,
      used: `${medium}VolumeProvisioned`,
      what,
      scale: 1024,
    };
    requireRoom(optionOf(disks[0]), needed, quota);
  }
  requireRoom('createNat', needs.gateways, {
    total: 'natGatewayLimitTotal',
    used: 'natGatewayProvisioned',
    what: 'NAT gateways',
  });

  // IONOS's sources disagree on whether `reservedIpsOnContract` counts the addresses reserved or those allowed.
  const addresses = { total: 'reservableIps', used: 'reservedIpsOnContract', what: 'reserved addresses' };
  const doubt = shortage(limits, needs.addresses, addresses);
  if (doubt) findings.warnings.push(`IONOS may refuse to reserve an address: by one reading, ${doubt}`);
}
