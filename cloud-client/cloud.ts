import { type Clock, systemClock } from '../support/clock.ts';
import { apiRootOf, normalizeEndpoint } from './endpoint.ts';
import { type Contracts, contracts } from './resources/contracts.ts';
import { type Datacenters, datacenters } from './resources/datacenters.ts';
import { type Images, images } from './resources/images.ts';
import { type IpBlocks, ipBlocks } from './resources/ip-blocks.ts';
import { type Labels, labels } from './resources/labels.ts';
import { type Lans, lans } from './resources/lans.ts';
import { type LoadBalancers, loadBalancers } from './resources/load-balancers.ts';
import { type Locations, locations } from './resources/locations.ts';
import { type NatGateways, natGateways } from './resources/nat-gateways.ts';
import { type NetworkBalancers, networkBalancers } from './resources/network-balancers.ts';
import { type Nics, nics } from './resources/nics.ts';
import { type Prices, prices } from './resources/prices.ts';
import { listRequests, type Requests, requests, statusOf } from './resources/requests.ts';
import { type SecurityGroups, securityGroups } from './resources/security-groups.ts';
import { type Servers, servers } from './resources/servers.ts';
import { type Snapshots, snapshots } from './resources/snapshots.ts';
import { type Templates, templates } from './resources/templates.ts';
import { type Users, users } from './resources/users.ts';
import { type Volumes, volumes } from './resources/volumes.ts';
import { Api } from './transport/api.ts';
import type { Credential } from './transport/credentials.ts';
import { type CallReport, reportingSend } from './transport/reporting-send.ts';
import type { Environment, Send } from './transport/send.ts';
import { type Logger, type Scope, Transport } from './transport/transport.ts';
import { Waiter } from './waiting/waiter.ts';

export interface CloudOptions {
  endpoint?: string;
  /** In order of preference. The API's own 401 moves on to the next, and from the last back to the first. */
  credentials: Credential[];
  contractNumber?: string | number;
  userAgent?: string;
  clock?: Clock;
  /** Like Math.random, for jitter. */
  random?: () => number;
  logger?: Logger;
  /** Where the default `send` finds its proxy and certificate variables. */
  env?: Environment;
  send?: Send;
  /** Told how each HTTP exchange ended, retries included. */
  onCall?: (report: CallReport) => void;
}

export interface Cloud {
  /** A view on the same connections, budgets and poller. What the scope gives replaces what this view had. */
  with(scope: Scope): Cloud;
  /** The credential in use. */
  credential(): Credential;
  /** From 0 to 1: how far other clients have lately drained the contract's read limit. */
  crowding(): number;
  contracts: Contracts;
  datacenters: Datacenters;
  images: Images;
  ipBlocks: IpBlocks;
  labels: Labels;
  lans: Lans;
  loadBalancers: LoadBalancers;
  locations: Locations;
  natGateways: NatGateways;
  networkBalancers: NetworkBalancers;
  nics: Nics;
  prices: Prices;
  securityGroups: SecurityGroups;
  servers: Servers;
  snapshots: Snapshots;
  templates: Templates;
  users: Users;
  volumes: Volumes;
  requests: Requests;
}

/** Checks the options at once, and sends nothing until a method is called. */
export function createCloud(options: CloudOptions): Cloud {
  const { clock = systemClock, random = Math.random } = options;
  const endpoint = normalizeEndpoint(options.endpoint ?? '');
  const contractNumber = String(options.contractNumber ?? '').trim();
  if (!/^\d*$/.test(contractNumber)) throw new Error('The IONOS contract number must be digits only');

  const send = options.send ?? lazyAxiosSend(endpoint, options.env ?? process.env);
  const common = {
    contractNumber,
    userAgent: options.userAgent ?? 'ionos-machine',
    clock,
    random,
    logger: options.logger,
  };
  const transport = new Transport({
    ...common,
    endpoint,
    credentials: options.credentials,
    send: options.onCall ? reportingSend(send, options.onCall) : send,
  });
  // A transport of its own, so that the Billing API's refusals and rate limits say nothing about the Cloud API's.
  const openBilling = (): Transport =>
    new Transport({
      ...common,
      endpoint: apiRootOf(endpoint),
      credentials: [transport.logins.current.credential],
      send,
    });
  const waiter = new Waiter({
    clock,
    random,
    scarcity: () => transport.readBudget.scarcity(),
    status: (id, scope) => statusOf(new Api(transport, scope), id),
    list: (status, scope) => listRequests(new Api(transport, scope), { status }),
  });
  return view({ transport, waiter, openBilling }, {});
}

interface Shared {
  transport: Transport;
  waiter: Waiter;
  openBilling: () => Transport;
}

function view(shared: Shared, scope: Scope): Cloud {
  const { transport, waiter, openBilling } = shared;
  const api = new Api(transport, scope);
  return {
    with: ({ signal = scope.signal, tag = scope.tag, urgent = scope.urgent }) =>
      view(shared, { signal, tag, urgent }),
    credential: () => transport.logins.current.credential,
    crowding: () => transport.readBudget.scarcity(),
    contracts: contracts(api),
    datacenters: datacenters(api),
    images: images(api),
    ipBlocks: ipBlocks(api),
    labels: labels(api),
    lans: lans(api),
    loadBalancers: loadBalancers(api),
    locations: locations(api),
    natGateways: natGateways(api),
    networkBalancers: networkBalancers(api),
    nics: nics(api),
    prices: prices(openBilling, scope),
    securityGroups: securityGroups(api),
    servers: servers(api),
    snapshots: snapshots(api),
    templates: templates(api),
    users: users(api),
    volumes: volumes(api),
    requests: requests(api, waiter),
  };
}

/** Most runs of the plugin never call the API, and need not load axios. */
function lazyAxiosSend(endpoint: string, env: Environment): Send {
  let loading: Promise<Send> | undefined;
  return async (request) => {
    loading ??= import('./transport/axios-send.ts').then(({ createAxiosSend }) =>
      createAxiosSend(endpoint, env),
    );
    return (await loading)(request);
  };
}
