import type { Findings } from '../options/problems.ts';
import type { ServerSpec } from '../options/server.ts';
import type { OptionName } from '../options/table.ts';

type Limits = Partial<Record<string, number>>;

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
  const room = (
    option: OptionName | undefined,
    needed: number,
    [total, used]: string[],
    what: string,
    scale = 1,
  ): void => {
    const [all, taken] = [limits[total ?? ''], limits[used ?? '']];
    if (needed === 0 || all === undefined || taken === undefined || all < 0) return;
    const free = Math.max(0, Math.floor((all - taken) / scale));
    const message = `the contract's quota of ${what} has ${free} of ${Math.floor(all / scale)} left, and the machine needs ${needed}`;
    if (needed > free) findings.problems.push({ option, message, quota: true });
  };

  if (server.type !== 'CUBE') {
    atMost('cores', server.cores, 'coresPerServer', 'cores a server');
    atMost('ram', server.ram, 'ramPerServer', 'MB a server');
    room('cores', server.cores, ['coresPerContract', 'coresProvisioned'], 'cores');
    room('ram', server.ram, ['ramPerContract', 'ramProvisioned'], 'MB of memory');
  }
  for (const medium of ['hdd', 'ssd']) {
    const disks = [server.bootDisk, ...server.additionalDisks].filter(({ type }) =>
      type.toLowerCase().startsWith(medium),
    );
    const optionOf = (disk: unknown): OptionName =>
      disk === server.bootDisk ? 'diskSize' : 'additionalDisks';
    const unit = `GB of ${medium.toUpperCase()}`;
    for (const disk of disks)
      atMost(optionOf(disk), disk.size, `${medium}LimitPerVolume`, `${unit} a volume`, 1024);
    const total = disks.reduce((sum, { size }) => sum + size, 0);
    room(optionOf(disks[0]), total, [`${medium}LimitPerContract`, `${medium}VolumeProvisioned`], unit, 1024);
  }
  room(undefined, needs.addresses, ['reservableIps', 'reservedIpsOnContract'], 'reserved addresses');
  room('createNat', needs.gateways, ['natGatewayLimitTotal', 'natGatewayProvisioned'], 'NAT gateways');
}
