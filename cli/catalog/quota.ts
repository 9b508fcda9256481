/** A contract's `resourceLimits`, by resource. */
import type { Contract } from '../../cloud-client/index.ts';

/** A figure that the contract does not state is absent. */
export interface Quota {
  resource: string;
  unit?: 'GB';
  used?: number;
  limit?: number;
  free?: number;
  /** The most that one server or volume may have. */
  largest?: number;
}

const fields: [resource: string, unit: Quota['unit'], used: string, limit: string, largest?: string][] = [
  ['cores', undefined, 'coresProvisioned', 'coresPerContract', 'coresPerServer'],
  ['memory', 'GB', 'ramProvisioned', 'ramPerContract', 'ramPerServer'],
  ['HDD', 'GB', 'hddVolumeProvisioned', 'hddLimitPerContract', 'hddLimitPerVolume'],
  ['SSD', 'GB', 'ssdVolumeProvisioned', 'ssdLimitPerContract', 'ssdLimitPerVolume'],
  ['reserved addresses', undefined, 'reservedIpsOnContract', 'reservableIps'],
  ['NAT gateways', undefined, 'natGatewayProvisioned', 'natGatewayLimitTotal'],
];

export function quotasOf(limits: Contract['limits']): Quota[] {
  return fields.map(([resource, unit, ...names]) => {
    const [used, limit, largest] = names.map((name = '') => {
      const stated = limits[name];
      return stated === undefined || stated < 0 ? undefined : stated / (unit ? 1024 : 1);
    });
    const free = used === undefined || limit === undefined ? undefined : Math.max(0, limit - used);
    return { resource, unit, used, limit, free, largest };
  });
}
