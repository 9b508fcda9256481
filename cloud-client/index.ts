export { type Clock, systemClock } from '../support/clock.ts';
export { type Cloud, type CloudOptions, createCloud } from './cloud.ts';
export { normalizeEndpoint } from './endpoint.ts';
export { CloudError, type CloudErrorFields, type CloudErrorKind, hasKind } from './errors.ts';
export * from './ids.ts';
export type { Contract, Contracts } from './resources/contracts.ts';
export type { Datacenter, Datacenters } from './resources/datacenters.ts';
export type { Base } from './resources/fields.ts';
export type { Image, Images } from './resources/images.ts';
export type { IpBlock, IpBlocks } from './resources/ip-blocks.ts';
export type { Label, Labels, LabelTarget, ResourceLabel } from './resources/labels.ts';
export type { Lan, Lans } from './resources/lans.ts';
export type { LoadBalancer, LoadBalancerKind, LoadBalancers } from './resources/load-balancers.ts';
export type { Location, Locations } from './resources/locations.ts';
export type {
  FlowLog,
  NatGateway,
  NatGateways,
  NatLan,
  NatRule,
  NewNatGateway,
} from './resources/nat-gateways.ts';
export type {
  ForwardingRule,
  ForwardingTarget,
  NetworkBalancer,
  NetworkBalancers,
} from './resources/network-balancers.ts';
export type { NewFirewallRule, NewNic, NewServer, NewVolume } from './resources/new-server.ts';
export type { Nic, Nics } from './resources/nics.ts';
export type { Prices, Product } from './resources/prices.ts';
export type { LoggedRequest, RequestFilter, RequestStatus, Requests } from './resources/requests.ts';
export type { SecurityGroup, SecurityGroups } from './resources/security-groups.ts';
export type { PowerAction, Server, Servers } from './resources/servers.ts';
export type { Snapshot, Snapshots } from './resources/snapshots.ts';
export type { Template, Templates } from './resources/templates.ts';
export type { Users } from './resources/users.ts';
export type { Volume, Volumes } from './resources/volumes.ts';
export type { Accepted } from './transport/api.ts';
export type { Credential } from './transport/credentials.ts';
export { type ProxyServer, proxyFor } from './transport/proxy.ts';
export type { CallOutcome, CallReport } from './transport/reporting-send.ts';
export type { Environment, HttpReply, HttpRequest, Method, Send } from './transport/send.ts';
export type { Logger, Scope } from './transport/transport.ts';
