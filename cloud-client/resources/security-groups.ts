import * as z from 'zod';
import { type DatacenterId, type SecurityGroupId, securityGroupId } from '../ids.ts';
import { datacenterPath } from '../paths.ts';
import type { Api } from '../transport/api.ts';
import { type Base, children, metadata, optional, text } from './fields.ts';

export interface SecurityGroup extends Base<SecurityGroupId> {
  rules: {
    protocol: string;
    type: string;
    portRangeStart?: number;
    portRangeEnd?: number;
    sourceIp?: string;
    targetIp?: string;
    /** `IPv4` or `IPv6`. When it is missing, the rule's addresses decide; without those it is IPv4. */
    ipVersion?: string;
  }[];
}

export interface SecurityGroups {
  list(datacenter: DatacenterId): Promise<SecurityGroup[]>;
}

const rule = z.object({
  properties: z.object({
    protocol: text,
    type: text.transform((type) => type || 'INGRESS'),
    portRangeStart: optional(z.number()),
    portRangeEnd: optional(z.number()),
    sourceIp: optional(z.string()),
    targetIp: optional(z.string()),
    ipVersion: optional(z.string()),
  }),
});

const securityGroup: z.ZodType<SecurityGroup> = z
  .object({
    id: securityGroupId,
    metadata,
    properties: z.object({ name: text }),
    entities: optional(z.object({ rules: children(rule) })),
  })
  .transform((raw) => ({
    id: raw.id,
    ...raw.metadata,
    ...raw.properties,
    rules: raw.entities?.rules.map(({ properties }) => properties) ?? [],
  }));

export const securityGroups = (api: Api): SecurityGroups => ({
  list: async (datacenter) =>
    api.list(`${datacenterPath(datacenter)}/securitygroups`, { depth: 3 }, securityGroup),
});
