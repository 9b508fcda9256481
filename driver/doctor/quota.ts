import type { Contract } from '../../cloud-client/index.ts';
import { defaultOptions } from '../options/table.ts';
import type { Report } from './report.ts';

/** Fields of the contract's `resourceLimits`. `needed` is what a machine with the default options takes. */
const quotas = [
  { what: 'cores', total: 'coresPerContract', used: 'coresProvisioned', needed: defaultOptions.cores },
  { what: 'memory', total: 'ramPerContract', used: 'ramProvisioned', needed: defaultOptions.ram, inMb: true },
  {
    what: 'HDD',
    total: 'hddLimitPerContract',
    used: 'hddVolumeProvisioned',
    needed: defaultOptions.diskSize * 1024,
    inMb: true,
  },
  { what: 'SSD', total: 'ssdLimitPerContract', used: 'ssdVolumeProvisioned', needed: 0, inMb: true },
  { what: 'addresses', total: 'reservableIps', used: 'reservedIpsOnContract', needed: 1 },
  { what: 'NAT gateways', total: 'natGatewayLimitTotal', used: 'natGatewayProvisioned', needed: 0 },
];

/** `limits` is undefined when the credential may not read the contract. */
export function checkQuota(report: Report, limits: Contract['limits'] | undefined): void {
  if (!limits) {
    report.add('untested', 'quota', 'the credential may not read the contract');
    return;
  }
  for (const { what, total, used, needed, inMb } of quotas) {
    const check = `quota of ${what}`;
    const [all, taken] = [limits[total], limits[used]];
    if (all === undefined || taken === undefined || all < 0) {
      report.note(check, 'the contract states no limit');
      continue;
    }
    const amount = (value: number): string => (inMb ? `${Math.floor(value / 1024)} GB` : String(value));
    const free = Math.max(0, all - taken);
    const detail = `${amount(free)} of ${amount(all)} left`;
    if (free >= needed) report.add('ok', check, detail);
    else {
      const advice = 'Look for leftovers with ionos-machine gc, or ask IONOS support for a higher limit';
      report.add('warning', check, `${detail}, and a default machine needs ${amount(needed)}`, advice);
    }
  }
}
