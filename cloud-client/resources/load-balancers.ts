import * as z from 'zod';
import type { DatacenterId, LanId } from '../ids.ts';
import { datacenterPath, segment } from '../paths.ts';
import type { Api } from '../transport/api.ts';
import { type Base, children, lanReference, metadata, optional, text, texts } from './fields.ts';
import { nic } from './nics.ts';

export type LoadBalancerKind = 'loadbalancers' | 'networkloadbalancers' | 'applicationloadbalancers';

export interface LoadBalancer extends Base<string> {
  lans: LanId[];
  ips: string[];
}

export interface LoadBalancers {
  list(datacenter: DatacenterId, kind: LoadBalancerKind): Promise<LoadBalancer[]>;
}

const loadBalancer: z.ZodType<LoadBalancer> = z
  .object({
    id: z.string(),
    metadata,
    properties: z.object({
      name: text,
      ip: text,
      ips: texts,
      listenerLan: optional(lanReference),
      targetLan: optional(lanReference),
    }),
    entities: optional(z.object({ balancednics: children(nic) })),
  })
  .transform(({ id, metadata, properties: { name, ip, ips, listenerLan, targetLan }, entities }) => {
    const lans = [listenerLan, targetLan, ...(entities?.balancednics.map(({ lan }) => lan) ?? [])];
    return {
      id,
      ...metadata,
      name,
      lans: [...new Set(lans)].filter((lan) => lan !== undefined),
      ips: ip ? [ip, ...ips] : ips,
    };
  });

export const loadBalancers = (api: Api): LoadBalancers => ({
  async list(datacenter, kind) {
    // The classic kind names no LAN itself; the NICs that it balances do.
    const depth = kind === 'loadbalancers' ? 3 : 1;
    return api.list(
      `${datacenterPath(datacenter)}/${segment(kind, 'load balancer kind')}`,
      { depth },
      loadBalancer,
    );
  },
});
