import * as z from 'zod';
import {
  type DatacenterId,
  type LanId,
  type NatGatewayId,
  type NatRuleId,
  natGatewayId,
  natRuleId,
  type RequestId,
} from '../ids.ts';
import { checkedId, datacenterPath, natGatewayPath } from '../paths.ts';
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
  rules: { id: NatRuleId; name: string; sourceSubnet: string }[];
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
  /** `lans` replaces the whole list. The API's description requires `name` and `publicIps` in every change. */
  update(
    datacenter: DatacenterId,
    id: NatGatewayId,
    changes: { name?: string; publicIps?: string[]; lans?: NatLan[] },
  ): Promise<RequestId>;
  addRule(datacenter: DatacenterId, id: NatGatewayId, rule: NatRule): Promise<RequestId>;
  removeRule(datacenter: DatacenterId, id: NatGatewayId, rule: NatRuleId): Promise<RequestId>;
  /** Sent once at most. */
  delete(datacenter: DatacenterId, id: NatGatewayId): Promise<RequestId>;
}

const properties = z.object({
  name: text,
  publicIps: texts,
  lans: listOf(z.object({ id: lanReference, gatewayIps: texts })),
});

const rule = z
  .object({ id: natRuleId, properties: optional(z.object({ name: text, sourceSubnet: text })) })
  .transform(({ id, properties }) => ({ id, name: '', sourceSubnet: '', ...properties }));

function gatewayWith(collection: typeof children): z.ZodType<NatGateway> {
  const entities = optional(z.object({ rules: collection(rule), flowlogs: collection(z.unknown()) }));
  return z.object({ id: natGatewayId, metadata, properties, entities }).transform((raw) => ({
    id: raw.id,
    ...raw.metadata,
    ...raw.properties,
    rules: raw.entities?.rules ?? [],
    ruleCount: raw.entities?.rules.length ?? 0,
    flowLogCount: raw.entities?.flowlogs.length ?? 0,
  }));
}

const gateway = gatewayWith(children);
const newGateway = gatewayWith(childrenIfExpanded);

const ruleBody = ({ ports, ...rest }: NatRule): object => entity({ ...rest, targetPortRange: ports });
const lanBody = ({ id, gatewayIps }: NatLan): object => withoutEmpty({ id: lanNumber(id), gatewayIps });

function gatewayBody({ name, publicIps, lans, rules, flowLogs }: NewNatGateway): object {
  return entity(
    { name, publicIps, lans: lans.map(lanBody) },
    {
      rules: rules.map(ruleBody),
      flowlogs: flowLogs.map((flowLog) => entity(flowLog)),
    },
  );
}

export const natGateways = (api: Api): NatGateways => ({
  list: async (datacenter) =>
    api.listUnpaged(`${datacenterPath(datacenter)}/natgateways`, { depth: 3 }, gateway),
  get: async (datacenter, id) => api.get(natGatewayPath(datacenter, id), 2, gateway),
  create: async (datacenter, wanted) =>
    api.create(`${datacenterPath(datacenter)}/natgateways`, gatewayBody(wanted), newGateway),
  update: async (datacenter, id, { name, publicIps, lans }) =>
    api.start('PATCH', natGatewayPath(datacenter, id), { name, publicIps, lans: lans?.map(lanBody) }),
  addRule: async (datacenter, id, wanted) =>
    api.start('POST', `${natGatewayPath(datacenter, id)}/rules`, ruleBody(wanted)),
  removeRule: async (datacenter, id, ruleId) =>
    api.start(
      'DELETE',
      `${natGatewayPath(datacenter, id)}/rules/${checkedId(natRuleId, ruleId, 'NAT rule')}`,
    ),
  delete: async (datacenter, id) => api.deleteShared(natGatewayPath(datacenter, id)),
});
