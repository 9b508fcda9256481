import * as z from 'zod';
import { type DatacenterId, type LanId, type NatGatewayId, natGatewayId, type RequestId } from '../ids.ts';
import { datacenterPath, natGatewayPath } from '../paths.ts';
import type { Accepted, Api } from '../transport/api.ts';
import {
  type Base,
  children,
  childrenIfExpanded,
  entity,
  lanNumber,
  lanReference,
  listOf,
  metadata,
  optional,
  text,
  texts,
  withoutEmpty,
} from './fields.ts';

export interface NatLan {
  id: LanId;
  /** IONOS picks one when a write gives none. */
  gatewayIps: string[];
}

export interface NatGateway extends Base<NatGatewayId> {
  publicIps: string[];
  lans: NatLan[];
  ruleCount: number;
  flowLogCount: number;
}

export interface NatRule {
  name: string;
  type: string;
  protocol: string;
  publicIp: string;
  sourceSubnet: string;
  targetSubnet?: string;
  ports?: { start: number; end: number };
}

export interface FlowLog {
  name: string;
  action: string;
  direction: string;
  bucket: string;
}

export interface NewNatGateway {
  name: string;
  publicIps: string[];
  lans: NatLan[];
  rules: NatRule[];
  flowLogs: FlowLog[];
}

export interface NatGateways {
  list(datacenter: DatacenterId): Promise<NatGateway[]>;
  get(datacenter: DatacenterId, id: NatGatewayId): Promise<NatGateway | undefined>;
  create(datacenter: DatacenterId, gateway: NewNatGateway): Promise<Accepted<NatGateway>>;
  /** `lans` replaces the whole list. */
  update(
    datacenter: DatacenterId,
    id: NatGatewayId,
    changes: { name?: string; lans?: NatLan[] },
  ): Promise<RequestId>;
  /** Sent once at most. */
  delete(datacenter: DatacenterId, id: NatGatewayId): Promise<RequestId>;
}

const properties = z.object({
  name: text,
  publicIps: texts,
  lans: listOf(z.object({ id: lanReference, gatewayIps: texts })),
});

function gatewayWith(collection: z.ZodType<unknown[]>): z.ZodType<NatGateway> {
  const entities = optional(z.object({ rules: collection, flowlogs: collection }));
  return z.object({ id: natGatewayId, metadata, properties, entities }).transform((raw) => ({
    id: raw.id,
    ...raw.metadata,
    ...raw.properties,
    ruleCount: raw.entities?.rules.length ?? 0,
    flowLogCount: raw.entities?.flowlogs.length ?? 0,
  }));
}

const gateway = gatewayWith(children(z.unknown()));
const newGateway = gatewayWith(childrenIfExpanded(z.unknown()));

const lanBody = ({ id, gatewayIps }: NatLan): object => withoutEmpty({ id: lanNumber(id), gatewayIps });

function gatewayBody({ name, publicIps, lans, rules, flowLogs }: NewNatGateway): object {
  return entity(
    { name, publicIps, lans: lans.map(lanBody) },
    {
      rules: rules.map(({ ports, ...rule }) => entity({ ...rule, targetPortRange: ports })),
      flowlogs: flowLogs.map((flowLog) => entity(flowLog)),
    },
  );
}

export const natGateways = (api: Api): NatGateways => ({
  list: async (datacenter) => api.list(`${datacenterPath(datacenter)}/natgateways`, { depth: 2 }, gateway),
  get: async (datacenter, id) => api.get(natGatewayPath(datacenter, id), 1, gateway),
  create: async (datacenter, wanted) =>
    api.create(`${datacenterPath(datacenter)}/natgateways`, gatewayBody(wanted), newGateway),
  update: async (datacenter, id, { name, lans }) =>
    api.start('PATCH', natGatewayPath(datacenter, id), { name, lans: lans?.map(lanBody) }),
  delete: async (datacenter, id) => api.deleteShared(natGatewayPath(datacenter, id)),
});
