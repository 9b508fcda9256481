/** One look at a datacenter. The order of the reads is part of the closing protocol. */

import {
  type Cloud,
  type Datacenter,
  type DatacenterId,
  type Label,
  type Lan,
  type LanId,
  type LoadBalancer,
  type LoggedRequest,
  lanId,
  type NatGateway,
  natGatewayId,
  type Server,
} from '../../cloud-client/index.ts';
import { monotonicNow } from '../../support/clock.ts';
import { allEnded } from '../../support/promises.ts';
import { readLink, subjectOf } from '../ledger/labels.ts';
import { driverEvidence } from '../ledger/proof.ts';
import { asDatacenter, asGateway, asLan, type Candidate } from '../network/shared.ts';
import { unlessForbidden } from '../run/cloud-errors.ts';
import type { Removal } from './removal.ts';

export interface Survey {
  datacenter: Candidate<Datacenter>;
  /** How much longer the lists may be missing a recent change. */
  lagLeftMs: number;
  labels: Label[];
  lans: Candidate<Lan>[];
  gateways: Candidate<NatGateway>[];
  /** A glance leaves these out. It can show that something must stay, but never that it may go. */
  thorough?: { requests: LoggedRequest[]; balancers: LoadBalancer[]; servers: Server[] };
}

/** A request pending for longer than this still shows, as the datacenter's BUSY state. */
const requestHorizonMs = 3_600_000;

export async function listLoadBalancers(cloud: Cloud, datacenter: DatacenterId): Promise<LoadBalancer[]> {
  const kinds = ['loadbalancers', 'networkloadbalancers', 'applicationloadbalancers'] as const;
  // One that the account may not read can still show among the datacenter's contents.
  const lists = await allEnded(
    kinds.map((kind) => unlessForbidden(cloud.loadBalancers.list(datacenter, kind))),
  );
  return lists.flatMap((list) => list ?? []);
}

const present = <Value>(values: (Value | undefined)[]): Value[] => values.flatMap((value) => value ?? []);

/** Undefined when the datacenter is gone. */
export async function survey(
  removal: Removal,
  id: DatacenterId,
  thorough: boolean,
): Promise<Survey | undefined> {
  const { cloud, ledger, clock } = removal;
  // What is pending is read first: whatever ends between the two rounds is then in the lists, or known to lag.
  // Without the log, the datacenter's state and version still tell.
  const [requests = [], datacenter] = await allEnded([
    thorough ? removal.readLog({ url: id, createdAfter: clock.now() - requestHorizonMs }) : [],
    cloud.datacenters.get(id, { depth: 1 }),
  ]);
  if (!datacenter) return undefined;
  const lagLeftMs = removal.quiet.observe(datacenter, monotonicNow(clock));
  const holds = (collection: string): boolean =>
    datacenter.contents?.[collection]?.some((child) => !removal.deleted.has(child)) ?? true;
  const [labels, listedLans, listedGateways, balancers, servers] = await allEnded([
    cloud.labels.list({ kind: 'datacenter', id }),
    cloud.lans.list(id),
    holds('natgateways') ? cloud.natGateways.list(id) : [],
    thorough ? listLoadBalancers(cloud, id) : [],
    thorough && holds('servers') ? cloud.servers.list(id) : [],
  ]);

  // Lists lag both ways, so whatever might be deleted or forgotten on this survey's word is read by its id.
  const recorded = (kind: 'lan' | 'natGateway'): unknown[] =>
    ledger.open(kind).flatMap((entry) => (entry.datacenterId === id ? [entry.id] : []));
  const labelled = labels.map(({ key }) => readLink(key) ?? subjectOf(key));
  const knownLans = present(
    [...recorded('lan'), ...labelled.map(({ lan }) => lan)].map((lan) => lanId.safeParse(lan).data),
  );
  const isSettled = (lan: Lan): boolean =>
    !thorough || !(knownLans.includes(lan.id) || driverEvidence(ledger, id, asLan(lan), labels));
  const settled = listedLans.filter(isSettled);
  const toRead = new Set<LanId>([...listedLans.map((lan) => lan.id), ...knownLans]);
  for (const lan of settled) toRead.delete(lan.id);
  const gatewayIds = [
    ...listedGateways.map((gateway) => gateway.id),
    ...recorded('natGateway'),
    ...labelled.map(({ gateway }) => gateway),
  ];
  const [lans, gateways] = await allEnded([
    allEnded([...toRead].map((lan) => cloud.lans.get(id, lan))),
    allEnded(
      present([...new Set(gatewayIds)].map((gateway) => natGatewayId.safeParse(gateway).data)).map(
        (gateway) => cloud.natGateways.get(id, gateway),
      ),
    ),
  ]);
  return {
    datacenter: asDatacenter(datacenter),
    lagLeftMs,
    labels,
    lans: [...settled, ...present(lans)].map(asLan),
    gateways: present(gateways).map(asGateway),
    thorough: thorough ? { requests, balancers, servers } : undefined,
  };
}
