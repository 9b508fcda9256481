import type { Delays, SandboxOptions } from '../../sandbox/index.ts';

export interface SandboxFlags {
  stateDir?: string;
  reset?: boolean;
  realisticDelays?: boolean;
  singleAddress?: boolean;
}

/** Plausible, and not measured. */
const realisticDelays: Delays = {
  'datacenter.create': 1000,
  'ipblock.create': 1000,
  'lan.create': 6000,
  'server.create': 45_000,
  'server.delete': 12_000,
  default: 4000,
};

export function settingsOf(flags: SandboxFlags): SandboxOptions {
  return {
    ...(flags.realisticDelays && { delays: realisticDelays, latency: 40 }),
    ...(flags.singleAddress && { addresses: 'single' }),
    callLog: false,
  };
}
