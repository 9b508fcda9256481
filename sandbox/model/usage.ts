import type { Quotas } from '../settings.ts';
import { refused } from './refusal.ts';
import type { Kind, Properties } from './types.ts';

/** What a contract has provisioned, under the names of its `resourceLimits`. */
export function noUsage() {
  return {
    coresProvisioned: 0,
    ramProvisioned: 0,
    hddVolumeProvisioned: 0,
    ssdVolumeProvisioned: 0,
    dasVolumeProvisioned: 0,
    reservedIpsOnContract: 0,
    natGatewayProvisioned: 0,
  };
}
export type Usage = ReturnType<typeof noUsage>;

interface Consumer {
  kind: Kind;
  properties: Properties;
}

const quotasOfMeter: Record<keyof Usage, { total?: keyof Quotas; each?: keyof Quotas }> = {
  coresProvisioned: { total: 'coresPerContract', each: 'coresPerServer' },
  ramProvisioned: { total: 'ramPerContract', each: 'ramPerServer' },
  hddVolumeProvisioned: { total: 'hddLimitPerContract', each: 'hddLimitPerVolume' },
  ssdVolumeProvisioned: { total: 'ssdLimitPerContract', each: 'ssdLimitPerVolume' },
  dasVolumeProvisioned: {},
  reservedIpsOnContract: { total: 'reservableIps' },
  natGatewayProvisioned: { total: 'natGatewayLimitTotal' },
};

function demands({ kind, properties: { cores, ram, size, type } }: Consumer): [keyof Usage, number][] {
  if (kind === 'server')
    return [
      ['coresProvisioned', Number(cores)],
      ['ramProvisioned', Number(ram)],
    ];
  if (kind === 'ipblock') return [['reservedIpsOnContract', Number(size)]];
  if (kind === 'natgateway') return [['natGatewayProvisioned', 1]];
  if (kind !== 'volume') return [];
  const medium = type === 'DAS' ? 'das' : String(type).startsWith('SSD') ? 'ssd' : 'hdd';
  return [[`${medium}VolumeProvisioned`, Number(size) * 1024]];
}

export function count(usage: Usage, consumer: Consumer, sign: 1 | -1): void {
  for (const [meter, amount] of demands(consumer)) usage[meter] += sign * amount;
}

export function checkQuotas(quotas: Quotas, current: Usage, added: Consumer[], replaced?: Consumer): void {
  const usage = { ...current };
  if (replaced) count(usage, replaced, -1);
  for (const [meter, amount] of added.flatMap(demands)) {
    usage[meter] += amount;
    const { total, each } = quotasOfMeter[meter];
    if (each) checkLimit(quotas, each, amount);
    if (total && usage[meter] > current[meter]) checkLimit(quotas, total, usage[meter]);
  }
}

export function checkLimit(quotas: Quotas, name: keyof Quotas, wanted: number): void {
  if (wanted > quotas[name])
    throw refused(`Resource limit exceeded: the contract's ${name} is ${quotas[name]}.`);
}
