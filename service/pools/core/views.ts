/** Pools and nodes as the commands and the APIs show them. */
import { clusterInUse } from '../model/cluster.ts';
import { problemOf, resizedTo, shownHealthOf, whyUnusable } from '../model/health.ts';
import {
  deletingSince,
  departureOf,
  isFailed,
  isOutdated,
  isProtected,
  machineOf,
  type Node,
  providerIdOf,
  stateOf,
} from '../model/node.ts';
import { minOf, policyOf } from '../model/policy.ts';
import type { PoolState } from '../model/pool.ts';
import { unknownRevision } from '../model/record.ts';
import type { Condition, NodeView, PoolView, Reading } from '../model/views.ts';
import { measuredOf } from './measured.ts';

/** Behind a gateway, the address that a host would dial is the gateway's, and the same for every node. */
function addressOf(node: Node): string | undefined {
  const { address, hasGatewayAddress, lans: [lan] = [] } = machineOf(node) ?? {};
  if (!hasGatewayAddress) return address;
  return lan && node.server?.found ? node.server.addresses[lan.id] : undefined;
}

export function viewOfNode(node: Node, pool: PoolState): NodeView {
  const { name, owner, serverId, revision, createdAt, progress, server, phase } = node;
  const [machine, departure] = [machineOf(node), departureOf(node)];
  return {
    pool: node.pool,
    name,
    owner,
    state: departure ? 'deleting' : stateOf(node),
    serverId,
    providerId: serverId && providerIdOf(serverId),
    address: addressOf(node),
    revision,
    outdated: isOutdated(node, pool.record),
    progress,
    error: isFailed(node) ? node.phase.error : node.retry?.error,
    createdAt,
    deletingSince: deletingSince(node),
    health: shownHealthOf(node, pool),
    problem: problemOf(node, pool),
    unusable: whyUnusable(node, pool)?.reason,
    reason: departure?.reason,
    zone: (server?.found && server.zone) || node.zone,
    location: machine?.location,
    // A machine that was rebuilt from its marks has only the default.
    image: revision === unknownRevision ? undefined : machine?.image,
    resized: resizedTo(node),
    protected: isProtected(node, pool.record) || undefined,
    keptUntil: phase.name === 'kept' ? phase.until : undefined,
  };
}

export function cloudReading({ cloud: { checkedAt, error }, strays, searchError }: PoolState): Reading {
  return { checkedAt, error: error ?? (strays ? undefined : searchError) };
}

function datacenterOf({ record: { home }, place }: PoolState): PoolView['datacenter'] {
  const seen = home && place.datacenters[home.datacenter]?.seen;
  return !home || (seen && !seen.reading)
    ? undefined
    : { id: home.datacenter, location: seen?.reading?.location };
}

export function viewOfPool(pool: PoolState, nodes: NodeView[]): PoolView {
  const { record, conditions, cluster, freshness } = pool;
  const { template, target, power, removing, revision, shape, rollout, source } = record;
  const { surge, unavailable } = policyOf(record);
  const messages = (wanted: Condition['type']): string[] =>
    conditions.filter(({ type }) => type === wanted).map(({ message }) => message);
  return {
    name: template.name,
    min: minOf(pool),
    max: template.max,
    target,
    power,
    removing,
    revision,
    template,
    source: source?.isGone ? undefined : source?.file,
    object: source?.object,
    shape,
    measured: measuredOf(record),
    zoneSizes: record.zoneSizes,
    datacenter: datacenterOf(pool),
    rollout: rollout && { batch: surge || unavailable, paused: rollout.paused, pausedBy: rollout.pausedBy },
    nodes,
    conditions,
    settled: messages('Reconciling').length === 0,
    holds: messages('HeldUp'),
    cloud: cloudReading(pool),
    cluster:
      freshness.cluster === 'none'
        ? undefined
        : {
            checkedAt: cluster?.checkedAt,
            error: cluster?.error,
            server: clusterInUse(record)?.route.server,
          },
    warnings: messages('Warning'),
    recordLost: pool.origin === 'lost' || undefined,
  };
}
